"""What was recorded, how it fared, and the sum of that over many windows."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from attrs import asdict, astuple, field, fields_dict, frozen

from ..base.words import about, counted, event_text
from ..data.dates import SECONDS_A_DAY
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.frames import FrameStyle, Tabular
from ..results.outlooks import Figures, Focus
from ..results.plain import INNER, as_json

_SHORTEST_MONTH = 28 * SECONDS_A_DAY
_LIKE_LENGTHS = 1.12  # months differ by up to this


@frozen
class Claim:
    """One recorded row. Its outcome is None until it is settled, and for a ranking whose event never happened."""

    subject: str | None
    relation: str | None
    object: str | None
    probability: float
    baseline: float  # the counter's probability
    asked: str | None = None  # in a ranking: which of the three fields was forecast
    happened: bool | None = None
    count: int | None = None
    threshold: float | None = None
    amount: float | None = None  # that it had, like the count

    @property
    def question(self) -> tuple[str | None, ...]:
        return tuple(None if name == self.asked else getattr(self, name) for name in FIELDS)


@frozen
class Total:
    """All events of an outlook's pattern."""

    expected: float
    low: int
    high: int
    usual_count: float
    happened: int | None = None
    amount: float | None = None
    amount_low: float | None = None
    amount_high: float | None = None
    usual_amount: float | None = None
    amount_happened: float | None = None

    def outcome(self, measure: str) -> tuple[Figures, float] | None:
        """What was said and what happened, if both are known."""
        said: tuple[Any, ...] = (self.expected, self.low, self.high, self.usual_count, self.happened)
        if measure == AMOUNT:
            said = (self.amount, self.amount_low, self.amount_high, self.usual_amount, self.amount_happened)
        return None if None in said else (Figures(*said[:-1]), said[-1])


@frozen
class Totals:
    """How the totals of one measure fared."""

    windows: int
    in_range: int
    error: float  # the mean distance between the expected total and the true one
    usual_error: float  # the same for the usual

    @classmethod
    def of(cls, records: Sequence[Record], measure: str) -> Totals | None:
        if not (pairs := [pair for record in records if record.total and (pair := record.total.outcome(measure))]):
            return None
        return cls(
            len(pairs),
            sum(said.low <= happened <= said.high for said, happened in pairs),
            fmean(abs(said.expected - happened) for said, happened in pairs),
            fmean(abs(said.usual - happened) for said, happened in pairs),
        )

    def in_words(self, what: str, figure: Callable[[float], str] = about) -> str:
        return (
            f"The {what} fell within its range {self.in_range} of {counted(self.windows, 'time')}. It was off by "
            f"{figure(self.error)} on average, and the usual by {figure(self.usual_error)}."
        )


@frozen
class Record:
    number: int
    kind: str  # "outlook" or "predict"
    recorded: str  # when, in UTC
    start: int | str
    end: int | str
    known_until: int | str  # the last event that it was made from
    replayed: bool  # whether the store already held later events
    pattern: dict[str, Any] | None  # an outlook's `Focus`
    rows: Sequence[Claim]
    total: Total | None = None
    measure: str = COUNT  # of the rows' thresholds
    by: Sequence[str] | None = None  # the fields of its rows, where a briefing chose wider ones than the pattern's
    settled: bool = False
    waiting: str | None = None  # why it is still open
    unit: str | None = field(default=None, metadata=INNER)  # of its start and its end
    window: tuple[int, int] = field(default=(0, 0), metadata=INNER)  # in exact times
    fields: tuple[str, ...] = field(default=FIELDS, metadata=INNER)  # that the log has

    @classmethod
    def from_json(cls, number: int, said: dict[str, Any]) -> Record:
        rows = [Claim(**row) for row in said["rows"]]
        total = said.get("total") and Total(**said["total"])
        fields: dict[str, Any] = said | {"rows": rows, "total": total}
        return cls(number, **fields)

    @property
    def scored(self) -> list[Claim]:
        return [row for row in self.rows if row.happened is not None]

    @property
    def said(self) -> float:
        """How many of the scored rows were expected to happen."""
        return sum(row.probability for row in self.scored)

    @property
    def happened(self) -> int:
        return sum(bool(row.happened) for row in self.scored)

    @property
    def brier(self) -> float | None:
        return _mean((row.probability - bool(row.happened)) ** 2 for row in self.scored)

    @property
    def baseline_brier(self) -> float | None:
        return _mean((row.baseline - bool(row.happened)) ** 2 for row in self.scored)

    @property
    def about(self) -> str:
        if self.pattern:
            return str(Focus(**self.pattern))
        asked = {row.question: row.asked for row in self.rows}
        if not asked:
            return "nothing"
        question, missing = next(iter(asked.items()))
        first = event_text(*("?" if part == missing else name for name, part in zip(question, FIELDS, strict=True)))
        return f"{first}, and {len(asked) - 1} more" if len(asked) > 1 else first

    def is_about(self, focus: Focus, length: int) -> bool:
        """Whether it is an outlook on that pattern, for a window of about that length in exact time."""
        shorter, longer = sorted((self.window[1] - self.window[0], length))
        is_as_long = shorter == longer or (shorter >= _SHORTEST_MONTH and longer <= _LIKE_LENGTHS * shorter)
        return self.pattern is not None and is_as_long and Focus(**self.pattern).is_like(focus, self.fields)

    def to_dict(self) -> dict[str, Any]:
        document = as_json(self) | {"about": self.about}
        if self.settled:
            document |= {"brier": self.brier, "baseline_brier": self.baseline_brier}
            document |= {"said": self.said, "happened": self.happened}
        return document


def each_window_once(records: Sequence[Record]) -> list[Record]:
    """Of the settled outlooks on one window and pattern, the last that was made before it began, or else the last."""
    chosen: list[Record] = []
    for record in sorted(records, key=lambda record: (record.replayed, -record.number)):
        if record.settled and record.pattern:
            focus, length = Focus(**record.pattern), record.window[1] - record.window[0]
            if not any(other.window == record.window and other.is_about(focus, length) for other in chosen):
                chosen.append(record)
    return sorted(chosen, key=lambda record: (record.window, record.number), reverse=True)


@frozen
class Summary:
    """Over settled windows, each once."""

    windows: int
    rows: int
    said: float
    happened: int
    brier: float | None
    baseline_brier: float | None
    counts: Totals | None
    amounts: Totals | None

    @classmethod
    def of(cls, records: Sequence[Record]) -> Summary:
        records = each_window_once(records)
        return cls(
            len(records),
            sum(len(record.scored) for record in records),
            sum(record.said for record in records),
            sum(record.happened for record in records),
            _mean(record.brier for record in records),
            _mean(record.baseline_brier for record in records),
            Totals.of(records, COUNT),
            Totals.of(records, AMOUNT),
        )

    @property
    def rows_in_words(self) -> str:
        return f"Of the {self.rows:,} rows listed, {self.said:,.1f} were expected to happen and {self.happened:,} did."

    def to_dict(self) -> dict[str, Any]:
        counts = astuple(self.counts) if self.counts else (0, 0, None, None)
        return asdict(self) | dict(
            zip(("totals", "totals_in_range", "total_error", "usual_error"), counts, strict=True)
        )

    def __str__(self) -> str:
        if not self.windows:
            return "No recorded outlook has been settled yet."
        parts = [f"{counted(self.windows, 'window')} {'is' if self.windows == 1 else 'are'} settled."]
        parts += [
            totals.in_words(what) for what, totals in (("amount", self.amounts), ("total", self.counts)) if totals
        ]
        if self.brier is not None and self.baseline_brier is not None:
            parts.append(
                f"{self.rows_in_words} Their Brier score is {self.brier:.3f}, against {self.baseline_brier:.3f} for a "
                "simple counter, and lower is better."
            )
        return " ".join(parts)


@frozen
class Scorecard(Tabular):
    records: Sequence[Record] = field(factory=list)
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False)

    @property
    def summary(self) -> Summary:
        return Summary.of(self.records)

    def to_dict(self) -> dict[str, Any]:
        return {"records": [record.to_dict() for record in self.records], "summary": self.summary.to_dict()}

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each recorded row, and its record's total beside it."""
        totals = {name: f"total_{name}" for name in fields_dict(Total)}
        rows = (
            {"record": record.number, "from": record.start, "to": record.end}
            | row
            | {column: getattr(record.total, name, None) for name, column in totals.items()}
            for record in self.records
            for row in [*map(asdict, record.rows)] or [{}]
        )
        return self.style.frame(rows, ["record", "from", "to", *fields_dict(Claim), *totals.values()])


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
