"""From what the scans found to what the network reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .prior import SOMEONE_ELSE
from .records import NOBODY, ROWS, Array, Batch
from .signals import COLUMNS, PRIOR_COLUMN

SUMMARY_COLUMNS = 3 * COLUMNS
_KEPT, _DRAWN = 48, 32  # in training: the prior's best candidates, and a sample of the others
_GAIN = np.float32(200)  # signals under 1 / this stay about linear, and larger ones become logarithms
_LEAST_PRIOR = np.float32(1e-5)
_IMPOSSIBLE = np.float32(-1e4)  # a log weight


class Lesson(NamedTuple):
    """A batch as the network reads it, by query and then by candidate."""

    signals: Array
    summary: Array  # of all of a query's candidates: each signal's sum, mean and maximum
    prior: Array  # log weights
    bags: Array
    weights: Array
    query_bags: Array
    hits: Array


def prepare(batch: Batch, left_out: Sequence[int] = ()) -> Lesson:
    """`left_out` lists columns to hide from the network. The prior has used them all the same."""
    prior = np.where(batch.candidates == NOBODY, _IMPOSSIBLE, np.log(batch.columns[..., PRIOR_COLUMN] + _LEAST_PRIOR))
    prior[:, -1] = np.log(SOMEONE_ELSE)
    if left_out:
        batch.columns[..., left_out] = 0
    signals, ones = _squash(batch.columns), np.ones((1, ROWS), np.float32)
    summaries = [_squash(ones @ batch.columns), ones @ signals / ROWS, signals.max(axis=1)[:, None]]
    summary = np.concatenate(summaries, axis=2)
    return Lesson(signals, summary, prior, batch.bags, batch.weights, batch.query_bags, batch.hits)


def thinned(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """A few weighted candidates stand in for the many unlikely ones, which makes training cheap."""
    places = np.arange(ROWS)
    certain = (lesson.hits > 0) | (places < _KEPT) | (places == ROWS - 1)
    certain_count = certain.sum(axis=1, keepdims=True)
    size = min(ROWS, max(_KEPT + _DRAWN, int(certain_count.max()) + _DRAWN // 2))
    stands_for = (ROWS - size) / np.maximum(size - certain_count, 1) + 1
    prior = lesson.prior + np.where(certain, 0, np.log(stands_for)).astype(np.float32)
    certain_first = np.argsort(rng.random(certain.shape) - certain, axis=1)
    chosen = np.arange(len(certain))[:, None], certain_first[:, :size]
    return lesson._replace(
        signals=lesson.signals[chosen],
        prior=prior[chosen],
        bags=lesson.bags[chosen],
        weights=lesson.weights[chosen],
        hits=lesson.hits[chosen],
    )


def _squash(values: Array) -> Array:
    values = values * _GAIN
    values += 1
    np.log(values, out=values)
    return values
