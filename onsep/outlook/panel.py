"""One level's cells, each with a sparse series of what it had in each step."""

from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import NONE, Array, places, ranges_of, running_sums, sort_order, starts_of_runs
from ..data.exposure import Calendar
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.log import MISSING, Log, Triples
from ..data.spikes import tamed, tamed_totals
from .groups import countries_of
from .partition import Level, Partition
from .timeline import Timeline, days_of

_MIN_TWO_WAY = 0.02  # the share of events whose subject has also been an object, below which the roles are apart
_MEAN_AMOUNT = 20  # the calendar reads amounts on this scale, on which Poisson's noise is no floor to theirs


class Panel:
    """It has a row for each cell and each step in which that was active. Amounts lose their signs."""

    def __init__(self, log: Log, level: Level, measure: str) -> None:
        self.partition, self.steps, self.is_count = Partition.of(log, level), log.steps, measure == COUNT
        values = log.count if self.is_count or log.amount is None else np.abs(log.amount)
        keys = np.where(values > 0, self.partition.keys(log.triples), NONE)
        order = sort_order(keys, log.time)[np.count_nonzero(keys == NONE) :]
        starts = np.flatnonzero(starts_of_runs(keys[order], log.time[order]))
        keys, self.step = keys[order[starts]], log.time[order[starts]]
        is_first = starts_of_runs(keys)
        self.keys, self.cell = keys[is_first], np.cumsum(is_first) - 1
        rank = np.arange(len(keys)) - np.flatnonzero(is_first)[self.cell]
        self.born = np.append(self.step[is_first], np.iinfo(np.int32).max)  # the last is for NONE
        self.value = tamed(np.diff(running_sums(values[order])[np.append(starts, len(order))]), rank)
        self._is_first, self._opens_day = is_first, starts_of_runs(keys, days_of(log.grid, self.step))
        self.running_days = running_sums(self._opens_day)  # on which a cell was active
        self._position = self.cell * (self.steps + 1) + self.step
        self.running_values = running_sums(self.value)

    def cells_of(self, keys: Array) -> Array:
        """NONE for a key that has had no event."""
        return places(self.keys, keys)

    def rows_from(self, cells: Array, steps: Array) -> Array:
        """(steps, cells): each cell's first row at or after each step. NONE has no rows."""
        wanted = cells[:, None] * (self.steps + 1) + np.clip(steps, 0, self.steps)
        return np.ascontiguousarray(self._position.searchsorted(wanted).T)

    def rows_between(self, cells: Array, start: int, stop: int) -> tuple[Array, Array]:
        """The rows, and for each the place of its cell among `cells`."""
        first, last = self.rows_from(cells, np.array([start, stop]))
        return ranges_of(first, last - first), np.repeat(np.arange(len(cells)), last - first)

    def fingerprints(self, cells: Array, origin: int) -> Array:
        """They are equal for cells that had the same in every step before the origin."""
        first, last = self._running_hashes[self.rows_from(cells, np.array([0, origin]))]
        return np.asarray(last - first)

    @cached_property
    def _running_hashes(self) -> Array:
        by_step = np.random.default_rng(0).integers(2**63, size=self.steps, dtype=np.uint64) * np.uint64(2) + np.uint64(
            1
        )
        bits = self.value.astype(np.float32).view(np.uint32).astype(np.uint64)
        return np.append(np.uint64(0), np.cumsum(by_step[self.step] * (bits * np.uint64(2) + np.uint64(1))))

    def weighted(self, weights: Array) -> Array:
        """By cell: its active steps, with a weight for each step."""
        return np.bincount(self.cell, weights[self.step], len(self.keys))

    @cached_property
    def running_logs(self) -> Array:
        """Of each active day's value. A row adds what it changes, so no row depends on a later one."""
        opening = np.flatnonzero(self._opens_day)[self.running_days[1:].astype(np.int64) - 1]
        so_far = np.log(np.maximum(self.running_values[1:] - self.running_values[opening], 1e-30))
        return running_sums(so_far - np.roll(so_far, 1) * ~self._opens_day)

    @property
    def mean_log_value(self) -> float:
        return float(self.running_logs[-1] / max(1, self.running_days[-1]))

    @cached_property
    def history(self) -> Array:
        """(steps + 1, 4): before each step, the cells, their active days, the days' logarithms and squared numbers."""
        earlier_days = self.running_days[:-1] - self.running_days[:-1][self._is_first][self.cell]
        columns = (
            self._is_first,
            self._opens_day,
            np.diff(self.running_logs),
            self._opens_day * (2 * earlier_days + 1),
        )
        return np.stack([running_sums(np.bincount(self.step, column, self.steps)) for column in columns], axis=1)


class Panels:
    """A log with its calendar, and its panels, which are made when first needed."""

    def __init__(self, log: Log, calendar: Calendar, max_events: int) -> None:
        if not calendar.reported[log.listed].all():
            log = log.take(calendar.reported[log.time] > 0)
        self.log, self.calendar = log.take(slice(-max_events, None)), calendar
        self.timelines = {COUNT: Timeline(log.grid, calendar, calendar.factors)}
        if log.amount is not None and log.amount.any():
            totals = tamed_totals(np.bincount(log.time, np.abs(log.amount), len(calendar.totals)))
            totals *= _MEAN_AMOUNT * max(1, calendar.totals.sum()) / totals.sum()
            self.timelines[AMOUNT] = Timeline(log.grid, calendar, calendar.factors_of(totals))
        self.wholes: dict[tuple[str, int, int], Any] = {}  # the whole log's `Past`, which all levels share
        self._panels: dict[tuple[Level, str], Panel] = {}

    def of(self, level: Level, measure: str = COUNT) -> Panel:
        if (level, measure) not in self._panels:
            self._panels[level, measure] = Panel(self.log, level, measure)
        return self._panels[level, measure]

    @cached_property
    def finest(self) -> Level:
        """A field that always has the same name tells nothing apart."""
        columns = zip(FIELDS, self.log.triples, strict=True)
        return tuple(name for name, column in columns if len(column) and column.min() != column.max())

    @cached_property
    def is_two_way(self) -> bool:
        """Whether entities act in both roles, as senders do and customers do not."""
        subject, _, object_ = self.log.triples
        is_object = np.bincount(object_, minlength=self.log.entities) > 0
        is_object[MISSING] = False
        return {"subject", "object"} <= set(self.finest) and bool(is_object[subject].mean() >= _MIN_TWO_WAY)

    @cached_property
    def countries(self) -> Array:
        return countries_of(self.log)

    def has_rules(self, level: Level) -> bool:
        """Rules are about single events between two entities, and need some other event to point from."""
        is_pair = {"subject", "object"} <= set(level)
        return level == self.finest and is_pair and (self.is_two_way or "relation" in level)

    def triples_of(self, level: Level, keys: Array) -> Triples:
        """A pooled field is MISSING, and one that never varies has its one name."""
        triples, first = self.of(level).partition.groups_of(keys), self.log.triples.take(slice(1))
        return Triples._make(
            ids if name in self.finest else ids + constant
            for name, ids, constant in zip(FIELDS, triples, first, strict=True)
        )
