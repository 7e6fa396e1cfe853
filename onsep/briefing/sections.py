"""What a briefing holds, and the sentences in which the page and the terminal both say it."""

from collections.abc import Sequence
from html import escape
from typing import Any

from attrs import frozen

from ..base.words import about, counted, percent
from ..data.frames import pandas
from ..pages import render
from ..results.forecasts import Mention
from ..results.outlooks import Cell, Focus, Outlook, Prospect, Unusual
from ..results.plain import as_json
from .records import Record, Summary

_ABOUT_THE_SAME = 0.1  # of the usual count
_SURPRISES_IN_WORDS = {
    "surge": "a surge in",
    "drop": "a drop in",
    "silence": "the silence of",
    "first": "the arrival of",
}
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
    behind: Sequence[Mention]  # related events that raise it
    note: str

    @classmethod
    def of(cls, row: Prospect, outlook: Outlook) -> "Change":
        clock = outlook.clock
        latest = (
            "It has never happened before."
            if row.last is None
            else f"Its latest event was {clock.phrase(clock.parse(row.last))}."
        )
        note = f"{row.makeup} {latest}" if row.makeup else latest
        behind = row.evidence[:1] if row.expected > row.usual_count else []
        figures = row.usual, row.probability, row.usual_count, row.expected
        return cls(row.subject, row.relation, row.object, *figures, behind, note, fields=row.fields)


@frozen
class FirstMeeting:
    event: Mention
    events: int  # that the two have had since


@frozen
class PastWindow:
    start: int | str
    events: int


@frozen
class Skipped:
    """A row of a watchlist that matches nothing."""

    title: str
    note: str


@frozen
class Section:
    """All about one pattern."""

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
        return _in_plain_words(self.outlook.focus)

    @property
    def summary(self) -> str:
        total = self.outlook.total
        if total.high:
            text = f"Expect about {_roughly(total.expected)} events, most likely {total.low:,} to {total.high:,}."
        else:
            text = f"Expect none. The chance of any is {percent(total.probability)}."
        if self.outlook.windows:
            change = total.expected - total.usual_count
            is_alike = abs(change) <= max(_ABOUT_THE_SAME * total.usual_count, 0.5)
            beside = "about" if is_alike else "above" if change > 0 else "below"
            text += f" That is {beside} the usual {_roughly(total.usual_count)}."
        if total.amount is not None:
            text += f" Their amount should be about {about(total.amount)}, most likely {total.amount_range}."
        return text

    @property
    def unusual_summary(self) -> str:
        if not self.unusual:
            return "The log is too short to say."
        if not self.unusual.rows:
            return self.unusual.summary
        first = self.unusual.rows[0]
        which = "It" if len(self.unusual.rows) == 1 else "The strangest"
        return f"{self.unusual.summary} {which} was {_SURPRISES_IN_WORDS[first.kind]} {first.plain_name}."

    @property
    def escalation_summary(self) -> str:
        total, rows = self.escalations.total, self.escalations.events
        text = f"The chance that the total reaches {total.threshold:,} is {percent(total.probability)}."
        if not rows:
            return f"{text} No part has one chance in ten of reaching both 5 events and twice its usual."
        first, chance = rows[0], percent(rows[0].probability)
        return (
            f"{text} The part that is likeliest to escalate is {first.plain_name}. Its usual is "
            f"{about(first.usual_count)}, and its chance of reaching {first.threshold:,} is {chance}."
        )

    @property
    def track_summary(self) -> str:
        if self.track_record:
            return str(Summary.of(self.track_record))
        return "No outlook on this pattern has been settled yet, so there is no track record."

    @property
    def leads_summary(self) -> str:
        if not self.leads:
            return "No single row has one chance in a hundred."
        figure = "expected count" if self.leads_are_sure else "chance of at least one event"
        text = f"These are {len(self.leads)} of the likeliest rows, with their {figure}."
        if self.moved_to:
            return f"No single event is predictable, so these are by {' and '.join(self.moved_to)}. {text}"
        return text

    @property
    def leads_are_sure(self) -> bool:
        """Then their chances tell nothing apart."""
        return all(lead.row.probability > _AS_GOOD_AS_SURE for lead in self.leads)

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
            "track_summary": as_json(Summary.of(self.track_record)),
        }


@frozen
class Briefing:
    source: str  # the log's name
    within: str
    known_until: int | str
    sections: Sequence[Section]
    skipped: Sequence[Skipped] = ()

    @property
    def is_watchlist(self) -> bool:
        return len(self.sections) + len(self.skipped) > 1

    @property
    def title(self) -> str:
        return (
            f"a watchlist of {len(self.sections) + len(self.skipped)}" if self.is_watchlist else self.sections[0].title
        )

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


def _roughly(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else about(count)


def _in_plain_words(focus: Focus) -> str:
    """Such as "Material conflict involving Nigeria"."""

    def names(patterns: Sequence[str]) -> str:
        return " or ".join(
            own.partition(":")[2] if own.startswith(("country:", "root:", "quad:")) else own for own in patterns
        )

    ends = zip(("from", "to", "involving"), (focus.subject, focus.object, focus.involving), strict=True)
    return " ".join([names(focus.relation) or "all events", *(f"{word} {names(own)}" for word, own in ends if own)])
