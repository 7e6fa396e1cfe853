"""The cycles that a log may follow, such as the week, and each step's place in them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, starts_of_runs
from ..errors import InputError
from .clock import Unit
from .dates import SECONDS_A_DAY
from .grid import Grid
from .special_days import SpecialDays

_MEAN_MONTH, _MEAN_YEAR = 365.25 / 12, 365.25  # days
_LAST_DAY = 30  # its slot, whatever the month's length
_NUMBERED_PERIODS = (7, 12, 24)  # steps, where numbers may count days, months or hours
_MIN_TURNS = 2
_DAYS_AROUND, _YEARS_REMEMBERED = 28, 5  # of a special day, whose effect they show


class Cycle(NamedTuple):
    name: str
    slot: Array  # by step, like the next
    turn: Array  # which week, month or year it is, from 0
    slots: int
    length: float  # of a turn, in steps
    memory: float  # the half-life of what the log shows, in turns
    is_season: bool = False  # a turn is a year, so few have been seen
    is_special: bool = False  # the user names its days, which do not come at even intervals


def cycles_of(grid: Grid, steps: int, until: int, special: SpecialDays) -> list[Cycle]:
    """Those that the log's `steps` go through at least twice, for the steps before `until`."""
    step, a_day = np.arange(until), grid.steps_a_day
    if a_day is None:
        found = [Cycle(f"place in {n} steps", step % n, step // n, n, n, 16) for n in _NUMBERED_PERIODS]
    else:
        found = _of_days(grid.start_of(step), a_day, is_dated=grid.clock.unit is not Unit.NUMBER)
    found = [cycle for cycle in found if steps >= _MIN_TURNS * cycle.length]
    if special.holidays and a_day:
        found[1:1] = _of_holidays(special.holiday_names(grid, until), a_day)
    elif special.holidays:
        raise InputError("Holidays need events with dates. Leave out --holidays.")
    if special.periods:
        found[1:1] = [_of_periods(special.period_names(grid, until), max(1, a_day or 1))]
    return [cycle._replace(turn=cycle.turn - cycle.turn[0]) for cycle in found]


def _of_days(seconds: Array, a_day: float, is_dated: bool) -> list[Cycle]:
    day, hour = seconds // SECONDS_A_DAY, seconds % SECONDS_A_DAY // 3600
    week, weekday = np.divmod(day + 3, 7)  # 1970 began on a Thursday
    found = [Cycle("weekday", weekday, week, 7, 7 * a_day, 16)] if a_day >= 1 else []
    if a_day >= 24:
        found.append(Cycle("hour", hour, day, 24, a_day, 84))
        found.append(Cycle("hour of the week", 24 * weekday + hour, week, 7 * 24, 7 * a_day, 16))
    if not is_dated:
        return found
    dates = day.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    of_month = (dates - months).astype(np.int64)
    year, month = np.divmod(months.astype(np.int64), 12)
    if a_day >= 1:
        slot = np.where((dates + np.timedelta64(1, "D")).astype("datetime64[M]") > months, _LAST_DAY, of_month)
        found.append(Cycle("day of the month", slot, months.astype(np.int64), 31, _MEAN_MONTH * a_day, 24))
    if a_day * _MEAN_YEAR >= 2:
        found.append(Cycle("month", month, year, 12, _MEAN_YEAR * a_day, 5, is_season=True))
    if a_day >= 1:
        found.append(
            Cycle("day of the year", 31 * month + of_month, year, 12 * 31, _MEAN_YEAR * a_day, 5, is_season=True)
        )
    return found


def _of_holidays(names: Array, a_day: float) -> list[Cycle]:
    """Holidays share one effect, and each may then show its own."""
    distinct, slot = np.unique(names, return_inverse=True)
    day, length = np.arange(len(names)) // round(max(1, a_day)), _DAYS_AROUND * max(a_day, 1 / 3)
    memory = _YEARS_REMEMBERED * _MEAN_YEAR * min(1, a_day)
    each = Cycle("each holiday", slot, day, len(distinct), length, memory, is_special=True)
    return [each._replace(name="holiday", slot=(names != "").astype(np.int64), slots=2), each]


def _of_periods(names: Array, a_day: float) -> Cycle:
    """Each day of a name shows its effect, beside a level that is measured over several times its longest period."""
    distinct, slot = np.unique(names, return_inverse=True)
    starts = np.flatnonzero(starts_of_runs(slot))
    longest = np.diff(starts, append=len(slot))[names[starts] != ""].max(initial=0)
    day, length = np.arange(len(names)) // round(a_day), max(_DAYS_AROUND * a_day, 12 * longest)
    return Cycle("period", slot, day, len(distinct), length, _YEARS_REMEMBERED * _MEAN_YEAR, is_special=True)
