"""Spans such as `7d`, and the windows of time that they cover."""

import math
import re
from datetime import datetime, timedelta
from numbers import Integral
from typing import NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta

from ..base.arrays import Array
from ..errors import InputError
from .clock import SECONDS_IN, WITHIN_A_DAY, Clock, Time, Unit
from .dates import FIRST_SECOND
from .events import EventTable
from .grid import Grid
from .history import History

_SPAN = re.compile(r"(\d{1,15}) ?([a-z]*)")
_MONTHS = {"month": 1, "year": 12}
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_FINER_UNITS = (Unit.DAY, Unit.HOUR, Unit.MINUTE, Unit.SECOND)
_1970 = datetime(1970, 1, 1)
_WINDOWS_IN_A_LOG = 50  # where a span has to be chosen for the user


class Window(NamedTuple):
    start: int
    stop: int  # the first time after it

    @property
    def length(self) -> int:
        return self.stop - self.start


class Span(NamedTuple):
    amount: int
    unit: str | None  # None for a log's own numbers

    @classmethod
    def parse(cls, given: SpanLike) -> Span:
        if isinstance(given, Span):
            return given
        if isinstance(given, timedelta) and (seconds := int(given.total_seconds())) > 0:
            unit = next(unit for unit in ("day", "hour", "minute", "second") if not seconds % SECONDS_IN[unit])
            return cls(seconds // SECONDS_IN[unit], unit)
        found = isinstance(given, str | Integral) and _SPAN.fullmatch(str(given).strip().lower())
        if found and int(found[1]):
            word = _SHORT.get(found[2], found[2].removesuffix("s"))
            if word in ("", *SECONDS_IN, *_MONTHS):
                return cls(int(found[1]), word or None)
        raise InputError(
            f"Cannot read the span {given!r}. Write one such as 12h, 7d, 4w or 3mo, or a bare number for a log that "
            "is timed by numbers."
        )

    @classmethod
    def suiting(cls, history: History) -> Span:
        """A week where that makes sense, and otherwise a small part of the log."""
        unit, gap, span = history.clock.unit, history.cadence().usual_gap, int(history.times[-1] - history.times[0])
        if unit is Unit.NUMBER:
            return cls(max(1, span // _WINDOWS_IN_A_LOG // gap) * gap, None)
        if unit in WITHIN_A_DAY:
            return cls(1, "day" if span * SECONDS_IN[unit] > 2 * SECONDS_IN["week"] else "hour")
        return cls(7 if unit is Unit.DAY and gap < 7 < span / 4 else gap, unit.value)

    def __str__(self) -> str:
        if self.unit is None:
            return f"{self.amount:,} {'unit' if self.amount == 1 else 'units'} of time"
        return f"{self.amount:,} {self.unit}{'' if self.amount == 1 else 's'}"

    def place(self, events: EventTable, at: Time | None) -> tuple[Clock, Window]:
        """The window that starts `at`, or after the events. Its clock is theirs, or a finer one if it needs that."""
        own = events.clock
        if self.unit is not None and own.unit is not Unit.NUMBER and not self._suits(own, at):
            finer = [own.by(unit) for unit in _FINER_UNITS if SECONDS_IN[unit] < SECONDS_IN.get(own.unit, math.inf)]
            clock = next((clock for clock in finer if self._suits(clock, at)), own)
            # Dates alone say nothing of hours.
            steps = own if clock.unit is Unit.DAY else own.by(Unit.DAY)
            if (steps.first_second(steps.from_seconds(events.exact)) != events.exact).any():
                events = events.grouped_by(clock.unit)
        clock = events.clock
        if at is not None:
            return clock, self.window(clock, clock.parse(at))
        grid, last = Grid.of(events), int(events.time[-1])
        next_step = clock.from_seconds(int(grid.start_of(grid.step_of(events.exact[-1:])[0] + 1)))
        return clock, self.window(clock, max(last + 1, next_step) if grid.points else last + 1)

    @property
    def months(self) -> int:
        return self.amount * _MONTHS.get(self.unit or "", 0)

    def months_from(self, exact: int, times: int) -> int:
        """So many of this span later. There is nothing before the year 1."""
        try:
            later = _1970 + timedelta(seconds=exact) + relativedelta(months=times * self.months)
        except OverflowError, ValueError:
            return FIRST_SECOND
        return int((later - _1970).total_seconds())

    def before(self, start: int, stop: int, count: int) -> tuple[Array, Array]:
        """The exact starts and ends of so many windows that lead up to this one, the latest first."""
        back = range(count + 1)
        edges = np.array([self.months_from(start, -n) if self.months else start - n * (stop - start) for n in back])
        return edges[1:], edges[:-1]

    def _suits(self, clock: Clock, at: Time | None) -> bool:
        """Whether the window is a whole number of its snapshots. A time within one stands for its start."""
        if self.unit in _MONTHS or clock.unit is Unit.MONTH:
            return self.unit in _MONTHS and clock.unit is not Unit.WEEK
        own, step = SECONDS_IN[str(self.unit)], SECONDS_IN[clock.unit]
        starts_well = at is None or own >= step or clock.first_second(clock.parse(at)) == clock.exact.parse(at)
        return starts_well and not self.amount * own % step

    def window(self, clock: Clock, start: int) -> Window:
        """Months are those of the calendar, so their length depends on the start."""
        if (self.unit is None) != (clock.unit is Unit.NUMBER):
            raise InputError(
                f"These events are timed by dates, so the span needs a unit, such as {self.amount}d."
                if self.unit is None
                else "These events are timed by plain numbers, so give the span as a bare number in the same unit. "
                "If the numbers are seconds, add --snapshot hour to read them as times."
            )
        if self.unit is None:
            return Window(start, start + self.amount)
        first = clock.first_second(start)
        try:
            step = relativedelta(months=self.months)
            end = _1970 + timedelta(seconds=first + self.amount * SECONDS_IN.get(self.unit, 0)) + step
        except OverflowError, ValueError:
            raise InputError(f"A window of {self} runs past the end of the calendar. Choose a shorter one.") from None
        last = int((end - _1970).total_seconds())
        stop = clock.from_seconds(last)
        if clock.first_second(stop) != last or (clock.unit is Unit.MONTH and self.unit in SECONDS_IN):
            raise InputError(
                f"These events are timed by {clock.unit}, and {self} is not a whole number of {clock.unit}s. Choose "
                "another span, or give events with more exact times."
            )
        return Window(start, stop)


SpanLike = Span | str | int | timedelta
