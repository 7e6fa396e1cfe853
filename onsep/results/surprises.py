"""What was unusual in a window, in names."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import field, frozen

from ..base.words import about, counted
from ..data.fields import COUNT
from ..data.frames import FrameStyle, Tabular
from .forecasts import Mention
from .outlooks import Cell
from .plain import INNER, as_json

_KINDS = {"first": "A first", "surge": "A surge", "drop": "A drop", "silence": "Silence"}


@frozen
class Surprise(Cell):
    """What happened, beside the forecast from before it."""

    measure: str  # "count" or "amount"
    direction: str  # "above" or "below"
    kind: str  # "surge", "first", "drop" or "silence"
    happened: float
    expected: float
    low: float
    high: float
    tail: float  # the chance of a figure so extreme
    behind: Sequence[Mention]  # its largest events in the window, or after a silence its latest before

    @property
    def summary(self) -> str:
        return f"{self.kind_in_words}: {self.comparison()}."

    @property
    def kind_in_words(self) -> str:
        return _KINDS[self.kind]

    @property
    def is_in_range(self) -> bool:
        return self.low <= self.happened <= self.high

    def comparison(self, quantity: Callable[[float], str] | None = None, figure: Callable[[float], str] = about) -> str:
        """Such as "12 events, against 2 to 5 expected"."""
        plainly = (
            counted(int(self.happened), "event") if self.measure == COUNT else f"an amount of {about(self.happened)}"
        )
        expected = f"{figure(self.low)} to {figure(self.high)}" if self.low < self.high else figure(self.high)
        if not self.low and not self.high:
            expected = f"a mean of {figure(self.expected)}" if round(self.expected, 2) else "none"
        return f"{quantity(self.happened) if quantity else plainly}, against {expected} expected"


@frozen
class Unusual(Tabular):
    start: int | str
    end: int | str
    rows: Sequence[Surprise]  # the most surprising first
    total: Surprise  # the count of all events of the pattern, surprising or not
    total_amount: Surprise | None  # the same for their amount
    notes: Sequence[str]
    period: str = field(metadata=INNER)  # in words
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    @property
    def totals(self) -> list[Surprise]:
        """Beside an amount, a count that could not have been another says nothing."""
        is_fixed = self.total.low == self.total.happened == self.total.high
        if not self.total_amount:
            return [self.total]
        return [self.total_amount] if is_fixed else [self.total_amount, self.total]

    @property
    def summary(self) -> str:
        totals = ", and ".join(total.comparison() for total in self.totals)
        return f"For {self.period} the log has {totals}. {self.finding}"

    @property
    def finding(self) -> str:
        if self.rows:
            return "One thing stood out." if len(self.rows) == 1 else f"{len(self.rows)} things stood out."
        if outside := [total for total in self.totals if not total.is_in_range]:
            total = min(outside, key=lambda total: total.tail)
            return (
                f"The {total.measure} is {total.direction} its range. Chance alone goes that far in about one window "
                f"of {max(2, 1 / total.tail):,.0f}."
            )
        return "Nothing stood out by more than chance."

    def to_dict(self) -> dict[str, Any]:
        return as_json(self) | {"summary": self.summary}

    def _shown(self) -> tuple[str, Any]:
        return " ".join([self.summary, *self.notes]), self.to_frame()

    def to_frame(self) -> Any:
        """A pandas data frame of the rows, with the events behind each as text."""
        window = {"from": self.start, "to": self.end}
        rows = (as_json(row) | {"behind": " ".join(f"{event}." for event in row.behind)} | window for row in self.rows)
        return self.style.frame(rows, [*as_json(self.total), *window])
