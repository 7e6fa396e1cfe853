"""The ranker's signals in plain Python, straight from their definitions. It reads no index and compiles nothing."""

from collections import defaultdict, namedtuple

import numpy as np

from onsep.ranker.kernels import structures
from onsep.ranker.signals import SIGNALS

Weights = namedtuple("Weights", "fast mid slow inverse one soft age")
Fact = namedtuple("Fact", ["entity", "link", "other", "step", "is_new", "bucket", *Weights._fields])


def bucket_of(age):
    return int(np.searchsorted(structures.AGES, age))


def by_turn(turn):
    return Weights(*structures.WEIGHTS[bucket_of(turn)].tolist())


def known_facts(history, time, gap, hidden):
    """Newest first. A hidden event keeps its place, with no weight."""
    facts, first_event = [], {}
    for row, (entity, link, other, step) in enumerate(history.facts.tolist()):
        if history.times[step] < time:
            bucket = bucket_of(int((time - history.times[step]) / gap + 0.5))
            if hidden in ((entity, link, other), (other, link ^ 1, entity)):
                bucket = structures.HIDDEN
            is_new = first_event.setdefault(frozenset((entity, other)), row // 2) == row // 2
            facts.append(Fact(entity, link, other, step, is_new, bucket, *structures.WEIGHTS[bucket].tolist()))
    return facts[::-1]


def shown(facts):
    return [f for f in facts if f.one]


def turns_of(facts):
    """Each fact with the weights of its snapshot's place from the end."""
    steps = sorted({f.step for f in facts}, reverse=True)
    return [(f, by_turn(steps.index(f.step) + 1)) for f in facts]


class Reference:
    """`signals[candidate][name]`, and the `counts` that learning from `answers` adds. The log must have few names."""

    def __init__(self, facts, entity, link, words, measures, answers):
        self.facts, self.entity, self.link, self.words, self.answers = facts, entity, link, words, answers
        self.reliability, self.by_age, self.affinity = measures.reliability[0], measures.by_age, measures.affinity
        self.signals = defaultdict(lambda: {signal.name: np.zeros(signal.shape) for signal in SIGNALS})
        self.counts = np.zeros_like(measures.counts[0], dtype=np.float64)
        for scan in (self.pair, self.turns, self.paths, self.peers, self.home, self.popularity, self.prior):
            scan()
        for candidate in list(self.signals):
            for scan in (self.activity, self.name):
                scan(candidate)

    def of(self, entity, side, most=None):
        return [f for f in self.facts if f.entity == entity and f.link % 2 == side][:most]

    def add(self, candidate, **amounts):
        for name, amount in amounts.items():
            self.signals[candidate][name] = self.signals[candidate][name] + amount

    def value(self, candidate, name):
        return self.signals[candidate][name] if candidate in self.signals else 0

    def leaders(self, name, most):
        return sorted(self.signals, key=lambda entity: -self.value(entity, name))[:most]

    def count(self, cause, channel, weight, candidate):
        self.counts[cause, channel] += [weight * (candidate in self.answers), weight]

    def pair(self):
        own = [f for side in (0, 1) for f in shown(self.of(self.entity, side, structures.OWN_EVENTS))]
        self.all_near = sum(f.inverse for f in own) + 1e-9
        for f in own:
            signals, rule, decays = self.signals[f.other], self.reliability[f.link], np.array([f.fast, f.mid, f.slow])
            kind = {self.link: 0, self.link ^ 1: 1}.get(f.link, 2 if f.link % 2 == self.link % 2 else 3)
            signals["direct"][kind] += [*decays, f.inverse, 1, f.soft]
            signals["latest"][kind] = max(signals["latest"][kind], f.soft)
            signals["earliest"][int(kind > 0)] = max(signals["earliest"][int(kind > 0)], f.age)
            with_it = [each.soft for each in own if each.other == f.other and each.link % 2 == f.link % 2]
            signals["pair_count"][kind % 2], signals["earlier"][kind % 2] = len(with_it), [*with_it, 0, 0][1:3]
            signals["rule_best"] = max(signals["rule_best"], rule[1] * f.inverse)
            self.add(f.other, near=f.inverse / self.all_near, rule=rule[:3] * decays)
            self.add(f.other, rule_by_age=self.by_age[kind, f.bucket] * rule[2])
            for channel, weight in enumerate(decays):
                self.count(f.link, channel, weight, f.other)
        self.partners = list(self.signals)

    def turns(self):
        def tally(sums, turn):
            sums[:] = sums[0] + turn.fast, sums[1] + turn.mid, max(sums[2], turn.inverse)

        same, opposite = (
            shown(self.of(self.entity, link % 2, structures.OWN_EVENTS)) for link in (self.link, ~self.link)
        )
        for place, facts in enumerate((same, opposite)):
            for f, turn in turns_of(facts):
                tally(self.signals[f.other]["turns"][place], turn)
        for f, turn in turns_of([f for f in same if f.link == self.link]):
            tally(self.signals[f.other]["link_turns"], turn)
        for newer, (f, turn) in zip(same, turns_of(same)[1:], strict=False):
            self.add(newer.other, follows=turn.soft * (f.other == same[0].other))

    def paths(self):
        for bridge in self.leaders("near", structures.BRIDGES):
            near, last_met = self.value(bridge, "near"), self.value(bridge, "latest").max()
            first = self.value(bridge, "direct")[0, 3] / self.all_near
            for side in (0, 1):
                facts = self.of(bridge, side, structures.BRIDGE_EVENTS)
                busy = 1 + sum(f.inverse for f in facts)
                for f in facts:
                    if f.other != self.entity:
                        share, rule = f.inverse / busy, 30 * self.reliability[f.link, 3]
                        self.add(f.other, hop=near * share, hop_first=first * share, hop_rule=near * share * rule)
                        self.add(f.other, hop_same=near * share * (f.link == self.link))
                        self.add(f.other, hop_together=share * (f.soft == last_met))
                        self.count(f.link, 3, f.mid, f.other)

    def peers(self):
        for peer in self.leaders("hop", structures.PEERS):
            for f in self.of(peer, self.link % 2, structures.PEER_EVENTS):
                if f.other != self.entity:
                    weight = self.value(peer, "hop") * f.soft
                    self.add(f.other, peers=weight, peers_same=weight * (f.link == self.link))

    def by_word(self, weights):
        total = defaultdict(float)
        for entity, weight in weights:
            for word in filter(None, self.words[entity]):
                total[word] += weight
        return total

    def at_home(self, entity):
        return max(self.home_words.get(word, 0) * self.affinity[word] for word in self.words[entity])

    def home(self):
        self.home_words = self.by_word([(self.entity, 1), *((p, self.value(p, "near")) for p in self.partners)])
        scores = {word: weight * self.affinity[word] for word, weight in self.home_words.items()}
        for word in sorted(scores, key=scores.get, reverse=True)[: structures.HOME_WORDS]:
            facts = [f for f in self.facts if word in self.words[f.entity]][: structures.WORD_EVENTS]
            busy = 1 + sum(f.soft for f in facts)
            for f in facts:
                weight = scores[word] * f.soft / busy
                self.add(f.entity, home=weight, home_same=weight * (f.link == self.link ^ 1))
                self.add(f.other, home_partner=weight)

    def popularity(self):
        for f in [f for f in self.facts if f.link == self.link][: structures.LINK_EVENTS]:
            self.add(f.other, popular=f.soft, popular_fast=f.fast, popular_new=f.soft * f.is_new)
            if f.entity != self.entity:
                self.add(f.other, popular_peers=f.soft * self.value(f.entity, "hop"))
        for f in self.facts[: structures.RECENT_EVENTS]:
            self.add(f.other, recent=f.soft)

    def prior(self):
        def total(name):
            return sum(signals[name] for signals in self.signals.values()) + 1e-9

        for candidate, s in self.signals.items():
            s["prior"] = (
                0.5 * s["rule_by_age"] / total("rule_by_age")
                + 0.1 * s["near"]
                + 0.08 * s["hop"] / total("hop")
                + 0.03 * s["peers"] / total("peers")
                + 0.15
                * (s["home"] + s["home_partner"] + 3 * s["home_same"])
                / (total("home") + total("home_partner") + 0.3)
                + 0.005 * s["recent"] / total("recent")
                + (0.04 + self.at_home(candidate)) * s["popular"] / total("popular")
            )
        every_answer = {f.other for f in self.facts if f.link % 2 == self.link % 2}
        chosen = every_answer | {candidate for candidate, s in self.signals.items() if s["prior"] > 0}
        self.signals = {candidate: self.signals[candidate] for candidate in chosen}

    def activity(self, candidate):
        signals = self.signals[candidate]
        for turn, side in enumerate((self.link % 2, 1 - self.link % 2)):
            if not (every := self.of(candidate, side)):
                continue
            latest, older = shown(every[: structures.CANDIDATE_EVENTS]), every[structures.CANDIDATE_EVENTS :]
            signals["degree"][turn] = len(latest) + len(older)
            signals["seniority"] = max(signals["seniority"], every[-1].age)
            signals["active_long"][turn] = sum(f.soft for f in every[structures.LONG_AGO - 1 : structures.LONG_AGO])
            signals["mutual"][turn] = sum(
                f.one / place
                for place, f in enumerate(every[: structures.CANDIDATE_EVENTS], 1)
                if f.other == self.entity
            )
            if latest:
                signals["active_latest"][turn], signals["active_span"][turn] = latest[0].soft, latest[-1].soft
            for f in latest:
                for name, amount in (("active_fast", f.fast), ("active_mid", f.mid), ("active_new", f.is_new)):
                    signals[name][turn] += amount
                if f.other != self.entity:
                    rule, near = 30 * self.reliability[f.link, 4], self.value(f.other, "near")
                    self.add(candidate, active_rule=rule * f.soft, active_rule_fast=rule * f.fast, common=near * f.soft)
                    self.add(candidate, common_fast=near * f.fast, common_home=self.at_home(f.other) * f.soft)
                    self.count(f.link, 4, f.soft, candidate)

    def name(self, candidate):
        first, words = self.words[candidate][0], set(self.words[candidate]) - {0}
        shared, kind = words & set(self.words[self.entity]), 1 - self.affinity[first]

        def with_first_word(weight):
            return kind * self.by_word((other, weight(s)) for other, s in self.signals.items())[first]

        self.add(
            candidate,
            is_self=candidate == self.entity,
            shared_affinity=sum(self.affinity[word] for word in shared),
            word_home=self.at_home(candidate),
            word_own=with_first_word(lambda s: s["direct"][0, 3]),
            word_link=with_first_word(lambda s: s["popular"]),
            affinity=max(self.affinity[word] for word in words),
        )
