"""What one entity will do to another: ranking relations by counting."""

import numpy as np

from ..data.history import LINK, OTHER, Chain, History, Key, PairKey
from ..data.links import OBJECT_SIDE, SUBJECT_SIDE, relation_of
from ..probability import Floats, shares

_RECENT = 20_000  # facts that say which relations are common
_OWN = 1500  # of each entity
_UNSEEN = 0.01  # the count of a relation that is not among the recent facts
_SMOOTHING = 5  # events' worth of the broader estimate


def common_relations(history: History, time: int) -> Floats:
    return shares(_counts(history, history.facts[-_RECENT:], time) + _UNSEEN)


def counted_relations(history: History, key: PairKey) -> Floats:
    """The pair's own past, drawn toward the two entities' habits in their roles."""
    common = common_relations(history, key.time)
    does = history.facts[history.rows(Key(key.subject, SUBJECT_SIDE, key.time))[-_OWN:]]
    gets = history.facts[history.rows(Key(key.object, OBJECT_SIDE, key.time))[-_OWN:]]
    doing, getting = (_counts(history, facts, key.time) + _SMOOTHING * common for facts in (does, gets))
    habits = shares(doing * (getting / common) ** 0.5)
    return shares(_counts(history, does[does[:, OTHER] == key.object], key.time) + _SMOOTHING * habits)


def _counts(history: History, facts: Chain, time: int) -> Floats:
    weights = (history.ages(facts, time) / history.gap()) ** -0.5
    return np.bincount(relation_of(facts[:, LINK]), weights, len(history.relations)).astype(np.float64)
