"""The range of a count. There is none with the stated chance; else one, and a negative binomial number more."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

LOW, HIGH = 0.1, 0.9
SUREST = 0.999
_SIZES = np.array([0.5, 2, 8, 32, 128, 512])  # the bounds of the classes of mean that each get their own shape
_SHAPES = np.geomspace(0.25, 40, 12)  # the larger, the nearer to a Poisson distribution
USUAL_SHAPES = np.array([1.0, 1.5, 2, 3, 5, 8, 12])
_PRIOR_WEIGHT = 2  # of the usual shape, in log likelihood for each squared log ratio
_LARGEST_MEAN = 500  # above it, counts are taken in lots


class Estimates(NamedTuple):
    """By cell."""

    chance: Array  # of at least one event
    expected: Array
    shapes: Array  # of the counts' distribution

    @classmethod
    def of(cls, chance: Array, expected: Array, shapes_by_size: Array) -> "Estimates":
        return cls(chance, expected, shapes_by_size[_SIZES.searchsorted(_mean_after_first(chance, expected))])

    def ranges(self, cells: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The LOW and HIGH quantiles."""
        chance, expected, shapes = (column[cells] for column in self)
        return _quantile(chance, expected, shapes, LOW), _quantile(chance, expected, shapes, HIGH)


def chance_of(hazard: Array) -> Array:
    return np.minimum(-np.expm1(-hazard), SUREST)


def fit_shapes(chance: Array, expected: Array, counts: Array) -> Array:
    """The likeliest shape for each class of size. With no cases, it is the usual one."""
    happened = counts > 0
    mean, more = _mean_after_first(chance[happened], expected[happened]), counts[happened].astype(np.int64) - 1
    values, value_of = np.unique(more, return_inverse=True)
    size_class = _SIZES.searchsorted(mean)
    likelihoods = []
    for shape in _SHAPES:
        ways = np.array([math.lgamma(value + shape) - math.lgamma(shape) for value in values.tolist()])
        each = ways[value_of] + shape * np.log(shape / (shape + mean)) + more * np.log(mean / (shape + mean))
        prior = _PRIOR_WEIGHT * np.log(shape / USUAL_SHAPES) ** 2
        likelihoods.append(np.bincount(size_class, each, len(USUAL_SHAPES)) - prior)
    shapes: Array = _SHAPES[np.argmax(likelihoods, axis=0)]
    return shapes


def _mean_after_first(chance: Array, expected: Array) -> Array:
    return np.maximum(expected / np.maximum(chance, 1e-9) - 1, 1e-3)


def _quantile(chance: Array, expected: Array, shapes: Array, level: float) -> Array:
    quantile = np.zeros(len(chance), np.int64)
    rows = np.flatnonzero(1 - chance < level)
    mean = _mean_after_first(chance[rows], expected[rows]).astype(np.float64)
    shape, lot = shapes[rows], np.ceil(mean / _LARGEST_MEAN)
    odds = mean / lot / (shape + mean / lot)
    # What is left of the level once the chance of none, and of each count so far, is taken off.
    probability = chance[rows] * (1 - odds) ** shape
    left, more = level - (1 - chance[rows]) - probability, 0
    while len(rows):
        quantile[rows] = 1 + more * lot
        rows, shape, lot, odds, probability, left = (a[left > 0] for a in (rows, shape, lot, odds, probability, left))
        probability = probability * odds * (more + shape) / (more + 1)
        left, more = left - probability, more + 1
    return quantile
