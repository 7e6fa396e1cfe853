"""Baselines for the outlook: counters, with their counts turned into chances by how they did in the last windows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places, starts_of_runs
from ..data.log import Log
from .partition import Partition
from .ranges import SUREST, Estimates, fit_shapes

_CALIBRATING_WINDOWS = 3
_BINS_PER_LOG = 8
_NEWTON_STEPS, _CUTS = 15, 5
_LARGEST_LOG = 30
_LEAST_RATE = 1e-4


class EventsByCell(NamedTuple):
    """A log's events by cell."""

    keys: Array  # of the cells that have any
    cell: Array  # by event, like the next
    time: Array
    events: Array  # how many each row stands for

    @classmethod
    def of(cls, log: Log, partition: Partition) -> "EventsByCell":
        keys = partition.keys(log.triples)
        inside = keys != NONE
        return cls(known := distinct(keys[inside]), places(known, keys[inside]), log.time[inside], log.count[inside])

    def counts(self, start: int | None, stop: int, weights: Array | None = None) -> Array:
        rows = slice(start if start is None else self.time.searchsorted(start), self.time.searchsorted(stop))
        return np.bincount(self.cell[rows], self.events[rows] * (1 if weights is None else weights), len(self.keys))


Rate = Callable[[EventsByCell, int, int], Array]  # from an origin and a window's length, a score for each cell


def _weighted(weight: Callable[[Array], Array], cells: EventsByCell, origin: int, length: int) -> Array:
    """`weight` takes ages, in windows."""
    time = cells.time[: cells.time.searchsorted(origin)]
    is_new = starts_of_runs(time)
    return cells.counts(None, origin, weight((origin - time[is_new]) / length)[np.cumsum(is_new) - 1])


def _halving(half_life: int, ages: Array) -> Array:
    return np.exp2(-ages / half_life)


LAST_WINDOW, INVERSE_AGE = "last window", "1 / (age + window)"
COUNTERS: Mapping[str, Rate] = {
    LAST_WINDOW: partial(_weighted, lambda ages: (ages <= 1).astype(np.float64)),
    INVERSE_AGE: partial(_weighted, lambda ages: 1 / (ages + 1)),
    "all time": partial(_weighted, np.ones_like),
    **{f"half-life {n}": partial(_weighted, partial(_halving, n)) for n in (1, 2, 4, 8, 16)},
}


def calibrated(rate: Rate, cells: EventsByCell, origin: int, length: int, scores: Array) -> Estimates:
    """Estimates for cells with these `scores`, by regressions on the windows just before `origin`."""
    earlier, counts = [np.zeros(0)], [np.zeros(0)]
    for start in range(origin - length, origin - (_CALIBRATING_WINDOWS + 1) * length, -length):
        if (known := cells.counts(None, start) > 0).any():
            earlier.append(rate(cells, start, length)[known])
            counts.append(cells.counts(start, start + length)[known])
    score, count = np.concatenate(earlier), np.concatenate(counts)
    # EventsByCell with nearly the same score are taken together, which makes the regressions cheap.
    bins, bin_of = np.unique(np.round(_log(score) * _BINS_PER_LOG).astype(np.int16), return_inverse=True)
    inputs, cases = _inputs(bins / _BINS_PER_LOG), np.bincount(bin_of)
    for_chance = _regress(inputs, cases, np.bincount(bin_of, count > 0), logistic=True)
    for_count = _regress(inputs, cases, np.bincount(bin_of, count), logistic=False)

    def estimates(inputs: Array) -> tuple[Array, Array]:
        chance = np.minimum(_mean(inputs @ for_chance, logistic=True), SUREST)
        return chance, np.maximum(_mean(inputs @ for_count, logistic=False), chance)

    happened = count > 0
    shapes = fit_shapes(*estimates(inputs[bin_of[happened]]), count[happened])
    return Estimates.of(*estimates(_inputs(_log(scores))), shapes)


def _log(scores: Array) -> Array:
    return np.log(np.maximum(scores, _LEAST_RATE))


def _inputs(logs: Array) -> Array:
    """A curve in the score's logarithm, and a level of its own for no score at all."""
    scored = logs > np.log(2 * _LEAST_RATE)
    return np.stack([np.ones_like(logs), logs * scored, np.maximum(logs, 0), ~scored], axis=1)


def _mean(linear: Array, logistic: bool) -> Array:
    odds: Array = np.exp(np.clip(linear, -_LARGEST_LOG, _LARGEST_LOG))
    return odds / (1 + odds) if logistic else odds


def _regress(inputs: Array, cases: Array, totals: Array, logistic: bool) -> Array:
    """Newton's method, drawn weakly toward a rate in proportion to the score."""
    guess = np.array([-1.0, 1, 0, -2])

    def loss(weights: Array) -> float:
        linear = np.clip(inputs @ weights, -_LARGEST_LOG, _LARGEST_LOG)
        normaliser = np.logaddexp(0, linear) if logistic else np.exp(linear)
        return float(cases @ normaliser - totals @ linear + ((weights - guess) ** 2).sum() / 2)

    weights = guess
    for _ in range(_NEWTON_STEPS):
        mean = _mean(inputs @ weights, logistic)
        curvature = (inputs.T * (cases * mean * (1 - mean * logistic))) @ inputs + np.eye(len(guess))
        step = np.linalg.solve(curvature, inputs.T @ (totals - cases * mean) - (weights - guess))
        weights = min((weights + step / 4**cut for cut in range(_CUTS)), key=loss)  # a whole step can overshoot
    return weights
