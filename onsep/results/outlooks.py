"""An outlook, in names."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from attrs import astuple, field, frozen

from ..base.words import about, counted, event_text, places_for
from ..data.clock import Clock
from ..data.fields import FIELDS
from ..data.frames import FrameStyle
from ..data.names import loosely, text_of
from ..data.spans import Span, Window
from ..errors import InputError
from .forecasts import Mention
from .plain import INNER, as_json

POOLED = {"subject": "anyone", "relation": "anything", "object": "anyone"}


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(text_of, given if several else [given]))


def _fields(given: Any) -> tuple[str, ...]:
    names = {name.strip().lower() for text in _texts(given) for name in text.split(",")}
    if names - set(FIELDS) and names != {"none"}:
        raise InputError(
            f"--by takes none, or one or more of subject, relation and object, with commas, not {given!r}."
        )
    return tuple(name for name in FIELDS if name in names)


@frozen(kw_only=True)
class Focus:
    """Each pattern is a name, a group, or a name with `*` and `?`. An event must match one of each field's."""

    subject: tuple[str, ...] = field(default=(), converter=_texts)
    relation: tuple[str, ...] = field(default=(), converter=_texts)
    object: tuple[str, ...] = field(default=(), converter=_texts)
    involving: tuple[str, ...] = field(default=(), converter=_texts)  # the subject or the object
    by: tuple[str, ...] = field(default=FIELDS, converter=_fields)
    built_in_groups: tuple[str, ...] = field(default=(), converter=_texts)
    own_groups: Mapping[str, str] = field(factory=dict)  # from a name to its group

    def is_like(self, other: "Focus", fields: Sequence[str]) -> bool:
        """Whether they choose the same rows of a log with these fields, however they are spelled."""

        def plainly(focus: Focus) -> tuple[object, ...]:
            patterns = [{loosely(text) for text in getattr(focus, name)} for name in (*FIELDS, "involving")]
            groups = {loosely(name): loosely(group) for name, group in focus.own_groups.items()}
            return patterns, set(focus.by) & set(fields), set(focus.built_in_groups), groups

        return plainly(self) == plainly(other)

    def __str__(self) -> str:
        chosen = {name: " or ".join(getattr(self, name)) for name in (*FIELDS, "involving")}
        return ", ".join(f"{name} {patterns}" for name, patterns in chosen.items() if patterns) or "all events"


@frozen
class Cause(Mention):
    """A recent event, and how often its like was followed by the effect within the outlook's span."""

    effect: str | None
    pattern: str  # "direct", or "inverse" if the effect goes from its object to its subject
    followed: int
    cases: int
    usual: float  # how often the effect followed any event of a pair


@frozen
class Cell:
    """A field that is pooled, or that the log lacks, is None."""

    subject: str | None
    relation: str | None
    object: str | None
    fields: tuple[str, ...] = field(metadata=INNER, default=FIELDS, kw_only=True, repr=False)  # those that the log has

    @property
    def names(self) -> dict[str, str]:
        """By field, as they are shown. It is empty if all are pooled."""
        named = any(getattr(self, name) for name in FIELDS)
        return {name: getattr(self, name) or f"({POOLED[name]})" for name in self.fields if named}

    @property
    def plain_name(self) -> str:
        """With nothing for the fields that are pooled."""
        return event_text(self.subject, self.relation, self.object) if self.names else str(self)

    def __str__(self) -> str:
        return " | ".join(self.names.values()) or "all matching events"


@frozen
class Makeup:
    """Why a row expects so many events. The parts add up to that."""

    usual: float
    calendar: float  # what the window's hours, days and season add to that
    recent: float  # what its latest comparable windows add, where they were above or below the usual
    events: float  # what other events of the same entities add
    other: float = 0  # what is left: its longer past, its trend and the rows around it

    def __str__(self) -> str:
        words = {
            "calendar": "for the calendar",
            "recent": "for its recent level",
            "events": "for related events",
            "other": "for its longer past and the rest of the log",
        }
        total, places = sum(astuple(self)), places_for(max(map(abs, astuple(self))))
        # Rounded sums are subtracted, so that the parts that are shown add up too.
        sums = [round(part, places) for part in accumulate(astuple(self))]
        shown = {
            name: round(after - before, places) for name, (before, after) in zip(words, pairwise(sums), strict=True)
        }
        parts = [f"{shown[name]:+,.{places}f} {text}" for name, text in words.items() if shown[name]]
        if not parts:
            return f"Expect the usual {total:,.{places}f}."
        return f"Expect {total:,.{places}f}: the usual {self.usual:,.{places}f}, {', '.join(parts)}."


@frozen
class Stretch:
    """A part of a window."""

    start: int | str
    end: int | str
    expected: float
    low: int
    high: int


@frozen
class Prospect(Cell):
    """One row of an outlook."""

    probability: float  # of at least one event, or of reaching the threshold
    expected: float
    low: int
    high: int
    usual: float  # the share of the comparable past windows in which that happened
    last: int | str | None  # when it last had an event
    evidence: Sequence[Cause] = ()
    usual_count: float = 0  # their mean
    amount: float | None = None
    amount_low: float | None = None
    amount_high: float | None = None
    threshold: int | None = None
    path: Sequence[Stretch] | None = None
    makeup: Makeup | None = None

    @property
    def range(self) -> str:
        return f"{self.low:,} to {self.high:,}"

    @property
    def amount_range(self) -> str:
        return f"{about(self.amount_low or 0)} to {about(self.amount_high or 0)}"


@frozen
class Others:
    """All that an outlook does not list, new names included."""

    expected: float
    amount: float | None


@frozen
class Outlook:
    start: int | str
    end: int | str  # the last time inside the window
    events: Sequence[Prospect]
    total: Prospect  # all events of the pattern
    others: Others  # with the rows, they make the total
    level: float  # the percentage that a range should hold
    windows: int  # how many past ones are comparable
    learned: bool  # false if the log was too short to tune the model on
    notes: Sequence[str]
    focus: Focus = field(metadata=INNER)
    window: Window = field(metadata=INNER)
    clock: Clock = field(metadata=INNER)
    span: Span = field(metadata=INNER)
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    @property
    def meaning(self) -> str:
        what = "of at least one such event" if self.total.threshold is None else "of reaching the row's threshold"
        return (
            f"The chance is {what} in the window. The range should hold the count {self.level:g}% of the time. The "
            f"usual is the mean count of {counted(self.windows, 'comparable past window')}."
        )

    def past_of(self, row: Prospect) -> str:
        """A row's own record, in words."""
        if row.last is None:
            return "It has never happened before."
        latest = f"Its latest event was {self.clock.phrase(self.clock.parse(row.last))}."
        if not self.windows:
            return latest
        what = "It happened" if row.threshold is None else f"It reached {row.threshold:,}"
        return f"{what} in {round(row.usual * self.windows):,} of the {self.windows:,} comparable windows. {latest}"

    def to_dict(self) -> dict[str, Any]:
        return as_json(self) | {"meaning": self.meaning}

    def to_frame(self) -> Any:
        """The rows as a pandas data frame, with the evidence as text."""
        plain = [name for name, value in as_json(self.total).items() if name not in ("evidence", "path", "makeup")]
        plain = [name for name in plain if name in (*FIELDS, "last") or getattr(self.total, name) is not None]
        window = {"from": self.start, "to": self.end}
        rows = (
            {name: getattr(row, name) for name in plain} | {"evidence": " ".join(map(str, row.evidence))} | window
            for row in self.events
        )
        return self.style.frame(rows, [*plain, "evidence", *window])


@frozen
class Surprise(Cell):
    """What happened, beside the forecast from before it."""

    direction: str  # "above" or "below"
    kind: str  # "surge", "first", "drop" or "silence"
    happened: int
    expected: float
    low: int
    high: int
    tail: float  # the chance of a count so extreme
    behind: Sequence[Mention]  # its busiest events in the window, or for a fall its latest before

    @property
    def summary(self) -> str:
        kind = {"first": "A first", "surge": "A surge", "drop": "A drop", "silence": "Silence"}[self.kind]
        return f"{kind}: {counted(self.happened, 'event')}, against {self.expected_range} expected."

    @property
    def expected_range(self) -> str:
        if self.low < self.high:
            return f"{self.low:,} to {self.high:,}"
        return f"{self.high:,}" if self.high else "none"


@frozen
class Unusual:
    start: int | str
    end: int | str
    rows: Sequence[Surprise]  # the most surprising first
    total: Surprise  # all events of the pattern, surprising or not
    notes: Sequence[str]
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    @property
    def summary(self) -> str:
        total, count = self.total, len(self.rows)
        window = f"For {self.start}" if self.start == self.end else f"From {self.start} to {self.end}"
        things = "One thing" if count == 1 else f"{count} things"
        stood_out = f"{things} stood out." if count else "Nothing stood out by more than chance."
        events = f"{counted(total.happened, 'such event')}, against {total.expected_range} expected"
        return f"{window} the log has {events}. {stood_out}"

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    def to_frame(self) -> Any:
        window = {"from": self.start, "to": self.end}
        columns = [name for name in as_json(self.total) if name != "behind"]
        return self.style.frame((as_json(row) | window for row in self.rows), [*columns, *window])
