"""Past windows that are comparable with the coming one, and what cells had in them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, places
from ..data.clock import Clock
from ..data.exposure import Calendar
from ..data.log import Log
from ..data.spans import Span, Window
from .partition import Partition

COMPARED_WINDOWS = 12
_FEWEST_ALIKE = 3  # on the same weekday, or at the same hour; with fewer, windows are taken back to back
_COMPARED_CYCLES = ("weekday", "hour", "place in 7 steps")
_WINDOWS_TRIED = 4 * COMPARED_WINDOWS


class PastWindows(NamedTuple):
    """Reported ones that end before the origin, the latest first."""

    starts: Array  # exact times, like the next
    stops: Array
    begins: Array  # positions on the log's grid, like the next
    ends: Array

    @classmethod
    def like(cls, span: Span, window: Window, clock: Clock, log: Log, calendar: Calendar) -> "PastWindows":
        """They start on the same weekday and hour, where the log is long enough. Months are the calendar's."""
        start, stop = (clock.first_second(time) for time in window)
        back = np.arange(1, _WINDOWS_TRIED + 1)
        step = int(log.grid.start_of(1) - log.grid.start_of(0))
        for period in _periods(calendar):
            if span.months:
                edges = np.array([span.months_from(start, -n) for n in range(_WINDOWS_TRIED + 1)])
                starts, stops = edges[1:], edges[:-1]
            else:
                starts = start - back * _stride(stop - start, period * step if period > 1 else 1)
                stops = starts + (stop - start)
            begins, ends = log.grid.position(starts), log.grid.position(stops)
            if len(usable := _usable(calendar, begins, ends)) >= _FEWEST_ALIKE:
                break
        return cls(starts[usable], stops[usable], begins[usable], ends[usable])

    @property
    def first_step(self) -> int:
        """Of the oldest, or 0 if there are none."""
        return int(self.begins[-1]) if len(self.begins) else 0

    def counts(self, log: Log, partition: Partition, keys: Array, values: Array | None = None) -> Array:
        """(cells, windows), for the sorted `keys`. A step that a window covers in part counts in part."""
        counts = np.zeros((len(keys), len(self.starts)))
        for number, (begin, end) in enumerate(zip(self.begins.tolist(), self.ends.tolist(), strict=True)):
            rows = slice(*log.time.searchsorted([int(begin), int(np.ceil(end))]).tolist())
            cell = places(keys, partition.keys(log.triples.take(rows)))
            time = log.time[rows]
            share = np.minimum(time + 1, end) - np.maximum(time, begin)
            weights = share * (log.count if values is None else values)[rows]
            counts[:, number] = np.bincount(cell - NONE, weights, len(keys) + 1)[1:]
        return counts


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
