"""A log of events as integer arrays with name tables."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from ..errors import InputError
from .citations import Page
from .clock import Clock, Time
from .fields import COLUMNS
from .intake import Intake
from .names import MergedVocabulary

Ids = NDArray[np.int32]
Times = NDArray[np.int64]

MAX_RELATIONS = 2000
ONLY_RELATION = "links"  # the relation of a log that has no relation column


@frozen(eq=False, repr=False)
class EventTable:
    """Distinct (subject, relation, object, time) facts in time order. Ids index the name tables.

    Users hold these as `Events`, which can also be made from tuples.
    """

    subject: Ids
    relation: Ids
    object: Ids
    time: Times
    entities: Sequence[str]
    relations: Sequence[str]
    clock: Clock
    splits: tuple[int, int] | None = None  # a benchmark's first validation time and first test time
    intake: tuple[Intake, ...] = ()
    citations: tuple[Page, ...] = ()  # of the columns that were kept

    @classmethod
    def from_arrays(
        cls, columns: Sequence[NDArray[Any]], entities: Sequence[str], relations: Sequence[str], clock: Clock
    ) -> Self:
        """Sort subject, relation, object and time columns, and drop repeated facts."""
        if len(relations) > MAX_RELATIONS:
            raise InputError(
                f"There are {len(relations):,} distinct relations, and the limit is {MAX_RELATIONS:,}. A relation "
                "is a kind of event, not free text: choose another column with --columns, or group them."
            )
        if len(columns) != len(COLUMNS) or len({len(column) for column in columns}) != 1:
            raise InputError("Events need four equally long columns: subject, relation, object and time.")
        triple = np.zeros(len(columns[0]), dtype=np.int64)
        for column, names in zip(columns, (entities, relations, entities), strict=False):
            if len(column) and not 0 <= np.min(column) <= np.max(column) < len(names):
                raise InputError(f"Some ids are not in their table of {len(names):,} names. Number the names from 0.")
            triple *= len(names)
            triple += np.asarray(column, dtype=np.int64)
        time, triple = _distinct(np.asarray(columns[3], dtype=np.int64), triple)
        pair, object_ = np.divmod(triple, max(len(entities), 1))
        subject, relation = np.divmod(pair, max(len(relations), 1))
        subject, relation, object_ = (ids.astype(np.int32) for ids in (subject, relation, object_))
        return cls(subject, relation, object_, time, entities, relations, clock)

    @classmethod
    def merge(cls, parts: Sequence["EventTable"]) -> Self:
        """The union of several logs, matched by name. A name with `_` for a space takes the earlier log's spelling."""
        if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, EventTable) for part in parts):
            raise InputError("Events.merge takes a list of one or more Events. Read files with `read_events`.")
        filled = [part for part in parts if len(part)] or [parts[0]]
        if len(units := {part.clock.unit for part in filled}) > 1:
            raise InputError(
                f"These events count time in different units ({' and '.join(sorted(units))}). "
                "Use the same kind of time, and the same --snapshot, for all of them."
            )
        if len(zones := {part.clock.tzinfo for part in filled} - {None}) > 1:
            raise InputError(
                f"These events are in different time zones ({' and '.join(sorted(map(str, zones)))}). "
                "Read them all with the same --timezone."
            )
        entities, relations = MergedVocabulary(), MergedVocabulary()
        blocks = []
        for part in parts:
            entity, relation = entities.add_log(part.entities), relations.add_log(part.relations)
            blocks.append((entity[part.subject], relation[part.relation], entity[part.object], part.time))
        columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
        merged = cls.from_arrays(columns, entities.names, relations.names, filled[0].clock)
        intake = tuple(intake for part in parts for intake in part.intake)
        return evolve(merged, intake=intake, citations=tuple(page for part in parts for page in part.citations))

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        """In the order of COLUMNS."""
        return self.subject, self.relation, self.object, self.time

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = [self.clock.show(time) for time in (*self.time[:1], *self.time[-1:])]
        return f"<Events: {len(self):,} over {span}>"

    def __getitem__(self, rows: slice) -> Self:
        try:
            forwards = rows.indices(len(self))[2] > 0
        except (AttributeError, TypeError, ValueError):
            forwards = False
        if not forwards:
            raise InputError(
                "Events stay in time order, so they take only a forward slice of row numbers, such as events[:100]. "
                "Use `before` and `since` for times, or list(events) for the rows."
            )
        ids = {name: getattr(self, name)[rows] for name in COLUMNS}
        return evolve(self, **ids, splits=None)

    def __iter__(self) -> Iterator[tuple[str, str, str, int | str]]:
        for s, r, o, t in zip(*self.arrays, strict=True):
            yield self.entities[s], self.relations[r], self.entities[o], self.clock.show(t)

    def before(self, time: Time) -> Self:
        return self[: self.row_of(self.clock.parse(time))]

    def since(self, time: Time) -> Self:
        return self[self.row_of(self.clock.parse(time)) :]

    def until(self, time: Time, date_order: str | None = None) -> Self:
        """The events up to and including the snapshot in which `time` ends."""
        return self[: self.row_of(self.clock.parse_end(time, date_order) + 1)]

    def row_of(self, time: int) -> int:
        """The first row at or after an integer time."""
        return int(np.searchsorted(self.time, time))

    def snapshots(self) -> Iterator[Self]:
        starts = np.unique(self.time, return_index=True)[1]
        return (self[start:stop] for start, stop in pairwise([*starts, len(self)]))

    def digest(self) -> str:
        """A hash of the facts alone: row order, ids and unused names do not change it."""
        digest = hashlib.sha256(self.clock.unit.encode())
        columns = []
        for ids, names in (
            (self.subject, self.entities),
            (self.relation, self.relations),
            (self.object, self.entities),
        ):
            used = sorted(np.flatnonzero(np.bincount(ids)).tolist(), key=names.__getitem__)
            digest.update(json.dumps([names[i] for i in used]).encode())
            rank = np.zeros(len(names), dtype=np.int32)
            rank[used] = np.arange(len(used))
            columns.append(rank[ids])
        ranked = EventTable.from_arrays([*columns, self.time], self.entities, self.relations, self.clock)
        for column in ranked.arrays:
            digest.update(column.tobytes())
        return digest.hexdigest()


def _distinct(time: Times, triple: NDArray[np.int64]) -> tuple[Times, NDArray[np.int64]]:
    """The distinct pairs, by time and then by triple."""
    if not len(time):
        return time, triple
    start, size = int(time.min()), int(triple.max()) + 1
    if (int(time.max()) - start + 1) * size < 2**63:  # one number for each pair sorts several times faster
        keys = (time - start) * size + triple
        keys.sort()
        steps, triple = np.divmod(keys[np.diff(keys, prepend=-1) != 0], size)
        return steps + start, triple
    order = np.lexsort((triple, time))
    order = order[(np.diff(triple[order], prepend=-1) != 0) | (np.diff(time[order], prepend=0) != 0)]
    return time[order], triple[order]
