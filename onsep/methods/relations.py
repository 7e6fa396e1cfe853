"""What one entity will do to another, by counting. The constants were fitted on validation splits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.probability import Floats, shares
from ..data.history import LINK, OTHER, Chain, History, Key, PairKey
from ..data.links import OBJECT_SIDE, SUBJECT_SIDE, relation_of

_RECENT_FACTS = 20_000  # that say which relations are common
_LATEST_OWN = 1500  # facts of each entity, on each side
_UNSEEN = 0.01  # the count of a relation that is not among the recent facts
_SMOOTHING = 1.5  # events' worth of the broader estimate
_SUBJECT_POWER, _OBJECT_POWER = 0.7, 0.5  # how far each entity's habits are believed


class RelationCounts(NamedTuple):
    """For one pair, by relation. Events are weighted by 1 / sqrt(age)."""

    own: Floats  # the pair's events
    habits: Floats  # what the two entities' events in their roles suggest, as shares

    @property
    def smoothed(self) -> Floats:
        return self.own + _SMOOTHING * self.habits


def rank_relations(history: History, keys: Sequence[PairKey]) -> list[Floats]:
    """The pair's own past, drawn toward the two entities' habits in their roles."""
    gap = history.cadence().usual_gap
    commons = {time: common_relations(history, time) for time in {key.time for key in keys}}
    return [shares(count_relations(history, key, commons[key.time], gap).smoothed) for key in keys]


def common_relations(history: History, time: int, steps: int | None = None) -> Floats:
    """As of `time`, with ages counted in the usual gap of the first `steps` snapshots."""
    recent = history.facts[: history.known_at(time)][-_RECENT_FACTS:]
    return shares(_counts(history, recent, time, history.cadence(steps).usual_gap) + _UNSEEN)


def count_relations(history: History, key: PairKey, common: Floats, gap: int) -> RelationCounts:
    does = latest_facts(history, key.subject, SUBJECT_SIDE, key.time)
    doing, getting = (
        _counts(history, facts, key.time, gap)[: len(common)] / common + _SMOOTHING
        for facts in (does, latest_facts(history, key.object, OBJECT_SIDE, key.time))
    )
    habits = shares(common * doing**_SUBJECT_POWER * getting**_OBJECT_POWER)
    own = _counts(history, does[does[:, OTHER] == key.object], key.time, gap)[: len(common)]
    return RelationCounts(own, habits)


def latest_facts(history: History, entity: int, side: int, time: int) -> Chain:
    return history.facts.take(history.rows(Key(entity, side, time))[-_LATEST_OWN:], axis=0)


def _counts(history: History, facts: Chain, time: int, gap: int) -> Floats:
    weights = np.sqrt(gap / history.ages(facts, time))
    return np.bincount(relation_of(facts[:, LINK]), weights, len(history.relations)).astype(np.float64)
