"""A cell's own seasonality: how far its weekdays, hours or days of the month differ from the whole log's."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, starts_of_runs
from ..data.cycles import Cycle
from .panel import Panel
from .timeline import Timeline, sums_between

_CYCLES = ("weekday", "hour", "day of the month", "place in 7 steps")
_PERIODS_READ, _MIN_ROWS = 12, 3
_BY_CHANCE = 2  # standard deviations by which an F statistic must pass 1 to be believed at all


class _Profile(NamedTuple):
    cycle: Cycle
    cells: Array  # those that follow it
    ratios: Array  # (slots, cells): their exposure in each slot, beside the log's


class Seasonality:
    """Each cell follows the one cycle that explains most of it, as far as an F test believes that."""

    def __init__(self, panel: Panel, cells: Array, timeline: Timeline, origin: int) -> None:
        self._cells = len(cells)
        cycles = {cycle.name: cycle for cycle in timeline.calendar.cycles}
        found = {name: _fit(cycles[name], panel, cells, timeline, origin) for name in _CYCLES if name in cycles}
        fitted = list(found.values())
        if "hour of the week" in cycles:
            fitted.append(_product(found["weekday"], found["hour"], cycles["hour of the week"]))
        gains = np.zeros((len(fitted) + 1, len(cells)))  # the first is that of no cycle
        for row, (profile, gain) in zip(gains[1:], fitted, strict=True):
            row[profile.cells] = gain
        best = gains.argmax(axis=0) - 1
        self._profiles = [
            _Profile(profile.cycle, profile.cells[chosen], profile.ratios[:, chosen])
            for number, (profile, _) in enumerate(fitted)
            if (chosen := best[profile.cells] == number).any()
        ]

    def exposure(self, by_step: Array, starts: Array, stops: Array) -> Array:
        """(stretches, cells), from the whole log's exposure `by_step`."""
        return sums_between(lambda steps: self._before(by_step, steps.clip(0, len(by_step))), starts, stops)

    def _before(self, by_step: Array, steps: Array) -> Array:
        covered = slice(steps[0], steps[-1])
        stretch = np.repeat(np.arange(1, len(steps)), np.diff(steps))
        sums = np.repeat(np.bincount(stretch, by_step[covered], len(steps)).cumsum()[:, None], self._cells, axis=1)
        for cycle, cells, ratios in self._profiles:
            by_slot = np.bincount(
                stretch * cycle.slots + cycle.slot[covered], by_step[covered], len(steps) * cycle.slots
            )
            sums[:, cells] = by_slot.reshape(-1, cycle.slots).cumsum(axis=0) @ ratios
        return sums


def _product(
    by_weekday: tuple[_Profile, Array], by_hour: tuple[_Profile, Array], cycle: Cycle
) -> tuple[_Profile, Array]:
    """For the cells that follow both."""
    (weekdays, weekday_gains), (hours, hour_gains) = by_weekday, by_hour
    place = weekdays.cells.searchsorted(hours.cells)
    both = (weekday_gains[place] > 0) & (hour_gains > 0)
    ratios = (weekdays.ratios[:, None, place[both]] * hours.ratios[:, both]).reshape(cycle.slots, -1)
    return _Profile(cycle, hours.cells[both], ratios), (weekday_gains[place] + hour_gains)[both]


def _fit(cycle: Cycle, panel: Panel, cells: Array, timeline: Timeline, origin: int) -> tuple[_Profile, Array]:
    """For the cells with enough rows. Then how much of each it explains."""
    start = max(0, origin - round(_PERIODS_READ * max(cycle.length, timeline.week)))
    first, last = panel.rows_from(cells, np.array([start, origin]))
    busy = np.flatnonzero(last - first >= _MIN_ROWS + cycle.slots // 24)
    rows, cell = panel.rows_between(cells[busy], start, origin)
    exposure = timeline.exposure[start:origin] * timeline.day
    # The hours of one day rise and fall together, so they are one observation of its weekday.
    visit = np.cumsum(starts_of_runs(cycle.slot[start:origin])) - 1
    firsts = np.flatnonzero(starts_of_runs(cell, visit[panel.step[rows] - start]))
    cell, step, value = cell[firsts], panel.step[rows[firsts]], np.add.reduceat(panel.value[rows], firsts)
    visits = np.bincount(visit, exposure)
    # Each week or month counts by its shares, so that a change of level is no pattern.
    period = (origin - 1 - step) // round(max(cycle.length, timeline.week))
    group = cell * (_PERIODS_READ + 1) + period
    value *= np.bincount(group)[group] / np.bincount(group, value)[group]

    due = np.bincount(cycle.slot[start:origin], exposure, cycle.slots)[:, None] / (exposure.sum() + 1e-9) + 1e-9
    total = np.bincount(cell, value, len(busy))
    seen = np.bincount(cycle.slot[step] * len(busy) + cell, value, cycle.slots * len(busy)).reshape(cycle.slots, -1)
    between = (seen**2 / (due + 0.01 / cycle.slots)).sum(axis=0) * 1.01 / total - total
    squares = np.bincount(cell, value**2 / np.maximum(visits[visit[step - start]], 0.01), len(busy))
    within = np.maximum(squares * exposure.sum() / total - total - between, 1e-6 * total)
    slots, steps = (max(1.0, float(part.sum() ** 2 / (part**2).sum())) for part in (due, visits + 1e-9))
    freedom = max(1, slots - 1)
    f = np.maximum(between, 1e-9) / freedom / (within / max(1e-3, steps - slots))
    trust = np.maximum(1 - (1 + _BY_CHANCE * np.sqrt(2 / freedom)) / f, 0)
    # A slot that is nearly closed has too few events to show anything.
    ratios = (seen + 0.01 * total / cycle.slots) / (total * (due + 0.01 / cycle.slots))
    return _Profile(cycle, busy, 1 + trust * (ratios - 1)), trust * between
