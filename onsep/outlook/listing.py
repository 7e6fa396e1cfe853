"""Turning a projection into an outlook's rows."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, distinct, places
from ..data.clock import Clock, Unit
from ..data.events import EventTable
from ..data.fields import AMOUNT, COUNT
from ..data.log import Log, Triples
from ..data.spans import Span, Window
from ..errors import InputError
from ..results.outlooks import Actuals, Focus, Others, Outlook, Prospect, Stretch
from .partition import Partition
from .patterns import Rows, notes_on, rows_of
from .projection import CellForecasts, Projection
from .ranges import LEVEL
from .reasons import explained
from .thresholds import Threshold, chances
from .usual import PastWindows

SORTS = ("chance", "expected", "rise", "fall")
_ROWS_SHOWN = 20
# With so many likely rows, in all and for each one shown, the faint rest cannot lead.
_PLENTY, _LIKELY_PER_ROW = 2000, 20
_MAX_STRETCHES = 200
_DIGITS = 6
# What each measure's figures are called in a row: the expected one, the ends of its range, the usual and the past.
_COLUMNS = {
    COUNT: ("expected", "low", "high", "usual_count", "past_counts"),
    AMOUNT: ("amount", "amount_low", "amount_high", "usual_amount", "past_amounts"),
}


class _Part(NamedTuple):
    """Of a window."""

    start: int | str
    end: int | str
    exact: Array  # its start and its end


@frozen(kw_only=True)
class Listing:
    """Which rows to give, and with what. `Forecaster.outlook` says what each field means."""

    top: int | None = None
    explain: int = 3
    at_least: Threshold | None = None
    sort: str = "chance"
    each: Span | None = None
    level: float = LEVEL
    measure: str = COUNT

    def __attrs_post_init__(self) -> None:
        if (self.top is not None and self.top < 1) or self.explain < 0:
            raise InputError("top must be 1 or more, and explain 0 or more.")
        if not 0 < self.level < 100:
            raise InputError(f"--level takes a percentage above 0 and below 100, such as 95, not {self.level!r}.")
        if self.sort not in SORTS:
            raise InputError(f"--sort takes one of {', '.join(SORTS)}, not {self.sort!r}.")


def require_measure(measure: str, log: Log | EventTable) -> None:
    if measure == AMOUNT and log.amount is None:
        raise InputError("These events have no amounts. Name their column with --columns amount=NAME.")


def cells_to_list(projection: Projection, partition: Partition, count: int) -> Array:
    """The sorted keys among which the first `count` cells are sought."""
    predictor = projection.predictor
    keys = _inside(partition.keys(predictor.likely_members(partition)))
    if len(keys) < max(_PLENTY, _LIKELY_PER_ROW * count):
        keys = _inside(np.concatenate([keys, partition.keys(predictor.known_members(partition))]))
    chosen = [_inside(own.group_of) for own in partition.groupings]
    if partition.involved is None and math.prod(map(len, chosen)) <= _PLENTY:
        keys = distinct(partition.key_of(Triples._make(axis.ravel() for axis in np.meshgrid(*chosen))))
    return keys


def _inside(keys: Array) -> Array:
    return distinct(keys[keys != NONE])


def make_outlook(project: Callable[[], Projection], events: EventTable, focus: Focus, listing: Listing) -> Outlook:
    """The `events` may run on into the window. Only a plot reads those, to show what happened."""
    projection = project()
    log, clock, window = projection.log, projection.clock, projection.window
    require_measure(listing.measure, log)
    lister = _Lister(projection, focus, listing)
    listed, total = lister.rows(listing.top or _ROWS_SHOWN), lister.total()
    return Outlook(
        start=clock.show(window.start),
        end=clock.show_end(window.stop - 1),
        events=listed,
        total=total,
        others=_others(total, listed),
        level=listing.level,
        measure=listing.measure,
        windows=len(projection.earlier.starts),
        learned=projection.learned,
        notes=[*projection.notes, *notes_on(focus, log)],
        focus=focus,
        window=window,
        clock=clock,
        span=projection.span,
        style=projection.events.frame_style,
        # These project again, so that keeping an outlook does not keep a model's worth of arrays.
        all_rows=None if listing.top else partial(_all_rows, project, focus, listing),
        actuals=partial(_actuals, project, focus, listing, events),
    )


def _all_rows(project: Callable[[], Projection], focus: Focus, listing: Listing) -> list[Prospect]:
    return _Lister(project(), focus, listing).rows(sys.maxsize)


def _actuals(
    project: Callable[[], Projection],
    focus: Focus,
    listing: Listing,
    events: EventTable,
    rows: Sequence[Prospect],
    measure: str,
) -> Actuals:
    return _Lister(project(), focus, listing).actuals(events, rows, measure)


class _Lister:
    def __init__(self, projection: Projection, focus: Focus, listing: Listing) -> None:
        """It refuses a bad pattern or path before the fit, which takes time."""
        self._projection, self._focus, self._listing = projection, focus, listing
        self._rows = rows_of(focus, projection.log)
        self._parts = _parts(projection, listing.each) if listing.each else [_part(projection.clock, projection.window)]

    def rows(self, top: int) -> list[Prospect]:
        projection, listing, partition = self._projection, self._listing, self._rows.partition
        if not set(self._focus.by) & set(projection.log.fields):
            return []
        keys = cells_to_list(projection, partition, top)
        forecasts = projection.forecast(partition, keys)
        expected, counts = forecasts[listing.measure].outcome.expected, forecasts[COUNT]
        change = expected - forecasts[listing.measure].usual
        orders = {"chance": chances(forecasts, listing.at_least), "expected": expected, "rise": change, "fall": -change}
        possible = np.flatnonzero((counts.outcome.expected > 0) | (counts.usual > 0))
        best = possible[np.lexsort((-expected[possible], -orders[listing.sort][possible]))[:top]]
        chosen = {measure: forecast.take(best) for measure, forecast in forecasts.items()}
        return self._prospects(self._rows, keys[best], chosen, self._focus)

    def total(self) -> Prospect:
        whole, only = self._rows.pooled(), np.zeros(1, np.int64)
        return self._prospects(whole, only, self._projection.forecast(whole.partition, only), None)[0]

    def actuals(self, events: EventTable, prospects: Sequence[Prospect], measure: str) -> Actuals:
        """For the total and these rows: what they had in the window's parts, and in like stretches before it."""
        projection, exact = self._projection, np.array([part.exact for part in self._parts])
        log = Log.of(events.earlier_than(int(exact[-1, 1])), projection.log.grid)
        windows = PastWindows.up_to(self._listing.each or projection.span, exact, log.grid)
        has_passed = windows.ends <= log.grid.step_of(events.exact[-1:])[0] + 1
        rows = rows_of(self._focus, log)
        keys, place = np.unique(rows.keys_of(prospects, None), return_inverse=True)
        total, parts = (
            windows.reported_sums(log, projection.calendar, *cells)[measure]
            for cells in ((rows.partition.pooled(), np.zeros(1, np.int64)), (rows.partition, keys))
        )
        return Actuals(windows.starts, np.where(has_passed, np.vstack([total, parts[place]]), np.nan))

    def _prospects(
        self, rows: Rows, keys: Array, forecasts: dict[str, CellForecasts], focus: Focus | None
    ) -> list[Prospect]:
        projection, listing, threshold = self._projection, self._listing, self._listing.at_least
        levels = threshold.of(forecasts) if threshold else np.full(len(keys), 1e-9)
        reached = forecasts[threshold.measure if threshold else COUNT].earlier >= levels[:, None]
        columns: dict[str, Any] = {
            "probability": _rounded(chances(forecasts, threshold)),
            "usual": (reached.sum(axis=1) / max(1, reached.shape[1])).tolist(),
            "last": _latest_times(projection, rows.partition, keys),
        }
        for measure, forecast in forecasts.items():
            outcome = forecast.outcome
            figures = (outcome.expected, *outcome.ranges(listing.level), forecast.usual, forecast.earlier[:, ::-1])
            columns |= dict(zip(_COLUMNS[measure], map(_rounded, figures), strict=True))
        columns |= {"threshold": levels.tolist()} if threshold else {}
        columns |= {"path": self._paths(rows.partition, keys)} if listing.each else {}
        prospects = [
            Prospect(*label, fields=projection.log.fields, **dict(zip(columns, values, strict=True)))
            for label, *values in zip(rows.labels_of(keys), *columns.values(), strict=True)
        ]
        first = slice(listing.explain)
        prospects[first] = explained(projection, rows.partition, keys[first], prospects[first], focus)
        return prospects

    def _paths(self, partition: Partition, keys: Array) -> list[list[Stretch]]:
        """A part expects what the window gains by running to its end."""
        projection, (keys, place) = self._projection, np.unique(keys, return_inverse=True)
        paths = [list[Stretch]() for _ in keys]
        so_far = dict.fromkeys(projection.log.measures, np.zeros(len(keys)))
        for start, end, exact in self._parts:
            (begin, stop), columns = projection.log.grid.position(exact).tolist(), list[Any]()
            for measure, before in so_far.items():
                forecast = partial(projection.predictor.forecast, partition, keys, measure)
                so_far[measure] = forecast(projection.positions[0], stop).expected
                gain = so_far[measure] - before
                part = forecast(begin, stop).expecting(np.maximum(gain, 0) if measure == COUNT else gain)
                columns += map(_rounded, (part.expected, *part.ranges(self._listing.level)))
            for path, *figures in zip(paths, *columns, strict=True):
                path.append(Stretch(start, end, *figures))
        return [paths[row] for row in place]


def _others(total: Prospect, listed: list[Prospect]) -> Others:
    def left(whole: float, parts: Iterable[float]) -> float:
        """To a digit less than the rows have, which hides their rounding."""
        return round(whole - math.fsum(parts), _DIGITS - 2 - math.floor(math.log10(abs(whole) or 1))) + 0.0

    amount = None if total.amount is None else left(total.amount, (row.amount or 0 for row in listed))
    return Others(max(0.0, left(total.expected, (row.expected for row in listed))), amount)


def _latest_times(projection: Projection, partition: Partition, keys: Array) -> list[int | str | None]:
    log, clock, order = projection.log, projection.clock, np.argsort(keys)
    never = np.iinfo(np.int64).min
    latest = np.full(len(keys) + 1, never)  # the last is for NONE
    cell_of_row = np.append(order, NONE)[places(keys[order], partition.keys(log.triples))]
    np.maximum.at(latest, cell_of_row, log.exact)
    shown = {exact: clock.show(clock.from_seconds(exact)) for exact in distinct(latest).tolist() if exact != never}
    return [shown.get(exact) for exact in latest[:-1].tolist()]


def _parts(projection: Projection, each: Span) -> list[_Part]:
    """The last may be shorter."""
    start, stop = (projection.clock.first_second(time) for time in projection.window)
    clock, _ = each.place(projection.events, projection.clock.exact.show(start))
    if clock.unit is not Unit.NUMBER and clock.first_second(clock.from_seconds(stop)) != stop:
        clock = projection.clock
    windows = list[Window]()
    first = clock.from_seconds(start)
    end = clock.from_seconds(stop)
    while (begin := windows[-1].stop if windows else first) < end:
        so_far = each._replace(amount=each.amount * (len(windows) + 1))  # from the start, since months differ
        windows.append(Window(begin, min(end, so_far.window(clock, first).stop)))
        if len(windows) > _MAX_STRETCHES:
            raise InputError(
                f"A path has at most {_MAX_STRETCHES} parts. Choose a longer --each, or a shorter --within."
            )
    return [_part(clock, window) for window in windows]


def _part(clock: Clock, window: Window) -> _Part:
    return _Part(clock.show(window.start), clock.show_end(window.stop - 1), clock.first_second(np.array(window)))


def _rounded(values: Array) -> list[Any]:
    """Further digits are only the rounding of the arithmetic."""
    if values.dtype.kind == "i":
        return list(values.tolist())
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values, dtype=np.float64), 1e-12))))
    return list((np.round(values * scale) / scale + 0.0).tolist())
