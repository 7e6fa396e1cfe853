"""What can be varied in the outlook without editing it. The defaults were chosen on validation splits."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import field, frozen

from ..data.special_days import Period, SpecialDays
from ..reading.lists import read_calendar
from ..settings import number

CalendarLike = str | os.PathLike[str] | Iterable[tuple[Any, Any, str]]


def _at_least(default: float, low: float, help: str) -> Any:
    return number(default, low, math.inf, help)


def _names(given: Any) -> tuple[str, ...]:
    return tuple(filter(None, given.split("+"))) if isinstance(given, str) else tuple(given)


def _periods(given: CalendarLike) -> tuple[tuple[str, str, str], ...]:
    rows = read_calendar(Path(given)) if isinstance(given, str | os.PathLike) else given
    return tuple((str(first), str(last), str(name).casefold()) for first, last, name in rows)


@frozen(kw_only=True)
class OutlookConfig:
    seed: int = number(0, 0, 2**32, "Seeds the samples on which the network is tuned.")
    without: tuple[str, ...] = field(
        default=(), converter=_names, metadata={"help": "Estimates, signals or groups of them to hide, as A+B."}
    )
    holidays: str | None = field(default=None, metadata={"help": "A country or a region, such as US or DE-BY."})
    calendar: tuple[tuple[str, str, str], ...] = field(
        default=(), converter=_periods, metadata={"help": "A CSV file headed from,to,name, or such rows."}
    )
    max_events: int = _at_least(3_000_000, 1000, "Cells are read from so many of the latest rows.")
    refit_growth: float = number(1.4, 1.01, 100, "The network is tuned again when size times span has grown by this.")

    origins: int = number(24, 2, 10_000, "The past times from which a level is tuned.")
    event_cases: int = _at_least(120_000, 1, "The most cases of single events that rules bear on.")
    cell_cases: int = _at_least(16_000, 1, "The most cases of any other level.")
    epochs: int = _at_least(2, 0, "Passes over those. With 0, the network is used as it was shipped.")
    learning_rate: float = _at_least(0.03, 0, "The highest, which only a level with many cases reaches.")

    past_events: int = _at_least(
        40_000, 1, "The most active past cells of two or three fields, which are listed first."
    )
    other_events: int = _at_least(30_000, 1, "The single events that rules and habits point at.")
    max_pairs: int = _at_least(40_000, 10, "The pairs among which those are sought.")
    rule_relations: int = number(256, 1, 1024, "The commonest relations, which get rules.")
    rule_events: int = _at_least(400_000, 100, "The latest events, on which rules are measured.")

    @property
    def special_days(self) -> SpecialDays:
        return SpecialDays(self.holidays, tuple(map(Period._make, self.calendar)))
