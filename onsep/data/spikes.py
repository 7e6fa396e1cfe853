"""Taming spikes, so that one wild step cannot pass for a level or a season."""

import numpy as np

from ..base.arrays import Array

_MAX_RISE = 3  # over the largest of the values before
_MIN_VALUES_BEFORE = 8
_VALUES_COMPARED = 512  # over a year of days, so a yearly peak is believed the second time


def tamed(values: Array, ranks: Array) -> Array:
    """Each value, up to a few times the largest before it in its series. `ranks` count from 0 in each series."""
    rows = np.flatnonzero(ranks > 0)
    largest, ranks, span = values[rows - 1], ranks[rows], 1
    while span < min(_VALUES_COMPARED, ranks.max(initial=0)):
        largest[span:] = np.maximum(largest[span:], largest[:-span] * (ranks[span:] > span))
        span *= 2
    result = values.copy()
    result[rows] = np.where(ranks < _MIN_VALUES_BEFORE, values[rows], np.minimum(values[rows], _MAX_RISE * largest))
    return result


def tamed_totals(totals: Array) -> Array:
    """The same for one series with a value for every step."""
    active, result = np.flatnonzero(totals), totals.astype(np.float64)
    result[active] = tamed(result[active], np.arange(len(active)))
    return result
