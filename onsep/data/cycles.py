"""The cycles that a log may follow, such as the week, and each step's place in them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..errors import InputError
from .clock import Unit
from .dates import SECONDS_A_DAY
from .grid import Grid

_MEAN_MONTH, _MEAN_YEAR = 365.25 / 12, 365.25  # days
_LAST_DAY = 30  # its slot, whatever the month's length
_NUMBERED_PERIODS = (7, 12, 24)  # steps, where numbers may count days, months or hours
_LEAST_TURNS = 2


class Cycle(NamedTuple):
    name: str
    slot: Array  # by step, like the next
    turn: Array  # which week, month or year it is, from 0
    slots: int
    length: float  # of a turn, in steps
    memory: float  # the half-life of what the log shows, in turns
    own_memory: float | None = None  # the same for one cell, if cells can have their own


def cycles_of(grid: Grid, steps: int, until: int, holidays: str | None) -> list[Cycle]:
    """Those that the log's `steps` go through at least twice, for the steps before `until`."""
    step, a_day = np.arange(until), grid.steps_a_day
    if a_day is None:
        found = [
            Cycle(f"place in {n} steps", step % n, step // n, n, n, 16, 8 if n == 7 else None)
            for n in _NUMBERED_PERIODS
        ]
    else:
        found = _of_days(grid.start_of(step), a_day, is_dated=grid.clock.unit is not Unit.NUMBER)
    found = [cycle for cycle in found if steps >= _LEAST_TURNS * cycle.length]
    if holidays and (a_day is None or a_day < 1 or grid.clock.unit is Unit.NUMBER):
        raise InputError("Holidays need events with dates, day by day. Leave out --holidays.")
    if holidays and a_day:
        found[1:1] = _of_holidays(grid.start_of(step) // SECONDS_A_DAY, a_day, holidays)
    return [cycle._replace(turn=cycle.turn - cycle.turn[0]) for cycle in found]


def _of_days(seconds: Array, a_day: float, is_dated: bool) -> list[Cycle]:
    day, hour = seconds // SECONDS_A_DAY, seconds % SECONDS_A_DAY // 3600
    week, weekday = np.divmod(day + 3, 7)  # 1970 began on a Thursday
    found = [Cycle("weekday", weekday, week, 7, 7 * a_day, 16, 8)] if a_day >= 1 else []
    if a_day >= 24:
        found.append(Cycle("hour", hour, day, 24, a_day, 84, 56))
        found.append(Cycle("hour of the week", 24 * weekday + hour, week, 7 * 24, 7 * a_day, 16))
    if not is_dated:
        return found
    dates = day.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    of_month = (dates - months).astype(np.int64)
    year, month = np.divmod(months.astype(np.int64), 12)
    if a_day >= 1:
        slot = np.where((dates + 1).astype("datetime64[M]") > months, _LAST_DAY, of_month)
        found.append(Cycle("day of the month", slot, months.astype(np.int64), 31, _MEAN_MONTH * a_day, 24, 12))
    if a_day * _MEAN_YEAR >= 2:
        found.append(Cycle("month", month, year, 12, _MEAN_YEAR * a_day, 5, 4))
    if a_day >= 1:
        found.append(Cycle("day of the year", 31 * month + of_month, year, 12 * 31, _MEAN_YEAR * a_day, 5))
    return found


def _of_holidays(day: Array, a_day: float, place: str) -> list[Cycle]:
    """Holidays share one effect, and each may then show its own."""
    import holidays

    days, day_of = np.unique(day, return_inverse=True)
    dates = days.astype("datetime64[D]").tolist()
    country, _, region = place.upper().partition("-")
    try:
        calendar = holidays.country_holidays(
            country, subdiv=region or None, years=range(dates[0].year, dates[-1].year + 1)
        )
    except NotImplementedError:
        raise InputError(f"There are no holidays for {place!r}. Give a code such as US, GB-ENG or DE-BY.") from None
    names, name_of = np.unique([calendar.get(date, "") for date in dates], return_inverse=True)
    year = day.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64)
    return [
        Cycle("holiday", (names != "")[name_of][day_of].astype(np.int64), day, 2, 4 * 7 * a_day, 5 * _MEAN_YEAR),
        Cycle("each holiday", name_of[day_of], year, len(names), 4 * 7 * a_day, 5),
    ]
