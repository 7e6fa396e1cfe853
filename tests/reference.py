"""The ranker's signals in plain Python, straight from their definitions. It reads no index and compiles nothing."""

from collections import defaultdict, namedtuple

import numpy as np

from onsep.ranker import ages, records
from onsep.ranker.signals import SIGNALS

Fact = namedtuple("Fact", "entity link other bucket fast mid slow inverse one soft age")


def known_facts(history, time, gap, hidden):
    """Newest first. A hidden event keeps its place, with no weight."""
    facts = []
    for entity, link, other, step in history.facts[::-1].tolist():
        if history.times[step] < time:
            bucket = ages.BUCKET_OF[int((time - history.times[step]) / gap + 0.5)]
            if hidden in ((entity, link, other), (other, link ^ 1, entity)):
                bucket = ages.HIDDEN
            facts.append(Fact(entity, link, other, bucket, *ages.WEIGHTS[bucket].tolist()))
    return facts


class Reference:
    """`signals[candidate][name]`, and the `counts` that learning from `answers` adds."""

    def __init__(self, facts, entity, link, words, measures, answers):
        self.facts, self.entity, self.link, self.words, self.answers = facts, entity, link, words, answers
        self.reliability, self.by_age, self.affinity = measures.reliability[0], measures.by_age, measures.affinity
        self.signals = defaultdict(lambda: {signal.name: np.zeros(signal.shape) for signal in SIGNALS})
        self.counts = np.zeros_like(measures.counts[0], dtype=np.float64)
        self.pair()
        self.paths()
        self.home()
        self.popularity()
        self.prior()
        for candidate in list(self.signals):
            self.activity(candidate)
            self.name(candidate)

    def of(self, entity, side, most=None):
        return [f for f in self.facts if f.entity == entity and f.link % 2 == side][:most]

    def add(self, candidate, **amounts):
        for name, amount in amounts.items():
            self.signals[candidate][name] = self.signals[candidate][name] + amount

    def value(self, candidate, name):
        return self.signals[candidate][name] if candidate in self.signals else 0

    def count(self, cause, channel, weight, candidate):
        self.counts[cause, channel] += [weight * (candidate in self.answers), weight]

    def pair(self):
        own = [f for side in (0, 1) for f in self.of(self.entity, side, records.OWN_EVENTS) if f.one]
        self.all_near = sum(f.inverse for f in own) + 1e-9
        for f in own:
            signals, rule, decays = self.signals[f.other], self.reliability[f.link], np.array([f.fast, f.mid, f.slow])
            kind = {self.link: 0, self.link ^ 1: 1}.get(f.link, 2 if f.link % 2 == self.link % 2 else 3)
            signals["direct"][kind] += [*decays, f.inverse, 1]
            signals["latest"][kind] = max(signals["latest"][kind], f.inverse)
            signals["earliest"][int(kind > 0)] = max(signals["earliest"][int(kind > 0)], f.age)
            signals["rule_best"] = max(signals["rule_best"], rule[1] * f.inverse)
            self.add(f.other, near=f.inverse / self.all_near, near_fast=f.fast, rule=rule[:3] * decays)
            self.add(f.other, rule_by_age=self.by_age[kind, f.bucket] * rule[2])
            for channel, weight in enumerate(decays):
                self.count(f.link, channel, weight, f.other)
        self.partners = list(self.signals)

    def paths(self):
        for bridge in sorted(self.partners, key=lambda partner: -self.value(partner, "near"))[: records.BRIDGES]:
            near, near_fast = self.value(bridge, "near"), self.value(bridge, "near_fast")
            first = self.value(bridge, "direct")[0, 3] / self.all_near
            for side in (0, 1):
                facts = self.of(bridge, side, records.BRIDGE_EVENTS)
                busy = 1 + sum(f.inverse for f in facts)
                for f in facts:
                    if f.other != self.entity:
                        share, rule = f.inverse / busy, 30 * self.reliability[f.link, 3]
                        self.add(f.other, hop=near * share, hop_fast=near_fast * f.fast / busy, hop_first=first * share)
                        self.add(f.other, hop_same=near * share * (f.link == self.link), hop_rule=near * share * rule)
                        self.count(f.link, 3, f.mid, f.other)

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
        for word in sorted(scores, key=scores.get, reverse=True)[: records.HOME_WORDS]:
            facts = [f for f in self.facts if word in self.words[f.entity]][: records.WORD_EVENTS]
            busy = 1 + sum(f.soft for f in facts)
            for f in facts:
                weight = scores[word] * f.soft / busy
                self.add(f.entity, home=weight, home_same=weight * (f.link == self.link ^ 1))
                self.add(f.other, home_partner=weight, home_partner_same=weight * (f.link == self.link))

    def popularity(self):
        for f in [f for f in self.facts if f.link == self.link][: records.LINK_EVENTS]:
            self.add(f.other, popular=f.soft, popular_fast=f.fast)
            if f.entity != self.entity:
                self.add(f.other, popular_peers=f.soft * self.value(f.entity, "hop"))
                self.add(f.other, popular_home=f.soft * self.at_home(f.entity))
                self.add(f.other, popular_kin=f.soft * (self.words[f.entity][0] == self.words[self.entity][0]))
        for f in self.facts[: records.RECENT_EVENTS]:
            self.add(f.other, recent=f.soft)

    def prior(self):
        def total(name):
            return sum(signals[name] for signals in self.signals.values()) + 1e-9

        for candidate, s in self.signals.items():
            s["prior"] = (
                0.5 * s["rule_by_age"] / total("rule_by_age")
                + 0.1 * s["near"]
                + 0.1 * s["hop"] / total("hop")
                + 0.15
                * (s["home"] + s["home_partner"] + 3 * s["home_same"])
                / (total("home") + total("home_partner") + 0.3)
                + 0.005 * s["recent"] / total("recent")
                + (0.04 + self.at_home(candidate)) * s["popular"] / total("popular")
            )
        self.signals = {candidate: s for candidate, s in self.signals.items() if s["prior"] > 0}

    def activity(self, candidate):
        signals = self.signals[candidate]
        for turn, side in enumerate((self.link % 2, 1 - self.link % 2)):
            if not (every := self.of(candidate, side)):
                continue
            latest = every[: records.CANDIDATE_EVENTS]
            signals["degree"][turn] = len(every) / 100
            signals["seniority"] = max(signals["seniority"], every[-1].age)
            signals["active_fast"][turn], signals["active_mid"][turn] = np.sum([(f.fast, f.mid) for f in latest], 0)
            signals["active_latest"][turn] = max(f.inverse for f in latest)
            signals["active_span"][turn] = latest[-1].inverse
            for f in latest:
                if f.link == self.link ^ 1:
                    self.add(candidate, active_same=f.one)
                    signals["active_same_latest"] = max(signals["active_same_latest"], f.inverse)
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
            shared_words=len(shared),
            shared_affinity=sum(self.affinity[word] for word in shared),
            word_home=self.at_home(candidate),
            word_own=with_first_word(lambda s: s["direct"][0, 3]),
            word_link=with_first_word(lambda s: s["popular"]) / 10,
            word_kin=with_first_word(lambda s: s["popular_kin"]),
            affinity=max(self.affinity[word] for word in words),
        )
