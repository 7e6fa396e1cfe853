"""The range of a count or an amount. There is none with the stated chance, and else a gamma-like number.

Wilson and Hilferty's form of the gamma distribution has quantiles in closed form, and can be as narrow as a timetable.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

LOW, HIGH = 0.1, 0.9
SUREST = 0.999
_NEARLY_SURE = (0.95, 0.995)
_THINNING = 0.1  # of a tail, for each standard deviation; a normal one's is .22
_WIDEST = 4  # squared coefficient of variation, past which the form fails
_NARROWEST = 1e-6
_STEADY = (0, 0.01, 0.04, 0.12, 0.3, 0.6, 1, 1.5, 2.3, 3.5, 6, 10, 20, 50, 150)  # times a Poisson variance
_SWINGS = (0, 0.001, 0.003, 0.01, 0.025, 0.05, 0.1, 0.18, 0.3, 0.5, 0.8, 1.3, 2)  # of the level, squared
_USUAL_COUNTS, _USUAL_AMOUNTS = (1.3, 0.08), (1.5, 0.1)
_LEVELS_FITTED = np.array([LOW, 0.7, HIGH])
_CASES_FITTED, _FEWEST_CASES = 2000, 12
_Z_GRID = np.linspace(-9, 9, 3601)
_NORMAL_TAIL = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _Z_GRID])
_Z_HIGH = float(np.interp(HIGH, _NORMAL_TAIL, _Z_GRID))
_USUAL_TAIL, _TAIL_CASES = 0.6, 5  # its length in standard deviations, and how many cases' worth that is
_LEAST_SCATTER = 0.3  # of a Poisson variance, in a tail: even a timetable has its cancellations


class Estimates(NamedTuple):
    """By cell."""

    chance: Array  # of at least one event
    expected: Array
    spread: Array  # the squared coefficient of variation, given at least one
    tails: tuple[float, float] = (_USUAL_TAIL, _USUAL_TAIL)  # how slowly chances fall below LOW, and above HIGH

    def take(self, cells: Array) -> "Estimates":
        return Estimates(self.chance[cells], self.expected[cells], self.spread[cells], self.tails)

    @property
    def given_any(self) -> Array:
        return np.asarray(self.expected / np.maximum(self.chance, 1e-12))

    def scaled(self, factor: Array) -> "Estimates":
        """For cells with so many times the events."""
        expected, hazard = self.expected * factor, -np.log1p(-self.chance)
        chance = np.minimum(chance_of(hazard * factor), expected)
        return Estimates(chance, expected, self.spread / np.clip(factor, 0.1, 1), self.tails)

    def quantile(self, level: float) -> Array:
        """Not rounded."""
        inner = (level - 1 + self.chance) / np.maximum(self.chance, 1e-12)
        return np.asarray(np.where(inner > 0, self.given_any * _relative_quantile(self.spread, inner), 0))

    def ranges(self) -> tuple[Array, Array]:
        """The LOW and HIGH quantiles of a count."""
        low, high = (
            np.where(level > 1 - self.chance, np.maximum(self.quantile(level).round(), 1), 0) for level in (LOW, HIGH)
        )
        return low.astype(np.int64), high.astype(np.int64)

    def at_least(self, counts: Array) -> Array:
        return np.asarray(self.chance * self.at_least_given_any(counts))

    def at_least_given_any(self, counts: Array) -> Array:
        z = _standard_scores(self.given_any, self.spread, counts - 0.5)
        return np.where(counts > 1, np.where(z > 0, _beyond(z, self.tails[1]), 1 - _beyond(-z, self.tails[0])), 1)

    def at_most(self, counts: Array) -> Array:
        """Chances near 1 are too cautious to say how rare silence is, so there the count's own tail takes over."""
        z = _standard_scores(self.given_any, self.spread, counts + 0.5)
        some = np.where(z < 0, _beyond(-z, self.tails[0]), 1 - _beyond(z, self.tails[1]))
        sureness = np.interp(self.chance, _NEARLY_SURE, (0, 1))
        none = (1 - self.chance) ** (1 - sureness) * some**sureness
        return np.asarray(np.where(counts > 0, np.minimum(none + self.chance * some, 1), none))


class Spreads(NamedTuple):
    """(horizons, 2), for a window that ends with that horizon: a cell's steady scatter, and its level's swings."""

    of_counts: Array
    of_amounts: Array
    tails: Array  # of counts

    @classmethod
    def usual(cls, horizons: int) -> "Spreads":
        return cls(
            np.tile(_USUAL_COUNTS, (horizons, 1)),
            np.tile(_USUAL_AMOUNTS, (horizons, 1)),
            np.full((horizons, 2), _USUAL_TAIL),
        )

    def at(self, length: float, edges: Array) -> "Spreads":
        """For a window of so many steps, with no axis of horizons. `edges` are those of the horizons."""
        return Spreads._make(
            np.array([np.interp(np.log(length), np.log(edges[1:]), term) for term in own.T]) for own in self
        )


def chance_of(hazard: Array) -> Array:
    return np.minimum(-np.expm1(-hazard), SUREST)


def spread_of(terms: Array | tuple[float, float], events: Array, is_count: bool) -> Array:
    """`events` is the expected count, given any. A count cannot vary if it is hardly ever more than one."""
    beyond_one = np.maximum(1 - 1 / np.maximum(events, 1), 0) if is_count else 1
    return np.asarray(beyond_one * (terms[0] / np.maximum(events, 1) + terms[1]))


def fit_spread(events: Array, expected: Array, happened: Array, is_count: bool) -> tuple[float, float]:
    """The terms with the least quantile loss. All are by case, and given that it had an event."""
    if len(events) < _FEWEST_CASES:
        return _USUAL_COUNTS if is_count else _USUAL_AMOUNTS
    some = slice(None, None, len(events) // _CASES_FITTED + 1)
    events, expected, happened = (column[some, None].astype(np.float32) for column in (events, expected, happened))
    z = _normal_quantile(_LEVELS_FITTED).astype(np.float32)
    weights = (expected + 1e-9) ** -0.25

    def loss(terms: tuple[float, float]) -> float:
        quantiles = expected * _cubed(spread_of(terms, events, is_count), z)
        misses = happened - (np.maximum(quantiles, 1) if is_count else quantiles)
        return float((weights * misses * (_LEVELS_FITTED - (misses < 0))).sum())

    steady, swings = min(product(_STEADY[::3], _SWINGS[::3]), key=loss)
    near = [
        grid[max(0, grid.index(best) - 2) : grid.index(best) + 3]
        for grid, best in ((_STEADY, steady), (_SWINGS, swings))
    ]
    return min(product(near[0], near[1]), key=loss)


def fit_tails(events: Array, terms: tuple[float, float], happened: Array) -> tuple[float, float]:
    """The mean distance by which counts fell beyond the range, on each side."""
    spread = spread_of(terms, events, is_count=True)
    sides = (
        -_standard_scores(events, spread, happened + 0.5),
        _standard_scores(events, spread, happened - 0.5)[happened > 1],
    )
    below, above = (z[z > _Z_HIGH] - _Z_HIGH for z in sides)
    lower, upper = (float(own.sum() + _TAIL_CASES * _USUAL_TAIL) / (len(own) + _TAIL_CASES) for own in (below, above))
    return lower, upper


def _standard_scores(mean: Array, spread: Array, counts: Array) -> Array:
    mean = np.maximum(mean, 1)
    ninth = np.clip(spread, _LEAST_SCATTER / mean, _WIDEST) / 9
    return np.asarray((np.cbrt(counts / mean) - 1 + ninth) / np.sqrt(ninth))


def _beyond(z: Array, tail: float) -> Array:
    """Normal within the range, and between that and exponential outside it."""
    further = np.maximum(z - _Z_HIGH, 0)
    outside = (1 - HIGH) * np.exp(-further * (1 + _THINNING * further) / tail)
    return np.where(z > _Z_HIGH, outside, np.interp(-z, _Z_GRID, _NORMAL_TAIL))


def _normal_quantile(level: Array) -> Array:
    return np.asarray(np.interp(level, _NORMAL_TAIL, _Z_GRID))


def _relative_quantile(spread: Array, level: Array) -> Array:
    return _cubed(spread, _normal_quantile(level))


def _cubed(spread: Array, z: Array) -> Array:
    ninth = np.clip(spread, _NARROWEST, _WIDEST) / 9
    root = np.maximum(1 - ninth + z * np.sqrt(ninth), 0)
    return np.asarray(root * root * root)
