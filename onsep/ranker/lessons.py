"""From what the scans found to what the network reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .prior import LEAST_PRIOR, SOMEONE_ELSE
from .records import NOBODY, SOMEONE_ELSE_PLACE, Array, Batch
from .signals import GAINS, PRIOR_COLUMN, SUMMED_COLUMNS

SUMMARY_COLUMNS = 2 * SUMMED_COLUMNS
_IMPOSSIBLE = np.float32(-1e4)  # a log weight


class Lesson(NamedTuple):
    """A batch as the network reads it, by query and then by candidate."""

    signals: Array
    summary: Array  # of all of a query's candidates: each summed signal's sum and maximum
    prior: Array  # log weights
    bags: Array
    weights: Array
    query_bags: Array
    query_weights: Array
    hits: Array
    chances: Array


def prepare(batch: Batch, left_out: Sequence[int] = ()) -> Lesson:
    """`left_out` lists columns to hide from the network. The prior has used them all the same."""
    prior = np.log(batch.columns[..., PRIOR_COLUMN] + np.float32(LEAST_PRIOR))
    prior[batch.candidates == NOBODY] = _IMPOSSIBLE
    prior[:, SOMEONE_ELSE_PLACE] = np.log(SOMEONE_ELSE)
    if left_out:
        batch.columns[..., left_out] = 0
        batch.summary[..., [column for column in left_out if column < SUMMED_COLUMNS]] = 0
    summary = _squash(batch.summary).reshape(-1, 1, SUMMARY_COLUMNS)
    bags = batch.bags, batch.weights, batch.query_bags, batch.query_weights
    return Lesson(_squash(batch.columns), summary, prior, *bags, batch.hits, batch.chances)


def loss_gradient(lesson: Lesson, weights: Array) -> Array:
    """Of the answers' mean log loss, with respect to the logarithms of the candidates' `weights`.

    A sampled rival stands for 1 / its chance of them. In its own softmax an answer is weighted in the same way,
    as if it had been sampled too. That leaves no bias in the probabilities, however small the sample is.
    """
    hits = lesson.hits
    stands_for = np.where(hits > 0, hits, 1 / lesson.chances)
    stands_for[:, SOMEONE_ELSE_PLACE] = 1
    as_rival, own_extra = stands_for * weights, (1 / lesson.chances - 1) * weights
    pulls = hits / (as_rival.sum(axis=1, keepdims=True) + own_extra)
    gradient: Array = (as_rival * pulls.sum(axis=1, keepdims=True) + own_extra * pulls - hits) / hits.sum()
    return gradient


def _squash(values: Array) -> Array:
    values = values * GAINS[: values.shape[-1]]
    values += 1
    np.log(values, out=values)
    return values
