"""Days that the user names: a country's public holidays, and the periods of a calendar file."""

import re
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from ..errors import InputError
from .clock import Unit
from .dates import SECONDS_A_DAY
from .grid import Grid

IGNORE = "ignore"  # the name of time that is to count as not reported
_REMARK = re.compile(r" ?\([^()]*\)")  # such as "(estimated)", which next year's feasts have and this year's lack


class Period(NamedTuple):
    first: str  # days, or numbers for a log that is timed by them
    last: str
    name: str


class SpecialDays(NamedTuple):
    holidays: str | None = None  # a country or a region
    periods: tuple[Period, ...] = ()

    def holiday_names(self, grid: Grid, until: int) -> Array:
        """By step. It is empty where there is none."""
        assert self.holidays
        if (grid.steps_a_day or 0) < 1 / 7 or grid.clock.unit is Unit.NUMBER:
            raise InputError("Holidays need events with dates, day by day or week by week. Leave out --holidays.")
        first, last = (grid.start_of(np.array([0, until])) // SECONDS_A_DAY).astype("datetime64[D]").tolist()
        holidays = _holidays_of(self.holidays, range(first.year, last.year + 1))
        return _names_by_step([Period(day, day, name) for day, name in sorted(holidays.items())], grid, until)

    def period_names(self, grid: Grid, until: int) -> Array:
        """The same for the periods. Where they overlap, the later line holds."""
        return _names_by_step(self.periods, grid, until)


def _names_by_step(periods: tuple[Period, ...] | list[Period], grid: Grid, until: int) -> Array:
    clock = grid.clock if grid.clock.unit is Unit.NUMBER else grid.clock.by(Unit.DAY)
    names = np.full(until, "", object)
    for first, last, name in periods:
        start, stop = clock.first_second(clock.parse(first)), clock.first_second(clock.parse(last) + 1)
        if stop <= start:
            raise InputError(f"The calendar's period {name!r} runs from {first} back to {last}. Swap the two.")
        start, last_step = grid.step_of(np.array([start, stop - 1])).tolist()
        names[max(0, start) : max(0, last_step + 1)] = name
    return names


def _holidays_of(place: str, years: range) -> dict[str, str]:
    """By date."""
    import holidays

    country, _, region = place.upper().partition("-")
    calendar: Any = getattr(holidays, country, None)  # this module also has months, such as MAR
    subdivision = {name.upper(): name for name in getattr(calendar, "subdivisions", ())}.get(region)
    if not hasattr(calendar, "subdivisions") or (region and not subdivision):
        raise InputError(f"There are no holidays for {place!r}. Give a code such as US, GB-ENG or DE-BY.")
    options = {"include_sundays": False} if calendar.country == "SE" else {}  # by Swedish law, every Sunday is one
    found = calendar(subdiv=subdivision, years=years, language="en_US", **options)
    if not any(day.year >= years[-1] - 1 for day in found):
        raise InputError(f"{place} has no public holidays in {years[-1] - 1}. Name the days in a --calendar file.")
    return {str(day): _REMARK.sub("", name) for day, name in found.items()}
