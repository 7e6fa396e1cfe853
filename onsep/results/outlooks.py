"""An outlook, in names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import astuple, field, frozen

from ..base.arrays import Array
from ..base.words import about, counted, event_text, percent, places_for
from ..data.clock import Clock
from ..data.fields import AMOUNT, COUNT, FIELDS, MEASURES
from ..data.frames import FrameStyle, Tabular, pandas
from ..data.names import loosely, text_of
from ..data.spans import Span, Window
from ..errors import InputError
from .forecasts import Mention
from .plain import INNER, as_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OTHERS_SHOWN = 0.001  # of the total; less is only rounding
_ROWS_PLOTTED = 4
_FORECAST = ("expected", "low", "high", "amount", "amount_low", "amount_high")
_BESIDE = ("usual_count", "usual_amount", "threshold")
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

    def is_like(self, other: Focus, fields: Sequence[str]) -> bool:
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
    """Why a row expects so much. The parts add up to that."""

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
            "other": "for its trend, its longer past and the rest of the log",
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


class Figures(NamedTuple):
    """A forecast's, for the count or for the amount."""

    expected: float
    low: float
    high: float
    usual: float = 0
    past: Sequence[float] = ()  # in the comparable windows, the oldest first
    makeup: Makeup | None = None

    @property
    def range(self) -> str:
        return f"{about(self.low)} to {about(self.high)}"


@frozen
class Stretch:
    """A part of a window."""

    start: int | str
    end: int | str
    expected: float
    low: int
    high: int
    amount: float | None = None
    amount_low: float | None = None
    amount_high: float | None = None

    def figures(self, measure: str) -> Figures:
        if measure == COUNT:
            return Figures(self.expected, self.low, self.high)
        return Figures(self.amount or 0.0, self.amount_low or 0.0, self.amount_high or 0.0)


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
    usual_amount: float | None = None
    threshold: float | None = None
    path: Sequence[Stretch] | None = None
    makeup: Makeup | None = None
    amount_makeup: Makeup | None = None
    past_counts: Sequence[float] = field(default=(), repr=False, metadata=INNER)
    past_amounts: Sequence[float] = field(default=(), repr=False, metadata=INNER)

    def figures(self, measure: str) -> Figures:
        if measure == COUNT:
            return Figures(self.expected, self.low, self.high, self.usual_count, self.past_counts, self.makeup)
        expected, low, high = self.amount or 0.0, self.amount_low or 0.0, self.amount_high or 0.0
        return Figures(expected, low, high, self.usual_amount or 0.0, self.past_amounts, self.amount_makeup)

    @property
    def parts(self) -> Sequence[Stretch | Prospect]:
        """Its path, or without one, itself."""
        return self.path or (self,)

    @property
    def range(self) -> str:
        return self.figures(COUNT).range

    @property
    def amount_range(self) -> str:
        return self.figures(AMOUNT).range

    @property
    def in_words(self) -> dict[str, str]:
        """As a table shows it."""
        words = {"chance": percent(self.probability)}
        if self.threshold is not None:
            words["to reach"] = about(self.threshold)
        words |= {"usual": about(self.usual_count), "expected": about(self.expected), "range": self.range}
        if self.amount is not None:
            words |= {"usual amount": about(self.usual_amount or 0), "amount": about(self.amount)}
            words["its range"] = self.amount_range
        return words


class Actuals(NamedTuple):
    starts: Array  # exact times, the oldest first. The last ones are those of the window's parts.
    values: Array  # (rows, starts); NaN where the time has not passed, or was not reported


@frozen
class Others:
    """All that an outlook does not list, new names included."""

    expected: float
    amount: float | None


@frozen
class Outlook(Tabular):
    start: int | str
    end: int | str  # the last time inside the window
    events: Sequence[Prospect]
    total: Prospect  # all events of the pattern
    others: Others  # with the rows, they make the total
    level: float  # the percentage that a range should hold
    measure: str  # of which the order and the thresholds speak
    windows: int  # how many past ones are comparable
    learned: bool  # false if the log was too short to tune the model on
    notes: Sequence[str]
    focus: Focus = field(metadata=INNER)
    window: Window = field(metadata=INNER)
    clock: Clock = field(metadata=INNER)
    span: Span = field(metadata=INNER)
    style: FrameStyle = field(eq=False, repr=False, metadata=INNER)
    all_rows: Callable[[], Sequence[Prospect]] | None = field(eq=False, repr=False, metadata=INNER)
    actuals: Callable[[Sequence[Prospect], str], Actuals] = field(eq=False, repr=False, metadata=INNER)

    @property
    def period(self) -> str:
        return self.clock.period(*self.window)

    @property
    def has_rows(self) -> bool:
        """Whether any field tells rows apart."""
        return not set(self.total.fields).isdisjoint(self.focus.by)

    @property
    def meaning(self) -> str:
        what = "of at least one such event" if self.total.threshold is None else "of reaching the row's threshold"
        return (
            f"The chance is {what} in the window. The range should hold what happens {self.level:g}% of the time. "
            f"The usual is the mean of {counted(self.windows, 'comparable past window')}."
        )

    def past_of(self, row: Prospect) -> str:
        """A row's own record, in words."""
        if row.last is None:
            return "It has never happened before."
        latest = f"Its latest event was {self.clock.phrase(self.clock.parse(row.last))}."
        if not self.windows:
            return latest
        what = "It happened" if row.threshold is None else f"It reached {about(row.threshold)}"
        return f"{what} in {round(row.usual * self.windows):,} of the {self.windows:,} comparable windows. {latest}"

    def to_dict(self) -> dict[str, Any]:
        return as_json(self) | {"meaning": self.meaning}

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Its header, then the rows, the others and the total in words."""
        named = [name for name in FIELDS if any(getattr(row, name) for row in self.events)]
        total, blanks = self.total.in_words, [""] * (len(named) - 1)
        rows: list[list[object]] = [
            [number, *(getattr(row, name) for name in named), *row.in_words.values()]
            for number, row in enumerate(self.events, start=1)
        ]
        if rows and self.others.expected >= _OTHERS_SHOWN * self.total.expected > 0:
            others = {"expected": about(self.others.expected), "amount": about(self.others.amount or 0)}
            rows.append(["", "others", *blanks, *(others.get(name, "") for name in total)])
        return ["#", *(named or [""]), *total], [*rows, ["", "all matching", *blanks, *total.values()]]

    def _shown(self) -> tuple[str, Any]:
        header, rows = self.table()
        return " ".join([f"{self.period}.", *self.notes]), pandas().DataFrame(rows, columns=header)

    def to_frame(self) -> Any:
        """A pandas data frame with a line for each row, or with a path, for each part of each row.

        It has all rows, unless `top` was given. The total's figures stand beside each, and are the one row if no
        field tells rows apart.
        """
        listed = (self.all_rows() if self.all_rows else self.events) if self.has_rows else [self.total]
        columns = list(self._lines(self.total)[0])
        return self.style.frame((line for row in listed for line in self._lines(row)), columns)

    def _lines(self, row: Prospect) -> list[dict[str, Any]]:
        figures = [name for name in _FORECAST if getattr(row, name) is not None]
        line = {name: getattr(row, name) for name in (*FIELDS, "probability", *figures)} | {"usual_share": row.usual}
        line |= {name: value for name in _BESIDE if (value := getattr(row, name)) is not None}
        line |= {"last": row.last, "evidence": " ".join(map(str, row.evidence))}
        line["reasons"] = str(row.figures(self.measure).makeup or "")
        if row.path:
            line |= {f"window_{name}": line[name] for name in figures}
            line["window_probability"] = line.pop("probability")
        return [
            line
            | {name: getattr(part, name) for name in figures}
            | {"from": getattr(part, "start", self.start), "to": getattr(part, "end", self.end)}
            | {f"total_{name}": getattr(total, name) for name in figures}
            for part, total in zip(row.parts, self.total.parts, strict=True)
        ]

    def plot(self, measure: str | None = None, rows: int = _ROWS_PLOTTED) -> "Figure":  # noqa: UP037 (or inspect.signature fails)
        """The total and the first `rows`: the past, the forecast and its range, and what happened if that is known."""
        from ..pages.plots import Series, forecast_figure  # matplotlib is slow to import

        measure, shown = measure or self.measure, self.events[:rows]
        if measure not in MEASURES[: 1 + (self.total.amount is not None)]:
            raise InputError(f"This outlook has no {measure} to plot. Choose the count.")
        starts, actuals = self.actuals(shown, measure)
        series = [
            Series(row.plain_name, actual, [part.figures(measure)[:3] for part in row.parts])
            for row, actual in zip((self.total, *shown), actuals, strict=True)
        ]
        return forecast_figure(f"Outlook for {self.period}", self.clock, starts, series, measure, self.level)
