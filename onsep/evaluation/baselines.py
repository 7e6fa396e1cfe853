"""Baselines for the outlook: counters and seasonal copies, turned into chances by how they did in the last windows."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places
from ..data.exposure import Calendar
from ..data.fields import COUNT
from ..outlook import COMPARED_WINDOWS, SUREST, Distribution, Partition, Projection, earlier_starts, log_loss

_CALIBRATING_WINDOWS = 3
_BINS_PER_LOG = 8
_NEWTON_STEPS, _CUTS = 15, 5
_LARGEST_LOG = 30
_MIN_RATE = 1e-4
_TERMS = list(product((1, 2.5, 7, 20, 100, 0.4, 0.1, 0.01), (0.05, 0.15, 0.4, 1, 0.01, 0)))  # the first is the usual
_DAYS_A_YEAR = 365.25
_CASES_FITTED = 1000
_MIN_MEAN = 0.5  # events in all the windows that a negative binomial is fitted to


class EventsByCell(NamedTuple):
    """A log's rows by cell."""

    keys: Array  # of the cells that have any
    cell: Array  # by row, like the next two
    time: Array
    events: Array  # how many each row stands for, or its amount
    calendar: Calendar
    steps_a_day: float | None

    @classmethod
    def of(cls, projection: Projection, partition: Partition, measure: str = COUNT) -> EventsByCell:
        log = projection.log
        keys, values = partition.keys(log.triples), log.measures[measure]
        inside = keys != NONE
        known = distinct(keys[inside])
        return cls(
            known,
            places(known, keys[inside]),
            log.time[inside],
            values[inside],
            projection.calendar,
            log.grid.steps_a_day,
        )

    def counts(self, start: int | None, stop: int, weights: Array | None = None) -> Array:
        """`weights` are by step."""
        rows = slice(start if start is None else self.time.searchsorted(start), self.time.searchsorted(stop))
        return np.bincount(
            self.cell[rows], self.events[rows] * (1 if weights is None else weights[self.time[rows]]), len(self.keys)
        )


Rate = Callable[[EventsByCell, int, int], Array]  # from an origin and a window's length in steps, a count for each cell


def _weighted(
    weight: Callable[[Array], Array], by_calendar: bool, cells: EventsByCell, origin: int, length: int
) -> Array:
    """`weight` takes ages, in windows of reported time."""
    calendar = cells.calendar
    weights = weight(np.cumsum(calendar.reported[:origin][::-1])[::-1] / length) * (calendar.reported[:origin] > 0)
    behind = calendar.exposure if by_calendar else calendar.reported
    ahead = calendar.factor[origin : origin + length].sum() if by_calendar else length
    return np.asarray(cells.counts(None, origin, weights) * ahead / max(1e-9, weights @ behind[:origin]))


def _halving(half_life: int, ages: Array) -> Array:
    return np.exp2(-np.minimum(ages / half_life, 200))


def _same_time(count: int, cells: EventsByCell, origin: int, length: int) -> Array:
    starts = earlier_starts(cells.calendar, origin, length)[:count].tolist()
    return np.asarray(
        sum((cells.counts(start, start + length) for start in starts), np.zeros(len(cells.keys))) / max(1, len(starts))
    )


def _last_year(cells: EventsByCell, origin: int, length: int) -> Array:
    """On the same weekday. Where that was not reported, it is the latest comparable window."""
    week = max(1, round(7 * (cells.steps_a_day or 0)))
    start = origin - round(_DAYS_A_YEAR * (cells.steps_a_day or 0) / week) * week
    if start + length > origin or not cells.calendar.is_reported(start, start + length):
        return _same_time(1, cells, origin, length)
    return cells.counts(start, start + length)


LAST_WINDOW, INVERSE_AGE = "last window", "1 / (age + window)"
COUNTERS: Mapping[str, Rate] = {
    INVERSE_AGE: partial(_weighted, lambda ages: 1 / (ages + 1), False),
    "all time": partial(_weighted, np.ones_like, False),
    **{f"half-life {n}": partial(_weighted, partial(_halving, n), False) for n in (1, 2, 4, 8, 16)},
    **{f"half-life {n}, by the calendar": partial(_weighted, partial(_halving, n), True) for n in (2, 8, 32)},
}
# What people read off a report. Their counts are scored as they are.
COPIES: Mapping[str, Rate] = {
    LAST_WINDOW: partial(_weighted, lambda ages: (ages <= 1 + 1e-9).astype(np.float64), False),
    "same time last week": partial(_same_time, 1),
    "same time last year": _last_year,
    **{f"same time, mean of {n}": partial(_same_time, n) for n in (4, COMPARED_WINDOWS)},
}


def steps_of(projection: Projection) -> tuple[int, int]:
    """The origin and the length with which a `Rate` is called."""
    start, stop = projection.positions
    return int(start), max(1, math.ceil(stop) - int(start))


def calibrated(rate: Rate, cells: EventsByCell, origin: int, length: int, scores: Array) -> Distribution:
    """For cells with these `scores`, by regressions on the comparable windows just before `origin`."""
    earlier, counts = [np.zeros(0)], [np.zeros(0)]
    for start in earlier_starts(cells.calendar, origin, length)[:_CALIBRATING_WINDOWS].tolist():
        if (known := cells.counts(None, start) > 0).any():
            earlier.append(rate(cells, start, length)[known])
            counts.append(cells.counts(start, start + length)[known])
    score, count = np.concatenate(earlier), np.concatenate(counts)
    # Cells with nearly the same score are taken together, which makes the regressions cheap.
    bins, bin_of = np.unique(np.round(_log(score) * _BINS_PER_LOG).astype(np.int16), return_inverse=True)
    inputs, cases = _inputs(bins / _BINS_PER_LOG), np.bincount(bin_of)
    for_chance = _regress(inputs, cases, np.bincount(bin_of, count > 0), logistic=True)
    for_count = _regress(inputs, cases, np.bincount(bin_of, count), logistic=False)

    def estimates(inputs: Array) -> tuple[Array, Array]:
        chance = np.minimum(_mean(inputs @ for_chance, logistic=True), SUREST)
        return chance, np.maximum(_mean(inputs @ for_count, logistic=False), chance)

    happened = count > 0
    chance, expected = estimates(inputs[bin_of[happened]])
    noise, swing = _dispersion_terms(expected / chance, count[happened])
    chance, expected = estimates(_inputs(_log(scores)))
    return Distribution(chance, expected, noise * chance / expected + swing)


def _dispersion_terms(means: Array, counts: Array) -> tuple[float, float]:
    """The likeliest, for cells that had an event."""
    some = slice(None, None, len(counts) // _CASES_FITTED + 1)
    means, counts = means[some], counts[some]
    return min(_TERMS, key=lambda terms: float(log_loss(counts, means, terms[0] / means + terms[1], 1).sum()))


def negative_binomial_tail(earlier: Array, thresholds: Array) -> Array:
    """Each cell's chance of reaching its threshold, by the mean and the variance of its (cells, windows) counts."""
    from scipy.special import betainc  # it is slow to import

    windows = max(2, earlier.shape[1])
    mean = np.maximum(earlier.sum(axis=1), _MIN_MEAN) / windows
    variance = np.maximum(((earlier - mean[:, None]) ** 2).sum(axis=1) / (windows - 1), mean * 1.001)
    return np.asarray(np.minimum(betainc(thresholds, mean**2 / (variance - mean), 1 - mean / variance), SUREST))


def share_that_reached(earlier: Array, thresholds: Array) -> Array:
    """Of each cell's windows, with half a window added to both sides. It serves amounts, which are not counted."""
    return np.asarray(((earlier >= thresholds[:, None]).sum(axis=1) + 0.5) / (earlier.shape[1] + 1))


def _log(scores: Array) -> Array:
    return np.log(np.maximum(scores, _MIN_RATE))


def _inputs(logs: Array) -> Array:
    """A curve in the score's logarithm, and a level of its own for no score at all."""
    scored = logs > np.log(2 * _MIN_RATE)
    return np.stack([np.ones_like(logs), logs * scored, np.maximum(logs, 0), ~scored], axis=1)


def _mean(linear: Array, logistic: bool) -> Array:
    odds: Array = np.exp(np.clip(linear, -_LARGEST_LOG, _LARGEST_LOG))
    return odds / (1 + odds) if logistic else odds


def _regress(inputs: Array, cases: Array, totals: Array, logistic: bool) -> Array:
    """Newton's method, drawn weakly toward a rate in proportion to the score."""
    guess = np.array([0.0, 1, 0, -4])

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
