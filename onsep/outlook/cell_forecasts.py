"""From cells' expected figures to their ranges, by their level's scatter and by what each has shown itself."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..data.log import Log
from .config import OutlookConfig
from .partition import Partition
from .predictor import Predictor
from .ranges import HIGH, LOW, Estimates, spread_of
from .usual import PastWindows

_NO_SCATTER = 1e-4  # beside the level's
_SPREAD_OF_STEPS = math.sqrt(math.pi) / 2  # a normal variable's standard deviation, over the mean step between draws


class CellForecasts(NamedTuple):
    """By cell."""

    counts: Estimates
    amounts: Estimates | None  # without their signs
    signs: Array  # the net amount, over that
    earlier: Array  # (cells, comparable past windows): the counts
    scatter: Array  # of those, beside its level's

    def take(self, cells: Array) -> "CellForecasts":
        counts = self.counts.take(cells)
        amounts = self.amounts and self.amounts.take(cells)
        return CellForecasts(counts, amounts, self.signs[cells], self.earlier[cells], self.scatter[cells])

    @property
    def usual_counts(self) -> Array:
        return np.asarray(self.earlier.sum(axis=1) / max(1, self.earlier.shape[1]))

    def amount_ranges(self) -> tuple[Array, Array]:
        assert self.amounts
        low, high = (self.amounts.quantile(level) for level in (LOW, HIGH))
        shift = (1 - np.abs(self.signs)) * self.amounts.given_any
        low = np.where(low > 0, low - shift, 0)
        high = np.where(high > 0, high - shift, 0)
        low, high = np.minimum(low, high), np.maximum(low, high)
        return np.where(self.signs < 0, -high, low), np.where(self.signs < 0, -low, high)


def forecast_cells(
    predictor: Predictor, windows: PastWindows, log: Log, partition: Partition, keys: Array
) -> CellForecasts:
    """For the sorted and distinct `keys`."""
    figures, config = predictor.figures(partition, keys), predictor.past.config
    of_counts, of_amounts, (below, above) = predictor.spreads(predictor.level_of(partition))
    chance, earlier = figures.chance, windows.counts(log, partition, keys)
    events = figures.expected / np.maximum(chance, 1e-12)  # given any
    worth = predictor.past.calendar.exposure_between(windows.begins, windows.ends) + 1e-9

    scatter = _own_scatter(earlier / worth, earlier, of_counts, config, is_count=True)
    spread = spread_of(of_counts, events, is_count=True) * scatter
    if earlier.shape[1]:  # a cell that has flared up may die down as quickly
        _, swings = of_counts
        flare = np.maximum(np.log((figures.expected + 1) / (earlier.mean(axis=1) + 1)), 0)
        spread += config.flare_swings * flare * swings
    counts = Estimates(chance, figures.expected, spread, (float(below), float(above)))
    if log.amount is None:
        return CellForecasts(counts, None, np.ones(len(keys)), earlier, scatter)

    sums = windows.counts(log, partition, keys, np.abs(log.amount))
    spread = spread_of(of_amounts, events, is_count=False)
    spread *= _own_scatter(sums / worth, earlier, of_amounts, config, is_count=False)
    signs = figures.net / np.maximum(figures.gross, 1e-30)
    return CellForecasts(counts, Estimates(chance, figures.gross, spread), signs, earlier, scatter)


def _own_scatter(rates: Array, counts: Array, terms: Array, config: OutlookConfig, is_count: bool) -> Array:
    """How many times its level's scatter each cell has shown from one comparable window to the next.

    `rates` and `counts` are (cells, windows). Only neighbours that both had events are compared.
    """
    factor = np.ones(len(rates))
    busy = np.flatnonzero((counts > 0).sum(axis=1) > 1)
    rates, counts = rates[busy], counts[busy]
    both = (counts[:, 1:] > 0) & (counts[:, :-1] > 0)
    weights = both * config.scatter_fading ** np.arange(both.shape[1])
    mean = (rates[:, 1:] + rates[:, :-1]) / 2 + 1e-30
    usual_events = counts.sum(axis=1) / (counts > 0).sum(axis=1)
    events = np.maximum(counts[:, 1:] + counts[:, :-1], usual_events[:, None]) / 2

    seen = (weights * np.abs(np.diff(rates)) / np.sqrt(mean)).sum(axis=1) * _SPREAD_OF_STEPS
    usual = (weights * np.sqrt(spread_of(terms, events, is_count) * mean)).sum(axis=1)
    evidence = weights.sum(axis=1) * (usual > 0)
    ratio = (seen / np.maximum(usual, 1e-30)) ** 2 * config.scatter_gain + _NO_SCATTER
    factor[busy] = ratio ** (evidence / (evidence + config.scatter_prior))
    return factor
