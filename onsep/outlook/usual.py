"""Past windows that are comparable with the coming one, and what cells had in them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, places
from ..data.clock import Clock
from ..data.exposure import Calendar
from ..data.grid import Grid
from ..data.log import Log
from ..data.spans import Span, Window
from .partition import Partition

COMPARED_WINDOWS = 12
_FEWEST_ALIKE = 3  # on the same weekday, or at the same hour; with fewer, windows are taken back to back
_COMPARED_CYCLES = ("weekday", "hour", "place in 7 steps")
_WINDOWS_PLOTTED = 26
_WINDOWS_TRIED = 4 * COMPARED_WINDOWS


class PastWindows(NamedTuple):
    """Reported ones that end before the origin, the latest first."""

    starts: Array  # exact times, like the next
    stops: Array
    begins: Array  # positions on the log's grid, like the next
    ends: Array

    @classmethod
    def like(cls, span: Span, window: Window, clock: Clock, log: Log, calendar: Calendar) -> PastWindows:
        """They start on the same weekday and hour, where the log is long enough. Months are the calendar's."""
        start, stop = (clock.first_second(time) for time in window)
        back = np.arange(1, _WINDOWS_TRIED + 1)
        step = int(log.grid.start_of(1) - log.grid.start_of(0))
        for period in _periods(calendar):
            if span.months:
                starts, stops = span.before(start, stop, _WINDOWS_TRIED)
            else:
                starts = start - back * _stride(stop - start, period * step if period > 1 else 1)
                stops = starts + (stop - start)
            begins, ends = log.grid.position(starts), log.grid.position(stops)
            if len(usable := _usable(calendar, begins, ends)) >= _FEWEST_ALIKE:
                break
        return cls(starts[usable], stops[usable], begins[usable], ends[usable])

    @classmethod
    def up_to(cls, span: Span, parts: Array, grid: Grid) -> PastWindows:
        """For a plot, the oldest first: some of that span, and then these (starts, stops)."""
        start, stop = parts[0].tolist()
        before = np.transpose(span.before(start, stop, max(_WINDOWS_PLOTTED, 3 * len(parts))))[::-1]
        starts, stops = np.vstack([before[before[:, 0] >= grid.start_of(0)], parts]).T
        return cls(starts, stops, grid.position(starts), grid.position(stops))

    def reported_sums(self, log: Log, calendar: Calendar, partition: Partition, keys: Array) -> dict[str, Array]:
        """Like `sums`, with NaN for a window that was not reported."""
        is_known = (self.ends > self.begins) & calendar.is_reported(self.begins, self.ends)
        return {measure: np.where(is_known, sums, np.nan) for measure, sums in self.sums(log, partition, keys).items()}

    @property
    def first_step(self) -> int:
        """Of the oldest, or 0 if there are none."""
        return int(self.begins[-1]) if len(self.begins) else 0

    def sums(self, log: Log, partition: Partition, keys: Array) -> dict[str, Array]:
        """By measure: (cells, windows), for the sorted `keys`. A step that a window covers in part counts in part."""
        sums = {measure: np.zeros((len(keys), len(self.starts))) for measure in log.measures}
        for number, (begin, end) in enumerate(zip(self.begins.tolist(), self.ends.tolist(), strict=True)):
            rows = slice(*log.time.searchsorted([int(begin), int(np.ceil(end))]).tolist())
            cell = places(keys, partition.keys(log.triples.take(rows)))
            time = log.time[rows]
            share = np.minimum(time + 1, end) - np.maximum(time, begin)
            for measure, values in log.measures.items():
                sums[measure][:, number] = np.bincount(cell - NONE, share * values[rows], len(keys) + 1)[1:]
        return sums


def earlier_starts(calendar: Calendar, origin: int, length: int) -> Array:
    """The same windows, for one that is given in whole steps."""
    for period in _periods(calendar):
        starts = origin - np.arange(1, _WINDOWS_TRIED + 1) * _stride(length, period)
        if len(usable := _usable(calendar, starts, starts + length)) >= _FEWEST_ALIKE:
            break
    return np.asarray(starts[usable])


def _periods(calendar: Calendar) -> list[int]:
    """In steps, the longest first."""
    return [*(round(cycle.length) for cycle in calendar.cycles if cycle.name in _COMPARED_CYCLES), 1]


def _stride(length: int, period: int) -> int:
    return -(-length // period) * period


def _usable(calendar: Calendar, begins: Array, ends: Array) -> Array:
    is_usable = (ends > begins) & (ends <= calendar.now) & calendar.is_reported(begins, ends)
    return np.flatnonzero(is_usable)[:COMPARED_WINDOWS]
