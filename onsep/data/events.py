"""A log of events as integer arrays with name tables."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from ..errors import InputError
from .clock import Clock, Time, Unit
from .names import Vocabulary

Ids = NDArray[np.int32]
Times = NDArray[np.int64]

MAX_RELATIONS = 2000  # rule statistics take memory by the square of this


class Dropped(NamedTuple):
    line: int
    reason: str


@frozen
class Intake:
    """What became of one table's rows."""

    source: str
    columns: tuple[str, ...]
    kept: int
    duplicates: int
    dropped: list[Dropped] = field(repr=False)


@frozen(eq=False, repr=False)
class Events:
    """Distinct (subject, relation, object, time) facts in time order. Ids index the name tables."""

    subject: Ids
    relation: Ids
    object: Ids
    time: Times
    entities: Sequence[str]
    relations: Sequence[str]
    clock: Clock
    splits: tuple[int, int] | None = None  # a benchmark's first validation time and first test time
    intake: tuple[Intake, ...] = ()

    @classmethod
    def from_arrays(
        cls, columns: Sequence[NDArray[Any]], entities: Sequence[str], relations: Sequence[str], clock: Clock
    ) -> "Events":
        """Sort subject, relation, object and time columns, and drop repeated facts."""
        if len(relations) > MAX_RELATIONS:
            raise InputError(
                f"There are {len(relations):,} distinct relations, and the limit is {MAX_RELATIONS:,}. A relation "
                "is a kind of event, not free text: choose another column with --columns, or group them."
            )
        subject, relation, object_, time = (np.asarray(column, dtype=np.int64) for column in columns)
        triple = (subject * len(relations) + relation) * len(entities) + object_
        order = np.lexsort((triple, time))
        order = order[(np.diff(triple[order], prepend=-1) != 0) | (np.diff(time[order], prepend=0) != 0)]
        subject, relation, object_ = (ids[order].astype(np.int32) for ids in (subject, relation, object_))
        return cls(subject, relation, object_, time[order], entities, relations, clock)

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str, str, str, Time]]) -> "Events":
        """From (subject, relation, object, time) tuples. Times are all integers, or all dates."""
        table = list(rows)
        subjects, names, objects, times = zip(*table, strict=True) if table else ((), (), (), ())
        clock = Clock(Unit.NUMBER if all(isinstance(time, int | np.integer) for time in times) else Unit.DAY)
        entities, relations = Vocabulary(), Vocabulary()
        ids = [entities.add(map(str, subjects)), relations.add(map(str, names)), entities.add(map(str, objects))]
        parsed = {time: clock.parse(time) for time in set(times)}
        return cls.from_arrays(
            [*ids, np.array([parsed[time] for time in times])], entities.names, relations.names, clock
        )

    @classmethod
    def merge(cls, parts: Sequence["Events"]) -> "Events":
        """The union of several logs, matched by name."""
        if len(clocks := {part.clock.unit for part in parts}) > 1:
            raise InputError(
                f"These events count time in different units ({' and '.join(sorted(clocks))}). "
                "Use the same kind of time, and the same --snapshot, for all of them."
            )
        entities, relations = Vocabulary(), Vocabulary()
        blocks = []
        for part in parts:
            entity, relation = entities.add(part.entities), relations.add(part.relations)
            blocks.append((entity[part.subject], relation[part.relation], entity[part.object], part.time))
        columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
        merged = cls.from_arrays(columns, entities.names, relations.names, parts[0].clock)
        return evolve(merged, intake=tuple(intake for part in parts for intake in part.intake))

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = [self.clock.show(time) for time in (*self.time[:1], *self.time[-1:])]
        return f"<Events: {len(self):,} over {span}>"

    def __getitem__(self, rows: slice) -> "Events":
        ids = {name: getattr(self, name)[rows] for name in ("subject", "relation", "object", "time")}
        return evolve(self, **ids, splits=None)

    def __iter__(self) -> Iterator[tuple[str, str, str, int | str]]:
        for s, r, o, t in zip(self.subject, self.relation, self.object, self.time, strict=True):
            yield self.entities[s], self.relations[r], self.entities[o], self.clock.show(t)

    def before(self, time: Time) -> "Events":
        return self[: self.row_of(self.clock.parse(time))]

    def since(self, time: Time) -> "Events":
        return self[self.row_of(self.clock.parse(time)) :]

    def row_of(self, time: int) -> int:
        """The first row at or after an integer time."""
        return int(np.searchsorted(self.time, time))

    def snapshots(self) -> Iterator["Events"]:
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
        ranked = Events.from_arrays([*columns, self.time], self.entities, self.relations, self.clock)
        for column in (ranked.subject, ranked.relation, ranked.object, ranked.time):
            digest.update(column.tobytes())
        return digest.hexdigest()
