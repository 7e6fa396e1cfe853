"""A log's time as the model reads it: the exposure of each step, ages behind an origin, and horizons ahead of it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..base.arrays import Array, running_sums
from ..data.exposure import Calendar, Factors
from ..data.grid import Grid

# The edges of the horizons. A window adds up those that it covers. Steps shorter than a day divide the first one.
_DAYS_AHEAD, _HOURS_AHEAD = (1, 2, 4, 7, 14, 28, 91, 364), (1, 3, 8)
HORIZONS = len(_HOURS_AHEAD) + len(_DAYS_AHEAD)
_HOURS_A_DAY, _DAYS_A_WEEK, _DAYS_A_YEAR = 24, 7, 365.25
_CLOSED = 0.25  # a step or a day with less of the usual exposure is partly closed


def day_length(grid: Grid) -> int:
    """In steps. One that is longer than a day plays its part, as one that is shorter than an hour plays the hour's."""
    return _HOURS_A_DAY if (grid.steps_a_day or 1) > 1 else 1


def days_of(grid: Grid, steps: Array) -> Array:
    """The day in which each step lies, from 0."""
    return np.asarray((steps + grid.first // grid.size % day_length(grid)) // day_length(grid))


def horizon_edges(grid: Grid) -> Array:
    day = day_length(grid)
    return np.array([0, *(hours for hours in _HOURS_AHEAD if hours < day), *(day * days for days in _DAYS_AHEAD)])


class Timeline:
    """Lengths are in steps. Exposure is in usual days, so a log reads the same with or without its times of day."""

    def __init__(self, grid: Grid, calendar: Calendar, factors: Factors) -> None:
        a_day = grid.steps_a_day or 1
        self.grid, self.calendar, self.factor, self.edges = grid, calendar, factors.whole, horizon_edges(grid)
        self.day = day_length(grid)
        self.week = _DAYS_A_WEEK * self.day if a_day >= 1 else 1
        self.year = _DAYS_A_YEAR * a_day if grid.steps_a_day else np.inf
        self.seasonal_exposure = factors.whole * calendar.reported / self.day
        # A season is only as sure as the few years that show it, but a closed one is plain.
        is_open = np.minimum(1, factors.whole / factors.without_season / _CLOSED)
        self.exposure = factors.without_season * calendar.reported * is_open / self.day

    @cached_property
    def _age(self) -> Array:
        """Time that was closed or not reported ages nothing. An open day's open hours make a whole day."""
        day = days_of(self.grid, np.arange(len(self.exposure)))
        open_hours = np.minimum(1, self.exposure * self.day / _CLOSED)
        open_days = np.minimum(1, np.bincount(day, self.exposure) / _CLOSED)
        return running_sums(open_hours * (self.day * open_days / (np.bincount(day, open_hours) + 1e-12))[day])

    def steps_before(self, origin: int, ages: Array) -> Array:
        """The steps that are so many open steps old at the origin."""
        steps = self._age.searchsorted(self._age[origin] - np.round(ages) + _CLOSED, "right") - 1
        return np.where(np.round(ages) > 0, steps.clip(0, origin), origin)

    def fading(self, origin: int, half_life: float) -> Array:
        """By step: an exponential weight, which is 0 from the origin on."""
        ages = self._age[origin] - self._age[1:]
        return np.where(np.arange(len(ages)) < origin, np.exp2(-ages.clip(0, 60 * half_life) / half_life), 0)

    def steps_ago(self, years: int) -> int:
        """The same day of the week, so many years ago. It is beyond any log if there are no years."""
        return round(min(years * self.year, 2**40) / self.week) * self.week

    @cached_property
    def running_reported(self) -> Array:
        return running_sums(self.calendar.reported)

    @cached_property
    def running_exposure(self) -> Array:
        return running_sums(self.exposure)

    @cached_property
    def running_seasonal_exposure(self) -> Array:
        return running_sums(self.seasonal_exposure)


def sums_between(before: Callable[[Array], Array], starts: Array, stops: Array) -> Array:
    """`before` gives running sums along its first axis, for rising steps. Each step is asked for once."""
    steps, place = np.unique(np.concatenate([starts, stops]), return_inverse=True)
    sums = before(steps)
    return np.asarray(sums[place[len(starts) :]] - sums[place[: len(starts)]], np.float32)
