"""Turning a projection into an outlook's rows."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import NONE, Array, distinct, places
from ..data.clock import Unit
from ..data.log import Triples
from ..data.spans import Span, Window
from ..errors import InputError
from ..results.outlooks import Focus, Makeup, Outlook, Prospect, Stretch
from .causes import find_causes
from .partition import Partition
from .patterns import Rows, notes_on, rows_of
from .projection import CellForecasts, Projection
from .ranges import SUREST, Estimates

SORTS = ("chance", "expected", "rise", "fall")
_PLENTY, _LIKELY_PER_ROW = (
    2000,
    20,
)  # with so many likely rows, in all and for each one shown, the faint rest cannot lead
_MOST_STRETCHES = 200
_LEAST_RAISED = 0.05  # of a row's count; events that add less are no reason for it
_DIGITS = 6
_LEVEL = re.compile(r"(?P<count>\d{1,12})|(?P<times>\d{1,6}(\.\d+)?) ?x")


@frozen
class Threshold:
    """The larger of a count and a multiple of the usual."""

    count: int = 1
    times: float = 0

    @classmethod
    def parse(cls, given: Any) -> "Threshold | None":
        texts = [
            str(own).strip().lower()
            for own in (given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
            if own is not None
        ]
        found = [_LEVEL.fullmatch(text) for text in texts]
        levels = [own for own in found if own and float(own["count"] or own["times"])]
        if len(levels) < len(found):
            raise InputError(
                f"--at-least takes a count such as 8, or a multiple of the usual such as 2x, not {given!r}."
            )
        return (
            cls(max(int(own["count"] or 1) for own in levels), max(float(own["times"] or 0) for own in levels))
            if levels
            else None
        )

    def of(self, usual_counts: Array) -> Array:
        return np.maximum(self.count, np.ceil(self.times * usual_counts - 1e-9)).astype(np.int64)

    def __str__(self) -> str:
        return " and ".join(
            [f"{self.count:,}"] * (self.count > 1 or not self.times)
            + [f"{self.times:g} times the usual"] * (self.times > 0)
        )


@frozen(kw_only=True)
class Listing:
    """Which rows to give, and with what. `Forecaster.outlook` says what each field means."""

    top: int = 20
    explain: int = 3
    at_least: Threshold | None = None
    sort: str = "chance"
    each: Span | None = None

    def __attrs_post_init__(self) -> None:
        if self.top < 1 or self.explain < 0:
            raise InputError("top must be 1 or more, and explain 0 or more.")
        if self.sort not in SORTS:
            raise InputError(f"--sort takes one of {', '.join(SORTS)}, not {self.sort!r}.")


def cells_to_list(projection: Projection, partition: Partition, count: int) -> Array:
    """The sorted keys among which the first `count` cells are sought."""
    predictor = projection.predictor
    keys = _inside(partition.keys(predictor.likely_events))
    if len(keys) < max(_PLENTY, _LIKELY_PER_ROW * count):
        keys = _inside(np.concatenate([keys, partition.keys(predictor.known_cells(predictor.level_of(partition)))]))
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
    expected, change = forecasts.counts.expected, forecasts.counts.expected - forecasts.usual_counts
    leading = {"chance": chances(forecasts, listing.at_least), "expected": expected, "rise": change, "fall": -change}[
        listing.sort
    ]
    possible = np.flatnonzero((expected > 0) | (change < 0))
    best = possible[np.lexsort((-expected[possible], -leading[possible]))[: listing.top]]
    listed = _prospects(projection, rows, keys[best], forecasts.take(best), listing, parts, focus)

    whole, only = rows.pooled(), np.zeros(1, np.int64)
    (total,) = _prospects(projection, whole, only, projection.forecast(whole.partition, only), listing, parts, None)
    start, end = clock.show(window.start), clock.show_end(window.stop - 1)
    notes, compared = [*projection.notes, *notes_on(focus, log)], len(projection.earlier.starts)
    style = projection.events.frame_style
    return Outlook(
        start, end, listed, total, compared, projection.learned, notes, focus, window, clock, projection.span, style
    )


def _prospects(
    projection: Projection,
    rows: Rows,
    keys: Array,
    forecasts: CellForecasts,
    listing: Listing,
    parts: list[Projection],
    focus: Focus | None,
) -> list[Prospect]:
    """With no `focus`, they get no evidence."""
    log, clock, counts, order = projection.log, projection.clock, forecasts.counts, np.argsort(keys)
    latest = np.full(len(keys) + 1, never := np.iinfo(np.int64).min)
    np.maximum.at(latest, np.append(order, NONE)[places(keys[order], rows.partition.keys(log.triples))], log.exact)
    shown = {
        exact: None if exact == never else clock.show(clock.from_seconds(exact)) for exact in distinct(latest).tolist()
    }
    threshold = listing.at_least.of(forecasts.usual_counts) if listing.at_least else None
    reached = forecasts.earlier > (0 if threshold is None else threshold[:, None] - 1)
    low, high = counts.ranges()
    columns: dict[str, Any] = {
        "probability": _rounded(chances(forecasts, listing.at_least)),
        "expected": _rounded(counts.expected),
        "low": low.tolist(),
        "high": high.tolist(),
        "usual": (reached.sum(axis=1) / max(1, reached.shape[1])).tolist(),
        "last": map(shown.__getitem__, latest[:-1].tolist()),
        "usual_count": _rounded(forecasts.usual_counts),
    }
    if forecasts.amounts:
        amounts = (forecasts.amounts.expected * forecasts.signs, *forecasts.amount_ranges())
        columns |= dict(zip(("amount", "amount_low", "amount_high"), map(_rounded, amounts), strict=True))
    columns |= {} if threshold is None else {"threshold": threshold.tolist()}
    columns |= {"path": _paths(projection, parts, rows.partition, keys)} if parts else {}
    prospects = [
        Prospect(*label, fields=log.fields, **dict(zip(columns, values, strict=True)))
        for label, *values in zip(rows.labels_of(keys), *columns.values(), strict=True)
    ]
    explained = slice(listing.explain)
    return (
        _explained(projection, rows.partition, keys[explained], prospects[explained], focus)
        + prospects[listing.explain :]
    )


def _explained(
    projection: Projection, partition: Partition, keys: Array, rows: list[Prospect], focus: Focus | None
) -> list[Prospect]:
    if not rows:
        return []
    effects = [row.relation or " or ".join(focus.relation) or None for row in rows] if focus else []
    has_entities = focus and not {"subject", "object"}.isdisjoint(partition.level)
    evidence = find_causes(projection, partition, keys, effects) if has_entities else [[] for _ in rows]
    order, predictor, earlier = np.argsort(keys), projection.predictor, projection.earlier
    calendar, raised = np.ones(len(keys)), np.zeros(len(keys))
    if windows := list(zip(earlier.begins.tolist(), earlier.ends.tolist(), strict=True)):
        calendar[order] = predictor.calendar_effect(partition, keys[order], windows)
    if any(evidence):
        raised[order] = predictor.raised_by_others(partition, keys[order])
    explained = []
    for row, causes, ratio, by_others in zip(rows, evidence, calendar.tolist(), raised.tolist(), strict=True):
        causes = causes if by_others >= _LEAST_RAISED * row.expected else []
        events = min(by_others, row.expected) if causes else 0.0
        # What the calendar takes off is a share of the usual, and what it adds a share of the rest.
        by_calendar = row.usual_count * (ratio - 1) if ratio < 1 else (row.expected - events) * (1 - 1 / ratio)
        recent = row.expected - row.usual_count - by_calendar - events
        makeup = Makeup(row.usual_count, *(round(part, _DIGITS) + 0.0 for part in (by_calendar, recent, events)))
        explained.append(evolve(row, evidence=causes, makeup=makeup))
    return explained


def _parts(projection: Projection, each: Span) -> list[Projection]:
    """The last may be shorter."""
    start, stop = (projection.clock.first_second(time) for time in projection.window)
    clock, _ = each.place(projection.events, projection.clock.exact.show(start))
    if clock.unit is not Unit.NUMBER and clock.first_second(clock.from_seconds(stop)) != stop:
        clock = projection.clock
    windows, first, end = list[Window](), clock.from_seconds(start), clock.from_seconds(stop)
    while (begin := windows[-1].stop if windows else first) < end:
        windows.append(
            Window(begin, min(end, each._replace(amount=each.amount * (len(windows) + 1)).window(clock, first).stop))
        )
        if len(windows) > _MOST_STRETCHES:
            raise InputError(
                f"A path has at most {_MOST_STRETCHES} parts. Choose a longer --each, or a shorter --within."
            )
    return [projection.part(each, window, clock) for window in windows]


def _paths(projection: Projection, parts: list[Projection], partition: Partition, keys: Array) -> list[list[Stretch]]:
    """A part expects what the window gains by running to its end."""
    order, paths, so_far = np.argsort(keys), [list[Stretch]() for _ in keys], np.zeros(len(keys))
    for part in parts:
        own = Estimates(*np.zeros((3, len(keys))))
        expected = np.zeros(len(keys))
        if part.positions[1] > part.positions[0]:
            until = (
                projection.predictor.for_window(projection.positions[0], part.positions[1])
                .figures(partition, keys[order])
                .expected
            )
            own, expected, so_far = part.forecast(partition, keys[order]).counts, np.maximum(until - so_far, 0), until
        lows, highs = own._replace(chance=np.minimum(own.chance, expected), expected=expected).ranges()
        start, end = part.clock.show(part.window.start), part.clock.show_end(part.window.stop - 1)
        for row, mean, low, high in zip(order.tolist(), _rounded(expected), lows.tolist(), highs.tolist(), strict=True):
            paths[row].append(Stretch(start, end, mean, low, high))
    return paths


def _rounded(values: Array) -> list[float]:
    """Further digits are only the rounding of the arithmetic."""
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values, dtype=np.float64), 1e-12))))
    return list((np.round(values * scale) / scale + 0.0).tolist())
