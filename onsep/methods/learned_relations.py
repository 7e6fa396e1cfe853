"""What one entity will do to another, as `plus` ranks it: counts and rules, weighted as the log's own past says."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.cores import one_blas_thread
from ..base.probability import Floats, shares, softmax
from ..data.history import ENTITY, LINK, OTHER, STEP, History, PairKey, subject_views
from ..data.links import SIDES, link_count, link_of, relation_of
from ..learning.fits import Fits, fit_kind
from .fusion import fit_log_linear
from .relations import common_relations, count_relations, latest_facts

_REFIT_GROWTH = 1.1  # of the log's size
_TRIAL_EVENTS, _TRIAL_SHARE, _TRIAL_CELLS = 8000, 0.4, 2 * 10**6  # at most; cells are events times relations
_RULE_EVENTS, _CAUSES_OF_AN_EVENT = 100_000, 24
_RULE_HALF_LIVES = np.array([1, 7])  # in usual gaps: soon, and later
# What the pair's events foretell by rules counts as this many events: for a fresh one, and divided by age for any.
_FRESH_WEIGHT, _LASTING_WEIGHT = 300, 20
_SATURATION = 0.8  # many causes say little more than a few
_FIRST_WEIGHTS = np.array([1.0, 0, 0, 0, 0, 0, 0])  # which give the plain mix
_WEIGHT_SPREAD = np.array([0.5, 6, 6, 0.3, 1, 1, 3])  # how far a log may be from them
_RELATION_SOURCES = [Path(__file__).with_name(f"{name}.py") for name in ("learned_relations", "relations", "fusion")]


class _Fit(NamedTuple):
    followed: Array  # (half-lives, links, relations): how often a pair's link came before a relation
    weights: Array  # of the features


class LearnedRelations:
    """It is fitted when first asked, on the latest of a fixed ladder of sizes, so it depends on the events alone."""

    def __init__(self, fits: Fits) -> None:
        self._fits, self._steps = fits, 0
        self._fit: _Fit | None = None

    def rank(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        if not keys:
            return []
        (followed, weights), gap = self._fitted(history), history.cadence().usual_gap
        more = len(history.relations) - followed.shape[2]
        followed = np.pad(followed, ((0, 0), (0, link_count(more)), (0, more))) if more else followed
        commons = {time: common_relations(history, time) for time in {key.time for key in keys}}
        return [softmax(weights @ _features(history, key, commons[key.time], gap, followed)) for key in keys]

    def _fitted(self, history: History) -> _Fit:
        rung = _REFIT_GROWTH ** math.floor(math.log(len(history.facts), _REFIT_GROWTH))
        steps = min(history.steps, int(history.starts.searchsorted(rung)))
        if self._fit is None or steps != self._steps:
            kind = fit_kind("relations", _RELATION_SOURCES, None)
            if not (state := self._fits.find(kind, history, range(steps, steps + 1))):
                with one_blas_thread():
                    state = _fit(history, steps)._asdict()
                self._fits.keep(kind, history, steps, state)
            self._fit, self._steps = _Fit(**state), steps
        return self._fit


def _fit(history: History, steps: int) -> _Fit:
    """The weights are learned by forecasting the latest events, with rules that have seen none of them."""
    events, gap = subject_views(history.between(0, steps)), history.cadence(steps).usual_gap
    count = int(relation_of(events[:, LINK]).max()) + 1
    size = int(min(_TRIAL_EVENTS, _TRIAL_SHARE * len(events), _TRIAL_CELLS / count))
    first = int(events[-size, STEP]) if size else 0
    weights = _FIRST_WEIGHTS
    if first and count > 1:
        trials = subject_views(history.between(first, steps))
        trials = trials[np.random.default_rng(0).permutation(len(trials))[:size]]
        followed = _count_followed(history, first, count, gap)
        common = shares(common_relations(history, int(history.times[first]), steps)[:count])
        keys = map(PairKey, *(trials[:, column].tolist() for column in (ENTITY, OTHER)), history.times[trials[:, STEP]])
        features = np.array([_features(history, key, common, gap, followed).astype(np.float32) for key in keys])
        weights = fit_log_linear(features, relation_of(trials[:, LINK]), _FIRST_WEIGHTS, _WEIGHT_SPREAD)
    return _Fit(_count_followed(history, steps, count, gap), weights)


def _count_followed(history: History, steps: int, count: int, gap: int) -> Array:
    events = subject_views(history.between(0, steps))[-_RULE_EVENTS:].astype(np.int64)
    lower, higher = np.sort(events[:, [ENTITY, OTHER]], axis=1).T
    pair = lower * len(history.entities) + higher
    order = pair.argsort(kind="stable")
    pair, subject, relation = pair[order], events[order, ENTITY], relation_of(events[order, LINK])
    time = history.times[events[order, STEP]]
    followed = np.zeros((len(_RULE_HALF_LIVES), link_count(count), count), np.float32)
    for back in range(1, _CAUSES_OF_AN_EVENT + 1):
        causes = np.flatnonzero((pair[:-back] == pair[back:]) & (time[:-back] < time[back:]))
        effects = causes + back
        links = link_of(relation[causes], subject[causes] != subject[effects])
        ages = np.maximum((time[effects] - time[causes]) / gap, 1)
        for table, half_life in zip(followed, _RULE_HALF_LIVES, strict=True):
            np.add.at(table.reshape(-1), links * count + relation[effects], np.exp2((1 - ages) / half_life, dtype="f"))
    return followed


def _features(history: History, key: PairKey, common: Floats, gap: int, followed: Array) -> Floats:
    """(features, relations)."""
    counts = count_relations(history, key, common, gap)
    facts = np.concatenate([latest_facts(history, key.subject, side, key.time) for side in SIDES])
    facts = facts[facts[:, OTHER] == key.object]
    ages = np.maximum(history.ages(facts, key.time) / gap, 1)
    links, link_of_fact = np.unique(facts[:, LINK], return_inverse=True)
    soon, later = (followed[:, links] + common) / (followed[:, links].sum(axis=2, keepdims=True) + 1)
    foretold = _FRESH_WEIGHT * np.bincount(link_of_fact, np.exp2(1 - ages), len(links)) @ soon
    foretold += _LASTING_WEIGHT * np.bincount(link_of_fact, 1 / ages, len(links)) @ later
    foretold /= (1 + foretold.sum()) ** _SATURATION
    mix, own_share = shares(counts.smoothed + foretold), counts.own / max(counts.own.sum(), 1e-9)
    sure = np.log1p(len(facts)) * own_share
    return np.array([np.log(mix), np.sqrt(mix), mix, np.log(counts.habits), own_share, sure, counts.habits])
