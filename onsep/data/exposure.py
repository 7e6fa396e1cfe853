"""What each step of a log is worth: its calendar, learned from the totals, and the time that was not reported."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, faded, running_sums
from ..errors import InputError
from .cycles import Cycle, cycles_of
from .log import Log
from .special_days import IGNORE, SpecialDays
from .spikes import tamed_totals

_MIN_DISPERSION = 0.05  # as a share of a Poisson distribution's
_MIN_OCCURRENCES = 1.7  # two, of which one has faded
_EVENTS_WHEN_CLOSED = 0.02  # that a slot which never had any is worth, over all that is remembered of it
_ODDS_OF_OPEN = 30  # against closed, before a slot's silence is counted
_LEVEL_DAYS, _LEVEL_STEPS = 14, 10  # the half-life of the level beside a gap, whichever is longer
# In nats. A silence within the log must also outweigh the number of steps, and one at its end needs far less.
_GAP_SURPRISE, _END_SURPRISE = 7, 3
_SILENCES = (30, 200)  # the fewest and the most that show what is common
_SHORTEST_GAP = 0.5  # of a usual day's events
_PARTIAL_SHARE, _PARTIAL_SPREADS = 0.35, 3.5  # a last date is partial if it lies that far below its level by both
_STAMPS_READ = 10_000
_NONE_SPECIAL = SpecialDays()
_REPORTED_ENOUGH = 0.8  # of a window's exposure


class Gap(NamedTuple):
    start: int  # steps
    stop: int
    expected: float  # events that are missing


class Factors(NamedTuple):
    """By step: what it is worth beside a usual one."""

    without_season: Array  # by the cycles that are shorter than a year, and by holidays
    whole: Array


class Calendar:
    """A step's `factor` is what it is worth beside a usual one. Its exposure is that, times the share reported.

    Silence is unreported if the level on both sides of it makes it too unlikely. The steps from `now` on are the
    future, which counts as reported.
    """

    def __init__(self, log: Log, now: int, until: int, special: SpecialDays = _NONE_SPECIAL) -> None:
        self.now, self._grid, self._steps = now, log.grid, log.steps
        self.cycles = cycles_of(log.grid, log.steps, until, special)
        self._is_kept = (special.period_names(log.grid, until) != IGNORE) | (np.arange(until) >= now)
        self.totals = tamed_totals(np.bincount(log.time, log.count, until) * self._is_kept)
        if len(log.time) and not self._is_kept[log.time].any():
            raise InputError("The calendar ignores all the events. Shorten its periods that are named ignore.")
        self.reported = self._is_kept.astype(np.float64)
        self.reported[log.steps : now] = 0
        self.factors = self.factors_of(self.totals)
        self.gaps = self._find_gaps(log)
        if any(gap.stop < log.steps for gap in self.gaps):
            self.factors = self.factors_of(self.totals)

    @property
    def factor(self) -> Array:
        return self.factors.whole

    @cached_property
    def exposure(self) -> Array:
        return np.asarray(self.factor * self.reported)

    @cached_property
    def elapsed(self) -> Array:
        """The exposure before each step, and then in all."""
        return running_sums(self.exposure)

    def exposure_between(self, start: Array | float, stop: Array | float, reported: bool = True) -> Array:
        """Between positions on the grid."""
        sums = self.elapsed if reported else running_sums(self.factor)
        return np.asarray(np.interp(stop, np.arange(len(sums)), sums) - np.interp(start, np.arange(len(sums)), sums))

    def is_reported(self, start: Array | float, stop: Array | float) -> Array:
        """Whether a past window was, or nearly so. One holiday does not void its week."""
        whole = self.exposure_between(start, stop, reported=False)
        return np.asarray((self.exposure_between(start, stop) >= _REPORTED_ENOUGH * whole) & (np.asarray(start) >= 0))

    def factors_of(self, totals: Array) -> Factors:
        """Of counts, or of anything else by step that is about as large as a count."""
        factor, season, past = np.ones(len(totals)), np.ones(len(totals)), slice(self._steps)
        for cycle in self.cycles:
            exposure = (factor * self.reported)[past]
            effects = np.ones(len(totals))
            for _ in range(
                1 + 2 * cycle.is_special
            ):  # such days move the level around them, until their effect is known
                level = _trend(totals[past], exposure * effects[past], cycle.length)
                effects = _effects(cycle, totals[past], exposure * level)
            factor *= effects
            season *= effects if cycle.is_season else 1
        return Factors._make(part / part[past].mean() for part in (factor / season, factor))

    def _find_gaps(self, log: Log) -> list[Gap]:
        """It also marks them in `reported`."""
        totals = self.totals[: self._steps]
        factor = self.factor
        a_day = max(1, self._grid.steps_a_day or 1)
        half_life = max(_LEVEL_STEPS, min(_LEVEL_DAYS * a_day, self._steps / 4))
        past = (factor * self._is_kept)[: self._steps] + 1e-12
        before = faded(totals, half_life) / faded(past, half_life)  # the level up to each step
        after = (faded(totals[::-1], half_life) / faded(past[::-1], half_life))[::-1]  # and from it on
        means = past * _centred_level(totals, past, 2 * half_life)
        extra = max(1e-3, float(((totals - means) ** 2 - means).sum() / (means**2).sum()))  # beyond Poisson's variance

        edges = np.append(log.listed, self.now)
        silent = np.flatnonzero(np.diff(edges) > 1)
        starts, stops = edges[silent] + 1, edges[silent + 1]
        is_end = stops >= self._steps
        # A level that has fallen explains a silence, but only once enough time has passed to show the fall.
        fall = np.maximum(before[starts - 1] - after[np.minimum(stops, self._steps - 1)], 0)
        levels = before[starts - 1] - fall * np.clip((self._steps - stops) / (half_life / 2), 0, 1)
        steps = np.flatnonzero(np.bincount(log.listed, minlength=self.now) == 0)
        steps = steps[steps > log.listed[0]]
        gap_of = starts.searchsorted(steps, "right") - 1
        worth = np.bincount(gap_of, factor[steps], len(starts))
        surprise = np.zeros(len(starts))
        np.add.at(surprise, gap_of, np.log1p(extra * levels[gap_of] * factor[steps]) / extra)
        # Where long silences are common, as between tournaments, another is no surprise.
        if len(notable := surprise[surprise > 1][-_SILENCES[1] :]) >= _SILENCES[0]:
            surprise /= max(1, np.quantile(notable, 0.85) / (1 - math.log(0.15)))
        inside = (surprise > _GAP_SURPRISE + math.log(self._steps)) & (worth >= _SHORTEST_GAP * a_day)
        is_gap = np.where(is_end, surprise > _END_SURPRISE, inside) & ~self._recurs(starts, stops, levels * worth)
        found = np.flatnonzero(is_gap)
        gaps = [Gap(int(starts[i]), int(stops[i]), float(levels[i] * worth[i])) for i in found]
        self.reported[:] = self._is_kept
        for gap in gaps:
            self.reported[gap.start : gap.stop] = 0

        level = before[-2] if self._steps > _LEVEL_STEPS else 0
        return sorted(gaps + (self._cut_short(log, level, extra) if self._is_kept[self._steps - 1] else []))

    def _recurs(self, starts: Array, stops: Array, expected: Array) -> Array:
        """Whether each silence came a year earlier or later too. Then it is a closed season."""
        events, recurs = running_sums(self.totals[: self._steps]), np.zeros(len(starts), np.bool_)
        for year in {round(cycle.length) for cycle in self.cycles if cycle.is_season}:
            for first, last in ((starts - year, stops - year), (starts + year, stops + year)):
                then = events[last.clip(0, self._steps)] - events[first.clip(0, self._steps)]
                recurs |= (first >= 0) & (last <= self._steps) & (then < _PARTIAL_SHARE * expected)
        return recurs

    def _cut_short(self, log: Log, level: float, extra: float) -> list[Gap]:
        """The last step, if it seems to be partial. Its times show that, or else its count. It is marked too."""
        last = self._steps - 1
        usual, seen = self.factor[last] * level, self.totals[last]
        if not self._grid.points and len(log.time) and log.time[-1] == last:
            # Totals that are stamped on the hour cover the time up to the next stamp.
            tick = max(1, int(np.gcd.reduce(log.exact[-_STAMPS_READ:] - log.exact[-1])))
            share = np.clip(self._grid.position(int(log.exact.max()) + tick) - last, 0.1, 1)
            surprise = math.log1p(extra * usual * (1 - share)) / extra
            self.reported[last] = share if surprise > _END_SURPRISE else 1
        elif 0 < seen < min(_PARTIAL_SHARE * usual, usual - _PARTIAL_SPREADS * math.sqrt(usual + extra * usual**2)):
            self.reported[last] = seen / usual
            return [Gap(last, last + 1, float(usual - seen))]
        return []


def _centred_level(totals: Array, exposure: Array, length: float) -> Array:
    """Events for each unit of exposure, over so many steps around each."""
    length = min(len(totals), max(1, round(length)))
    starts = np.clip(np.arange(len(totals)) - length // 2, 0, len(totals) - length)
    events, worth = (running_sums(values) for values in (totals, exposure))
    return np.asarray(
        (events[starts + length] - events[starts]) / np.maximum(worth[starts + length] - worth[starts], 1e-9)
    )


def _trend(totals: Array, exposure: Array, length: float) -> Array:
    """The centred level, which near each end goes on as it was going. Else growth would pass for a season."""
    level, half = _centred_level(totals, exposure, length), round(length) // 2
    if len(level) <= 4 * half or not half:
        return level
    floor = 0.01 * level.mean() + 1e-9
    beyond = np.arange(half, 0, -1) / (2 * half)
    for own in (level, level[::-1]):
        own[:half] *= ((own[half] + floor) / (own[3 * half] + floor)) ** beyond
    return np.asarray(level * totals.sum() / (level @ exposure + 1e-9))


def _effects(cycle: Cycle, totals: Array, expected: Array) -> Array:
    """By step: how many times the `expected` count its slot gets, as far as the turns around it agree on that."""
    turns = int(cycle.turn[len(totals) - 1]) + 1
    cell = (cycle.turn * cycle.slots + cycle.slot)[: len(totals)]
    seen, usual = (np.bincount(cell, values, turns * cycle.slots).reshape(turns, -1) for values in (totals, expected))
    occurs = usual > 1e-9

    def remembered(values: Array) -> Array:
        return np.asarray(faded(values, cycle.memory) + faded(values[::-1], cycle.memory)[::-1] - values)

    events = remembered(seen * occurs)
    worth = remembered(usual) + 1e-9
    # Turns from a time when the log was far smaller say little, so this is Kish's effective number.
    occurrences = worth**2 / (remembered(usual**2) + 1e-9)
    ratio = events / worth
    scatter = np.maximum(remembered(seen**2 * occurs / (usual + 1e-9)) - ratio * events, 0)
    freedom = np.maximum(occurrences - 1, 1e-9)
    # A day that the user has named is no accident, so it need not have come twice.
    known = remembered(occurs * 1.0) > 0 if cycle.is_special else occurrences >= _MIN_OCCURRENCES
    by_poisson = (freedom * ratio * known).sum(axis=1, keepdims=True) + 1e-9
    pooled = np.maximum((scatter * known).sum(axis=1, keepdims=True) / by_poisson, _MIN_DISPERSION)
    variance = np.maximum(scatter / freedom, pooled * np.maximum(ratio, 0.25)) / worth
    squares = np.where(known, (ratio - 1) ** 2 / variance, 0)

    # Many slots that all differ a little are believed together, and one that stands far out is believed alone.
    slots = np.maximum(known.sum(axis=1, keepdims=True), 1)
    far = (1 + np.sqrt(2 * np.log(cycle.slots))) ** 2
    by_chance = 1 + 2 * np.sqrt(2 / slots) + far / slots
    excess = np.maximum(np.minimum(squares, far).sum(axis=1, keepdims=True) / slots - by_chance, 0)
    trust = np.maximum(excess / (excess + 1), 1 - (far / np.maximum(squares, far)) ** 2) * known
    effects = 1 + trust * (ratio - 1)
    is_open = np.minimum(1, _ODDS_OF_OPEN * cycle.slots * np.exp(-worth / np.maximum(pooled, 1)))
    closed = known & (events < _EVENTS_WHEN_CLOSED)
    effects = np.maximum(effects * np.where(closed, is_open, 1), np.minimum(_EVENTS_WHEN_CLOSED / worth, 0.01))
    return np.asarray(effects[np.minimum(cycle.turn, turns - 1), cycle.slot])
