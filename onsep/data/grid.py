"""The steps in which the outlook counts a log's time. They follow from its times alone, never from a question."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, distinct
from .cadence import Cadence
from .clock import SECONDS_IN, Clock, Unit
from .dates import SECONDS_A_DAY
from .events import EventTable

_RECENT_ROWS = 100_000  # that say how exact the times are
_ON_THE_DOT = 0.9  # the share of them that must have no time of day, or no day, for the log to have none
_FEWEST_TOTALS = 5  # fewer dates that move about in their months or weeks may do so by chance
_PERIODS = {Unit.MONTH: (1, 3, 6, 12), Unit.WEEK: (1,)}
_FEWEST_STEPS, _MAX_STEPS = 240, 200_000
_MAX_NUMBERED_STEPS = 20_000
_ROUND_SIZES = (10, 60, 600, 3600, *(SECONDS_A_DAY * 10**power for power in range(14)))  # as if numbers were seconds
_SHORT_STEPS = ((Unit.HOUR, 1), (Unit.MINUTE, 10), (Unit.MINUTE, 1), (Unit.SECOND, 10), (Unit.SECOND, 1))


class Grid(NamedTuple):
    clock: Clock
    size: int  # of a step, in the clock's snapshots
    first: int  # the snapshot at which step 0 starts
    points: bool  # whether events fall only at the starts of steps, as dates do
    lag: int = 0  # unless they are totals that are dated later in their step, by up to so many seconds

    @classmethod
    def of(cls, events: EventTable) -> Grid:
        exact, recent = events.exact, events.exact[-_RECENT_ROWS:]
        span, own = int(exact[-1] - exact[0]) + 1, events.clock
        if own.unit is Unit.NUMBER:
            grid = cls._by_cadence(own, exact)
            if span <= grid.size * _MAX_NUMBERED_STEPS:
                return grid
            return cls._even(own, next(size for size in _ROUND_SIZES if span <= size * _MAX_NUMBERED_STEPS // 4), exact)
        days, months = own.by(Unit.DAY), own.by(Unit.MONTH)
        dates = distinct(days.from_seconds(recent))
        times_of_day = recent % SECONDS_A_DAY
        # Totals may all be stamped at 23:59.
        if (times_of_day == 0).mean() >= _ON_THE_DOT or (len(dates) > 1 and not np.ptp(times_of_day)):
            if totals := cls._of_totals(own, dates, exact):
                return totals
            return cls._by_cadence(months if span > _MAX_STEPS * SECONDS_A_DAY else days, exact)
        if span > _MAX_STEPS * SECONDS_IN[Unit.HOUR]:
            return cls._even(days if span <= _MAX_STEPS * SECONDS_A_DAY else months, 1, exact)
        unit, size = next(
            (step for step in _SHORT_STEPS if span >= _FEWEST_STEPS * SECONDS_IN[step[0]] * step[1]), _SHORT_STEPS[-1]
        )
        return cls._even(own.by(unit), size, exact)

    @classmethod
    def of_snapshots(cls, events: EventTable) -> Grid:
        return cls(events.clock, 1, int(events.time[0]), points=True)

    @classmethod
    def _of_totals(cls, clock: Clock, dates: Array, exact: Array) -> Grid | None:
        """If there is one date in each month, quarter, year or week, on whichever day of it."""
        gaps, seconds = np.diff(dates), dates * SECONDS_A_DAY
        for unit in (Unit.MONTH, Unit.WEEK):
            periods = clock.by(unit).from_seconds(seconds)
            days_in = (seconds - clock.by(unit).first_second(periods)) // SECONDS_A_DAY
            at_starts = (days_in == 0).mean() >= _ON_THE_DOT
            steps = np.diff(periods)
            size = int(np.median(steps)) if len(steps) else 0
            # Weeks that keep their weekday, and spans of four weeks, are regular as they are.
            by_days = len(gaps) > 1 and (gaps % 7 == 0).mean() >= _ON_THE_DOT
            same_day = len(gaps) and (at_starts or not np.ptp(days_in) or _are_last_days(dates))
            regular = len(steps) >= _FEWEST_TOTALS and (steps == size).mean() >= _ON_THE_DOT and size in _PERIODS[unit]
            if not by_days and (regular or (unit is Unit.MONTH and same_day)):
                grid = cls._by_cadence(clock.by(unit), exact)
                # A total that is dated later in its quarter or year belongs to that of the calendar.
                first = (
                    grid.first if at_starts or grid.size not in _PERIODS[unit] else grid.first // grid.size * grid.size
                )
                grid = grid._replace(first=first)
                return grid._replace(lag=0 if at_starts else int((exact - grid.start_of(grid.step_of(exact))).max()))
        return None

    @classmethod
    def _by_cadence(cls, clock: Clock, exact: Array) -> Grid:
        cadence = Cadence.of_events(clock.from_seconds(exact))
        first = cadence.after(clock.from_seconds(int(exact[0]))) - cadence.interval
        return cls(clock, cadence.interval, first, points=True)

    @classmethod
    def _even(cls, clock: Clock, size: int, exact: Array) -> Grid:
        return cls(clock, size, clock.from_seconds(int(exact[0])) // size * size, points=False)

    @property
    def steps_a_day(self) -> float | None:
        """None for numbers, unless there are so many that they seem to be seconds."""
        if self.clock.unit is Unit.NUMBER:
            return None if self.points else SECONDS_A_DAY / self.size
        return SECONDS_A_DAY / (self.size * SECONDS_IN.get(self.clock.unit, 365.25 / 12 * SECONDS_A_DAY))

    def step_of(self, exact: Array) -> Array:
        return np.asarray((self.clock.from_seconds(exact) - self.first) // self.size)

    def start_of(self, step: Array | int) -> Array:
        return np.asarray(self.clock.first_second(np.asarray(self.first + step * self.size)))

    def position(self, exact: Array | int) -> Array:
        """How many steps lie before an exact time. It has a fraction only where events fall within steps."""
        step = self.step_of(np.asarray(exact))
        start, stop = self.start_of(step), self.start_of(step + 1)
        point = np.minimum(start + self.lag, np.maximum(start, stop - SECONDS_A_DAY))
        return np.asarray(step + ((exact > point) if self.points else (exact - start) / (stop - start)), np.float64)


def _are_last_days(dates: Array) -> bool:
    days = dates.astype("datetime64[D]")
    return bool(((days + np.timedelta64(1, "D")).astype("datetime64[M]") > days.astype("datetime64[M]")).all())
