"""Cells whose rate has shifted as it never did before: they began, stopped, or moved to another level.

Weights that were learned from a steady past cannot be ready for that, so the rate since the shift bounds the forecast.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from .cells import Cells
from .model import Rates

_EDGES = np.unique(np.round(1.2 ** np.arange(-4, 34))).astype(np.int64)  # of the bins, in weeks before the origin
_FEWEST_AFTER, _FEWEST_BEFORE = 2, 4  # bins
_LEAST_DAYS = 6  # with events
_STEADIEST = 0.5  # as a share of a Poisson distribution's
_EVENTS_IN_SILENCE = 0.1  # that a cell which has stopped is credited with
_LEAST_WORTH = 0.1  # of a bin that counts, beside a usual week


class Shifts(NamedTuple):
    """By cell, for the likeliest shift."""

    evidence: Array  # what two rates explain beyond one, over the cell's dispersion: an F statistic
    age: Array  # in exposure
    rate: Array  # since then
    error: Array  # of that rate, as a share of it
    is_rise: Array


def following_shifts(cells: Cells, rates: Rates) -> Rates:
    """The same, but for forecasts that lag behind a shift."""
    past, config = cells.past, cells.past.config
    week = next((round(own.length) for own in past.calendar.cycles if own.slots == 7), math.ceil(past.scales.unit))
    edges = past.origin - week * _EDGES[week * _EDGES <= past.origin - past.log.time[0]]
    exposure = -np.diff(past.calendar.elapsed[edges])
    bins, busy = np.flatnonzero(exposure > _LEAST_WORTH * week), np.flatnonzero(cells.own.days[-1] >= _LEAST_DAYS)
    if len(bins) <= _FEWEST_AFTER + _FEWEST_BEFORE or not len(busy):
        return rates
    counts = -np.diff(cells.tallies.series.counts_before(cells.index[busy], edges))
    shifts = find_shifts(counts[:, bins], exposure[bins])

    # The forecast for the coming week, as a rate in the log's exposure over the time since the shift.
    soon = past.ahead()[:, 0] * (past.scales.edges[:-1] < week) + 1e-12
    scale = np.minimum(past.scales.half_lives.searchsorted(shifts.age / 2), len(past.behind) - 1)
    own_worth = np.broadcast_to(cells.behind, (len(past.behind), len(cells)))[scale, busy] / past.behind[scale]
    said = rates.counts[busy] @ (soon / soon.sum()) * own_worth + 1e-12
    margin = 1 + config.shift_margin * shifts.error
    bounded = np.where(shifts.is_rise, np.maximum(said, shifts.rate / margin), np.minimum(said, shifts.rate * margin))
    odds = (shifts.evidence / config.shift_evidence) ** config.shift_sharpness
    factor = np.ones((len(cells), 1), np.float32)
    factor[busy, 0] = (1 + odds * bounded / said) / (1 + odds)
    amounts = None if rates.amounts is None else rates.amounts * factor
    return Rates(rates.hazards * factor, rates.counts * factor, amounts)


def find_shifts(counts: Array, exposure: Array) -> Shifts:
    """`counts` is (cells, bins), the latest first. Each bin is tried as the one that holds the shift, and left out."""
    events, worth = counts.cumsum(axis=1), exposure.cumsum()
    split = np.arange(_FEWEST_AFTER, len(exposure) - _FEWEST_BEFORE)
    events_after, worth_after = events[:, split - 1], worth[split - 1]
    events_before, worth_before = events[:, -1:] - events[:, split], worth[-1] - worth[split]

    one_rate = _log_likelihood(events_after + events_before, worth_after + worth_before)
    two_rates = _log_likelihood(events_after, worth_after) + _log_likelihood(events_before, worth_before)
    by_bin = _log_likelihood(counts, exposure)
    own_rates = by_bin.sum(axis=1, keepdims=True) - by_bin[:, split]
    dispersion = np.maximum(2 * (own_rates - two_rates) / (len(exposure) - 3), _STEADIEST)
    evidence = np.maximum(2 * (two_rates - one_rate), 0) / dispersion

    best = np.arange(len(counts)), evidence.argmax(axis=1)
    age = worth_after[best[1]]
    weights = np.exp2(-2 * worth / age[:, None]) * (worth <= age[:, None])  # the latest bins count most
    rate = ((weights * counts).sum(axis=1) + _EVENTS_IN_SILENCE) / (weights @ exposure)
    error = np.sqrt(dispersion[best] / (events_after[best] + 1))
    # The latest bin may show that the shift is already over.
    is_rise, noise = rate > (events_before / worth_before)[best], np.sqrt(counts[:, 0])
    highest, lowest = (counts[:, 0] + noise) / exposure[0], (counts[:, 0] - noise) / exposure[0]
    rate = np.where(is_rise, np.minimum(rate, highest), np.maximum(rate, lowest))
    return Shifts(evidence[best], age, rate, error, is_rise)


def _log_likelihood(events: Array, exposure: Array) -> Array:
    """Poisson's at the best rate, without the terms that cancel."""
    return np.asarray(events * np.log(np.maximum(events, 1e-9) / exposure))
