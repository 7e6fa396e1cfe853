"""What was recorded, how it fared, and the sum of that over many windows."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from attrs import asdict, field, fields_dict, frozen

from ..base.words import about, counted, event_text
from ..data.dates import SECONDS_A_DAY
from ..data.fields import FIELDS
from ..data.frames import FrameStyle
from ..results.outlooks import Focus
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
    threshold: int | None = None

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
    settled: bool = False
    waiting: str | None = None  # why it is still open
    unit: str | None = field(default=None, metadata=INNER)  # of its start and its end
    window: tuple[int, int] = field(default=(0, 0), metadata=INNER)  # in exact times
    fields: tuple[str, ...] = field(default=FIELDS, metadata=INNER)  # that the log has

    @classmethod
    def from_json(cls, number: int, said: dict[str, Any]) -> "Record":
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
    totals: int  # windows whose total was recorded
    totals_in_range: int
    total_error: float | None  # the mean distance between the expected total and the true one
    usual_error: float | None  # the same for the usual count

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Summary":
        records = each_window_once(records)
        totals = [(record.total, record.total.happened or 0) for record in records if record.total]
        return cls(
            len(records),
            sum(len(record.scored) for record in records),
            sum(record.said for record in records),
            sum(record.happened for record in records),
            _mean(record.brier for record in records),
            _mean(record.baseline_brier for record in records),
            len(totals),
            sum(total.low <= happened <= total.high for total, happened in totals),
            _mean(abs(total.expected - happened) for total, happened in totals),
            _mean(abs(total.usual_count - happened) for total, happened in totals),
        )

    def __str__(self) -> str:
        if not self.windows:
            return "No recorded outlook has been settled yet."
        parts = []
        if self.total_error is not None and self.usual_error is not None:
            parts.append(
                f"the total fell within its range {self.totals_in_range} of {counted(self.totals, 'time')}. It was "
                f"off by {about(self.total_error)} on average, and the usual count by {about(self.usual_error)}."
            )
        if self.brier is not None and self.baseline_brier is not None:
            parts.append(
                f"{'Of' if parts else 'of'} the {self.rows:,} rows listed, {self.said:,.1f} were expected to happen "
                f"and {self.happened:,} did. Their Brier score is {self.brier:.3f}, against "
                f"{self.baseline_brier:.3f} for a simple counter, and lower is better."
            )
        return f"Over {counted(self.windows, 'window')}, {' '.join(parts) or 'nothing was listed.'}"


@frozen
class Scorecard:
    records: Sequence[Record] = field(factory=list)
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False)

    @property
    def summary(self) -> Summary:
        return Summary.of(self.records)

    def to_dict(self) -> dict[str, Any]:
        return {"records": [record.to_dict() for record in self.records], "summary": asdict(self.summary)}

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each recorded row."""
        rows = (
            {"record": record.number, "from": record.start, "to": record.end} | asdict(row)
            for record in self.records
            for row in record.rows
        )
        return self.style.frame(rows, ["record", "from", "to", *fields_dict(Claim)])


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
