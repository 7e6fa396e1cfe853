"""The one distribution behind a row's count, range and chances.

There is no event with the stated chance. Given any, the cube root of the count or the amount is logistic. That has
quantiles in closed form, can be as narrow as a timetable, and has a gamma distribution's shape with longer tails.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

LEVEL = 80  # the percentage of a range, unless another is asked for
SUREST = 0.999
_NEARLY_SURE = (0.95, 0.995)
_DISPERSIONS = (1e-6, 30)
_SCALE_OF_A_DEVIATION = math.sqrt(3) / math.pi


class Distribution(NamedTuple):
    """By cell."""

    chance: Array  # of at least one event
    expected: Array
    dispersion: Array  # about the squared coefficient of variation, given at least one

    def take(self, cells: Array) -> Distribution:
        return Distribution._make(column[cells] for column in self)

    @property
    def given_any(self) -> Array:
        return np.asarray(self.expected / np.maximum(self.chance, 1e-12))

    def scaled(self, factor: Array, doubt: float = 0) -> Distribution:
        """For cells with so many times the events. `doubt` is the dispersion of that factor."""
        chance = chance_of(-np.log1p(-self.chance) * factor)
        return Distribution(chance, self.expected * factor, self.dispersion / np.clip(factor, 0.1, 1) + doubt)

    def expecting(self, expected: Array) -> Distribution:
        return Distribution(np.minimum(self.chance, expected), expected, self.dispersion)

    def quantiles(self, level: float = LEVEL) -> Array:
        """(2, cells): the ends of the range that holds so many percent. They are not rounded."""
        tail = (1 - level / 100) / 2
        above = np.array([[1 - tail], [tail]]) / np.maximum(self.chance, 1e-12)
        location, scale = _cube_root(self.dispersion)
        root = location + scale * np.log(np.maximum(1 / above - 1, 1e-12))
        return np.where(above < 1, self.given_any * np.maximum(root, 1e-4) ** 3, 0)

    def ranges(self, level: float = LEVEL) -> tuple[Array, Array]:
        """The same for a count."""
        ends = self.quantiles(level)
        low, high = np.maximum(ends.round(), ends > 0).astype(np.int64)
        return low, high

    def at_least(self, counts: Array) -> Array:
        return np.asarray(self.chance * self.at_least_given_any(counts))

    def at_least_given_any(self, counts: Array) -> Array:
        return np.where(counts > 1, _logistic(-_score(counts - 0.5, np.maximum(self.given_any, 1), self.dispersion)), 1)

    def at_most(self, counts: Array) -> Array:
        """Chances near 1 are too cautious to say how rare silence is, so there the count's own tail takes over."""
        mean, sureness = np.maximum(self.given_any, 1), np.interp(self.chance, _NEARLY_SURE, (0, 1))
        some, at_zero = (_logistic(_score(count + 0.5, mean, self.dispersion)) for count in (counts, 0 * counts))
        none = (1 - self.chance) ** (1 - sureness) * at_zero**sureness
        return np.asarray(np.where(counts > 0, np.minimum(none + self.chance * some, 1), none))


class Amounts(NamedTuple):
    """By cell: the sum of amounts that may have either sign. What the other sign takes back is taken as known."""

    gross: Distribution  # of the amounts without their signs
    signs: Array  # the net amount, over that

    def take(self, cells: Array) -> Amounts:
        return Amounts(self.gross.take(cells), self.signs[cells])

    @property
    def chance(self) -> Array:
        return self.gross.chance

    @property
    def expected(self) -> Array:
        return np.asarray(self.gross.expected * self.signs)

    def scaled(self, factor: Array, doubt: float = 0) -> Amounts:
        return Amounts(self.gross.scaled(factor, doubt), self.signs)

    def expecting(self, expected: Array) -> Amounts:
        gross = np.divide(expected, self.signs, out=self.gross.expected.copy(), where=self.signs != 0)
        return Amounts(self.gross._replace(expected=np.maximum(gross, 0)), self.signs)

    def ranges(self, level: float = LEVEL) -> tuple[Array, Array]:
        ends = self.gross.quantiles(level)
        low, high = np.sort(np.where(ends > 0, ends - self._taken_back, 0), axis=0)
        return np.where(self.signs < 0, -high, low), np.where(self.signs < 0, -low, high)

    def at_least(self, amounts: Array) -> Array:
        """For amounts above 0."""
        return np.asarray(self.chance * self.at_least_given_any(amounts))

    def at_least_given_any(self, amounts: Array) -> Array:
        return _logistic(-self._score(amounts))

    def at_most(self, amounts: Array) -> Array:
        """Given any event, since it is for the count to say how rare silence is."""
        return _logistic(self._score(amounts))

    @property
    def _taken_back(self) -> Array:
        return np.asarray((1 - np.abs(self.signs)) * self.gross.given_any)

    def _score(self, amounts: Array) -> Array:
        way = np.where(self.signs < 0, -1, 1)
        gross = way * amounts + self._taken_back
        return np.asarray(way * _score(gross, self.gross.given_any + 1e-30, self.gross.dispersion))


def chance_of(hazard: Array) -> Array:
    return np.minimum(-np.expm1(-hazard), SUREST)


def log_loss(actual: Array, mean: Array, dispersion: Array, grain: Array | float) -> Array:
    """Given any event. `grain` is the size of one, or 0 for an amount."""
    half = np.maximum(grain / 2, 0.003 * actual)
    high = _score(actual + half, mean, dispersion)
    low = np.where(actual > 1.5 * grain, _score(actual - half, mean, dispersion), high - 50)
    return np.asarray(_softplus(low) + _softplus(-high) - np.log(-np.expm1(low - high) + 1e-20))


def _cube_root(dispersion: Array) -> tuple[Array, Array]:
    """The location and the scale at which its cube has a mean of 1, by Cardano's formula."""
    variance = np.clip(dispersion, *_DISPERSIONS) / 9
    root = np.cbrt(0.5 + np.sqrt(0.25 + variance * variance * variance))
    return root - variance / root, np.sqrt(variance) * _SCALE_OF_A_DEVIATION


def _score(value: Array, mean: Array, dispersion: Array) -> Array:
    location, scale = _cube_root(dispersion)
    return np.asarray((np.cbrt(value / mean) - location) / scale)


def _softplus(score: Array) -> Array:
    return np.asarray(np.maximum(score, 0) + np.log1p(np.exp(-np.minimum(np.abs(score), 80))))


def _logistic(score: Array) -> Array:
    return np.asarray(np.exp(-_softplus(-score)))
