"""Invented logs, in which all that can happen to an ordinary one does. The outlook's network is trained on them.

To teach it a new kind of event, add it here and run pretrain.py. What no one could foresee happens only in the past.
"""

from typing import NamedTuple

import numpy as np

from onsep.base.arrays import Array, faded
from onsep.data.clock import Clock, Unit
from onsep.data.grid import Grid
from onsep.data.log import Log, Triples


class Pace(NamedTuple):
    """One way in which logs are timed. Lengths are in steps."""

    share: float  # of all logs
    unit: Unit
    size: int
    days: float  # in a step
    past: tuple[int, int]  # the shortest and the longest
    future: int


PACES = (
    Pace(0.33, Unit.DAY, 1, 1, (20, 1900), 91),
    Pace(0.05, Unit.DAY, 1, 1, (1, 30), 28),
    Pace(0.03, Unit.DAY, 1, 1, (400, 3700), 364),
    Pace(0.03, Unit.NUMBER, 1, 1, (2, 600), 91),
    Pace(0.26, Unit.HOUR, 1, 1 / 24, (300, 9000), 672),
    Pace(0.14, Unit.DAY, 7, 7, (5, 600), 28),
    Pace(0.11, Unit.MONTH, 1, 365.25 / 12, (4, 200), 14),
    Pace(0.03, Unit.MONTH, 3, 365.25 / 4, (4, 80), 7),
    Pace(0.02, Unit.MONTH, 12, 365.25, (3, 50), 4),
)


class World(NamedTuple):
    log: Log  # the past
    future: Array  # (cells, steps)
    is_amount: bool
    troubled: list[int]  # the cells to which something happened


class Simulator:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.pace = PACES[rng.choice(len(PACES), p=[pace.share for pace in PACES])]
        self.now = round(self.between(*self.pace.past))
        self.is_table = self.pace.days > 1
        self.is_crowd = not self.is_table and self.chance(0.24)
        self.cells = round(
            self.between(40, min(600, 4e5 / self.now)) if self.is_crowd else self.between(0.6, min(24, 8e4 / self.now))
        )
        self.day = (np.arange(self.now + self.pace.future) - self.now) * self.pace.days  # the origin is at 0
        self.beat = max(1, self.pace.days)  # the days in which things change
        self.troubled: list[int] = []

    def between(self, low: float, high: float, size: int | tuple[int, int] | None = None):
        """Evenly on a logarithmic scale."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def some_cells(self, share: float) -> list[int | slice]:
        """A few, or now and then all at once."""
        if not self.chance(share):
            return []
        if self.chance(0.2):
            return [slice(None)]
        cells = self.rng.choice(self.cells, 1 + self.rng.binomial(self.cells - 1, 0.12), replace=False).tolist()
        self.troubled += cells
        return cells

    def recent_day(self) -> float:
        return -self.between(self.beat, max(2, min(self.now * self.pace.days / self.beat, 200)) * self.beat)

    def noise(self, series: int, memory: float, smooth: bool = False) -> Array:
        """(series, steps): autoregressive, with a spread of about 1 and a `memory` in days."""
        half_life = max(0.15, memory / self.pace.days)
        kept = 0.5 ** (1 / half_life)
        shocks = self.rng.standard_normal((len(self.day), series))
        shocks[1:] *= np.sqrt(1 - kept**2) * np.exp(0.3 * self.rng.standard_normal((len(self.day) - 1, 1)))
        values = faded(shocks, half_life)
        if smooth:
            values[0] /= 1 - kept
            values = faded(values, half_life) * (1 - kept) * 1.4
        return values.T

    def movement(self, series: int, strength: float) -> Array:
        """The logarithm of a level that drifts, swings and follows the year."""
        rng, stretch = self.rng, np.sqrt(self.beat)
        level = np.zeros((series, len(self.day)))
        if strength:
            level += strength * self.between(0.05, 1) * self.noise(series, self.between(15, 500) * stretch)
            level += strength * self.between(0.03, 0.7) * self.noise(series, self.between(0.1, 8))
            if self.chance(0.4):
                level += strength * self.between(0.2, 2.5) * self.noise(series, self.between(4, 70) * stretch, True)
            if self.chance(0.4):
                level += rng.normal(0, 0.25, (series, 1)) * self.day / max(365, -self.day[0] / 5)
        if self.chance(0.65 if self.is_table else 0.35):
            season = self.season(series, strength > 0)
            # No two years are quite alike.
            level += season * np.exp(self.between(0.03, 0.6) * self.noise(1, 150) * (strength > 0))
        return level

    def season(self, series: int, is_restless: bool) -> Array:
        rng, year = self.rng, 2 * np.pi * self.day / 365.25
        if is_restless and self.chance(0.15):  # each year has a wave, early or late and large or small, as of influenza
            years = np.arange(self.day[0] // 365.25 - 1, self.day[-1] // 365.25 + 1)[:, None]
            peaks = 365.25 * (years + rng.random()) + rng.normal(0, rng.uniform(8, 35), years.shape)
            heights = self.between(1, 20) * rng.lognormal(0, rng.uniform(0.2, 0.8), years.shape)
            distance = (self.day - peaks) / (rng.uniform(12, 45) * rng.lognormal(0, 0.3, years.shape))
            return np.log1p((heights * np.exp(-(np.abs(distance) ** rng.uniform(1.2, 2)) / 2)).sum(axis=0))
        month, level = ((self.day + 1) // 30.4375 % 12).astype(int), np.zeros((series, len(year)))
        size, sharpness = self.between(0.05, 1.2) * (1 if series == 1 else 0.6), rng.uniform(0.3, 3)
        if is_restless and self.chance(0.3):  # it comes early or late
            year = year + rng.uniform(0, 0.5) * self.noise(1, 300, True)
        for wave in range(1, 7 if self.beat > 7 else 9):
            level += size * rng.random() / wave**sharpness * np.cos(wave * year + rng.uniform(0, 7, (series, 1)))
        if self.chance(0.7 if self.beat > 7 else 0.15):  # each month is its own
            by_month = rng.normal(0, size * rng.uniform(0.1, 0.6), (series, 12))
            # One or two may stand out, as December does in a shop.
            by_month[:, rng.integers(12, size=2)] += rng.normal(0.3, 0.7, 2) * self.chance(0.5)
            level += by_month[:, month]
        return level

    def changes(self, rates: Array) -> None:
        """Steps, trends, waves, launches, stops and pauses."""
        rng, day, rarity = self.rng, self.day, 0.35 if self.is_table else 1
        for cells in self.some_cells(0.2 * rarity):
            rates[cells] *= np.where(day < self.recent_day(), np.exp(rng.normal(0, 1)), 1)
        for cells in self.some_cells(0.16 * rarity):
            start, slope = 3 * self.recent_day() - 15 * self.beat, rng.normal(0, 0.02) / self.beat**0.6
            end = self.between(10, 300) * self.beat if self.chance(0.8) else self.recent_day()
            rates[cells] *= np.exp((slope * (np.clip(day, start, max(start, end)) - min(0, end))).clip(-7, 5))
        for cells in self.some_cells(0.14):
            width = self.between(3, 40) * self.beat**0.3
            distance = (day - rng.uniform(-14, 1.5) * width) / width
            rates[cells] *= 1 + self.between(1, 300) * np.exp(-(np.abs(distance) ** rng.uniform(1.2, 2.2)) / 2)
        for cells in self.some_cells(0.1 * rarity):  # a flare
            start = self.recent_day()
            rates[cells] *= 1 + self.between(1, 20) * (day >= start) * np.exp(
                -np.abs(day - start) / self.between(1, 10)
            )
        for share, is_launch in ((0.18, True), (0.24, False)):
            for cells in self.some_cells(share * rarity):
                if self.cells > 1 and not isinstance(cells, slice):
                    start = self.recent_day()
                    end = start + self.between(1, 21) * self.beat if self.chance(0.25) else np.inf
                    rates[cells] *= self.between(3, 100) if self.chance(0.25) else 1  # the largest customer
                    rates[cells] *= day >= start if is_launch else (day < start) | (day >= end)

    def lives(self, rates: Array) -> None:
        """In a crowd, cells come and go, and are often busiest at first."""
        rng, shape = self.rng, (self.cells, 1)
        last = self.day[-1] if self.chance(0.75) else self.day[0] * 0.8
        born = np.where(rng.random(shape) < 1.5 * rng.random(), rng.uniform(self.day[0], last, shape), self.day[0])
        age = self.day - born
        rates *= (age >= 0) & (age < rng.exponential(self.between(20, 5000), shape) * self.between(0.2, 5, shape))
        if self.chance(0.5):
            rates *= 1 + self.between(1, 60) * np.exp(-np.abs(age) / self.between(0.3, 40))

    def calendar(self, rates: Array) -> None:
        rng, shape = self.rng, (self.cells, 7)
        date = np.floor(self.day + 1e-6).astype(int) + rng.integers(7)
        week = np.exp(
            rng.normal(0, self.between(0.01, 0.5), 7)
            + rng.normal(0, self.between(0.002, 0.8), shape) * self.chance(0.6)
        )
        if self.chance(0.25):
            week[:, : rng.integers(1, 3)] *= self.chance(0.5) * rng.uniform(0, 0.5)
        if self.chance(0.06):  # each has its own days
            week *= rng.random(shape) < rng.uniform(0.2, 0.9)
        rates *= week[:, date % 7]
        if self.chance(0.25):  # the week's pattern drifts
            drift = self.between(0.02, 0.4) * self.noise(7, self.between(20, 150))
            rates *= np.exp(drift[date % 7, np.arange(len(date))])
        if self.chance(0.04):  # the week's pattern has changed
            change = np.exp(rng.normal(0, self.between(0.3, 5), 7))
            rates *= np.where(self.day < -self.between(14, 120), 1, change[date % 7] / change.mean())
        if self.chance(0.04):  # it comes round every few weeks
            period = rng.integers(9, 45)
            rates *= (np.floor(self.day) + self.between(1, period) // 1) % period < rng.integers(1, 5)
        if self.chance(0.2):  # holidays, of which some keep their date
            is_off = (rng.random(365) < 0.015)[(date % 365.25).astype(int) % 365] | (
                rng.random(date.max() - date[0] + 1) < 0.008
            )[date - date[0]]
            rates[:, is_off] *= rng.uniform(0, 0.7)
        if self.chance(0.08) and self.now * self.pace.days > 400:  # a closed season, which is never far off
            length = rng.uniform(20, 150)
            rates *= (self.day + rng.uniform(-40, length + 40)) % 365.25 > length
        if self.pace.unit is Unit.HOUR:
            is_business = self.chance(0.55)
            noon = (12 if self.chance(0.5) else rng.uniform(0, 24)) - self.now  # many windows start at midnight
            hour = np.arange(24) - noon + rng.normal(0, self.between(0.02, 3), (self.cells, 1))
            sharpness = rng.uniform(2.5, 7) if is_business else rng.uniform(0.2, 2)
            hours = np.exp(sharpness * np.cos(hour * np.pi / 12) + rng.normal(0, self.between(0.01, 0.6), 24))
            hours *= hours.mean(axis=0) > 0.2 * hours.mean() * self.chance(0.3)
            by_day = rng.standard_normal((1 if self.chance(0.5) else self.cells, date[-1] - date[0] + 1))
            rates *= np.exp(self.between(0.02, 0.7) * by_day)[:, date - date[0]]
            steps = np.arange(len(self.day))
            rates *= hours[:, steps % 24] / hours.sum(axis=1, keepdims=True)
            rates *= np.exp(self.between(0.01, 0.4) * self.noise(1, self.between(0.03, 0.4), self.chance(0.6)))
            rates *= np.exp(rng.normal(0, self.between(0.01, 0.4), 168))[steps % 168]

    def draw(self, rates: Array, is_calm: bool) -> Array:
        rng = self.rng
        if not self.is_crowd and self.chance(0.1):  # a timetable
            rates = rates * (self.between(1, 8) / (rates.mean() + 1e-9) if self.chance(0.6) else 1)
            return rng.binomial(np.ceil(rates - 0.05).astype(int), 1 if self.chance(0.5) else rng.uniform(0.9, 1))
        shape = self.between(20 if is_calm or self.is_table else 1, 5000)
        counts = rng.poisson(rates * rng.gamma(shape, 1 / shape, rates.shape))
        if not is_calm and not self.is_table and self.chance(0.4):  # events beget events
            half_life, offspring = self.between(0.2, 15) / self.pace.days, counts
            for _ in range(2):
                due = (
                    faded(offspring.T.astype(float), half_life).T * (1 - 0.5 ** (1 / half_life)) * rng.uniform(0.2, 0.9)
                )
                offspring = rng.poisson(np.roll(due, 1, axis=1) * (rates > 0) * (self.day > self.day[0]))
                counts = counts + offspring
        if not is_calm and self.chance(0.35):  # they come in batches
            cell, step = np.nonzero(counts)
            batch = self.between(0.3, 25) * self.between(0.4, 2.5, self.cells)
            counts[cell, step] += rng.poisson(rng.gamma(counts[cell, step], batch[cell]))
        return counts

    def accidents(self, past: Array) -> None:
        """Spikes and gaps."""
        for cells in self.some_cells(0.22):
            for _ in range(1 + self.rng.poisson(0.3)):
                step = self.now + round(self.recent_day() / self.pace.days)
                past[cells, max(0, step)] *= round(self.between(2, 1000) if self.chance(0.85) else 0)
        if self.pace.unit is Unit.HOUR and self.chance(0.3):  # an event at any hour, even a closed one
            step = max(0, self.now - round(self.between(1, 100)))
            past[:, step] += self.rng.poisson(past.mean(axis=1) * self.between(1, 15))
        if self.chance(0.1) and not self.is_table:
            end = self.recent_day()
            past[:, 1:] *= ~((self.day < end) & (self.day > end - self.between(1, 150)))[1 : self.now]

    def world(self) -> World | None:
        """None if nothing happened."""
        rng, is_calm = self.rng, self.chance(0.3)
        low, high = (
            (0.001, 0.2) if self.is_crowd else (2, 1e6) if self.is_table else (0.1, 1e4 if self.chance(0.5) else 100)
        )
        sizes = rng.normal(0, rng.uniform(0, 1.8) * self.chance(0.8), (self.cells, 1))
        strength = 0 if is_calm else self.between(0.05, 1.2)
        levels = sizes + self.movement(1, strength * self.chance(0.8))
        if not (self.is_crowd and is_calm):
            levels = levels + self.movement(self.cells, strength * self.between(0.2, 1))
        rates = self.between(low, high) * np.exp(levels.clip(-12, 6))
        if not self.is_crowd:
            self.changes(rates)
        elif not is_calm:
            self.lives(rates)
        if not is_calm and self.chance(0.12):  # absences
            rates *= self.noise(self.cells, self.between(1, 20) * self.beat) > rng.uniform(-2, 0.3)
        if not self.is_table:
            self.calendar(rates)
        counts = self.draw(np.minimum(rates, 1e9), is_calm)
        self.accidents(counts[:, : self.now])

        values, is_amount = counts.astype(float), self.chance(0.2)
        if is_amount:
            cell, step = np.nonzero(counts)
            tail = self.between(0.02, 1.3) if self.chance(0.75) else rng.uniform(1.3, 2.8)  # as of insurance claims
            spread = np.sqrt(np.log1p(np.expm1(tail**2) / counts[cell, step]))
            prices = self.between(1, self.between(1.1, 1e4), self.cells)
            values[cell, step] *= prices[cell] * rng.lognormal(-(spread**2) / 2, spread)
        step, cell = np.nonzero(counts[:, : self.now].T)
        if not len(step):
            return None
        return World(
            self._log(cell, step, counts, values if is_amount else None),
            values[:, self.now :],
            is_amount,
            self.troubled,
        )

    def _log(self, cell: Array, step: Array, counts: Array, amounts: Array | None) -> Log:
        start = int(step[0])
        first = (
            int(self.rng.integers(20)) * (24 if self.pace.unit is Unit.HOUR else self.pace.size)
            + start * self.pace.size
        )
        grid, pooled = Grid(Clock(self.pace.unit), self.pace.size, first, points=True), np.zeros_like(cell)
        return Log(
            Triples(cell + 1, pooled, pooled),
            step - start,
            grid.start_of(step - start),
            counts[cell, step],
            None if amounts is None else amounts[cell, step].astype(np.float32),
            np.union1d(step, self.now - 1) - start,
            [""] * (self.cells + 1),
            [""],
            ("subject",),
            None,
            grid,
            len(step),
        )
