"""What a briefing holds, and the sentences in which the page and the terminal both say it."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any

from attrs import field, frozen

from ..base.words import counted, percent
from ..data.fields import AMOUNT, COUNT
from ..data.frames import pandas
from ..pages import render
from ..results.forecasts import Mention
from ..results.outlooks import Cell, Outlook, Prospect
from ..results.plain import INNER, as_json
from ..results.surprises import Surprise, Unusual
from .records import Record, Summary
from .wording import Wording

_ABOUT_THE_SAME = 0.1  # of the usual
_SURPRISES_IN_WORDS = {
    "surge": "a surge in",
    "drop": "a drop in",
    "silence": "the silence of",
    "first": "the arrival of",
}
_REASONS = {
    "calendar": "The window's days and season {more} it.",
    "recent": "Its latest windows were {way} the usual.",
    "events": "Related events {more} it.",
    "other": "Its trend and the rest of the log {more} it.",
}
_WORTH_A_REASON = 0.25  # of a change
_NAMED_OTHERS = 3
_AS_GOOD_AS_SURE = 0.95


@frozen
class Lead:
    """A row, and those after it that are about the same two entities."""

    row: Prospect
    others: Sequence[Prospect]

    @property
    def also(self) -> str:
        if not self.others:
            return ""
        named = []
        for other in self.others[:_NAMED_OTHERS]:
            way = "" if other.subject == self.row.subject else " the other way"
            named.append(f"{other.relation or 'an event'}{way} ({percent(other.probability)})")
        rest = ", and others" if len(self.others) > len(named) else ""
        return f"Also between the two: {', '.join(named)}{rest}."


@frozen
class Change(Cell):
    """A row that is expected to differ from its usual."""

    before: float  # the share of the comparable past windows in which it happened
    now: float  # its chance
    usual_count: float
    expected: float
    usual_amount: float | None
    amount: float | None
    behind: Sequence[Mention]  # related events that raise it
    note: str
    row: Prospect = field(metadata=INNER)

    @classmethod
    def of(cls, row: Prospect, outlook: Outlook, wording: Wording) -> Change:
        """Its note gives the large parts of its makeup that go its way."""
        figures, clock = row.figures(outlook.measure), outlook.clock
        way, note = 1 if figures.expected > figures.usual else -1, ""
        for part, reason in _REASONS.items() if figures.makeup else ():
            if way * getattr(figures.makeup, part) >= _WORTH_A_REASON * abs(figures.expected - figures.usual):
                note += " " + reason.format(way="above" if way > 0 else "below", more="raise" if way > 0 else "lower")
        if row.last is None:
            note += " It has never happened before."
        elif not any(row.past_counts[-1:]):
            note += f" Its latest event was {clock.phrase(clock.parse(row.last))}."
        behind = row.evidence[:1] if way > 0 else []
        said = row.usual, row.probability, row.usual_count, row.expected, row.usual_amount, row.amount
        return cls(row.subject, row.relation, row.object, *said, behind, note.strip(), row, fields=row.fields)


@frozen
class FirstMeeting:
    event: Mention
    events: int  # that the two have had since


@frozen
class PastWindow:
    start: int | str
    events: int
    amount: float | None


@frozen
class Skipped:
    """A row of a watchlist that matches nothing."""

    title: str
    note: str


@frozen
class Section:
    """All about one pattern."""

    wording: Wording
    outlook: Outlook
    unusual: Unusual | None  # in the last window
    escalations: Outlook
    leads: Sequence[Lead]
    moved_to: tuple[str, ...]  # the fields that tell the leads apart, if no single event was predictable
    rose: Sequence[Change]
    rose_count: int
    fell: Sequence[Change]
    fell_count: int
    first_meetings: Sequence[FirstMeeting]  # the busiest few
    first_meeting_count: int
    timeline: Sequence[PastWindow]
    track_record: Sequence[Record]  # of this pattern and length, the latest first

    @property
    def title(self) -> str:
        return self.wording.pattern(self.outlook.focus)

    @property
    def summary(self) -> str:
        total, wording = self.outlook.total, self.wording
        if not total.high:
            return f"Expect none. The chance of any is {percent(total.probability)}."
        figures, counts = total.figures(wording.measure), total.figures(COUNT)
        text = f"Expect {wording.quantity(figures.expected)}, most likely {wording.range(figures)}."
        if self.outlook.windows:
            change = figures.expected - figures.usual
            is_alike = abs(change) <= max(_ABOUT_THE_SAME * abs(figures.usual), 0.5 * (wording.measure == COUNT))
            beside = "about" if is_alike else "above" if change > 0 else "below"
            text += f" That is {beside} the usual {wording.figure(figures.usual)}."
        if wording.measure == AMOUNT and counts.low < counts.high:  # a table of totals has a fixed number of rows
            text += f" It should come from about {wording.quantity(counts.expected, COUNT)}."
        return text

    def comparison(self, row: Surprise) -> str:
        return row.comparison(
            partial(self.wording.quantity, measure=row.measure), partial(self.wording.figure, measure=row.measure)
        )

    @property
    def unusual_summary(self) -> str:
        if not (unusual := self.unusual):
            return "The log is too short to say."
        totals = [total for total in unusual.totals if total is unusual.totals[0] or not total.is_in_range]
        text = f"For {unusual.period} the log has {', and '.join(map(self.comparison, totals))}. {unusual.finding}"
        for first in unusual.rows[:1]:
            which = "It" if len(unusual.rows) == 1 else "The first"
            text += f" {which} was {_SURPRISES_IN_WORDS[first.kind]} {self.wording.name(first)}."
        return " ".join([text, *unusual.notes])

    @property
    def escalation_summary(self) -> str:
        total, rows, wording = self.escalations.total, self.escalations.events, self.wording
        level = wording.quantity(total.threshold or 0)
        text = f"The chance that the total reaches {level} is {percent(total.probability)}."
        if rows:
            level, usual = map(wording.figure, (rows[0].threshold or 0, rows[0].figures(wording.measure).usual))
            return (
                f"{text} The likeliest to escalate is {wording.name(rows[0])}, whose usual is {usual}. Its chance of "
                f"reaching {level} is {percent(rows[0].probability)}."
            )
        return f"{text} No part of it shows signs of escalating." if self.escalations.has_rows else text

    @property
    def track_summary(self) -> str:
        summary, wording = Summary.of(self.track_record), self.wording
        if wording.measure == AMOUNT and summary.amounts:
            return summary.amounts.in_words("total", wording.figure)
        if summary.counts:
            return summary.counts.in_words("count", partial(wording.figure, measure=COUNT))
        return summary.rows_in_words if summary.rows else "No outlook on this has been recorded and settled yet."

    @property
    def track_details(self) -> str:
        summary = Summary.of(self.track_record)
        return summary.rows_in_words if summary.rows else ""

    @property
    def leads_heading(self) -> str:
        shown = [name for name in self.outlook.total.fields if name in (self.moved_to or self.outlook.focus.by)]
        by = (
            f", by {self.wording.fields(shown)}"
            if len(shown) < len(self.outlook.total.fields) or self.wording.headings
            else ""
        )
        return f"{'Largest' if self.leads_are_sure else 'Likeliest'}{by}"

    @property
    def leads_summary(self) -> str:
        if not self.leads:
            return "No single row has one chance in a hundred."
        text = "" if self.leads_are_sure else "Each has its chance of at least one event."
        return f"No single event is predictable, so these are wider. {text}".strip() if self.moved_to else text

    @property
    def leads_are_sure(self) -> bool:
        """Then their chances tell nothing apart, and they are shown by their size. So are amounts."""
        return self.wording.measure == AMOUNT or all(lead.row.probability > _AS_GOOD_AS_SURE for lead in self.leads)

    @property
    def changes(self) -> list[tuple[str, str, Sequence[Change]]]:
        """Each list's heading, what it leaves out, and its rows."""

        def summary(shown: int, count: int, way: str) -> str:
            if not count:
                return f"Nothing is expected to be clearly {way} its usual."
            return f"These are {shown} of at least {count} such rows." if shown < count else ""

        lists = (("above", self.rose, self.rose_count), ("below", self.fell, self.fell_count))
        return [(f"Expected {way} the usual", summary(len(rows), count, way), rows) for way, rows, count in lists]

    @property
    def has_pairs(self) -> bool:
        return {"subject", "object"} <= set(self.outlook.total.fields)

    @property
    def first_meetings_summary(self) -> str:
        count, shown = self.first_meeting_count, len(self.first_meetings)
        text = f"{counted(count, 'pair') if count else 'No pair'} met for the first time in the last window."
        return f"{text} These {shown} were the busiest." if shown < count else text

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "summary": self.summary,
            "outlook": self.outlook.to_dict(),
            "unusual": self.unusual and self.unusual.to_dict(),
            "escalations": self.escalations.to_dict(),
            "leads": list(map(as_json, self.leads)),
            "rose": list(map(as_json, self.rose)),
            "fell": list(map(as_json, self.fell)),
            "first_time_pairs": list(map(as_json, self.first_meetings)),
            "first_time_pair_count": self.first_meeting_count,
            "timeline": list(map(as_json, self.timeline)),
            "track_record": [record.to_dict() for record in self.track_record],
            "track_summary": Summary.of(self.track_record).to_dict(),
        }


@frozen
class Briefing:
    source: str  # the log's name
    within: str
    known_until: int | str
    sections: Sequence[Section]
    skipped: Sequence[Skipped] = ()
    own_title: str | None = None

    @property
    def is_watchlist(self) -> bool:
        return len(self.sections) + len(self.skipped) > 1

    @property
    def title(self) -> str:
        watched = len(self.sections) + len(self.skipped)
        return self.own_title or (f"A watchlist of {watched}" if self.is_watchlist else self.sections[0].title)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for section in self.sections for note in section.outlook.notes))

    def to_dict(self) -> dict[str, Any]:
        outlook = self.sections[0].outlook
        head = {"title": self.title, "log": self.source, "from": outlook.start, "to": outlook.end}
        head |= {"known_until": self.known_until, "within": self.within}
        return head | {
            "sections": [section.to_dict() for section in self.sections],
            "skipped": list(map(as_json, self.skipped)),
        }

    def to_frame(self) -> Any:
        """Every section's outlook, as one pandas data frame."""
        frames = [section.outlook.to_frame().assign(section=section.title) for section in self.sections]
        return pandas().concat(frames, ignore_index=True)

    def to_html(self) -> str:
        return render("briefing.html", briefing=self)

    def _repr_html_(self) -> str:
        """In a notebook, a frame keeps the page's style apart from the notebook's."""
        return (
            f'<iframe sandbox style="width: 100%; height: 50rem; border: 0" srcdoc="{escape(self.to_html())}"></iframe>'
        )
