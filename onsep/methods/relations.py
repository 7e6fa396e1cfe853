"""What one entity will do to another: ranking relations. The constants were fitted on validation splits."""

from collections.abc import Sequence

import numpy as np

from ..base.probability import Floats, shares
from ..data.history import LINK, OTHER, Chain, History, Key, PairKey
from ..data.links import OBJECT_SIDE, SUBJECT_SIDE, relation_of

_RECENT_FACTS = 20_000  # facts that say which relations are common
_LATEST_OWN = 1500  # of each entity, on each side
_UNSEEN = 0.01  # the count of a relation that is not among the recent facts
_SMOOTHING = 1.5  # events' worth of the broader estimate
_SUBJECT_POWER, _OBJECT_POWER = 0.7, 0.5  # how far each entity's habits are believed
# What the pair's events foretell by rules counts as this many events: for a fresh one, and divided by age for any.
_FRESH_WEIGHT, _LASTING_WEIGHT = 300, 20
_SATURATION = 0.8  # many causes say little more than a few


def common_relations(history: History, time: int) -> Floats:
    return shares(_counts(history, history.facts[-_RECENT_FACTS:], time, history.cadence().usual_gap) + _UNSEEN)


def rank_relations(history: History, keys: Sequence[PairKey], followed: Floats | None = None) -> list[Floats]:
    """The pair's own past, drawn toward the two entities' habits in their roles.

    `followed[0, link, relation]` is how often a pair's link was soon followed by a relation, and `followed[1]` the
    same over a longer time. With it, the pair's events in both directions also raise their usual effects.
    """
    gap, ranked = history.cadence().usual_gap, []
    commons = {time: common_relations(history, time) for time in {key.time for key in keys}}
    for key in keys:
        common, does = commons[key.time], _latest(history, key.subject, SUBJECT_SIDE, key.time)
        doing, getting = (
            _counts(history, facts, key.time, gap) / common + _SMOOTHING
            for facts in (does, _latest(history, key.object, OBJECT_SIDE, key.time))
        )
        habits = shares(common * doing**_SUBJECT_POWER * getting**_OBJECT_POWER)
        weights = _counts(history, does[does[:, OTHER] == key.object], key.time, gap) + _SMOOTHING * habits
        if followed is not None:
            facts = np.concatenate([does, _latest(history, key.subject, OBJECT_SIDE, key.time)])
            facts = facts[facts[:, OTHER] == key.object]
            weights += _foretold(
                followed[:, facts[:, LINK]], np.maximum(history.ages(facts, key.time) / gap, 1), common
            )
        ranked.append(shares(weights))
    return ranked


def _foretold(followed: Floats, ages: Floats, common: Floats) -> Floats:
    soon, later = (followed + common) / (followed.sum(axis=2, keepdims=True) + 1)
    weights: Floats = _FRESH_WEIGHT * 0.5 ** (ages - 1) @ soon + _LASTING_WEIGHT / ages @ later
    weights /= (1 + weights.sum()) ** _SATURATION
    return weights


def _latest(history: History, entity: int, side: int, time: int) -> Chain:
    return history.facts[history.rows(Key(entity, side, time))[-_LATEST_OWN:]]


def _counts(history: History, facts: Chain, time: int, gap: int) -> Floats:
    weights = (history.ages(facts, time) / gap) ** -0.5
    return np.bincount(relation_of(facts[:, LINK]), weights, len(history.relations)).astype(np.float64)
