"""A log of events as arrays with name tables."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from ..base.arrays import NONE, Array, sort_order, starts_of_runs
from ..errors import InputError
from .citations import Page, paginate
from .clock import Clock, Time, Unit
from .fields import AMOUNT, COLUMNS, COUNT, FIELDS, MEASURES
from .frames import FrameStyle, pandas
from .intake import Intake, Precedent, Reading

Ids = NDArray[np.int32]
Times = NDArray[np.int64]
Row = tuple[str | None, str | None, str | None, int | str]

MAX_RELATIONS = 2000
NAMELESS = ""  # in facts, the one relation of a log that has none
OLD_NAMELESS = "links"  # what onsep 0.2 called it
UNKNOWN = -(10**18)  # in place of a count that was left blank
TEXT_TYPE = np.dtypes.StringDType()
BY_ROW = (*COLUMNS, "exact", *MEASURES, "id")  # the attributes that have an entry for each row


@frozen(eq=False, repr=False)
class EventTable:
    """Rows in time order. Ids index the name tables, and are NONE where a row lacks that field.

    Users hold these as `Events`, which can also be made from tuples.
    """

    subject: Ids
    relation: Ids
    object: Ids
    time: Times  # the snapshot
    exact: Times  # seconds since 1970 on the wall clock, or the log's own numbers
    entities: Sequence[str]
    relations: Sequence[str]
    clock: Clock
    fields: tuple[str, ...] = FIELDS  # those that the log has
    count: NDArray[np.int64] | None = None  # how many events a row stands for. A negative one is a correction.
    amount: NDArray[np.float64] | None = None  # NaN where a row has none
    id: Array | None = None  # texts, empty where a row has none
    reading: Reading = field(factory=Reading)
    splits: tuple[int, int] | None = None  # a benchmark's first validation time and first test time
    intake: tuple[Intake, ...] = ()
    citations: tuple[Page, ...] = ()  # of the columns that were kept
    are_facts: bool = False

    @classmethod
    def from_arrays(
        cls, columns: Sequence[Array], entities: Sequence[str], relations: Sequence[str], clock: Clock, **more: Any
    ) -> Self:
        """From subject, relation, object and exact time columns in any order of rows. `more` are other attributes."""
        if len(relations) > MAX_RELATIONS:
            raise InputError(
                f"There are {len(relations):,} distinct relations, and the limit is {MAX_RELATIONS:,}. A relation "
                "is a kind of event, not free text: choose another column with --columns, or group them."
            )
        if len(columns) != len(COLUMNS) or len({len(column) for column in columns}) != 1:
            raise InputError("Events need four equally long columns: subject, relation, object and time.")
        for column, names in zip(columns, (entities, relations, entities), strict=False):
            if len(column) and not NONE <= np.min(column) <= np.max(column) < len(names):
                raise InputError(f"Some ids are not in their table of {len(names):,} names. Number the names from 0.")
        subject, relation, object_ = (np.asarray(column, np.int32) for column in columns[:3])
        exact = np.asarray(columns[3], np.int64)
        events = cls(subject, relation, object_, clock.from_seconds(exact), exact, entities, relations, clock, **more)
        return events.take(np.argsort(exact, kind="stable")) if (exact[1:] < exact[:-1]).any() else events

    @property
    def arrays(self) -> tuple[Array, ...]:
        """In the order of COLUMNS."""
        return self.subject, self.relation, self.object, self.time

    @property
    def counts(self) -> NDArray[np.int64]:
        """0 where it is unknown."""
        return np.ones(len(self), np.int64) if self.count is None else np.where(self.count == UNKNOWN, 0, self.count)

    @property
    def leading_measure(self) -> str:
        """The amount, if any row has one."""
        return COUNT if self.amount is None or not np.nan_to_num(self.amount).any() else AMOUNT

    @property
    def precedent(self) -> Precedent:
        return Precedent(self.clock, self.reading)

    @property
    def frame_style(self) -> FrameStyle:
        return FrameStyle(self.clock, self.reading.object_kind, self.names_in_use)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = [self.clock.show(time) for time in (*self.time[:1], *self.time[-1:])]
        return f"<Events: {len(self):,} over {span}>"

    def __getitem__(self, rows: slice) -> Self:
        try:
            forwards = rows.indices(len(self))[2] > 0
        except AttributeError, TypeError, ValueError:
            forwards = False
        if not forwards:
            raise InputError(
                "Events stay in time order, so they take only a forward slice of row numbers, such as events[:100]. "
                "Use `before` and `since` for times, or list(events) for the rows."
            )
        return self.take(rows, splits=None)

    def __iter__(self) -> Iterator[Row]:
        """Each row's names and snapshot."""
        for s, r, o, t in zip(*self.arrays, strict=True):
            yield _name(self.entities, s), _name(self.relations, r), _name(self.entities, o), self.clock.show(t)

    def take(self, rows: Array | slice, **changes: Any) -> Self:
        """These rows, which must stay in time order."""
        columns = {name: column[rows] for name in BY_ROW if (column := getattr(self, name)) is not None}
        return evolve(self, **columns | changes)

    def before(self, time: Time) -> Self:
        """The snapshots before the one that holds `time`."""
        return self[: self.row_of(self.clock.parse(time))]

    def since(self, time: Time) -> Self:
        return self[self.row_of(self.clock.parse(time)) :]

    def until(self, time: Time, date_order: str | None = None) -> Self:
        """The events up to and including the snapshot in which `time` ends."""
        return self[: self.row_of(self.clock.parse_end(time, date_order) + 1)]

    def earlier_than(self, exact: int) -> Self:
        return self[: int(self.exact.searchsorted(exact))]

    def row_of(self, time: int) -> int:
        """The first row at or after an integer time."""
        return int(np.searchsorted(self.time, time))

    def snapshots(self) -> Iterator[Self]:
        starts = np.flatnonzero(starts_of_runs(self.time))
        return (self[start:stop] for start, stop in pairwise([*starts, len(self)]))

    def grouped_by(self, unit: Unit) -> Self:
        """The same rows in other snapshots."""
        clock = self.clock.by(unit)
        if unit is self.clock.unit:
            return self
        if Unit.NUMBER in (unit, self.clock.unit):
            raise InputError(f"These events count time by {self.clock.unit}, not by {unit}. Leave out --snapshot.")
        return evolve(self, time=clock.from_seconds(self.exact), clock=clock, splits=None, are_facts=False)

    def once(self) -> Self:
        """Each event once in a snapshot, at its start. Of its rows, the one with the largest amount stands for it."""
        amount = [] if self.amount is None else [-np.nan_to_num(self.amount, nan=-np.inf)]
        none = [] if self.count is None else [self.count <= 0]
        order = sort_order(self.time, *self.arrays[:3], *none, *amount)
        first = self.take(order[starts_of_runs(*(column[order] for column in self.arrays))])
        count = None if first.count is None else first.count.clip(0, 1)
        exact = self.clock.first_second(first.time)
        reading = evolve(self.reading, once=True)
        start = self.clock.first_second
        cited = (
            row._replace(time=start(self.clock.from_seconds(row.time))) for page in self.citations for row in page.rows
        )
        return evolve(first, exact=exact, count=count, id=None, reading=reading, citations=paginate(cited))

    def facts(self) -> Self:
        """What `predict` and `rules` read: the events that have both ends, each once in a snapshot."""
        if self.are_facts:
            return self
        whole = (self.subject != NONE) & (self.object != NONE) & (self.counts > 0)
        facts = evolve(self, count=None, amount=None, id=None, citations=())
        if "relation" in self.fields:
            whole &= self.relation != NONE
        else:
            facts = evolve(facts, relation=np.zeros_like(self.relation), relations=[NAMELESS])
        facts = (facts if whole.all() else facts.take(whole)).once()
        return evolve(facts, reading=self.reading, citations=self.citations, are_facts=True)

    def compact(self) -> Self:
        """With only the names in use, and names and rows sorted, so that the same events are always the same bytes."""
        entities, entity_id = _alphabetical(self.entities, self.subject, self.object)
        relations, relation_id = _alphabetical(self.relations, self.relation)
        subject, relation, object_ = entity_id[self.subject], relation_id[self.relation], entity_id[self.object]
        return evolve(
            self, subject=subject, relation=relation, object=object_, entities=entities, relations=relations
        ).sorted()

    def sorted(self) -> Self:
        """With the rows of each exact time in an order that depends on their cells alone."""
        columns = [column for column in (self.count, self.amount) if column is not None]
        if self.id is not None:
            columns.append(np.argsort(np.argsort(self.id, kind="stable")))
        return self.take(sort_order(self.exact, *self.arrays[:3], *columns))

    def digest(self) -> str:
        """A hash of the events alone: row order, ids and unused names do not change it."""
        events, digest = self.compact(), hashlib.sha256(self.clock.unit.encode())
        digest.update(json.dumps([events.entities, events.relations]).encode())
        for column in (*events.arrays[:3], events.exact, events.count, events.amount):
            digest.update(b"" if column is None else column.tobytes())
        return digest.hexdigest()

    def to_frame(self) -> Any:
        """A pandas data frame with the columns that the log has, and its exact times."""
        style, columns = self.frame_style, {}
        for name in self.fields:
            names = self.relations if name == "relation" else self.entities
            used, place = np.unique(getattr(self, name), return_inverse=True)
            columns[name] = style.names(name, [_name(names, id_) for id_ in used.tolist()]).take(place)
        columns["time"] = self.exact if self.clock.unit is Unit.NUMBER else style.dates(self.exact)
        columns |= {name: column for name in MEASURES if (column := getattr(self, name)) is not None}
        if self.count is not None and (self.count == UNKNOWN).any():
            columns["count"] = pandas().arrays.IntegerArray(self.counts, self.count == UNKNOWN)
        if self.id is not None:
            columns["id"] = style.names("id", [text or None for text in self.id.tolist()])
        return pandas().DataFrame(columns)

    def names_in_use(self, role: str) -> list[str]:
        names = self.relations if role == "relation" else self.entities
        return [name for id_ in _used(getattr(self, role)) if (name := names[id_])]


def _name(names: Sequence[str], id_: int) -> str | None:
    return None if id_ == NONE else names[id_] or None


def _used(*columns: Ids) -> list[int]:
    return np.flatnonzero(np.bincount(np.concatenate(columns) + 1)[1:]).tolist()


def _alphabetical(names: Sequence[str], *columns: Ids) -> tuple[list[str], Ids]:
    """The names in use, and the new id for each old one. The last entry is for NONE."""
    used = sorted(_used(*columns), key=names.__getitem__)
    new_id = np.full(len(names) + 1, NONE, np.int32)
    new_id[used] = np.arange(len(used))
    return [names[id_] for id_ in used], new_id
