"""What a briefing holds."""

from collections.abc import Sequence
from html import escape
from statistics import fmean
from typing import Any

from attrs import asdict, frozen

from ..base.words import percent
from ..data.frames import pandas
from ..pages import render
from ..results.forecasts import Mention
from ..results.outlooks import OUTLOOK_MEANING, Cell, Outlook
from .track_record import Record


@frozen
class Change(Cell):
    before: float  # its chance for the last window
    now: float
    behind: Sequence[Mention]  # the events of the last window that bear on it most
    note: str


@frozen
class FirstMeeting:
    event: Mention
    events: int  # that the two have had since


@frozen
class PastWindow:
    start: int | str
    events: int


@frozen
class Section:
    """All about one pattern."""

    title: str
    outlook: Outlook
    rose: Sequence[Change]
    fell: Sequence[Change]
    first_meetings: Sequence[FirstMeeting]  # the busiest few
    first_meeting_count: int
    timeline: Sequence[PastWindow]
    track_record: Sequence[Record]  # of this pattern, the latest first

    @property
    def summary(self) -> str:
        total = self.outlook.total
        if total.low:
            text = f"Expect about {total.expected:,.0f} such events, most likely {total.low:,} to {total.high:,}."
        else:
            text = f"The chance of any such event is {percent(total.probability)}."
        if len(self.timeline) < 2:
            return text
        counts = [window.events for window in self.timeline]
        return f"{text} The last window had {counts[-1]:,}, and the last {len(counts)} averaged {fmean(counts):,.1f}."

    @property
    def first_meetings_summary(self) -> str:
        count, shown = self.first_meeting_count, len(self.first_meetings)
        text = f"{count or 'No'} {'pair' if count < 2 else 'pairs'} met for the first time in the last window."
        return f"{text} These {shown} were the busiest." if shown < count else text

    @property
    def track_summary(self) -> str:
        if not (records := [record for record in self.track_record if record.scored]):
            return "No outlook on this pattern has been settled yet. --record keeps one in the store."
        own, counter = fmean(r.brier or 0 for r in records), fmean(r.baseline_brier or 0 for r in records)
        return (
            f"Over {len(records)} {'window' if len(records) == 1 else 'windows'}, the outlook said that "
            f"{sum(r.said for r in records):.1f} of its {sum(len(r.rows) for r in records)} rows would happen, and "
            f"{sum(r.happened for r in records)} did. Its Brier score is {own:.3f}, against {counter:.3f} for a simple "
            "counter. Lower is better."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "summary": self.summary,
            "outlook": self.outlook.to_dict(),
            "rose": [asdict(change) for change in self.rose],
            "fell": [asdict(change) for change in self.fell],
            "first_time_pairs": [asdict(meeting) for meeting in self.first_meetings],
            "first_time_pair_count": self.first_meeting_count,
            "timeline": [{"from": window.start, "events": window.events} for window in self.timeline],
            "track_record": [record.to_dict() for record in self.track_record],
        }


@frozen
class Briefing:
    title: str
    within: str
    known_until: int | str
    sections: Sequence[Section]

    def to_dict(self) -> dict[str, Any]:
        outlook = self.sections[0].outlook
        head = {"title": self.title, "from": outlook.start, "to": outlook.end, "known_until": self.known_until}
        return head | {"within": self.within, "sections": [section.to_dict() for section in self.sections]}

    def to_frame(self) -> Any:
        """Every section's outlook, as one pandas data frame."""
        frames = [section.outlook.to_frame().assign(section=section.title) for section in self.sections]
        return pandas().concat(frames, ignore_index=True)

    def to_html(self) -> str:
        return render("briefing.html", briefing=self, meaning=OUTLOOK_MEANING)

    def _repr_html_(self) -> str:
        """In a notebook, a frame keeps the page's style apart from the notebook's."""
        return (
            f'<iframe sandbox style="width: 100%; height: 50rem; border: 0" srcdoc="{escape(self.to_html())}"></iframe>'
        )
