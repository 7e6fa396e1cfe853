"""Weighing several plain estimates by how a level's own past bore them out."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from .config import OutlookConfig
from .rates import CLASSES

_NEGLIGIBLE = np.float32(1e-12)
_EM_ROUNDS, _NEWTON_ROUNDS, _ACTIVE_SET_ROUNDS = 6, 3, 8
_LEAST_MERIT = 0.003  # beside the best estimate's
_LEAST_AT_START = 0.2  # of the events
_LEAST_KEPT = 0.2  # of a weight, in one round


class Estimators(NamedTuple):
    """By cell."""

    plain: Array  # (cells, estimates)
    by_horizon: Array  # (cells, further estimates, horizons)

    def take(self, rows: Array | slice) -> "Estimators":
        return Estimators(self.plain[rows], self.by_horizon[rows])

    def mixed(self, weights: Array) -> Array:
        mixed = self.plain @ weights[: self.plain.shape[1]] + _NEGLIGIBLE
        for column, weight in enumerate(weights[self.plain.shape[1] :]):
            mixed += self.by_horizon[:, column] * weight
        return np.asarray(mixed)

    def totals(self, by_case: Array) -> Array:
        """(all estimates, horizons): each estimate's sum, with these weights."""
        return np.vstack([self.plain.T @ by_case, np.einsum("ceh,ch->eh", self.by_horizon, by_case)])

    def products(self, by_case: Array) -> Array:
        """(horizons, all estimates, all estimates): the same for each two of them multiplied."""
        rows = (
            np.hstack([self.plain, self.by_horizon[:, :, h]]) * own[:, None] for h, own in enumerate(np.sqrt(by_case).T)
        )
        return np.array([own.T @ own for own in rows], np.float64)


class Outcomes(NamedTuple):
    """(cases, horizons)."""

    exposure: Array
    happened: Array

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes(self.exposure[rows], self.happened[rows])


class Mix(NamedTuple):
    weights: Array  # (CLASSES, estimates, horizons), none of them negative

    @classmethod
    def everywhere(cls, weights: Array, horizons: int) -> "Mix":
        return cls(np.tile(weights[:, None], (CLASSES, 1, horizons)))

    @classmethod
    def fit(cls, estimators: Estimators, classes: Array, outcomes: Outcomes, config: OutlookConfig) -> "Mix":
        """The level's weights are drawn toward each estimate's own merit, and each class's toward the level's."""
        start = _by_merit(estimators, outcomes, config.merit_power)
        shared = _fitted(start, estimators, outcomes, config.mix_spread, config)
        by_class = []
        for own in (np.flatnonzero(classes == number) for number in range(CLASSES)):
            by_class.append(_fitted(shared, estimators.take(own), outcomes.take(own), config.class_spread, config))
        return cls(np.array(by_class))

    def __call__(self, estimators: Estimators, classes: Array) -> Array:
        """(cells, horizons)."""
        mixed = np.empty((len(classes), self.weights.shape[2]), np.float32)
        for number, weights in enumerate(self.weights):
            own = np.flatnonzero(classes == number)
            mixed[own] = estimators.take(own).mixed(weights)
        return mixed


def _by_merit(estimators: Estimators, outcomes: Outcomes, power: float) -> Array:
    """(all estimates, horizons): weights that add up to 1, and fall with the error that each would make alone."""
    count = estimators.plain.shape[1] + estimators.by_horizon.shape[1]
    even = np.full((count, outcomes.exposure.shape[1]), 1 / count, np.float32)
    exposure, happened = outcomes
    precision = 1 / (estimators.mixed(even) * exposure + 1)
    squares = np.diagonal(estimators.products(precision * exposure**2), axis1=1, axis2=2).T
    errors = squares - 2 * estimators.totals(precision * exposure * happened) + (precision * happened**2).sum(axis=0)
    errors = np.maximum(errors, 0) + 1e-3
    merit = (errors.min(axis=0) / errors) ** power + _LEAST_MERIT
    return np.asarray(merit / merit.sum(axis=0), np.float32)


def _fitted(start: Array, estimators: Estimators, outcomes: Outcomes, spread: float, config: OutlookConfig) -> Array:
    """By Poisson likelihood, with a prior under which each weight lies within about `spread` of its start."""
    exposure, happened = outcomes
    if not len(exposure):
        return start
    # Expectation maximisation finds each estimate's order of size safely, but is slow to choose among like ones.
    weights, said = start, estimators.totals(exposure)
    # A start that expects next to nothing must not outweigh events that did happen.
    at_start = np.maximum((start * said).sum(axis=0), _LEAST_AT_START * happened.sum(axis=0))
    held = config.mix_prior * (said + _NEGLIGIBLE) / (at_start + _NEGLIGIBLE)
    for _ in range(_EM_ROUNDS):
        earned = weights * estimators.totals(happened / estimators.mixed(weights))
        weights = ((earned + held * start) / (said + held + _NEGLIGIBLE)).astype(np.float32)
    centre = weights.T.astype(np.float64)
    for _ in range(_NEWTON_ROUNDS):
        rate = estimators.mixed(weights)
        expected = rate * exposure
        squares = ((happened - expected) ** 2 / (expected + 1)).sum(axis=0)
        scatter = (squares + 1) / ((expected / (expected + 1)).sum(axis=0) + 1)  # beside a Poisson distribution's
        firmness = (scatter / spread**2)[:, None] + held.T / (centre + _NEGLIGIBLE)
        curvature = estimators.products(exposure / rate) + firmness[:, :, None] * np.eye(len(weights))
        pull = estimators.totals(happened / rate).T + firmness * centre
        weights = _bounded_below(curvature, pull, _LEAST_KEPT * weights.T).T.astype(np.float32)
    return weights


def _bounded_below(curvature: Array, pull: Array, least: Array) -> Array:
    """For each horizon, the x no lower than `least` that minimises x.curvature.x / 2 - pull.x."""
    pull = pull - (curvature @ least[:, :, None])[:, :, 0]
    is_free = np.ones(pull.shape, np.bool_)
    above = np.zeros(pull.shape)
    identity = np.eye(pull.shape[1])
    for round_ in range(_ACTIVE_SET_ROUNDS):
        system = np.where(is_free[:, :, None] & is_free[:, None, :], curvature, identity)
        above = np.linalg.solve(system, (pull * is_free)[:, :, None])[:, :, 0]
        would_rise = pull > (curvature @ above[:, :, None])[:, :, 0]
        is_free = np.where(is_free, above > 0, would_rise & (round_ < _ACTIVE_SET_ROUNDS // 2))
    return np.asarray(least + np.maximum(above, 0))
