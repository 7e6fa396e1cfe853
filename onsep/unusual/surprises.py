"""What was strange: a window's counts, set against the forecast from before it, with one line for one cause."""

from itertools import groupby

import numpy as np
from attrs import evolve

from ..base.arrays import Array
from ..data.clock import Time
from ..data.events import EventTable
from ..data.log import Log
from ..data.spans import Span
from ..errors import InputError
from ..outlook import Projection, Projector, levels_within, notes_on
from ..results.forecasts import Mention
from ..results.outlooks import Focus, Surprise, Unusual
from .comparisons import Comparison, Counts, Verdicts

FALSE_ALARMS = 0.04  # that a window is expected to list, where nothing strange happened
_MAIN_PART = 0.6  # of a cell's excess; a part that holds this much is the cause
_LARGEST_TAIL = 0.05  # of anything that is listed
_EVENTS_BEHIND = 3


def last_whole_window(projector: Projector, events: EventTable, span: Span) -> Time:
    """Its start. A last day that seems to be cut short is not in it."""
    coming = projector.project(events, span, None)
    clock, calendar, stop = coming.clock, coming.calendar, coming.window.start
    if not calendar.is_reported(coming.log.grid.position(clock.first_second(stop - 1)), calendar.now):
        stop -= 1
    if span.months:
        return clock.show(clock.from_seconds(span.months_from(clock.first_second(stop), -1)))
    return clock.show(stop - coming.window.length)


def find_unusual(
    projector: Projector, events: EventTable, span: Span, at: Time | None, focus: Focus, top: int, false_alarms: float
) -> Unusual:
    projection = projector.project(events, span, last_whole_window(projector, events, span) if at is None else at)
    _require_whole(projection, events)
    counts = Counts.of(projection, events)
    by = tuple(name for name in focus.by if name in projection.finest)
    levels = [Comparison.of(projection, counts, focus, level) for level in reversed(levels_within(by))]

    found: list[Surprise] = []
    unexplained = counts
    limit = false_alarms / sum(level.weight for level in levels)
    while len(found) < top and (cause := _next_cause(levels, unexplained, limit)):
        level, cell = cause
        found.append(_surprise(projection, counts, level, cell))
        unexplained = level.without(cell, unexplained)
    total = _surprise(projection, counts, levels[0], 0)
    notes = notes_on(focus, counts.window)
    if any(row.kind == "silence" and not row.names for row in found):
        notes.append("No matching event was logged at all. Check that this time was reported.")
    start = projection.clock.show(projection.window.start)
    end = projection.clock.show_end(projection.window.stop - 1)
    return Unusual(start, end, sorted(found, key=lambda row: row.tail), total, notes, events.frame_style)


def _require_whole(projection: Projection, events: EventTable) -> None:
    clock, stop = projection.clock, projection.window.stop
    last = clock.from_seconds(int(events.exact[-1]))
    if last < stop - 1 and projection.span.place(events, None)[1].start < stop:
        raise InputError(
            f"The events end at {clock.show(last)}, before that window does. Choose an earlier --at, or leave it out "
            "for the last whole window."
        )


def _next_cause(levels: list[Comparison], counts: Counts, limit: float) -> tuple[Comparison, int] | None:
    """The strangest cell of the widest level that has one, unless a part of it must be told first."""
    for _, alike in groupby(levels, key=lambda level: len(level.fields)):
        level, alarms = min(
            ((own, _alarms(own, counts)) for own in alike), key=lambda pair: pair[1].min(initial=np.inf)
        )
        if alarms.min(initial=np.inf) < limit:
            cell, verdicts = int(alarms.argmin()), level.verdicts(counts)
            parts = [part for part in reversed(levels) if set(level.fields) < set(part.fields)]
            for part in parts:
                if (own := _telling_part(part, level, cell, verdicts, counts, limit)) is not None:
                    return part, own
            return level, cell
    return None


def _alarms(level: Comparison, counts: Counts) -> Array:
    """What is left of a cell may look strange where the cell as a whole does not."""
    is_rare = level.verdicts(counts.with_all()).tail < _LARGEST_TAIL
    return np.where(is_rare, level.verdicts(counts).alarms, np.inf)


def _telling_part(
    parts: Comparison, whole: Comparison, cell: int, of_whole: Verdicts, counts: Counts, limit: float
) -> int | None:
    """A part that holds most of the whole's excess, or that is strange even beside the whole's change."""
    inside, own = parts.within(whole, cell), parts.verdicts(counts)
    is_main = inside & (own.tail < _LARGEST_TAIL) & (own.excess / of_whole.excess[cell] >= _MAIN_PART)
    if is_main.any():
        return int(np.flatnonzero(is_main)[own.tail[is_main].argmin()])
    beside = parts.verdicts(counts, change=float(of_whole.ratio[cell]))
    alarms = np.where(inside & (own.alarms < limit), beside.alarms, np.inf)
    return int(alarms.argmin()) if alarms.min(initial=np.inf) < limit else None


def _surprise(projection: Projection, counts: Counts, level: Comparison, cell: int) -> Surprise:
    window, forecast = counts.window, level.forecasts.take(np.array([cell]))
    rows = np.flatnonzero(level.cell_now == cell)
    happened = int(window.count[rows].sum())
    expected = float(forecast.expected[0])
    rise = "first" if level.is_new[cell] else "surge"
    fall = "drop" if happened else "silence"
    if len(rows):
        busiest = rows[np.argsort(-window.count[rows], kind="stable")[:_EVENTS_BEHIND]]
        behind = [_counted(projection, window, row) for row in busiest.tolist()]
    else:
        latest = np.flatnonzero(level.cell_before == cell)[-1:]
        behind = [projection.mention(counts.earlier, row) for row in latest.tolist()]
    ((subject, relation, object_),) = level.rows.labels_of(level.keys[[cell]])
    low, high = forecast.ranges()
    return Surprise(
        subject,
        relation,
        object_,
        direction="above" if happened > expected else "below",
        kind=rise if happened > expected else fall,
        happened=happened,
        expected=round(expected, 4),
        low=int(low[0]),
        high=int(high[0]),
        tail=float(f"{level.verdicts(counts).tail[cell]:.3g}"),
        behind=behind,
        fields=window.fields,
    )


def _counted(projection: Projection, window: Log, row: int) -> Mention:
    mention, count = projection.mention(window, row), int(window.count[row])
    return evolve(mention, text=f"{mention}, {count:,} times") if count > 1 else mention
