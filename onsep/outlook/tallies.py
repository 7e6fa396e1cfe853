"""Each cell's events so far, as sums that fade with exposure. Closed hours and unreported days age nothing."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, places, sort_order, starts_of_runs
from ..data.exposure import Calendar
from ..data.log import Log
from .config import OutlookConfig
from .partition import Partition
from .scales import Scale, Scales

_MOST_HALVINGS = 60  # past which numbers would be denormal, and slow
_HALVINGS_REMEMBERED = 30
DAY_SCALES = [Scale.MIDDLE, Scale.SLOW, Scale.SLOWEST]
NOVELTY_SCALES = [Scale.MIDDLE, Scale.SLOWER]
AMOUNT_SCALES = [Scale.MIDDLE, Scale.SLOW, Scale.SLOWEST]
# The sums that are kept, each at its half-lives.
_SUMS = {
    "counts": list(Scale),
    "bursts": list(Scale),
    "days": DAY_SCALES,
    "steps": [Scale.SLOWER],
    "novelty": NOVELTY_SCALES,
    "gross": AMOUNT_SCALES,
    "net": [Scale.SLOWEST],
}


class Tally(NamedTuple):
    """Of some cells, which are along the last axis."""

    counts: Array
    bursts: Array  # the same, where events that come close together count once
    days: Array  # with any event
    steps: Array  # the same
    novelty: Array  # events that had never happened before
    gross: Array  # the amounts, without their signs
    net: Array
    idle: Array  # the exposure since its latest event
    age: Array  # and since its first

    @property
    def is_known(self) -> Array:
        return np.asarray(np.isfinite(self.age))

    @property
    def day_size(self) -> Array:
        """Its events on a day when it has any."""
        return np.asarray((self.counts[Scale.SLOWEST] + 1e-3) / (self.days[-1] + 1e-3))


class Series:
    """The cells of one partition, each with a row for every step in which it had events."""

    def __init__(self, log: Log, partition: Partition, is_novel: Array | None) -> None:
        """`is_novel` marks the log's rows whose event is new. Without it, each cell's first row is."""
        self.partition, self._steps = partition, log.steps
        keys = partition.keys(log.triples)
        order = sort_order(keys, log.time)
        self.log_rows = order = order[np.count_nonzero(keys == NONE) :]
        keys, time = keys[order], log.time[order]
        self.row_starts = starts = np.flatnonzero(starts_of_runs(keys, time))
        self.step, is_first = time[starts], starts_of_runs(keys[starts])
        self.keys = keys[starts[is_first]]
        self.cell = np.cumsum(is_first) - 1
        self.firsts = np.flatnonzero(is_first)

        def summed(values: Array) -> Array:
            values = values[order].astype(np.float32)
            return values if len(starts) == len(order) else np.add.reduceat(values, starts)

        self.count = summed(log.count)
        self.novel = is_first.astype(np.float32) if is_novel is None else summed(is_novel)
        self.amount = None if log.amount is None else summed(log.amount)

    def novel_rows(self, log_size: int) -> Array:
        is_novel = np.zeros(log_size, np.bool_)
        is_novel[self.log_rows[self.row_starts[self.firsts]]] = True
        return is_novel

    def rows_from(self, cells: Array, steps: Array) -> Array:
        """(cells, steps): each cell's first row at or after each step. NONE has no rows."""
        return np.asarray(
            self._positions.searchsorted(cells[:, None] * (self._steps + 1) + np.minimum(steps, self._steps))
        )

    def counts_before(self, cells: Array, steps: Array) -> Array:
        """(cells, steps): running sums, whose differences are each cell's counts between the steps."""
        return np.asarray(self.running_counts[self.rows_from(cells, steps)])

    @cached_property
    def _positions(self) -> Array:
        return np.asarray(self.cell * (self._steps + 1) + self.step)

    @cached_property
    def running_counts(self) -> Array:
        """Before each row, and then in all."""
        return np.append(0, np.cumsum(self.count, dtype=np.float64))

    @cached_property
    def running_amounts(self) -> Array:
        """The same for amounts, without their signs."""
        assert self.amount is not None
        return np.append(0, np.cumsum(np.abs(self.amount), dtype=np.float64))


class Tallies:
    """Walks a series through rising origins. Each costs only the rows since the last, and the cells that are read."""

    def __init__(
        self, series: Series, calendar: Calendar, scales: Scales, origins: Array, config: OutlookConfig
    ) -> None:
        self.series, self._elapsed, self._origins = series, calendar.elapsed, origins
        self._middles = (calendar.elapsed[:-1] + calendar.elapsed[1:]) / 2
        self._when = self._middles[series.step]
        self._pause = np.diff(self._when, prepend=0).astype(np.float32)
        self._pause[series.firsts] = np.inf
        names = [name for name in _SUMS if series.amount is not None or name not in ("gross", "net")]
        self._name_of = [name for name in names for _ in _SUMS[name]]  # by row of the sums, like the next
        self._scale_of = np.concatenate([_SUMS[name] for name in names])
        self._rates = (-1 / scales.half_lives).astype(np.float32)
        self._blocks = np.maximum(1, scales.half_lives / config.blocks_per_half_life).astype(np.float32)
        self._unit = np.float32(scales.unit)

        period = origins.searchsorted(np.arange(len(self._middles)), "right").astype(np.int16)[series.step]
        self._order = np.argsort(period, kind="stable")  # by period, then by cell and step
        self._bounds = np.append(0, np.cumsum(np.bincount(period, minlength=len(origins))))
        self._done = 0
        # The last cell is for NONE.
        self._sums = np.zeros((len(self._scale_of), len(series.keys) + 1), np.float32)
        self._updated = np.zeros(len(series.keys) + 1)
        self._latest = np.full(len(series.keys) + 1, -np.inf)
        self._born = np.append(self._when[series.firsts], -np.inf)
        self.origin, self.now, self._known = 0, 0.0, 0

    def advance(self, origin: int) -> "Tallies":
        while self._done < len(self._origins) and self._origins[self._done] <= origin:
            self.origin = int(self._origins[self._done])
            self.now = float(self._elapsed[self.origin])
            self._add(self._order[self._bounds[self._done] : self._bounds[self._done + 1]])
            self._done += 1
        return self

    def known(self) -> Array:
        return np.flatnonzero(np.isfinite(self._latest))

    def count_known(self) -> int:
        return self._known

    def cells_of(self, keys: Array) -> Array:
        return places(self.series.keys, keys)

    def counts(self, cells: Array, scales: list[Scale]) -> Array:
        """Quicker than a whole tally."""
        return np.asarray(
            self._sums[scales].take(cells, axis=1) * self._fading(self.now - self._updated[cells], scales)
        )

    def tally(self, cells: Array) -> Tally:
        if 2 * len(self._latest) < len(cells):  # many are asked for again and again
            return Tally._make(column.take(cells, axis=-1) for column in self.tally(np.arange(len(self._latest))))
        parts = np.split(self._faded_sums(cells), np.cumsum([len(_SUMS[name]) for name in _SUMS])[:-1])
        idle, age = self.now - self._latest[cells], self.now - self._born[cells]
        age[np.isinf(idle)] = np.inf
        return Tally._make([*parts, idle.astype(np.float32), age.astype(np.float32)])

    def _faded_sums(self, cells: Array) -> Array:
        sums = self._sums.take(cells, axis=1)
        fading = self._fading(self.now - self._updated[cells], list(Scale))
        for row, scale in zip(sums, self._scale_of.tolist(), strict=True):
            row *= fading[scale]
        return sums

    def _fading(self, ages: Array, scales: list[Scale]) -> Array:
        return np.exp2(np.maximum(self._rates[scales, None] * ages.astype(np.float32), -_MOST_HALVINGS))

    def _add(self, rows: Array) -> None:
        if not len(rows):
            return
        is_first = starts_of_runs(cell := self.series.cell[rows])
        cells = cell[is_first]
        place = np.cumsum(is_first) - 1
        ages = self.now - self._when[rows]
        sums = self._faded_sums(cells)
        values = self._values(rows)
        pause = self._pause[rows]
        for scale in Scale:
            remembered = ages < _HALVINGS_REMEMBERED / -self._rates[scale]
            some = slice(None) if remembered.mean() > 0.5 else np.flatnonzero(remembered)
            own_place, (fading,) = place[some], self._fading(ages[some], [scale])
            values["bursts"] = np.minimum(pause / self._blocks[scale], values["steps"])
            for row in np.flatnonzero(self._scale_of == scale).tolist():
                sums[row] += np.bincount(own_place, values[self._name_of[row]][some] * fading, len(cells))
        self._sums[:, cells], self._updated[cells] = sums, self.now
        self._known += int(np.isinf(pause).sum())
        self._latest[cell] = self._when[rows]  # the last write wins

    def _values(self, rows: Array) -> dict[str, Array]:
        """What each row adds to each sum but the bursts, which differ by half-life."""
        series = self.series
        count = series.count[rows]
        amount = None if series.amount is None else series.amount[rows]
        values = {"counts": count, "steps": count > 0, "novelty": series.novel[rows]}
        values["days"] = np.minimum(self._pause[rows] / self._unit, values["steps"])
        return values if amount is None else values | {"gross": np.abs(amount), "net": amount}
