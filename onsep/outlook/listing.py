"""Turning a projection into an outlook's rows."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import NONE, Array, distinct, places
from ..data.clock import Unit
from ..data.log import Triples
from ..data.spans import Span, Window
from ..errors import InputError
from ..results.outlooks import Focus, Makeup, Others, Outlook, Prospect, Stretch
from .causes import find_causes
from .partition import Partition
from .patterns import Rows, notes_on, rows_of
from .predictor import CellForecasts
from .projection import Projection
from .ranges import LEVEL, SUREST

SORTS = ("chance", "expected", "rise", "fall")
# With so many likely rows, in all and for each one shown, the faint rest cannot lead.
_PLENTY, _LIKELY_PER_ROW = 2000, 20
_MOST_STRETCHES = 200
_LEAST_RAISED = 0.05  # of a row's count; events that add less are no reason for it
_RECENT_WINDOWS = (1, 2)
_DIGITS = 6
_LEVEL = re.compile(r"(?P<count>\d{1,12})|(?P<times>\d{1,6}(\.\d+)?) ?x")


class _Part(NamedTuple):
    """Of a window."""

    start: int | str
    end: int | str
    positions: list[float]  # its start and its end, on the log's grid


@frozen
class Threshold:
    """The larger of a count and a multiple of the usual."""

    count: int = 1
    times: float = 0

    @classmethod
    def parse(cls, given: Any) -> "Threshold | None":
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        counts, multiples = [], []
        for text in (str(own).strip().lower() for own in several if own is not None):
            found = _LEVEL.fullmatch(text)
            if not found or not float(found["count"] or found["times"]):
                raise InputError(
                    f"--at-least takes a count such as 8, or a multiple of the usual such as 2x, not {given!r}."
                )
            counts.append(int(found["count"] or 1))
            multiples.append(float(found["times"] or 0))
        return cls(max(counts), max(multiples)) if counts else None

    def of(self, usual_counts: Array) -> Array:
        return np.maximum(self.count, np.ceil(self.times * usual_counts - 1e-9)).astype(np.int64)

    def __str__(self) -> str:
        if not self.times:
            return f"{self.count:,}"
        multiple = f"{self.times:g} times the usual"
        return f"{self.count:,} and {multiple}" if self.count > 1 else multiple


@frozen(kw_only=True)
class Listing:
    """Which rows to give, and with what. `Forecaster.outlook` says what each field means."""

    top: int = 20
    explain: int = 3
    at_least: Threshold | None = None
    sort: str = "chance"
    each: Span | None = None
    level: float = LEVEL

    def __attrs_post_init__(self) -> None:
        if self.top < 1 or self.explain < 0:
            raise InputError("top must be 1 or more, and explain 0 or more.")
        if not 0 < self.level < 100:
            raise InputError(f"--level takes a percentage above 0 and below 100, such as 95, not {self.level!r}.")
        if self.sort not in SORTS:
            raise InputError(f"--sort takes one of {', '.join(SORTS)}, not {self.sort!r}.")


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


def chances(forecasts: CellForecasts, threshold: Threshold | None) -> Array:
    if threshold is None:
        return forecasts.counts.chance
    return np.minimum(forecasts.counts.at_least(threshold.of(forecasts.usual_counts)), SUREST)


def make_outlook(projection: Projection, focus: Focus, listing: Listing) -> Outlook:
    log, clock, window = projection.log, projection.clock, projection.window
    rows = rows_of(focus, log)  # before the fit, which takes time
    parts = _parts(projection, listing.each) if listing.each else []
    has_rows = any(name in focus.by for name in log.fields)
    keys = cells_to_list(projection, rows.partition, listing.top) if has_rows else np.zeros(0, np.int64)
    forecasts = projection.forecast(rows.partition, keys)
    expected = forecasts.counts.expected
    change = forecasts.counts.expected - forecasts.usual_counts
    by_sort = {"chance": chances(forecasts, listing.at_least), "expected": expected, "rise": change, "fall": -change}
    possible = np.flatnonzero((expected > 0) | (change < 0))
    best = possible[np.lexsort((-expected[possible], -by_sort[listing.sort][possible]))[: listing.top]]
    listed = _prospects(projection, rows, keys[best], forecasts.take(best), listing, parts, focus)

    whole, only = rows.pooled(), np.zeros(1, np.int64)
    (total,) = _prospects(projection, whole, only, projection.forecast(whole.partition, only), listing, parts, None)
    return Outlook(
        start=clock.show(window.start),
        end=clock.show_end(window.stop - 1),
        events=listed,
        total=total,
        others=_others(total, listed),
        level=listing.level,
        windows=len(projection.earlier.starts),
        learned=projection.learned,
        notes=[*projection.notes, *notes_on(focus, log)],
        focus=focus,
        window=window,
        clock=clock,
        span=projection.span,
        style=projection.events.frame_style,
    )


def _others(total: Prospect, listed: list[Prospect]) -> Others:
    def left(whole: float, parts: Iterable[float]) -> float:
        """To a digit less than the rows have, which hides their rounding."""
        return round(whole - math.fsum(parts), _DIGITS - 2 - math.floor(math.log10(abs(whole) or 1))) + 0.0

    amount = None if total.amount is None else left(total.amount, (row.amount or 0 for row in listed))
    return Others(max(0.0, left(total.expected, (row.expected for row in listed))), amount)


def _prospects(
    projection: Projection,
    rows: Rows,
    keys: Array,
    forecasts: CellForecasts,
    listing: Listing,
    parts: list[_Part],
    focus: Focus | None,
) -> list[Prospect]:
    """With no `focus`, they get no evidence."""
    counts = forecasts.counts
    threshold = listing.at_least.of(forecasts.usual_counts) if listing.at_least else None
    reached = forecasts.earlier > (0 if threshold is None else threshold[:, None] - 1)
    low, high = counts.ranges(listing.level)
    columns: dict[str, Any] = {
        "probability": _rounded(chances(forecasts, listing.at_least)),
        "expected": _rounded(counts.expected),
        "low": low.tolist(),
        "high": high.tolist(),
        "usual": (reached.sum(axis=1) / max(1, reached.shape[1])).tolist(),
        "last": _latest_times(projection, rows.partition, keys),
        "usual_count": _rounded(forecasts.usual_counts),
    }
    if forecasts.amounts:
        amounts = (forecasts.amounts.expected * forecasts.signs, *forecasts.amount_ranges(listing.level))
        columns |= dict(zip(("amount", "amount_low", "amount_high"), map(_rounded, amounts), strict=True))
    columns |= {} if threshold is None else {"threshold": threshold.tolist()}
    columns |= {"path": _paths(projection, parts, rows.partition, keys, listing.level)} if parts else {}
    prospects = [
        Prospect(*label, fields=projection.log.fields, **dict(zip(columns, values, strict=True)))
        for label, *values in zip(rows.labels_of(keys), *columns.values(), strict=True)
    ]
    first = slice(listing.explain)
    prospects[first] = _explained(
        projection, rows.partition, keys[first], prospects[first], forecasts.earlier[first], focus
    )
    return prospects


def _latest_times(projection: Projection, partition: Partition, keys: Array) -> list[int | str | None]:
    log, clock, order = projection.log, projection.clock, np.argsort(keys)
    never = np.iinfo(np.int64).min
    latest = np.full(len(keys) + 1, never)  # the last is for NONE
    cell_of_row = np.append(order, NONE)[places(keys[order], partition.keys(log.triples))]
    np.maximum.at(latest, cell_of_row, log.exact)
    shown = {exact: clock.show(clock.from_seconds(exact)) for exact in distinct(latest).tolist() if exact != never}
    return [shown.get(exact) for exact in latest[:-1].tolist()]


def _explained(
    projection: Projection,
    partition: Partition,
    keys: Array,
    rows: list[Prospect],
    past_counts: Array,
    focus: Focus | None,
) -> list[Prospect]:
    if not rows:
        return []
    effects = [row.relation or " or ".join(focus.relation) or None for row in rows] if focus else []
    has_entities = focus and not {"subject", "object"}.isdisjoint(partition.level)
    evidence = find_causes(projection, partition, keys, effects) if has_entities else [[] for _ in rows]
    order = np.argsort(keys)
    predictor, earlier = projection.predictor, projection.earlier
    calendar, raised = np.ones(len(keys)), np.zeros(len(keys))
    if len(earlier.begins):
        begins, ends = np.append([projection.positions], np.c_[earlier.begins, earlier.ends], axis=0).T
        calendar[order] = predictor.calendar_effect(partition, keys[order], begins, ends)
    if any(evidence):
        raised[order] = predictor.raised_by_others(partition, keys[order], *projection.positions)
    explained = []
    for row, causes, ratio, by_others, counts in zip(rows, evidence, calendar, raised, past_counts, strict=True):
        causes = causes if by_others >= _LEAST_RAISED * row.expected else []
        events = min(by_others, row.expected) if causes else 0.0
        explained.append(evolve(row, evidence=causes, makeup=_makeup(row, ratio, events, counts)))
    return explained


def _makeup(row: Prospect, calendar_ratio: float, events: float, past_counts: Array) -> Makeup:
    usual, without_events = row.usual_count, row.expected - events
    # What the calendar takes off is a share of the usual, and what it adds a share of the rest.
    calendar = usual * (calendar_ratio - 1) if calendar_ratio < 1 else without_events * (1 - 1 / calendar_ratio)
    rest = without_events - usual - calendar
    # The latest windows explain a change only in their own direction, and only as far as they went themselves.
    lately = [past_counts[:count].mean() - usual for count in _RECENT_WINDOWS] if len(past_counts) else [0]
    recent = np.clip(rest, min(0, *lately), max(0, *lately))
    parts = (round(float(part), _DIGITS) + 0.0 for part in (calendar, recent, events, rest - recent))
    return Makeup(usual, *parts)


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
        if len(windows) > _MOST_STRETCHES:
            raise InputError(
                f"A path has at most {_MOST_STRETCHES} parts. Choose a longer --each, or a shorter --within."
            )
    grid = projection.log.grid
    return [
        _Part(
            clock.show(window.start),
            clock.show_end(window.stop - 1),
            grid.position(clock.first_second(np.array(window))).tolist(),
        )
        for window in windows
    ]


def _paths(
    projection: Projection, parts: list[_Part], partition: Partition, keys: Array, level: float
) -> list[list[Stretch]]:
    """A part expects what the window gains by running to its end."""
    order, predictor = np.argsort(keys), projection.predictor
    paths = [list[Stretch]() for _ in keys]
    so_far = np.zeros(len(keys))
    for start, end, (begin, stop) in parts:
        until = predictor.distribution(partition, keys[order], projection.positions[0], stop).expected
        alone = predictor.distribution(partition, keys[order], begin, stop)
        expected, so_far = np.maximum(until - so_far, 0), until
        lows, highs = alone._replace(chance=np.minimum(alone.chance, expected), expected=expected).ranges(level)
        for row, mean, low, high in zip(order.tolist(), _rounded(expected), lows.tolist(), highs.tolist(), strict=True):
            paths[row].append(Stretch(start, end, mean, low, high))
    return paths


def _rounded(values: Array) -> list[float]:
    """Further digits are only the rounding of the arithmetic."""
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values, dtype=np.float64), 1e-12))))
    return list((np.round(values * scale) / scale + 0.0).tolist())
