"""A log's time as the model reads it: the exposure of each step, ages behind an origin, and horizons ahead of it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..base.arrays import Array, running_sums
from ..data.exposure import Calendar, Factors
from ..data.grid import Grid

# The edges of the horizons, in steps. A window adds up the horizons that it covers.
_BY_STEP, _BY_HOUR = (0, 1, 2, 4, 7, 14, 28, 91, 364), (0, 1, 3, 8, 24, 72, 168, 672, 2184)
HORIZONS = len(_BY_STEP) - 1
_HOURS_A_DAY, _DAYS_A_WEEK, _DAYS_A_YEAR = 24, 7, 365.25
_CLOSED = 0.25  # a step with less exposure is partly closed


def horizon_edges(grid: Grid) -> Array:
    return np.array(_BY_HOUR if (grid.steps_a_day or 1) > 1 else _BY_STEP)


class Timeline:
    """Lengths are in steps. Where a step is longer than a day or a week, it plays their part."""

    def __init__(self, grid: Grid, calendar: Calendar, factors: Factors) -> None:
        a_day = grid.steps_a_day or 1
        self.calendar, self.factor, self.edges = calendar, factors.whole, horizon_edges(grid)
        self.day = _HOURS_A_DAY if a_day > 1 else 1
        self.week = _DAYS_A_WEEK * self.day if a_day >= 1 else 1
        self.year = _DAYS_A_YEAR * a_day if grid.steps_a_day else np.inf
        self.seasonal_exposure = factors.whole * calendar.reported
        # A season is only as sure as the few years that show it, but a closed one is plain.
        is_open = np.minimum(1, factors.whole / factors.without_season / _CLOSED)
        self.exposure = factors.without_season * calendar.reported * is_open

    @cached_property
    def _age(self) -> Array:
        """Time that was closed or not reported ages nothing. A day's open hours make a whole day."""
        open_share = np.minimum(1, self.calendar.factors.without_season[-self.week :] / _CLOSED).mean()
        return running_sums(np.minimum(1, self.exposure / _CLOSED) / (open_share if self.day > 1 else 1))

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
