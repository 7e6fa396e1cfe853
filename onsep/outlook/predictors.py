"""Each cell's chance and count in a window: by the learned model, or by smoothed rates if the log is too short."""

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from ..base.arrays import NONE, Array, distinct, places, starts_of_runs
from ..data.log import Log, Triples
from .candidates import Candidates, find_candidates
from .config import OutlookConfig
from .model import Inputs, Model, Rates
from .partition import Partition
from .past import Replay
from .ranges import USUAL_SHAPES, Estimates, chance_of
from .signals import Cells, SingleEvents

_FEWEST_WINDOWS = 3  # from which a busy cell's own level is read
_PRIOR_CHANGES = 1  # the model's spread counts as so many changes from one window to the next
_LEAST_OVERDISPERSION = 0.004
_LEAST_DISCOUNT, _MOST_DISCOUNT = 0.3, 0.9
_NEVER_SEEN = 0.02  # the count of a cell without events
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


class Predictor(Protocol):
    """The future as seen from one origin."""

    @property
    def likely_events(self) -> Triples:
        """The single events that are worth listing."""

    @property
    def known_events(self) -> Triples:
        """Those that have happened."""

    def estimate(self, partition: Partition, keys: Array, length: int) -> Estimates:
        """For the sorted and distinct `keys`, in a window of that `length`."""


class LearnedPredictor:
    def __init__(self, model: Model, log: Log, origin: int, country_of: Array, config: OutlookConfig) -> None:
        self._model, self._country_of, self._config = model, country_of, config
        self._past = Replay(log.between(model.start, None), model.scales, config).before(origin)

    @cached_property
    def likely_events(self) -> Triples:
        return self._past.finest.groups_of(self._candidates.keys)

    @property
    def known_events(self) -> Triples:
        return self._past.triples

    def estimate(self, partition: Partition, keys: Array, length: int) -> Estimates:
        model, shares = self._model, self._model.scales.shares(length)
        # The likely events set a floor under every cell that holds them.
        cell_of = places(keys, partition.keys(self.likely_events))
        inside = np.flatnonzero(cell_of != NONE)
        own_hazard, own_count = (part[inside] @ shares for part in self._event_rates)
        hazard, expected = np.zeros(len(keys)), np.zeros(len(keys))
        np.maximum.at(hazard, cell_of[inside], own_hazard)
        np.add.at(expected, cell_of[inside], np.maximum(own_count, chance_of(own_hazard)))

        others = np.flatnonzero((hazard == 0) | ~partition.is_one_event(keys))
        if len(others):
            cells = Cells(self._past, model.transitions, partition, keys[others])
            found = model.networks.of_cells(Inputs.of(cells), self._config)
            hazard[others] = np.maximum(hazard[others], found.hazards @ shares)
            expected[others] = np.maximum(expected[others], found.counts @ shares)
        chance = chance_of(hazard)
        estimates = Estimates.of(chance, np.maximum(expected, chance), model.shapes[np.flatnonzero(shares)[-1]])
        return self._steadied(estimates, partition, keys, length)

    @cached_property
    def _candidates(self) -> Candidates:
        return find_candidates(self._past, self._model.transitions)

    @cached_property
    def _event_rates(self) -> Rates:
        """Of all the likely events at once, so that no question can change their rounding."""
        events = SingleEvents(self._past, self._model.transitions, self._candidates.keys, self._country_of)
        return self._model.networks.of_events(Inputs.of(events), self._config)

    def _steadied(self, estimates: Estimates, partition: Partition, keys: Array, length: int) -> Estimates:
        """With the counts and ranges of busy cells drawn toward those of their own latest windows. The chances stay."""
        log, origin, config = self._past.log, self._past.origin, self._config
        windows = min(config.busy_windows, (origin - int(log.time[0])) // length)
        busy = np.flatnonzero(estimates.expected > config.busy_count)
        if windows < _FEWEST_WINDOWS or not len(busy):
            return estimates
        lately = log.between(origin - windows * length, None)
        cell = places(keys[busy], partition.keys(lately.triples))
        slot = np.where(cell == NONE, 0, 1 + cell * windows + (origin - lately.time - 1) // length)
        counts = np.bincount(slot, lately.count, len(busy) * windows + 1)[1:].reshape(-1, windows)

        # A cell must be busy by both accounts, or a single burst would pass for its level.
        excess = np.maximum(np.minimum(np.median(counts, axis=1), estimates.expected[busy]) - config.busy_count, 0)
        trust = excess / (excess + config.half_trusted)
        level = np.average(counts, axis=1, weights=config.fading ** np.arange(windows))
        expected, shapes = estimates.expected.copy(), estimates.shapes.copy()
        expected[busy] += trust * (level - expected[busy])
        # The overdispersion is 1 / shape: the relative size of the changes, beyond a Poisson distribution's variance.
        means = np.maximum(counts[:, 1:] + counts[:, :-1], 1) / 2
        own = ((np.diff(counts) ** 2 - means) / means**2).mean(axis=1)
        trust *= (windows - 1) / (windows - 1 + _PRIOR_CHANGES)
        shapes[busy] = 1 / ((1 - trust) / shapes[busy] + trust * np.maximum(own, _LEAST_OVERDISPERSION))
        return Estimates(estimates.chance, expected, shapes)


class SmoothedPredictor:
    """Each cell's own rate, discounted for luck."""

    def __init__(self, log: Log, origin: int) -> None:
        self._log, finest = log, Partition.finest(log)
        self._steps = math.ceil((origin - int(log.time[0])) / log.cadence.interval)
        keys, counts = np.unique(finest.keys(log.triples), return_counts=True)
        self.likely_events = self.known_events = finest.groups_of(keys)
        # Absolute discounting: the more events were seen only once, the less one sighting says.
        once, twice = (counts == 1).sum(), (counts == 2).sum()
        self._discount = np.clip((once + 1) / (once + 2 * twice + 2), _LEAST_DISCOUNT, _MOST_DISCOUNT)

    def estimate(self, partition: Partition, keys: Array, length: int) -> Estimates:
        log, window = self._log, length / self._log.cadence.interval
        cell = places(keys, partition.keys(log.triples))
        inside = cell != NONE
        since_start = (log.time - log.time[0]) // log.cadence.interval
        step = distinct(since_start).searchsorted(since_start[inside])
        busy_steps = np.bincount(distinct(cell[inside] << 32 | step) >> 32, minlength=len(keys))
        # A beta distribution for the chance of an event in a step, and from it the chance of none in the window.
        counts, row = np.unique(busy_steps, return_inverse=True)
        hits, misses = self._discounted(counts), self._steps - counts + 1
        log_none = _log_gamma(misses + window) - _log_gamma(misses)
        log_none -= _log_gamma(hits + misses + window) - _log_gamma(hits + misses)
        # A few steps cannot show that a wide cell is sure, but its many pairs can: each is a separate sighting.
        pair = Partition.finest(log).pair_keys(log.triples)[inside]
        order = np.lexsort((step, pair, cell[inside]))
        sightings = cell[inside][order][starts_of_runs(cell[inside][order], pair[order], step[order])]
        by_pairs = self._discounted(np.bincount(sightings, minlength=len(keys))) * np.log1p(window / self._steps)
        chance = chance_of(np.maximum(-log_none[row], by_pairs))
        expected = self._discounted(np.bincount(cell[inside], log.count[inside], len(keys))) * window / self._steps
        return Estimates.of(chance, np.maximum(expected, chance), USUAL_SHAPES)

    def _discounted(self, counts: Array) -> Array:
        return np.asarray(np.maximum(counts - self._discount, _NEVER_SEEN))
