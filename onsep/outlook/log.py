"""A history as plain columns, and the few array operations that the outlook is made of."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.history import ENTITY, LINK, OTHER, STEP, History, subject_views
from ..data.links import relation_of

Array = NDArray[Any]
NONE = -1  # in place of an index or a key


class Triples(NamedTuple):
    subject: Array
    relation: Array
    object: Array

    def take(self, rows: Array | slice) -> "Triples":
        return Triples(self.subject[rows], self.relation[rows], self.object[rows])

    def reversed(self) -> "Triples":
        return Triples(self.object, self.relation, self.subject)


class Log(NamedTuple):
    """Events in time order, in a history's numbers."""

    triples: Triples
    time: Array
    entities: int
    relations: int

    @classmethod
    def of(cls, history: History, steps: int) -> "Log":
        """The first `steps` snapshots. Names that come later are not counted."""
        facts = subject_views(history.between(0, steps))
        subject, link, object_ = (facts[:, column].astype(np.int64) for column in (ENTITY, LINK, OTHER))
        triples = Triples(subject, relation_of(link), object_)
        entities = int(max(subject.max(), object_.max())) + 1
        return cls(triples, history.times[facts[:, STEP]], entities, int(triples.relation.max()) + 1)

    def between(self, start: int | None, stop: int | None) -> "Log":
        rows = slice(*(None if time is None else int(self.time.searchsorted(time)) for time in (start, stop)))
        return self._replace(triples=self.triples.take(rows), time=self.time[rows])

    def event(self, row: int) -> tuple[int, int, int, int]:
        subject, relation, object_ = (int(column[row]) for column in self.triples)
        return subject, relation, object_, int(self.time[row])

    @property
    def tick(self) -> int:
        """The longest step of time on which every event falls. A benchmark may count a day as 24."""
        gaps = np.diff(self.time)
        return int(np.gcd.reduce(gaps[gaps > 0], initial=0)) or 1


def distinct(values: Array) -> Array:
    """Sorted. Several times faster than `np.unique` for integers."""
    values = np.sort(values)
    return values[starts_of_runs(values)]


def starts_of_runs(*columns: Array) -> Array:
    """True where any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def places(sorted_keys: Array, wanted: Array) -> Array:
    """The index of each wanted key, or NONE."""
    if not len(sorted_keys):
        return np.full(len(wanted), NONE)
    found = np.minimum(sorted_keys.searchsorted(wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == wanted, found, NONE)


def sums_by(rows: Array, values: Array, size: int) -> Array:
    """(columns, size): `values`, which is (columns, len(rows)), added up by row. NONE is left out."""
    shifted = rows + 1
    return np.array([np.bincount(shifted, column, size + 1)[1:] for column in values], np.float32)


def sums_at(keys: Array, values: Array, wanted: Array) -> Array:
    """(columns, len(wanted)): the sum of the `values` whose key is each wanted one."""
    targets, target_of = np.unique(wanted, return_inverse=True)
    rows = places(targets, keys)
    used = np.flatnonzero(rows != NONE)
    return sums_by(rows[used], values[:, used], len(targets))[:, target_of]


def largest(scores: Array, count: int) -> Array:
    """The indices of the `count` largest positive scores, in rising order. Of equals, the first are taken."""
    positive = np.flatnonzero(scores > 0)
    if len(positive) <= count:
        return positive
    least = np.partition(scores[positive], -count)[-count]
    above, level = np.flatnonzero(scores > least), np.flatnonzero(scores == least)
    return np.sort(np.concatenate([above, level[: count - len(above)]]))
