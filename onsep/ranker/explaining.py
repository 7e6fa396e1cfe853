"""The ranker's reasons: its measured rules, and the past events that moved a candidate's score."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.history import ENTITY, LINK, OTHER, Among, Chain, History, Key, mirrored
from ..data.links import DIRECTIONS, SIDES, relation_of, side_of
from ..results.rules import Influence, Pattern, Rule
from .kernels.structures import ANYONE_ELSE, BRIDGES, HITS, MID, OWN_EVENTS, TWO_HOP
from .ranker import Hidden, Ranker
from .statistics import NO_CAUSES, summed

_MIN_SUPPORT = 1.0
_DIRECT, _PATHS = 4, 2  # groups of events that are tried for a candidate
_NOTICEABLE = 0.98  # hiding a group must leave less than this share of the probability


def measured_rules(ranker: Ranker, effect: int) -> Iterator[Rule]:
    """The rules for one link that were carried here, or have come true at least once, counted with their ages."""
    names, carried = ranker.history.relations.names, ranker.carried.causes.get(effect, NO_CAUSES)
    causes = summed(ranker.statistics.causes.get(effect, NO_CAUSES), carried)
    reliability = ranker.statistics.measures(np.array([effect]), ranker.carried.causes).reliability[0]
    for channel in (MID, TWO_HOP):
        support = causes.counts[:, channel, HITS]
        is_carried = np.isin(causes.links, carried.links[carried.counts[:, channel, HITS] > 0])
        listed = (support >= _MIN_SUPPORT) | is_carried
        for cause, hits in zip(causes.links[listed].tolist(), support[listed].tolist(), strict=True):
            yield Rule(
                names[relation_of(effect)],
                names[relation_of(cause)],
                DIRECTIONS[side_of(effect)],
                pattern=pattern_of(effect, cause, two_hop=channel == TWO_HOP),
                reliability=round(float(reliability[cause, channel]), 4),
                support=round(hits, 1),
            )


def pattern_of(effect: int, cause: int, two_hop: bool) -> Pattern:
    inverse = side_of(effect) != side_of(cause)
    if two_hop:
        return "two-hop inverse" if inverse else "two-hop"
    return "inverse" if inverse else "direct"


def reliable_causes(ranker: Ranker, effect: int) -> list[str]:
    """The relations whose direct rule for `effect` does better than the effect's rules together."""
    causes = ranker.statistics.causes.get(effect, NO_CAUSES)
    direct = side_of(causes.links) == side_of(effect)
    hits, tries = causes.counts[direct, MID].T
    better = (hits >= _MIN_SUPPORT) & (hits * tries.sum(dtype=np.float64) >= tries * hits.sum(dtype=np.float64))
    return [ranker.history.relations.names[relation] for relation in relation_of(causes.links[direct][better])]


class _Suspect(NamedTuple):
    influence: Influence
    hidden: Hidden  # what to leave out, to test it


def influences(ranker: Ranker, key: Key, candidate: int, among: Among | None) -> list[Influence]:
    """Groups of like events that raise a candidate's probability, the strongest first."""
    suspects = list(_suspects(ranker, key, candidate))
    hidden = [Hidden(), *(suspect.hidden for suspect in suspects)]
    whole, *without = (ranked.get(candidate, 0.0) for ranked in ranker.rank([key] * len(hidden), hidden, among))
    tried = sorted(zip(without, suspects, strict=True), key=lambda pair: pair[0])
    return [suspect.influence._replace(probability_without=p) for p, suspect in tried if p < _NOTICEABLE * whole]


def _suspects(ranker: Ranker, key: Key, candidate: int) -> Iterator[_Suspect]:
    """The candidate's latest kinds of event with the entity and with its partners, its popularity, and its name."""
    history = ranker.history
    own, theirs = (np.sort(_both_sides(history, entity, key.time, OWN_EVENTS)) for entity in (key.entity, candidate))
    own_facts = history.facts[own]
    incoming = history.facts[mirrored(np.sort(_both_sides(history, candidate, key.time)))]
    toward = history.facts[np.union1d(own[own_facts[:, OTHER] == candidate], mirrored(theirs))]
    direct, same = toward[:, ENTITY] == key.entity, toward[:, LINK] == key.link
    by_partner = np.isin(toward[:, ENTITY], _closest(history, own_facts, key, candidate))
    for kind, most in ((direct & same, 1), (direct & ~same, _DIRECT), (by_partner, _PATHS)):
        latest_first = dict.fromkeys(map(tuple, toward[kind][::-1, [ENTITY, LINK]].tolist()))
        for entity, link in list(latest_first)[:most]:
            facts = incoming[(incoming[:, LINK] == link) & (incoming[:, ENTITY] == entity)]
            influence = Influence(facts, pattern_of(key.link, link, entity != key.entity))
            if entity != key.entity:
                influence = influence._replace(reason="path", via=own_facts[own_facts[:, OTHER] == entity][-1])
            yield _Suspect(influence, Hidden(entity, link, candidate))

    if len(by_others := incoming[(incoming[:, LINK] == key.link) & (incoming[:, ENTITY] != key.entity)]):
        yield _Suspect(Influence(by_others, reason="popular"), Hidden(ANYONE_ELSE, key.link, candidate))
    words = set(ranker.candidates.known_words(key.name)).intersection(ranker.candidates.words[candidate].tolist())
    if any(words) and len(toward) and candidate != key.entity:
        yield _Suspect(Influence(toward[-1:], reason="name"), Hidden(name=True))


def _closest(history: History, facts: Chain, key: Key, candidate: int) -> list[int]:
    closeness: defaultdict[int, float] = defaultdict(float)
    for other, age in zip(facts[:, OTHER].tolist(), history.ages(facts, key.time).tolist(), strict=True):
        closeness[other] += 1 / age
    others = closeness.keys() - {key.entity, candidate}
    return sorted(others, key=lambda other: (-closeness[other], other))[:BRIDGES]


def _both_sides(history: History, entity: int, time: int, latest: int = 0) -> Chain:
    """The rows of all its facts, or of the `latest` on each side."""
    return np.concatenate([history.rows(Key(entity, side, time))[-latest:] for side in SIDES])
