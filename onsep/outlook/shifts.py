"""Cells whose rate has shifted as it never did before: they began, stopped, or moved to another level.

Weights that were learned from a steady past cannot be ready for that, so the rate since the shift bounds the forecast.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from .cells import Cells
from .config import OutlookConfig
from .model import Rates
from .partition import Level
from .past import Past
from .ranges import Spreads

_EDGES = np.unique(np.round(1.2 ** np.arange(-4, 34))).astype(np.int64)  # of the bins, in weeks before the origin
_FEWEST_AFTER, _FEWEST_BEFORE = 2, 4  # bins
_LEAST_ODDS = 1e-4  # of a shift that is followed at all
_LEAST_DAYS = 6  # with events
_STEADIEST = 0.5  # as a share of a Poisson distribution's
_EVENTS_IN_SILENCE = 0.1  # that a cell which has stopped is credited with
_SHARE_GROWTH = 1.5  # how many times its largest past share of a group a cell may come to have
_LEAST_WORTH = 0.1  # of a bin that counts, beside a usual week


class Shifts(NamedTuple):
    """By cell, for the likeliest shift."""

    odds: Array  # that there was one
    age: Array  # in exposure
    bound: Array  # the least rate that suits a rise, or the most that suits a fall
    is_rise: Array


def following_shifts(cells: Cells, rates: Rates, spreads: Spreads) -> Rates:
    """The same, but for forecasts that lag behind a shift of the cell's, or behind a fall of one of its groups."""
    terms = spreads.at(_week(cells.past), cells.past.scales.edges).of_counts
    levels = dict.fromkeys([cells.level, *cells.groups, ()])
    own, *wider = (_factors(cells, rates.counts, level, terms) for level in levels)
    factor = np.where(own > 1, own, np.min([own, *wider], axis=0))
    amounts = None if rates.amounts is None else rates.amounts * factor
    return Rates(rates.hazards * factor, rates.counts * factor, amounts)


def _factors(cells: Cells, rates: Array, level: Level, terms: Array) -> Array:
    """(cells, horizons): how far the shifts at `level`, which is theirs or a wider one, move the cells' rates."""
    past, wider, is_own = cells.past, cells.wider(level), level == cells.level
    tested = np.flatnonzero((wider.days[-1] >= _LEAST_DAYS) & cells.own.is_known)
    distinct, place = np.unique(past.cells_of(level, cells.triples.take(tested)), return_inverse=True)
    shifts = Shifts._make(column[place] for column in _shifts_of(past, level, distinct, terms))
    share = 1 if is_own else _SHARE_GROWTH * (cells.own.counts / (wider.counts + 1e-12)).max(axis=0)[tested]
    moving = np.flatnonzero((shifts.odds > _LEAST_ODDS) & (is_own | ~shifts.is_rise))
    odds, age, bound, is_rise = (column[moving, None] for column in shifts._replace(bound=shifts.bound * share))
    moved = tested[moving]

    # The forecasts, as rates in the log's exposure over the time since the shift.
    own_worth = np.broadcast_to(cells.behind, (len(past.behind), len(cells))) / (past.behind[:, None] + 1e-12)
    scale = np.minimum(past.scales.half_lives.searchsorted(age / 2), len(past.behind) - 1)
    said = rates[moved] * own_worth[scale, moved[:, None]] + 1e-12
    needed = np.where(is_rise, np.maximum(bound / said, 1), np.minimum(bound / said, 1))
    factors = np.ones(rates.shape, np.float32)
    factors[moved] = (1 + odds * needed) / (1 + odds)
    return factors


def _week(past: Past) -> int:
    """In steps, or what plays its part."""
    return next((round(own.length) for own in past.calendar.cycles if own.slots == 7), math.ceil(past.scales.unit))


def _shifts_of(past: Past, level: Level, cells: Array, terms: Array) -> Shifts:
    ages = _week(past) * _EDGES
    edges = past.origin - ages[ages <= past.origin - past.log.time[0]]
    exposure = -np.diff(past.calendar.elapsed[edges])
    bins = np.flatnonzero(exposure > _LEAST_WORTH * _week(past))
    if len(bins) <= _FEWEST_AFTER + _FEWEST_BEFORE:
        nothing = np.zeros(len(cells))
        return Shifts(odds=nothing, age=nothing, bound=nothing, is_rise=nothing > 0)
    counts = -np.diff(past.ledger.series(level).counts_before(cells, edges))
    return find_shifts(counts[:, bins], exposure[bins], terms, past.config)


def find_shifts(counts: Array, exposure: Array, terms: Array, config: OutlookConfig) -> Shifts:
    """Each bin is tried as the one that holds the shift, and left out.

    `counts` is (cells, bins), the latest first. `terms` are those of the level's spread in a week.
    """
    events, worth = counts.cumsum(axis=1), exposure.cumsum()
    split = np.arange(_FEWEST_AFTER, len(exposure) - _FEWEST_BEFORE)
    events_after, worth_after = events[:, split - 1], worth[split - 1]
    events_before = events[:, -1:] - events[:, split]
    worth_before = worth[-1] - worth[split]

    one_rate = _log_likelihood(events_after + events_before, worth_after + worth_before)
    two_rates = _log_likelihood(events_after, worth_after) + _log_likelihood(events_before, worth_before)
    by_bin = _log_likelihood(counts, exposure)
    own_rates = by_bin.sum(axis=1, keepdims=True) - by_bin[:, split]
    dispersion = np.maximum(2 * (own_rates - two_rates) / (len(exposure) - 3), _STEADIEST)
    # Where a level's cells often flare up and fade, another flare is no shift, however still the cell was before.
    rose = events_after / worth_after > events_before / worth_before
    steady, swings = terms
    dispersion = np.maximum(dispersion, rose * (steady + config.shift_doubt * swings * events_after / split))
    evidence = np.maximum(2 * (two_rates - one_rate), 0) / dispersion

    best = np.arange(len(counts)), evidence.argmax(axis=1)
    age = worth_after[best[1]]
    weights = np.exp2(-2 * worth / age[:, None]) * (worth <= age[:, None])  # the latest bins count most
    rate = ((weights * counts).sum(axis=1) + _EVENTS_IN_SILENCE) / (weights @ exposure)
    margin = 1 + config.shift_margin * np.sqrt(dispersion[best] / (events_after[best] + 1))
    # The latest bin may show that the shift is already over.
    is_rise = rate > (events_before / worth_before)[best]
    noise = np.sqrt(counts[:, 0])
    highest = (counts[:, 0] + noise) / exposure[0]
    lowest = (counts[:, 0] - noise) / exposure[0]
    bound = np.where(is_rise, np.minimum(rate, highest) / margin, np.maximum(rate, lowest) * margin)
    return Shifts((evidence[best] / config.shift_evidence) ** config.shift_sharpness, age, bound, is_rise)


def _log_likelihood(events: Array, exposure: Array) -> Array:
    """Poisson's at the best rate, without the terms that cancel."""
    return np.asarray(events * np.log(np.maximum(events, 1e-9) / exposure))
