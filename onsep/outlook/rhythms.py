"""A cell's own rhythm: how its hours, weekdays and months differ from the whole log's."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, faded
from ..data.cycles import Cycle
from ..data.exposure import Calendar
from .tallies import Series

LEAST_ACTIVE_STEPS = 5  # with fewer, a cell has no rhythm of its own
_PLAIN_MISFIT = 2.5  # Pearson's, for each slot
_FORGOTTEN = 1e-6  # events


class Evidence(NamedTuple):
    """(cells, slots)."""

    seen: Array
    expected: Array  # the same number of events, spread as the whole log's were since the cell first appeared

    def ratios(self, strength: float, day_size: Array, prior: Array | float = 1) -> Array:
        """Drawn toward `prior` by `strength` days with events, or by fewer where a cell plainly differs from it.

        `day_size` is (cells, 1). The events of one day are no independent evidence.
        """
        said = self.expected * prior + 1e-3 * day_size
        misfit = ((self.seen - said) ** 2 / (said + 0.3 * day_size)).sum(axis=1, keepdims=True) / day_size
        plain = _PLAIN_MISFIT * self.seen.shape[1]
        events = strength * np.sqrt(day_size) * (plain / np.maximum(misfit, plain)) ** 3
        return np.asarray((self.seen + events * prior) / (self.expected + events), np.float32)


class Turns:
    """One cycle of a calendar, with the whole log's faded count in each slot at any step."""

    def __init__(self, cycle: Cycle, calendar: Calendar) -> None:
        assert cycle.own_memory
        self.cycle = cycle
        self.half_life = cycle.own_memory * cycle.length
        steps = calendar.now
        self._sums = np.zeros((steps + 1, cycle.slots), np.float32)
        for slot in range(cycle.slots):
            self._sums[1:, slot] = faded(calendar.totals[:steps] * (cycle.slot[:steps] == slot), self.half_life)

    def between(self, starts: Array, stop: int) -> Array:
        """(starts, slots)."""
        fading = np.exp2(np.maximum((starts - stop) / self.half_life, -60)).astype(np.float32)
        return np.asarray(np.maximum(self._sums[stop] - self._sums[starts] * fading[:, None], 0))


class Rhythm:
    """The faded count in each slot of one cycle, for the cells of a series. It walks through rising origins."""

    def __init__(self, series: Series, turns: Turns) -> None:
        self._series, self._turns, self._origin = series, turns, 0
        self._busy = np.flatnonzero(np.diff(series.firsts, append=len(series.step)) >= LEAST_ACTIVE_STEPS)
        self._place = np.full(len(series.keys) + 1, NONE)
        self._place[self._busy] = np.arange(len(self._busy))
        self._ready = np.append(series.step[series.firsts[self._busy] + LEAST_ACTIVE_STEPS - 1], np.iinfo(np.int64).max)
        rows = np.flatnonzero(self._place[series.cell] != NONE)
        self._rows, self._sorted = rows, False
        self._counts = np.zeros((len(self._busy), turns.cycle.slots), np.float32)

    def evidence(self, origin: int, cells: Array) -> tuple[Array, Evidence]:
        """Which of the cells have any, and theirs."""
        self._advance(origin)
        which = np.flatnonzero(self._ready[self._place[cells]] < origin)
        series, seen = self._series, self._counts[self._place[cells[which]]]
        spread = self._turns.between(series.step[series.firsts[cells[which]]], origin)
        spread *= (seen.sum(axis=1) / (spread.sum(axis=1) + _FORGOTTEN))[:, None]
        return which, Evidence(seen, spread)

    def _advance(self, origin: int) -> None:
        if origin == self._origin:
            return
        series, turns = self._series, self._turns
        if self._origin and not self._sorted:  # a single origin needs no sorting
            self._rows = self._rows[np.argsort(series.step[self._rows], kind="stable")]
            self._sorted = True
            self._steps = series.step[self._rows]
        if self._sorted:
            rows = self._rows[slice(*self._steps.searchsorted([self._origin, origin]))]
        else:
            rows = self._rows[series.step[self._rows] < origin]
        step = series.step[rows]
        self._counts *= np.float32(2 ** max((self._origin - origin) / turns.half_life, -20))
        self._counts *= self._counts > _FORGOTTEN  # denormal numbers are slow
        fading = np.exp2(np.maximum((step + 1 - origin) / turns.half_life, -20)).astype(np.float32)
        slots = self._place[series.cell[rows]] * turns.cycle.slots + turns.cycle.slot[step]
        np.add.at(self._counts.reshape(-1), slots, series.count[rows] * fading)
        self._origin = origin
