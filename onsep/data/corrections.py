"""Counts that say something about other counts: negative ones, which correct, and blank ones, which are unknown."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, group_numbers, starts_of_runs
from .events import UNKNOWN, EventTable

_ROWS_BEFORE_A_BLANK = 14  # whose mean stands in for it: two weeks of days


class Settled(NamedTuple):
    """By row."""

    counts: Array
    amounts: Array | None
    unknown: Array  # these hold the usual figures of their names


def settled(events: EventTable) -> Settled:
    """It reads only the rows that it is given, so a later correction cannot reach an earlier forecast."""
    count, amount = events.counts, None if events.amount is None else np.nan_to_num(events.amount)
    if events.count is None or not (events.count < 0).any():
        return Settled(count, amount, np.zeros(len(events), np.bool_))
    series, unknown = group_numbers(*events.arrays[:3]), events.count == UNKNOWN
    order = np.lexsort((-count, events.exact, series))  # of rows at one time, the corrections come last
    is_first = starts_of_runs(series[order])
    count[order] = _corrected(count[order], is_first)
    count[order] = np.rint(_filled(count[order], unknown[order], is_first))
    if amount is not None:
        amount[order] = _filled(amount[order], (unknown & (amount == 0))[order], is_first)
    return Settled(count, amount, unknown)


def _corrected(counts: Array, is_first: Array) -> Array:
    """A negative count is taken from the latest earlier ones of its series, as far as they reach."""
    series = np.cumsum(is_first) - 1
    running = np.cumsum(counts)
    running -= (running - counts)[is_first][series]
    # Adding this keeps a running minimum from crossing into another series.
    apart = (np.cumsum(np.abs(counts)) - np.abs(counts))[is_first][series]
    running -= np.minimum(np.minimum.accumulate(running - apart) + apart, 0)
    lasting = np.minimum.accumulate((running + apart)[::-1])[::-1] - apart
    return np.asarray(np.where(is_first, lasting, np.diff(lasting, prepend=0)))


def _filled(values: Array, blank: Array, is_first: Array) -> Array:
    """Each blank as the mean of the latest known values of its series, or 0 before the first."""
    known_before = np.cumsum(~blank) - ~blank
    stop = known_before[blank]
    start = np.maximum(stop - _ROWS_BEFORE_A_BLANK, known_before[is_first][np.cumsum(is_first)[blank] - 1])
    sums, filled = np.append(0, np.cumsum(values[~blank])), values.astype(np.float64)
    filled[blank] = (sums[stop] - sums[start]) / np.maximum(stop - start, 1)
    return filled
