"""Events as the outlook reads them: how many of each there were in each step of time, and their amount."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import Array, sort_order, starts_of_runs
from .corrections import settled
from .events import EventTable
from .fields import AMOUNT, COUNT
from .grid import Grid

MISSING = 0  # the id in a field that an event lacks, whose name is empty
_BY_LOG_ROW = ("time", "exact", "count", "amount")


class Triples(NamedTuple):
    subject: Array
    relation: Array
    object: Array

    def take(self, rows: Array | slice) -> Triples:
        return Triples(self.subject[rows], self.relation[rows], self.object[rows])

    def reversed(self) -> Triples:
        return Triples(self.object, self.relation, self.subject)


@frozen(eq=False, slots=False)
class Log:
    """A row for each distinct event of each step, in time order.

    Names are numbered by first appearance, then alphabetically. So ids say nothing about the future, and neither the
    input's ids nor its row order can reach a forecast.
    """

    triples: Triples
    time: Array  # the step
    exact: Array  # of the row's latest event
    count: Array
    amount: Array | None
    listed: Array  # the steps that have any row, if only one with a count of 0
    entity_names: Sequence[str]
    relation_names: Sequence[str]
    fields: tuple[str, ...]
    object_kind: str | None
    grid: Grid
    observed: int  # rows that it was made from

    @classmethod
    def of(cls, events: EventTable, grid: Grid | None = None, rows: slice = slice(None)) -> Log:
        """Of some `rows`, though with the names of all."""
        entity_names, entity_id = _by_arrival(events.entities, events.exact, events.subject, events.object)
        relation_names, relation_id = _by_arrival(events.relations, events.exact, events.relation)
        grid = grid or Grid.of(events)
        observed = len(events)
        counts, amounts, _ = settled(events)
        events = events[rows]
        time = grid.step_of(events.exact)
        triples = Triples(entity_id[events.subject], relation_id[events.relation], entity_id[events.object])
        order = sort_order(time, triples.subject, triples.object, triples.relation)
        triples = triples.take(order)
        firsts = np.flatnonzero(starts_of_runs(time, *triples))
        count, amount = np.add.reduceat(counts[rows][order], firsts), None
        if amounts is not None:
            # Fewer digits hide the order in which the rows were added up.
            amount = np.add.reduceat(amounts[rows][order], firsts).round(9).astype(np.float32)
        kept = np.flatnonzero((count > 0) | (False if amount is None else amount != 0))
        return cls(
            triples.take(firsts[kept]),
            time[firsts[kept]],
            np.maximum.reduceat(events.exact[order], firsts)[kept],
            count[kept],
            None if amount is None else amount[kept],
            time[starts_of_runs(time)],
            entity_names,
            relation_names,
            events.fields,
            events.reading.object_kind,
            grid,
            observed,
        )

    @classmethod
    def within(cls, events: EventTable, start: int, stop: int) -> Log:
        """The events from one exact time up to another."""
        return cls.of(events, Grid.of_snapshots(events), slice(*events.exact.searchsorted([start, stop]).tolist()))

    @property
    def entities(self) -> int:
        return len(self.entity_names)

    @property
    def relations(self) -> int:
        return len(self.relation_names)

    @property
    def steps(self) -> int:
        """Up to the last that has a row."""
        return int(self.listed[-1]) + 1

    @property
    def measures(self) -> dict[str, Array]:
        """By row: the count, and the amount if the log has any."""
        return {COUNT: self.count} | ({} if self.amount is None else {AMOUNT: self.amount})

    @cached_property
    def starts(self) -> Array:
        """Each step's first row, then their total."""
        return self.time.searchsorted(np.arange(self.steps + 1))

    def between(self, start: int | None, stop: int | None) -> Log:
        rows, steps = (
            slice(*(None if time is None else int(times.searchsorted(time)) for time in (start, stop)))
            for times in (self.time, self.listed)
        )
        return evolve(self.take(rows), listed=self.listed[steps])

    def take(self, rows: Array | slice) -> Log:
        columns = {name: column[rows] for name in _BY_LOG_ROW if (column := getattr(self, name)) is not None}
        return evolve(self, triples=self.triples.take(rows), **columns)

    def first_steps(self, steps: int) -> Log:
        """As if it had ended with them: names that come later are not known."""
        log = self.between(None, steps)
        subjects, relations, objects = (int(column.max(initial=MISSING)) + 1 for column in log.triples)
        entity_names = self.entity_names[: max(subjects, objects)]
        return evolve(log, entity_names=entity_names, relation_names=self.relation_names[:relations])

    def digest(self, steps: int) -> str:
        if steps not in self._digests:
            log, grid = self.first_steps(steps), self.grid
            about = [grid.clock.unit, *grid[1:], log.fields, log.entity_names, log.relation_names]
            digest = hashlib.sha256(json.dumps(about).encode())
            for column in (*log.triples, log.time, log.count, log.amount, log.listed):
                digest.update(b"" if column is None else np.ascontiguousarray(column).data)
            self._digests[steps] = digest.hexdigest()
        return self._digests[steps]

    @cached_property
    def _digests(self) -> dict[int, str]:
        return {}

    def names_of(self, row: int) -> tuple[str, str, str]:
        subject, relation, object_ = (int(column[row]) for column in self.triples)
        return self.entity_names[subject], self.relation_names[relation], self.entity_names[object_]


def _by_arrival(names: Sequence[str], time: Array, *columns: Array) -> tuple[list[str], Array]:
    """The names in use, and the new id for each old one. The last entry is for NONE."""
    never = np.iinfo(np.int64).max
    arrival = np.full(len(names) + 1, never)
    for column in columns:
        np.minimum.at(arrival, column, time)
    named = [id_ for id_ in np.flatnonzero(arrival[:-1] != never).tolist() if names[id_]]
    used = np.array(sorted(named, key=names.__getitem__), np.int64)
    used = used[np.argsort(arrival[used], kind="stable")]
    new_id = np.full(len(names) + 1, MISSING)
    new_id[used] = np.arange(1, len(used) + 1)
    return ["", *(names[id_] for id_ in used.tolist())], new_id
