"""The past events that may have moved a candidate's score. The ranker hides each group to find out."""

from collections import defaultdict

import numpy as np

from ..data.history import ENTITY, LINK, OTHER, Chain, History, Key
from ..rules.base import Pattern
from . import signals as S
from .rules import pattern_of

_DIRECT, _PATHS, _POPULAR = 4, 2, 1  # groups of events that are tried for a candidate


def suspects(history: History, key: Key, candidate: int) -> list[tuple[Chain, Pattern | None]]:
    """The candidate's latest kinds of event with the entity, with its partners, and with anyone by this link."""
    own, theirs = (_both_sides(history, key, entity) for entity in (key.entity, candidate))
    weights: defaultdict[int, float] = defaultdict(float)
    for other, age in zip(
        history.facts[own, OTHER].tolist(), key.time - history.times[history.facts[own, -1]], strict=True
    ):
        weights[other] += 1 / age
    partners = sorted(weights.keys() - {key.entity, candidate}, key=lambda other: (-weights[other], other))[: S.BRIDGES]
    facts = history.facts[np.union1d(own[history.facts[own, OTHER] == candidate], theirs ^ 1)]  # all toward it
    direct, path = facts[:, ENTITY] == key.entity, np.isin(facts[:, ENTITY], partners)
    same = facts[:, LINK] == key.link
    groups: list[tuple[Chain, Pattern | None]] = []
    for among, most in (
        (direct & same, 1),
        (direct & ~same, _DIRECT),
        (path, _PATHS),
        (same & ~direct & ~path, _POPULAR),
    ):
        for entity, link in list(dict.fromkeys(map(tuple, facts[among][::-1, :2].tolist())))[:most]:
            pattern = pattern_of(key.link, link, entity != key.entity) if entity in (key.entity, *partners) else None
            groups.append((facts[(facts[:, ENTITY] == entity) & (facts[:, LINK] == link)], pattern))
    return groups


def _both_sides(history: History, key: Key, entity: int) -> Chain:
    return np.concatenate([history.rows(Key(entity, side, key.time))[-S.OWN_EVENTS :] for side in (0, 1)])
