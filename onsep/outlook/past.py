"""What is known at the start of a window: each distinct event's counts, decayed at the log's time scales."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import Array, sums_by
from ..data.log import Log, Triples
from .config import OutlookConfig
from .partition import Partition

HALF_LIVES = 6
COUNT_ROWS = HALF_LIVES + 1
_NEGLIGIBLE_COUNT = 1e-12
_MOST_HALVINGS = 60


class Scale(IntEnum):
    """The rows of `Past.counts`: the half-lives, from one step of the log to its whole span."""

    FASTEST = 0
    FAST = 1
    MIDDLE = 2
    SLOW = 3
    SLOWER = 4
    SLOWEST = 5
    DISTINCT = 6  # no half-life, but a row that counts each event at most once


class Scales(NamedTuple):
    """The future is cut into horizons, each as long as all before it. A window's figures add up over them."""

    half_lives: Array
    edges: Array  # of the horizons, from 0

    @classmethod
    def of(cls, log: Log, config: OutlookConfig) -> "Scales":
        interval = log.cadence.interval
        doublings = max(0, (log.span // interval // config.spans_per_horizon).bit_length() - 1)
        ends = interval * 2 ** np.arange(doublings + 1)[-config.most_horizons :]
        return cls(np.geomspace(ends[0], log.span, HALF_LIVES), np.append(0, ends))

    @property
    def horizons(self) -> int:
        return len(self.edges) - 1

    def shares(self, length: int) -> Array:
        """How much of each horizon a window covers. The last horizon goes on for as long as is needed."""
        covered: Array = np.maximum(length - self.edges[:-1], 0) / np.diff(self.edges)
        covered[:-1] = np.minimum(covered[:-1], 1)
        return covered


@frozen(eq=False, slots=False)
class Past:
    """The events before `origin`."""

    log: Log
    scales: Scales
    config: OutlookConfig
    origin: int
    triples: Triples  # the distinct ones, in the order of their keys
    triple_of: Array  # by event
    counts: Array  # (COUNT_ROWS, triples)

    @cached_property
    def finest(self) -> Partition:
        return Partition.finest(self.log)

    @cached_property
    def as_subject(self) -> Array:
        """The rows of `counts`, by entity."""
        return sums_by(self.triples.subject, self.counts, self.log.entities)

    @cached_property
    def as_object(self) -> Array:
        return sums_by(self.triples.object, self.counts, self.log.entities)

    @cached_property
    def by_relation(self) -> Array:
        return sums_by(self.triples.relation, self.counts, self.log.relations)


class Replay:
    """Walks a log forward, so that each origin costs only the events since the last."""

    def __init__(self, log: Log, scales: Scales, config: OutlookConfig) -> None:
        self._log, self._scales, self._config = log, scales, config
        finest = Partition.finest(log)
        keys, self._triple_of = np.unique(finest.keys(log.triples), return_inverse=True)
        self._triples = finest.groups_of(keys)
        self._counts = np.zeros((HALF_LIVES, len(keys)), np.float32)
        self._seen = np.zeros(len(keys), np.bool_)
        self._origin, self._events = int(log.time[0]), 0

    def before(self, origin: int) -> Past:
        log, half_lives = self._log.between(None, origin), self._scales.half_lives[:, None]
        new = slice(self._events, len(log.time))
        self._counts *= _decay(origin - self._origin, half_lives)
        self._counts += sums_by(
            self._triple_of[new], _decay(origin - log.time[new], half_lives) * log.count[new], len(self._seen)
        )
        self._counts *= self._counts > _NEGLIGIBLE_COUNT  # denormal numbers are slow
        self._seen[self._triple_of[new]] = True
        self._origin, self._events = origin, new.stop

        seen = np.flatnonzero(self._seen)
        counts = self._counts.take(seen, axis=1)
        counts = np.vstack([counts, np.minimum(counts[Scale.SLOWER], 1)])
        triple_of = (np.cumsum(self._seen) - 1)[self._triple_of[: new.stop]]
        return Past(log, self._scales, self._config, origin, self._triples.take(seen), triple_of, counts)


def _decay(ages: Array | int, half_lives: Array) -> Array:
    return np.exp2(-np.minimum(ages / half_lives, _MOST_HALVINGS).astype(np.float32))
