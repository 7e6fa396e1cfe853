"""One level's cells in a past window: what each had, what was forecast for it, and how rare that difference is."""

import math
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, distinct, places
from ..data.events import EventTable
from ..data.fields import AMOUNT, COUNT
from ..data.log import Log
from ..outlook import Amounts, Distribution, Level, Projection, Rows, rows_of
from ..results.outlooks import Focus

_WORTH_A_TEST = 2  # events, in the window or usually
_MIN_EXCESS, _MIN_SHARE = 0.9, 0.03  # events, and of any figure; even a timetable is not forecast more closely
_NEW_DISPERSION = 1.0  # of a cell that has had no event
_UNEVENNESS = 0.7  # how far a whole's change may differ among its parts, as a share of that change
_FREEDOM = 30  # with more, over a tenth of quiet windows list something
_WEIGHT_OF_THE_TOTAL = 3  # as much as a field with twenty names


class Unexplained(NamedTuple):
    """The window's events and those of the comparable windows before it, and which have no line yet."""

    window: Log
    earlier: Log
    now: Array  # by row of the window
    before: Array  # by row of the earlier log

    @classmethod
    def of(cls, projection: Projection, events: EventTable) -> Unexplained:
        start, stop = (projection.clock.first_second(time) for time in projection.window)
        window = Log.within(events.earlier_than(stop), start, stop)
        earlier = projection.log.between(projection.earlier.first_step, None)
        return cls(window, earlier, np.ones(len(window.time), np.bool_), np.ones(len(earlier.time), np.bool_))


class Verdicts(NamedTuple):
    """By cell."""

    happened: Array
    excess: Array  # over the expected figure
    ratio: Array  # to it
    tail: Array  # the chance of a figure so extreme
    alarms: Array  # how many cells of the level would look as strange by chance, over its weight


@frozen(eq=False, kw_only=True)
class Comparison:
    """Of one measure."""

    fields: Level
    measure: str
    rows: Rows
    keys: Array  # of the cells that are tested
    forecasts: Distribution | Amounts
    is_new: Array
    cell_now: Array  # by row of the window, or NONE
    cell_before: Array  # the same for the earlier log
    known: int  # how many cells could have been surprising
    active: int  # how many had events
    firsts: float  # how many new ones a window brings

    @classmethod
    def each(cls, projection: Projection, events: Unexplained, focus: Focus, fields: Level) -> list[Comparison]:
        """For each measure."""
        rows = rows_of(focus, events.window).pooled(fields)
        partition, windows = rows.partition, max(1, len(projection.earlier.starts))
        now, before = partition.keys(events.window.triples), partition.keys(events.earlier.triples)
        known, active = _distinct_cells(partition.keys(projection.known_members(partition))), _distinct_cells(now)
        fresh = active[places(known, active) == NONE]

        older = projection.log.between(None, projection.earlier.first_step)
        older_keys = _distinct_cells(partition.keys(older.triples))
        firsts = (len(known) - len(older_keys) + 0.5) / windows if len(older_keys) else len(fresh)
        tested = [_busy(now, events.window.count, _WORTH_A_TEST), fresh[: len(fresh) * (firsts < 1)]]
        tested.append(_busy(before, events.earlier.count, _WORTH_A_TEST * windows))
        if not fields or len(projection.log.measures) > 1:  # one event may be a large amount
            tested.append(_busy(before, events.earlier.count, windows / _WORTH_A_TEST) if fields else np.zeros(1, int))
        keys = distinct(np.concatenate(tested))
        is_new = places(known, keys) == NONE

        # Groups keep their numbers when names are added, so the forecast can be told which known cells are meant.
        past = rows_of(focus, projection.log, strict=False).partition.pooled(fields)
        past_keys = past.key_of(partition.groups_of(keys[~is_new]))
        counts = projection.counts(past, past_keys)
        # A new cell is expected to be like the others that had events.
        size = max(1, events.window.count[now != NONE].sum() / max(1, len(active))) if len(known) else 1.0
        chance = np.full(len(keys), min(1, firsts) / (len(known) + 1))
        forecasts = Distribution(chance, chance * size, np.full(len(keys), _NEW_DISPERSION))
        for column, values in zip(forecasts, counts, strict=True):
            column[~is_new] = values

        def comparison(measure: str, cells: Array | slice, forecasts: Distribution | Amounts) -> Comparison:
            return cls(
                fields=fields,
                measure=measure,
                rows=rows,
                keys=keys[cells],
                forecasts=forecasts,
                is_new=is_new[cells],
                cell_now=places(keys[cells], now),
                cell_before=places(keys[cells], before),
                known=len(known),
                active=len(active),
                firsts=firsts,
            )

        found = [comparison(COUNT, slice(None), forecasts)]
        if projection.log.amount is not None and len(past_keys):
            found.append(comparison(AMOUNT, ~is_new, projection.amounts(past, past_keys)))
        return found

    @property
    def weight(self) -> float:
        """Its claim on the false alarms that a window is allowed."""
        return math.log(1.5 + self.known) if self.fields else _WEIGHT_OF_THE_TOTAL

    def without(self, cell: int, events: Unexplained) -> Unexplained:
        return events._replace(
            now=events.now & (self.cell_now != cell), before=events.before & (self.cell_before != cell)
        )

    def within(self, whole: Comparison, cell: int) -> Array:
        """Which of these cells are parts of one of a wider level."""
        inside = np.zeros(len(self.keys) + 1, np.bool_)  # the last is for NONE
        inside[self.cell_now[whole.cell_now == cell]] = inside[self.cell_before[whole.cell_before == cell]] = True
        return inside[:-1]

    def verdicts(self, events: Unexplained, change: float = 1) -> Verdicts:
        """With `change`, it is taken as known that these cells together had so many times what was expected."""
        happened = self._sums(self.cell_now, events.window.measures[self.measure] * events.now)
        earlier = np.abs(events.earlier.measures[self.measure])
        usual = self._sums(self.cell_before, earlier)
        left = np.where(usual > 0, self._sums(self.cell_before, earlier * events.before) / np.maximum(usual, 1e-9), 1)
        forecasts = self.forecasts.scaled(left * change, (_UNEVENNESS * math.log(change)) ** 2)

        excess = happened - forecasts.expected
        given_any = _if_calm(np.where(excess > 0, forecasts.at_least_given_any(happened), forecasts.at_most(happened)))
        tail = np.where(excess > 0, forecasts.chance * given_any, given_any)
        # A rare cell is set beside those that had events, since some of the very many rare ones always do.
        above = 2 * np.minimum(self.active * given_any, self.known * tail)
        below = 2 * (np.count_nonzero(self.forecasts.chance > 0.5) if self.measure == COUNT else self.active) * tail
        alarms = np.where(self.is_new, self.firsts * given_any / 2, np.where(excess > 0, above, below))
        is_tested = np.abs(excess) > np.maximum(_MIN_EXCESS * (self.measure == COUNT), _MIN_SHARE * np.abs(happened))
        if self.measure == AMOUNT:  # it is for the count to tell of silence
            is_tested &= self._sums(self.cell_now, events.now) > 0
        alarms = np.where(is_tested & (left > 0), np.maximum(alarms, tail) / self.weight, np.inf)
        ratio = (np.abs(happened) + 0.5) / (np.abs(forecasts.expected) + 0.5)
        return Verdicts(happened, excess, ratio, tail, alarms)

    def _sums(self, cells: Array, weights: Array) -> Array:
        return np.bincount(cells - NONE, weights, len(self.keys) + 1)[1:]


def _if_calm(tails: Array) -> Array:
    """A forecast's logistic tails allow for strange things. Student's, with the same variance, are those of chance."""
    from scipy.special import logit, stdtr  # it is slow to import

    return np.asarray(stdtr(_FREEDOM, logit(tails) / math.pi * math.sqrt(3 * _FREEDOM / (_FREEDOM - 2))))


def _distinct_cells(keys: Array) -> Array:
    return distinct(keys[keys != NONE])


def _busy(keys: Array, counts: Array, minimum: float) -> Array:
    cells, cell = np.unique(keys, return_inverse=True)
    return np.asarray(cells[(cells != NONE) & (np.bincount(cell, counts) >= minimum)])
