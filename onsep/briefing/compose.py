"""Putting a briefing together: what to expect, what was strange, what may escalate, and how far to trust it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, Array, distinct, places, unordered_pairs
from ..data.clock import Time
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.log import MISSING, Log
from ..data.spans import Span, SpanLike
from ..errors import InputError
from ..forecaster import Forecaster, Names
from ..outlook import CalendarLike, Partition, Projection, focus_of, levels_within, require_measure, rows_of
from ..reading.rows import Events
from ..results.outlooks import Outlook, Prospect
from ..results.surprises import Unusual
from ..store.contents import StoredEvents
from ..store.sources import to_events
from ..store.store import Store
from ..unusual import last_whole_window
from . import track_record
from .records import Record, each_window_once
from .sections import Briefing, Change, FirstMeeting, Lead, PastWindow, Section, Skipped
from .wording import Wording

MAX_SECTIONS = 50
_LOOKED_AT = 200  # rows of each list, of which a few are shown
_SHOWN = 5
_WORTH_A_LINE = 0.01  # a chance
_MOVING_TOGETHER, _ROWS_OF_A_SUBJECT = 3, 2  # rows
_PREDICTABLE, _PREDICTABLE_ROWS = 0.5, 3  # a grouping is, if so many of its rows, or half its events, have that chance
# To escalate is to reach twice the usual, and so many events or such a share of the usual total amount.
_ESCALATION, _MIN_EVENTS, _MIN_SHARE_OF_AMOUNT = "2x", 5, 0.01
_WORTH_A_WARNING, _TIMES_LIKELIER = 0.1, 2  # a chance, and beside the share of past windows in which it did
# A change from the usual is shown if it is this many events, this share of the figure, and this share of its range.
_MIN_CHANGE, _MIN_SHARE, _MIN_SHARE_OF_RANGE = 0.5, 0.2, 0.25


def brief(
    events: Any,
    within: SpanLike,
    *,
    at: Time | None = None,
    top: int = 10,
    watchlist: Sequence[Mapping[str, Any]] = ({},),
    record: bool = False,
    forecaster: Forecaster | None = None,
    title: str | None = None,
    unit: str | None = None,
    measure: str | None = None,
    holidays: str | None = None,
    calendar: CalendarLike | None = None,
    subject: Names = (),
    relation: Names = (),
    object: Names = (),
    involving: Names = (),
    by: str | Iterable[str] = FIELDS,
    groups: Any = (),
) -> Briefing:
    """A briefing on a store, or on anything that `read_events` takes, though only a store has a track record.

    It speaks of the `measure`, which is the amount if the events have amounts. `unit` is that of the amount, such as
    "£" or "kg", or for a count what events are called. Each entry of `watchlist` adds to the pattern, and gets its own
    section. With `record`, what it shows is kept in the store. `forecaster` is a new one, to give it a cache. The other
    arguments are as for `Forecaster.outlook`.
    """
    pattern = {
        "subject": subject,
        "relation": relation,
        "object": object,
        "involving": involving,
        "by": by,
        "groups": groups,
    }
    if not 0 < len(watchlist) <= MAX_SECTIONS:
        raise InputError(f"A briefing takes 1 to {MAX_SECTIONS} rows of a watchlist, not {len(watchlist):,}. Split it.")
    events = to_events(events.read() if isinstance(events, Store) else events)
    store = Store(events.store) if isinstance(events, StoredEvents) else None
    if record and not store:
        raise InputError("Only a store can keep a record. Make one with `onsep observe`.")
    forecaster = forecaster or Forecaster()
    forecaster.observe(events, defer=True)
    wording = Wording(measure or events.leading_measure, events.reading.headings, unit)
    require_measure(wording.measure, events)
    writer = _Writer(forecaster, Span.parse(within), at, holidays, calendar, top, wording)
    projection = writer.projection
    records = track_record.score(store, projection.events).records if store else []

    sections, skipped = [], []
    for entry in watchlist:
        if both := [name for name in entry if name in (*FIELDS, "involving") and pattern[name]]:
            raise InputError(f"Both the watchlist and --{both[0]} choose the {both[0]}. Leave it out of one of them.")
        try:
            rows_of(focus := focus_of(**pattern | dict(entry)), projection.log)
        except InputError as error:
            if len(watchlist) == 1:
                raise
            skipped.append(Skipped(", ".join(f"{name} {text}" for name, text in entry.items()), error.for_commands))
            continue
        length = int(np.diff(projection.clock.first_second(np.array(projection.window)))[0])
        sections.append(writer.section(pattern | dict(entry), [own for own in records if own.is_about(focus, length)]))
    if not sections:
        raise InputError(f"No row of the watchlist matches the events. For {skipped[0].title}: {skipped[0].note}")
    if record and store:
        for section in sections:
            outlook, leads = section.outlook, [lead.row for lead in section.leads]
            shown = evolve(outlook, events=leads, focus=evolve(outlook.focus, by=section.moved_to or outlook.focus.by))
            track_record.record_outlook(store, forecaster, shown, outlook.focus)
    known_until = projection.events.clock.show(projection.events.time[-1])
    return Briefing(_name_of(events), str(projection.span), known_until, sections, skipped, title)


def _name_of(events: Events) -> str:
    sources = [str(events.store)] if isinstance(events, StoredEvents) else [intake.source for intake in events.intake]
    return ", ".join(PurePath(source).name for source in sources) or "the events"


class _Writer:
    def __init__(
        self,
        forecaster: Forecaster,
        span: Span,
        at: Time | None,
        holidays: str | None,
        calendar: CalendarLike | None,
        top: int,
        wording: Wording,
    ) -> None:
        self._forecaster, self._top, self._wording, self._measure = forecaster, top, wording, wording.measure
        self._projector = forecaster.projector.with_calendar(holidays, calendar)
        self._days: dict[str, Any] = {"holidays": holidays, "calendar": calendar and self._projector.config.calendar}
        self._window: dict[str, Any] = {"within": span, "at": at, "measure": self._measure, **self._days}
        self.projection = self._projector.project(forecaster.observed.events, span, at)

    def section(self, pattern: dict[str, Any], records: Sequence[Record]) -> Section:
        sort = "expected" if self._measure == AMOUNT else "chance"
        outlook = self._outlook(pattern, top=self._top, explain=self._top, sort=sort)
        moved = self._predictable(pattern, outlook)
        shown = pattern | ({"by": moved} if moved else {})
        likeliest = self._outlook(shown, top=max(_LOOKED_AT, self._top), explain=3 * self._top, sort=sort)
        rows = [row for row in likeliest.events if row.probability >= _WORTH_A_LINE]
        leads = _varied(_pooled(rows), self._top)
        rose, fell = (self._changes(shown, sort) for sort in ("rise", "fall"))
        partition = rows_of(outlook.focus, self.projection.log).partition
        section = Section(
            self._wording,
            outlook,
            self._unusual(pattern),
            self._escalations(pattern, outlook),
            leads[: self._top],
            moved,
            rose[:_SHOWN],
            len(rose),
            fell[:_SHOWN],
            len(fell),
            *first_meetings(self.projection, partition),
            timeline(self.projection, outlook.total),
            each_window_once(records),
        )
        by_size = section.leads_are_sure
        return evolve(
            section,
            leads=sorted(section.leads, key=lambda lead: -(self._size(lead.row) if by_size else lead.row.probability)),
        )

    def _size(self, row: Prospect) -> float:
        return row.figures(self._measure).expected

    def _change(self, row: Prospect) -> float:
        return self._size(row) - row.figures(self._measure).usual

    def _outlook(self, pattern: dict[str, Any], **listing: Any) -> Outlook:
        return self._forecaster.outlook(**self._window, **listing, **pattern)

    def _predictable(self, pattern: dict[str, Any], outlook: Outlook) -> tuple[str, ...]:
        """A wider grouping, if the user chose none and no single event is predictable."""

        def is_predictable(found: Outlook) -> bool:
            likely = [row.expected for row in found.events if row.probability >= _PREDICTABLE]
            return len(likely) >= _PREDICTABLE_ROWS or sum(likely) >= _PREDICTABLE * found.total.expected

        if outlook.focus.by != FIELDS or is_predictable(outlook):
            return ()
        for level in levels_within(self.projection.finest)[1:-1]:
            wider = self._outlook(pattern | {"by": level}, top=_PREDICTABLE_ROWS, explain=0)
            if len(wider.events) > 1 and is_predictable(wider):
                return level
        return ()

    def _changes(self, pattern: dict[str, Any], sort: str) -> list[Change]:
        """A subject is told as one where several of its rows move together, or where it moves though no row does."""
        rows, outlook = self._moving(pattern, sort, explain=6 * _SHOWN)
        fields = set(outlook.focus.by) & set(self.projection.finest)
        if fields > {"subject"}:
            sharing = Counter(row.subject for row in rows)
            by_subject, _ = self._moving(pattern | {"by": "subject"}, sort, explain=3 * _SHOWN)
            wholes = [row for row in by_subject if row.makeup and not 0 < sharing[row.subject] < _MOVING_TOGETHER]
            told = {row.subject for row in wholes}
            rows = [*wholes, *(row for row in rows if row.subject not in told)]
            rows.sort(key=lambda row: -abs(self._change(row)))
        rows = [lead.row for lead in _varied(_pooled(rows), _SHOWN)]
        rows[:_SHOWN] = sorted(rows[:_SHOWN], key=lambda row: -abs(self._change(row)))
        return [Change.of(row, outlook, self._wording) for row in rows]

    def _moving(self, pattern: dict[str, Any], sort: str, explain: int) -> tuple[list[Prospect], Outlook]:
        outlook = self._outlook(pattern, top=_LOOKED_AT, explain=explain, sort=sort)
        way = 1 if sort == "rise" else -1
        return [row for row in outlook.events if outlook.windows and _is_a_change(row, self._measure, way)], outlook

    def _escalations(self, pattern: dict[str, Any], outlook: Outlook) -> Outlook:
        """By the first field that varies, since single events seldom reach any level."""
        varying = [name for name in self.projection.finest if name in outlook.focus.by]
        by = {"by": varying[:1]} if varying and outlook.focus.by == FIELDS else {}
        floor = f"{max(0.01, _MIN_SHARE_OF_AMOUNT * (outlook.total.usual_amount or 0)):.2f}"
        at_least = (floor if self._measure == AMOUNT else _MIN_EVENTS, _ESCALATION)
        found = self._outlook(pattern | by, top=_LOOKED_AT, explain=0, at_least=at_least)
        rows = [row for row in found.events if row.probability >= max(_WORTH_A_WARNING, _TIMES_LIKELIER * row.usual)]
        return evolve(found, events=rows[:_SHOWN])

    def _unusual(self, pattern: dict[str, Any]) -> Unusual | None:
        """None if the log is too short for a forecast of its last window."""
        events, span = self.projection.events, self.projection.span
        try:
            at, notes = last_whole_window(self._projector, events, span)
            found = self._forecaster.unusual(span, at=at, **self._days, **pattern)
        except InputError:
            return None
        return evolve(found, notes=notes)  # those on the pattern are the outlook's too


def _is_a_change(row: Prospect, measure: str, way: int) -> bool:
    expected, low, high, usual, *_ = row.figures(measure)
    floors = (
        _MIN_CHANGE * (measure == COUNT),
        _MIN_SHARE * max(abs(expected), abs(usual)),
        _MIN_SHARE_OF_RANGE * (high - low),
    )
    return (expected - usual) * way > max(floors)


def _pooled(rows: Sequence[Prospect]) -> list[Lead]:
    """Rows about the same two entities tell one story, so the first stands for the others."""
    leads: dict[object, Lead] = {}
    for number, row in enumerate(rows):
        story = frozenset((row.subject, row.object)) if row.subject and row.object else number
        leads[story] = evolve(leads[story], others=[*leads[story].others, row]) if story in leads else Lead(row, [])
    return list(leads.values())


def _varied(leads: Sequence[Lead], shown: int) -> list[Lead]:
    """The same, but a subject's further rows come last, so that one busy subject cannot fill what is shown."""
    subjects, seen = {lead.row.subject for lead in leads}, Counter[str | None]()
    most = max(_ROWS_OF_A_SUBJECT, math.ceil(shown / max(1, len(subjects))))
    first = list[Lead]()
    last = list[Lead]()
    for lead in leads:
        seen[lead.row.subject] += 1
        (first if seen[lead.row.subject] <= most else last).append(lead)
    return first + last


def first_meetings(projection: Projection, partition: Partition) -> tuple[list[FirstMeeting], int]:
    """Pairs with a matching event in the last window, and no event of any kind before it. Then how many there are."""
    log, (start, stop) = projection.log, projection.positions
    earlier = log.between(None, int(2 * start - stop))
    lately = log.between(int(2 * start - stop), None)
    if not len(earlier.time):
        return [], 0
    pairs, (subject, _, object_) = _pairs(lately), lately.triples
    is_new = (
        (places(distinct(_pairs(earlier)), pairs) == NONE)
        & (subject != object_)
        & (subject != MISSING)
        & (object_ != MISSING)
    )
    rows = np.flatnonzero(is_new & (partition.keys(lately.triples) != NONE))
    new_pairs, firsts = np.unique(pairs[rows], return_index=True)
    counts = np.bincount(places(new_pairs, pairs) - NONE, lately.count, len(new_pairs) + 1)[1:]
    busiest = np.lexsort((-firsts, -counts))[:_SHOWN]
    meetings = [
        FirstMeeting(projection.mention(lately, row), int(count))
        for row, count in zip(rows[firsts[busiest]], counts[busiest], strict=True)
    ]
    return meetings, len(new_pairs)


def _pairs(log: Log) -> Array:
    subject, _, object_ = log.triples
    return unordered_pairs(subject, object_, log.entities)


def timeline(projection: Projection, total: Prospect) -> list[PastWindow]:
    """The comparable past windows, the oldest first."""
    clock = projection.clock
    starts = [clock.show(clock.from_seconds(start)) for start in projection.earlier.starts[::-1].tolist()]
    return [PastWindow(*window) for window in zip_longest(starts, map(round, total.past_counts), total.past_amounts)]
