"""One level's cells in a past window: what each had, what was forecast for it, and how rare that difference is."""

import math
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, distinct, places
from ..data.events import EventTable
from ..data.log import Log
from ..outlook import Distribution, Level, Projection, Rows, rows_of
from ..results.outlooks import Focus

_WORTH_A_TEST = 2  # events, in the window or usually
_LEAST_EXCESS = 0.9  # events
_NEW_DISPERSION = 1.0  # of a cell that has had no event
_UNEVENNESS = 0.7  # how far a whole's change may differ among its parts, as a share of that change


class Counts(NamedTuple):
    """The window's events and those of the comparable windows before it, less any that have been explained."""

    window: Log
    earlier: Log
    now: Array  # by row of the window
    before: Array  # by row of the earlier log

    @classmethod
    def of(cls, projection: Projection, events: EventTable) -> "Counts":
        start, stop = (projection.clock.first_second(time) for time in projection.window)
        window = Log.within(events.earlier_than(stop), start, stop)
        earlier = projection.log.between(projection.earlier.first_step, None)
        return cls(window, earlier, window.count, earlier.count)

    def with_all(self) -> "Counts":
        return self._replace(now=self.window.count, before=self.earlier.count)


class Verdicts(NamedTuple):
    """By cell."""

    excess: Array  # over the expected count
    ratio: Array  # to it
    tail: Array  # the chance of a count so extreme
    alarms: Array  # how many cells of the level would look as strange by chance, over its weight


@frozen(eq=False, kw_only=True)
class Comparison:
    fields: Level
    rows: Rows
    keys: Array  # of the cells that are tested
    forecasts: Distribution
    is_new: Array
    cell_now: Array  # by row of the window, or NONE
    cell_before: Array  # the same for the earlier log
    known: int  # how many cells could have been surprising
    active: int  # how many had events
    firsts: float  # how many new ones a window brings

    @classmethod
    def of(cls, projection: Projection, counts: Counts, focus: Focus, fields: Level) -> "Comparison":
        rows = rows_of(focus, counts.window).pooled(fields)
        predictor = projection.predictor
        partition, windows = rows.partition, max(1, len(projection.earlier.starts))
        now = partition.keys(counts.window.triples)
        before = partition.keys(counts.earlier.triples)
        known = _distinct_cells(partition.keys(predictor.known_members(partition)))
        active = _distinct_cells(now)
        fresh = active[places(known, active) == NONE]

        older = projection.log.between(None, projection.earlier.first_step)
        older_keys = _distinct_cells(partition.keys(older.triples))
        firsts = (len(known) - len(older_keys) + 0.5) / windows if len(older_keys) else len(fresh)
        tested = [_busy(now, counts.now, _WORTH_A_TEST), _busy(before, counts.before, _WORTH_A_TEST * windows)]
        tested += [fresh] if firsts < 1 else []
        keys = distinct(np.concatenate(tested)) if fields else np.zeros(1, np.int64)
        is_new = places(known, keys) == NONE

        # Groups keep their numbers when names are added, so the forecast can be told which known cells are meant.
        past = rows_of(focus, projection.log, strict=False).partition.pooled(fields)
        said = projection.forecast(past, past.key_of(partition.groups_of(keys[~is_new])))
        # A new cell is expected to be like the others that had events.
        size = np.full(len(keys), max(1, counts.now[now != NONE].sum() / max(1, len(active))) if len(known) else 1.0)
        chance = np.full(len(keys), min(1, firsts) / (len(known) + 1))
        expected = chance * size
        dispersion = np.full(len(keys), _NEW_DISPERSION)
        chance[~is_new], expected[~is_new], dispersion[~is_new] = said.counts
        return cls(
            fields=fields,
            rows=rows,
            keys=keys,
            forecasts=Distribution(chance, expected, dispersion),
            is_new=is_new,
            cell_now=places(keys, now),
            cell_before=places(keys, before),
            known=len(known),
            active=len(active),
            firsts=firsts,
        )

    @property
    def weight(self) -> float:
        """Its claim on the false alarms that a window is allowed."""
        return math.log(1.5 + self.known)

    def without(self, cell: int, counts: Counts) -> Counts:
        now = counts.now * (self.cell_now != cell)
        before = counts.before * (self.cell_before != cell)
        return counts._replace(now=now, before=before)

    def within(self, whole: "Comparison", cell: int) -> Array:
        """Which of these cells are parts of one of a wider level."""
        inside = np.zeros(len(self.keys) + 1, np.bool_)  # the last is for NONE
        inside[self.cell_now[whole.cell_now == cell]] = inside[self.cell_before[whole.cell_before == cell]] = True
        return inside[:-1]

    def verdicts(self, counts: Counts, change: float = 1) -> Verdicts:
        """With `change`, it is taken as known that these cells together had so many times their expected count."""
        happened = self._sums(self.cell_now, counts.now)
        usual = self._sums(self.cell_before, counts.earlier.count)
        left = np.where(usual > 0, self._sums(self.cell_before, counts.before) / np.maximum(usual, 1e-9), 1)
        forecasts = self.forecasts.scaled(left * change)
        uneven = (_UNEVENNESS * math.log(change)) ** 2
        forecasts = forecasts._replace(dispersion=forecasts.dispersion + uneven)

        excess = happened - forecasts.expected
        given_any = forecasts.at_least_given_any(happened)
        tail = np.where(excess > 0, forecasts.chance * given_any, forecasts.at_most(happened))
        # A rare cell is set beside those that had events, since some of the very many rare ones always do.
        above = 2 * np.minimum(self.active * given_any, self.known * tail)
        below = 2 * np.count_nonzero(self.forecasts.chance > 0.5) * tail
        alarms = np.where(self.is_new, self.firsts * given_any / 2, np.where(excess > 0, above, below))
        is_tested = (np.abs(excess) >= _LEAST_EXCESS) & (left > 0)
        ratio = (happened + 0.5) / (forecasts.expected + 0.5)
        return Verdicts(excess, ratio, tail, np.where(is_tested, np.maximum(alarms, tail) / self.weight, np.inf))

    def _sums(self, cells: Array, weights: Array) -> Array:
        return np.bincount(cells - NONE, weights, len(self.keys) + 1)[1:]


def _distinct_cells(keys: Array) -> Array:
    return distinct(keys[keys != NONE])


def _busy(keys: Array, counts: Array, least: int) -> Array:
    cells, cell = np.unique(keys, return_inverse=True)
    return np.asarray(cells[(cells != NONE) & (np.bincount(cell, counts) >= least)])
