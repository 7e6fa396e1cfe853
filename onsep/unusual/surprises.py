"""What was strange: a window's counts and amounts, beside the forecast from before it, one line a cause."""

from itertools import groupby

import numpy as np
from attrs import evolve

from ..base.words import about
from ..data.clock import Time
from ..data.events import EventTable
from ..data.fields import AMOUNT, COUNT
from ..data.log import Log
from ..data.spans import Span
from ..errors import InputError
from ..outlook import Projection, Projector, levels_within, notes_on
from ..results.forecasts import Mention
from ..results.outlooks import Focus
from ..results.surprises import Surprise, Unusual
from .comparisons import Comparison, Unexplained, Verdicts

FALSE_ALARMS = 0.04  # that a window is expected to list, where nothing strange happened
_MAIN_PART = 0.6  # of a cell's excess; a part that holds this much is the cause
_MAX_TAIL = 0.05  # of anything that is listed
_EVENTS_BEHIND = 3


def last_whole_window(projector: Projector, events: EventTable, span: Span) -> tuple[Time, list[str]]:
    """Its start, and notes on that. A last snapshot is left out if its times show that it was cut short."""
    coming = projector.project(events, span, None)
    clock, calendar, stop, notes = coming.clock, coming.calendar, coming.window.start, []
    last = clock.label(clock.show(stop - 1))
    if any(gap.start == coming.log.steps - 1 for gap in calendar.gaps):
        notes.append(f"The log's last time, {last}, has few events. That is a fall, or the export was cut short.")
    elif not calendar.is_reported(coming.log.grid.position(clock.first_second(stop - 1)), calendar.now):
        notes.append(f"The log's last time, {last}, is not over, so it is left out.")
        stop -= 1
    if span.months:
        return clock.show(clock.from_seconds(span.months_from(clock.first_second(stop), -1))), notes
    return clock.show(stop - coming.window.length), notes


def find_unusual(
    projector: Projector, events: EventTable, span: Span, at: Time | None, focus: Focus, top: int, false_alarms: float
) -> Unusual:
    at, notes = last_whole_window(projector, events, span) if at is None else (at, [])
    projection = projector.project(events, span, at)
    _require_whole(projection, events)
    everything = unexplained = Unexplained.of(projection, events)
    by = tuple(name for name in focus.by if name in projection.finest)
    # The total, each field, pairs of entities, and single events.
    tested = [level for level in reversed(levels_within(by)) if len(level) < 2 or level in (by, ("subject", "object"))]
    levels = [each for level in tested for each in Comparison.each(projection, everything, focus, level)]
    as_wholes = {level: level.verdicts(everything) for level in levels}

    def surprise(level: Comparison, cell: int) -> Surprise:
        return _surprise(projection, everything, level, as_wholes[level], cell)

    found: list[Surprise] = []
    limit = false_alarms / sum(level.weight for level in levels)
    while len(found) < top and (cause := _next_cause(as_wholes, unexplained, limit)):
        level, cell = cause
        found.append(surprise(level, cell))
        unexplained = level.without(cell, unexplained)
    totals = {level.measure: surprise(level, 0) for level in levels if not level.fields}
    notes += [*projection.clock.notes_on_start(at), *notes_on(focus, everything.window)]
    if any(row.kind == "silence" and not row.names for row in found):
        notes.append("No matching event was logged at all. Check that this time was reported.")
    start, end = projection.clock.show(projection.window.start), projection.clock.show_end(projection.window.stop - 1)
    found.sort(key=lambda row: (bool(row.names), row.tail))
    period = projection.clock.period(*projection.window)
    return Unusual(start, end, found, totals[COUNT], totals.get(AMOUNT), notes, period, events.frame_style)


def _require_whole(projection: Projection, events: EventTable) -> None:
    clock, stop = projection.clock, projection.window.stop
    last = clock.from_seconds(int(events.exact[-1]))
    if last < stop - 1 and projection.span.place(events, None)[1].start < stop:
        raise InputError(
            f"The events end at {clock.show(last)}, before that window does. Choose an earlier --at, or leave it out "
            "for the last whole window."
        )


def _next_cause(levels: dict[Comparison, Verdicts], events: Unexplained, limit: float) -> tuple[Comparison, int] | None:
    """The strangest cell of the widest level that has one, unless a part of it must be told first."""
    for _, alike in groupby(levels, key=lambda level: len(level.fields)):
        # What is left of a cell may look strange where the cell as a whole does not.
        alarms = {
            level: np.where(levels[level].tail < _MAX_TAIL, level.verdicts(events).alarms, np.inf) for level in alike
        }
        level = min(alarms, key=lambda level: alarms[level].min(initial=np.inf))
        if alarms[level].min(initial=np.inf) < limit:
            cell, verdicts = int(alarms[level].argmin()), level.verdicts(events)
            for parts in reversed(levels):
                is_finer = parts.measure == level.measure and set(level.fields) < set(parts.fields)
                if is_finer and (part := _telling_part(parts, level, cell, verdicts, events, limit)) is not None:
                    return parts, part
            return level, cell
    return None


def _telling_part(
    parts: Comparison, whole: Comparison, cell: int, of_whole: Verdicts, events: Unexplained, limit: float
) -> int | None:
    """A part that holds most of the whole's excess, or that is strange even beside the whole's change."""
    inside, alone = parts.within(whole, cell), parts.verdicts(events)
    # Its size alone gives it a share of the excess, so only what it holds beyond that share counts.
    due = (alone.happened - alone.excess) / (of_whole.happened - of_whole.excess + 1e-9)[cell]
    is_main = inside & (alone.tail < _MAX_TAIL) & (alone.excess / of_whole.excess[cell] - due >= _MAIN_PART * (1 - due))
    if is_main.any():
        return int(np.flatnonzero(is_main)[alone.tail[is_main].argmin()])
    beside = parts.verdicts(events, change=float(of_whole.ratio[cell]))
    alarms = np.where(inside & (alone.alarms < limit), beside.alarms, np.inf)
    return int(alarms.argmin()) if alarms.min(initial=np.inf) < limit else None


def _surprise(
    projection: Projection, events: Unexplained, level: Comparison, verdicts: Verdicts, cell: int
) -> Surprise:
    window, forecast = events.window, level.forecasts.take(np.array([cell]))
    rows, is_above = np.flatnonzero(level.cell_now == cell), verdicts.excess[cell] > 0
    if len(rows):
        largest = rows[np.argsort(-np.abs(window.measures[level.measure][rows]), kind="stable")[:_EVENTS_BEHIND]]
        behind = [_counted(projection, window, row) for row in largest.tolist()]
    else:
        latest = np.flatnonzero(level.cell_before == cell)[-1:]
        behind = [projection.mention(events.earlier, row) for row in latest.tolist()]
    ((subject, relation, object_),) = level.rows.labels_of(level.keys[[cell]])
    happened, low, high = (
        int(figure) if level.measure == COUNT else round(float(figure), 2)
        for figure in (verdicts.happened[cell], *np.ravel(forecast.ranges()))
    )
    return Surprise(
        subject,
        relation,
        object_,
        measure=level.measure,
        direction="above" if is_above else "below",
        kind=("first" if level.is_new[cell] else "surge") if is_above else "drop" if len(rows) else "silence",
        happened=happened,
        expected=round(float(forecast.expected[0]), 4),
        low=low,
        high=high,
        tail=float(f"{verdicts.tail[cell]:.3g}"),
        behind=behind,
        fields=window.fields,
    )


def _counted(projection: Projection, window: Log, row: int) -> Mention:
    mention, count = projection.mention(window, row), int(window.count[row])
    times = f", {count:,} times" if count > 1 else ""
    amount = "" if window.amount is None else f", for {about(float(window.amount[row]))}"
    return evolve(mention, text=f"{mention}{times}{amount}")
