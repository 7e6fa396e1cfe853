"""The outlook for a log that is too short to learn from: each cell's own rate, discounted for luck."""

import math

import numpy as np

from .grain import Grain
from .log import NONE, Array, Log, distinct, places, starts_of_runs
from .model import chance_of
from .ranges import USUAL_SHAPES, Estimates

_LEAST_DISCOUNT, _MOST_DISCOUNT = 0.3, 0.9
_NEVER_SEEN = 0.02  # the count of a cell without events
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


class SmoothedView:
    def __init__(self, log: Log, origin: int) -> None:
        self._log, finest = log, Grain.finest(log)
        self._ticks = (origin - int(log.time[0])) // log.tick
        keys, counts = np.unique(finest.keys(log.triples), return_counts=True)
        self.likely_events = self.known_events = finest.groups_of(keys)
        # Absolute discounting: the more events were seen only once, the less one sighting says.
        once, twice = (counts == 1).sum(), (counts == 2).sum()
        self._discount = np.clip((once + 1) / (once + 2 * twice + 2), _LEAST_DISCOUNT, _MOST_DISCOUNT)

    def estimate(self, grain: Grain, keys: Array, length: int) -> Estimates:
        log, window = self._log, length / self._log.tick
        cell = places(keys, grain.keys(log.triples))
        inside = cell != NONE
        step = distinct(log.time).searchsorted(log.time[inside])
        busy_ticks = np.bincount(distinct(cell[inside] << 32 | step) >> 32, minlength=len(keys))
        # A beta distribution for the chance of an event in a tick, and from it the chance of none in the window.
        counts, row = np.unique(busy_ticks, return_inverse=True)
        hits, misses = self._discounted(counts), self._ticks - counts + 1
        log_none = _log_gamma(misses + window) - _log_gamma(misses)
        log_none -= _log_gamma(hits + misses + window) - _log_gamma(hits + misses)
        # A few ticks cannot show that a wide cell is sure, but its many pairs can: each is a separate sighting.
        pair = Grain.finest(log).pair_keys(log.triples)[inside]
        order = np.lexsort((step, pair, cell[inside]))
        sightings = cell[inside][order][starts_of_runs(cell[inside][order], pair[order], step[order])]
        by_pairs = self._discounted(np.bincount(sightings, minlength=len(keys))) * np.log1p(window / self._ticks)
        chance = chance_of(np.maximum(-log_none[row], by_pairs))
        expected = self._discounted(np.bincount(cell[inside], minlength=len(keys))) * window / self._ticks
        return Estimates.of(chance, np.maximum(expected, chance), USUAL_SHAPES)

    def _discounted(self, counts: Array) -> Array:
        return np.asarray(np.maximum(counts - self._discount, _NEVER_SEEN))
