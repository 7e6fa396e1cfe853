"""What some cells have had before an origin. Cells lie along the last axis, and nothing from the origin on is read.

Values are in units of each cell's `size`, so the model is the same for ten sales and for ten million euros.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import Array
from ..learning.signal_table import Signal
from .panel import Panel
from .seasonality import Seasonality
from .timeline import Timeline, sums_between

AGES = (1 / 24, 1 / 6, 1 / 2, 1, 2, 3, 4, 7, 10, 14, 21, 28, 56, 126, 364, 10**6)  # in days
_DAYS, _WEEKS = 14, 12  # that are read one by one
_SIZE_AGE, _PEERS_AGE = 28, 56
_TYPICAL_AGES = (7, 28, 126, 10**6)
_COVERED = 0.8  # of an earlier stretch, which must have been reported for it to count
_MIN_EXPOSURE = 0.1  # of a usual day, or of a usual shorter stretch; less gives no rate
_SMOOTHING = np.float32(0.15)  # added to both sides of a ratio, for a day or more


class Stretches(NamedTuple):
    """(stretches, cells)."""

    value: Array
    exposure: Array  # by the cell's own seasonality
    season: Array  # (stretches, 1): the further factor of the time of year
    is_known: Array  # (stretches, 1)

    @property
    def rate(self) -> Array:
        """NaN where it is not known."""
        return np.where(self.is_known, self.value / (self.exposure + np.float32(1e-9)), np.float32("nan"))

    def take(self, rows: Array | slice | list[int]) -> Stretches:
        return Stretches._make(column[rows] for column in self)


class Peers(NamedTuple):
    """The level's known cells together."""

    cells: float
    days: float  # on which a cell was active, on average
    rate: float  # the share of recent days on which it was
    births: float  # the share of recent active days that were a cell's first
    variety: float  # how far cells differ beyond chance, as a squared coefficient of variation
    log_size: float


class Past:
    def __init__(self, panel: Panel, cells: Array, timeline: Timeline, origin: int, horizons: int) -> None:
        """`cells` are the panel's, or NONE. It looks ahead to so many `horizons`."""
        self.panel, self.cells, self.timeline, self.origin = panel, cells, timeline, origin
        self.edges = timeline.edges[: horizons + 1]
        self.seasonality = Seasonality(panel, cells, timeline, origin)
        self._starts = timeline.steps_before(origin, np.array(AGES) * timeline.day)
        steps, place = np.unique([*self._starts, origin], return_inverse=True)
        self._rows = panel.rows_from(cells, steps)[place]
        days = panel.running_days[self._rows]
        self.active = (days[-1] - days[:-1]).astype(np.float32)  # (ages, cells): days with any event

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def size(self) -> Array:
        """What a cell typically has on a day on which it has anything: a geometric mean, mostly of recent days."""
        logs = self.panel.running_logs[self._rows[[AGES.index(_SIZE_AGE), -2, -1]]]
        ever = np.where(self.active[-1] > 0, (logs[2] - logs[1]) / np.maximum(self.active[-1], 1), self.peers.log_size)
        return np.asarray(np.exp((logs[2] - logs[0] + 2 * ever) / (self.active[AGES.index(_SIZE_AGE)] + 2)))

    @cached_property
    def since(self) -> Stretches:
        """From each of AGES to the origin."""
        values = self.panel.running_values[self._rows]
        return self._stretches(values[-1] - values[:-1], self._starts, np.full(len(AGES), self.origin))

    def last(self, *ages: float) -> Stretches:
        return self.since.take([AGES.index(age) for age in ages])

    def rates_while_alive(self, *ages: float) -> Array:
        """Without the time before a cell's first event."""
        recent = self.last(*ages)
        return np.asarray(recent.value / (np.minimum(recent.exposure, self.age) + np.float32(1e-6)))

    @cached_property
    def age(self) -> Array:
        """The exposure since a cell's first event."""
        elapsed = self.timeline.running_exposure
        born = np.minimum(self.panel.born[self.cells], self.origin)
        return np.asarray(np.maximum(elapsed[self.origin] - elapsed[born], 1), np.float32)

    @cached_property
    def idle(self) -> Array:
        """And since its latest."""
        elapsed = self.timeline.running_exposure
        latest = np.where(self.active[-1] > 0, self.panel.step[self._rows[-1] - 1], -1)
        return np.asarray(elapsed[self.origin] - elapsed[latest + 1], np.float32)

    @cached_property
    def typical(self) -> Array:
        """A rate that is never 0, beside which the others are read."""
        recent = self.last(*_TYPICAL_AGES)
        exposure = np.where(self.active[-1] > 0, np.minimum(recent.exposure, self.age), recent.exposure)
        return median((recent.value + np.float32(0.05)) / (exposure + np.float32(0.05)))

    @cached_property
    def days(self) -> Stretches:
        """The latest first, like the weeks."""
        steps = self.timeline.steps_before(self.origin, np.arange(_DAYS + 1) * self.timeline.day)
        return self.between(steps[1:], steps[:-1])

    @cached_property
    def weeks(self) -> Stretches:
        return self.weeks_before(self.origin)

    @cached_property
    def weeks_last_year(self) -> Stretches:
        return self.weeks_before(self.origin - self.timeline.steps_ago(1))

    @cached_property
    def ahead(self) -> Stretches:
        """The horizons, with no values."""
        starts, stops = self.origin + self.edges[:-1], self.origin + self.edges[1:]
        return self._stretches(np.zeros((len(starts), 1)), starts, stops)

    def earlier(self, shifts: Array | int, margin: int = 0) -> Stretches:
        """The horizons so many steps ago, widened by a `margin` on both sides."""
        edges = self.origin + self.edges
        return self.between(edges[:-1] - shifts - margin, edges[1:] - shifts + margin)

    def between(self, starts: Array, stops: Array) -> Stretches:
        """Those that do not lie in the past are unknown."""
        is_past = (starts >= 0) & (stops <= self.origin)
        starts, stops = starts * is_past, stops * is_past
        if not is_past.any():
            nothing = np.zeros((len(starts), 1), np.float32)
            return Stretches(nothing, nothing, nothing + 1, nothing > 0)
        panel, reported = self.panel, self.timeline.running_reported
        values = sums_between(lambda steps: panel.running_values[panel.rows_from(self.cells, steps)], starts, stops)
        found = self._stretches(values, starts, stops)
        is_covered = reported[stops] - reported[starts] >= _COVERED * (stops - starts)
        return found._replace(is_known=found.is_known & (is_covered | (stops - starts > self.timeline.week))[:, None])

    def log_ratio(self, value: Array, exposure: Array) -> Array:
        """Of what a cell had, to what its typical rate would give."""
        smoothing = self.smoothing(exposure)
        return np.asarray(np.log((value + smoothing) / (self.typical * exposure + smoothing)))

    def smoothing(self, exposure: Array) -> Array | np.float32:
        return _SMOOTHING * exposure.clip(1 / self.timeline.day, 1) if self.timeline.day > 1 else _SMOOTHING

    @cached_property
    def peers(self) -> Peers:
        start, elapsed = int(self._starts[AGES.index(_PEERS_AGE)]), self.timeline.running_exposure
        before, now = self.panel.history[np.minimum([start, self.origin], self.panel.steps)]
        (cells, days, logs, squares), (births, recent, _, _) = now, now - before
        cells, days = max(cells, 1), max(days, 1)
        variety = max(0.003, squares * cells / days**2 - 1 - cells / days)
        rate = recent / cells / (elapsed[self.origin] - elapsed[start] + 1e-9)
        return Peers(cells, days / cells, rate, births / max(recent, 1), variety, logs / days)

    @cached_property
    def middles(self) -> Array:
        """(horizons, 1): how far ahead each one's middle lies."""
        return np.asarray((self.edges[:-1] + self.edges[1:])[:, None] / 2, np.float32)

    def weeks_before(self, origin: int) -> Stretches:
        steps = origin - np.arange(_WEEKS + 1) * self.timeline.week
        return self.between(steps[1:], steps[:-1])

    def _stretches(self, values: Array, starts: Array, stops: Array) -> Stretches:
        timeline = self.timeline
        plain, seasonal = (
            (sums[stops] - sums[starts])[:, None].astype(np.float32)
            for sums in (timeline.running_exposure, timeline.running_seasonal_exposure)
        )
        exposure = self.seasonality.exposure(timeline.exposure, starts, stops)
        season = (seasonal + np.float32(1e-9)) / (plain + np.float32(1e-9))
        is_known = plain > _MIN_EXPOSURE * np.clip(stops - starts, 1, timeline.day)[:, None] / timeline.day
        return Stretches((values / self.size).astype(np.float32), exposure, season, is_known)


@frozen
class PastSignal(Signal):
    """An estimate or a feature."""

    measure: Callable[[Past, Past], list[Array]]  # of the cells' past and the whole log's


def past_signal(measure: Callable[[Past, Past], list[Array]], count: int, group: str, meaning: str) -> PastSignal:
    return PastSignal(measure.__name__, group, meaning, measure, shape=(count,))


def median(values: Array) -> Array:
    """Along the first axis, without the rows that are NaN. It is NaN if they all are."""
    known = np.sort(values[~np.isnan(values[:, 0])].T, axis=1).T
    return np.asarray((known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else values[0])
