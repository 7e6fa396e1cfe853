"""The past events that moved a candidate's score. Each group of them is hidden in turn, to find out."""

from collections import defaultdict

import numpy as np

from ..data.history import ENTITY, LINK, OTHER, Chain, History, Key, mirrored
from ..data.links import SIDES
from ..rules import Influence
from .ranker import Hidden, Ranker
from .records import BRIDGES, OWN_EVENTS
from .rules import pattern_of

_DIRECT, _PATHS, _POPULAR = 4, 2, 1  # groups of events that are tried for a candidate
_NOTICEABLE = 0.98  # hiding a group must leave less than this share of the probability


def influences(ranker: Ranker, key: Key, candidate: int) -> list[Influence]:
    """Groups of like events that raise a candidate's probability, the strongest first."""
    groups = _suspects(ranker.history, key, candidate)
    hidden = [Hidden(), *(Hidden(group.facts[0, ENTITY], group.facts[0, LINK], candidate) for group in groups)]
    whole, *without = (ranked.get(candidate, 0.0) for ranked in ranker.rank([key] * len(hidden), hidden))
    tried = sorted(zip(without, groups, strict=True), key=lambda pair: pair[0])
    return [group._replace(probability_without=p) for p, group in tried if p < _NOTICEABLE * whole]


def _suspects(history: History, key: Key, candidate: int) -> list[Influence]:
    """The candidate's latest kinds of event with the entity, with its partners, and with anyone by this link."""
    own, theirs = (_both_sides(history, entity, key.time) for entity in (key.entity, candidate))
    partners = _closest(history, history.facts[own], key, candidate)
    toward = history.facts[np.union1d(own[history.facts[own, OTHER] == candidate], mirrored(theirs))]
    direct, path = toward[:, ENTITY] == key.entity, np.isin(toward[:, ENTITY], partners)
    same = toward[:, LINK] == key.link
    groups = []
    for among, most in (
        (direct & same, 1),
        (direct & ~same, _DIRECT),
        (path, _PATHS),
        (same & ~direct & ~path, _POPULAR),
    ):
        latest_first = dict.fromkeys(map(tuple, toward[among][::-1, [ENTITY, LINK]].tolist()))
        for entity, link in list(latest_first)[:most]:
            pattern = pattern_of(key.link, link, entity != key.entity) if entity in (key.entity, *partners) else None
            groups.append(Influence(toward[(toward[:, ENTITY] == entity) & (toward[:, LINK] == link)], pattern))
    return groups


def _closest(history: History, facts: Chain, key: Key, candidate: int) -> list[int]:
    closeness: defaultdict[int, float] = defaultdict(float)
    for other, age in zip(facts[:, OTHER].tolist(), history.ages(facts, key.time).tolist(), strict=True):
        closeness[other] += 1 / age
    others = closeness.keys() - {key.entity, candidate}
    return sorted(others, key=lambda other: (-closeness[other], other))[:BRIDGES]


def _both_sides(history: History, entity: int, time: int) -> Chain:
    return np.concatenate([history.rows(Key(entity, side, time))[-OWN_EVENTS:] for side in SIDES])
