"""What is known at the start of a window: each distinct event's decayed counts."""

from functools import cached_property

import numpy as np

from .grain import Grain
from .log import Array, Log, Triples, sums_by
from .scales import HALF_LIVES, SLOWER, Scales

DISTINCT = HALF_LIVES  # after the decayed counts, a row that counts each event at most once
_NEGLIGIBLE = 1e-12


class Past:
    """The events before `origin`. Nothing here changes once it is made."""

    def __init__(
        self, log: Log, scales: Scales, origin: int, triples: Triples, triple_of: Array, counts: Array
    ) -> None:
        self.log, self.scales, self.origin = log, scales, origin
        self.triples = triples  # the distinct ones, in the order of their keys
        self.triple_of = triple_of  # by event
        self.counts = counts  # (HALF_LIVES + 1, triples)

    @cached_property
    def finest(self) -> Grain:
        return Grain.finest(self.log)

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

    def __init__(self, log: Log, scales: Scales) -> None:
        self._log, self._scales = log, scales
        finest = Grain.finest(log)
        keys, self._triple_of = np.unique(finest.keys(log.triples), return_inverse=True)
        self._triples = finest.groups_of(keys)
        self._counts = np.zeros((HALF_LIVES, len(keys)), np.float32)
        self._seen = np.zeros(len(keys), np.bool_)
        self._origin, self._events = int(log.time[0]), 0

    def before(self, origin: int) -> Past:
        log, half_lives = self._log.between(None, origin), self._scales.half_lives[:, None]
        new = slice(self._events, len(log.time))
        self._counts *= _decay(origin - self._origin, half_lives)
        self._counts += sums_by(self._triple_of[new], _decay(origin - log.time[new], half_lives), len(self._seen))
        self._counts *= self._counts > _NEGLIGIBLE  # denormal numbers are slow
        self._seen[self._triple_of[new]] = True
        self._origin, self._events = origin, new.stop

        seen = np.flatnonzero(self._seen)
        counts = self._counts.take(seen, axis=1)
        counts = np.vstack([counts, np.minimum(counts[SLOWER], 1)])
        triple_of = (np.cumsum(self._seen) - 1)[self._triple_of[: new.stop]]
        return Past(log, self._scales, origin, self._triples.take(seen), triple_of, counts)


def _decay(ages: Array | int, half_lives: Array) -> Array:
    return np.exp2(-np.minimum(ages / half_lives, 60).astype(np.float32))
