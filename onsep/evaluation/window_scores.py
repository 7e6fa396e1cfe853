"""Scoring chances, counts and amounts against what happened in a window."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, largest
from ..data.fields import AMOUNT, COUNT
from ..outlook import LEVEL

OUTLOOK = "outlook"
LISTED, LEADERS = 10_000, 100  # forecasts that average precision and precision look at
LIKELY = 0.1  # calibration is judged above this chance
_MIN_CHANCE, _MIN_EXPECTED = 1e-6, 0.01
_MEANS = ("brier", "log_score", "coverage", "interval_score", "deviance", "count_error", "amount_error")
PAIRED = ("average_precision", "precision@100", *_MEANS, "amount_deviance")


class Truth(NamedTuple):
    actual: dict[str, Array]  # by measure, then by row
    reached: Array  # by row: its threshold, which is one event unless another was set
    happened: int  # how many cells did, rows or not


class Said(NamedTuple):
    """By row."""

    order: Array
    chance: Array
    expected: Array
    low: Array
    high: Array
    amount: Array | None


class WindowScores(NamedTuple):
    figures: Array  # by PAIRED; NaN where there is nothing to score
    likely: Array  # (rows above LIKELY, 3): the chance, whether it happened, and whether the range held


def score_window(truth: Truth, rows: Array, known: Array, said: Said) -> WindowScores:
    """`said` is for `rows` of the truth. Of those, `known` had happened before.

    Only they get the mean scores, since every method can speak of them.
    """
    counts, reached = truth.actual[COUNT][rows], truth.reached[rows]
    amounts = truth.actual[AMOUNT][rows] if AMOUNT in truth.actual else np.full(len(rows), math.nan)
    said_amounts = amounts * math.nan if said.amount is None else said.amount
    listed = largest(said.order, LISTED)
    hits = reached[listed[np.argsort(-said.order[listed], kind="stable")]]
    ranking = [math.nan] * 2
    if truth.happened:  # precision means nothing in a window without events
        ranking = [
            (hits.cumsum()[hits] / (np.flatnonzero(hits) + 1)).sum() / truth.happened,
            hits[:LEADERS].sum() / LEADERS,
        ]
    outside = (np.maximum(said.low - counts, 0) + np.maximum(counts - said.high, 0)) * 2 / (1 - LEVEL / 100)
    scores = [
        (said.chance - reached) ** 2,
        -np.log(np.maximum(np.where(reached, said.chance, 1 - said.chance), _MIN_CHANCE)),
        outside == 0,
        said.high - said.low + outside,
        _deviance(counts, said.expected),
        np.abs(said.expected - counts),
        np.abs(said_amounts - amounts),
        _deviance(amounts, said_amounts),
    ]
    means = [score[known].mean() if len(known) else math.nan for score in scores]
    likely = np.stack([said.chance, reached, outside == 0], axis=1)[said.chance > LIKELY]
    return WindowScores(np.array([*ranking, *means]), likely)


def _deviance(actual: Array, expected: Array) -> Array:
    """Poisson's. An amount below 0 counts as 0."""
    actual, expected = np.maximum(actual, 0), np.maximum(expected, _MIN_EXPECTED)
    return np.asarray(2 * (actual * np.log(np.maximum(actual, 1e-9) / expected) - actual + expected))
