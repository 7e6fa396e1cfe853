"""What one entity will do to another, as `plus` ranks it: counts and rules, weighted as the log's own past says."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, largest, places, starts_of_runs, unordered_pairs
from ..base.cores import one_blas_thread
from ..base.probability import Floats, shares, softmax
from ..data.history import ENTITY, LINK, OTHER, STEP, Chain, History, PairKey, subject_views
from ..data.links import SIDES, link_count, link_of, relation_of, side_of
from ..learning.fits import Fits, fit_kind
from .fusion import fit_log_linear
from .relations import common_relations, count_relations, latest_facts

_REFIT_GROWTH = 1.1  # of the log's size
_TRIAL_EVENTS, _TRIAL_SHARE, _TRIAL_CELLS = 8000, 0.4, 2 * 10**6  # at most; cells are events times relations
_RULE_EVENTS, _CAUSES_OF_AN_EVENT = 100_000, 24
_RULE_RELATIONS = 512  # the commonest get rules, whose table grows with the square of this
_RULE_HALF_LIVES = np.array([1, 7])  # in usual gaps: soon, and later
# What the pair's events foretell by rules counts as this many events: for a fresh one, and divided by age for any.
_FRESH_WEIGHT, _LASTING_WEIGHT = 300, 20
_NEXT_SMOOTHING = 0.05  # the weight of habits beside what usually comes next
_SATURATION = 0.8  # many causes say little more than a few
_FIRST_WEIGHTS = np.array([1.0, 0, 0, 0, 0, 0, 0, 0, 0])  # which give the plain mix
_WEIGHT_SPREAD = np.array([0.5, 6, 6, 0.3, 1, 1, 3, 2, 1])  # how far a log may be from them
_RELATION_SOURCES = [Path(__file__).with_name(f"{name}.py") for name in ("learned_relations", "relations", "fusion")]


class _Fit(NamedTuple):
    relations: Array  # the rising ids of those that have rules; a place in this list is a slot
    # (3, links of slots, slots): how often a relation followed a pair's link soon, later, and next.
    followed: Array
    weights: Array  # of the features


class LearnedRelations:
    """It is fitted when first asked, on the latest of a fixed ladder of sizes, so it depends on the events alone."""

    def __init__(self, fits: Fits) -> None:
        self._fits, self._steps = fits, 0
        self._fit: _Fit | None = None

    def rank(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        if not keys:
            return []
        fit, gap = self._fitted(history), history.cadence().usual_gap
        commons = {time: common_relations(history, time) for time in {key.time for key in keys}}
        return [softmax(fit.weights @ _features(history, key, commons[key.time], gap, fit)) for key in keys]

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
        early = _count_rules(history, first, gap)
        common = shares(common_relations(history, int(history.times[first]), steps)[:count])
        keys = map(
            PairKey,
            *(trials[:, column].tolist() for column in (ENTITY, OTHER)),
            history.times[trials[:, STEP]],
            strict=True,
        )
        features = np.array([_features(history, key, common, gap, early).astype(np.float32) for key in keys])
        weights = fit_log_linear(features, relation_of(trials[:, LINK]), _FIRST_WEIGHTS, _WEIGHT_SPREAD)
    return _count_rules(history, steps, gap)._replace(weights=weights)


def _count_rules(history: History, steps: int, gap: int) -> _Fit:
    events = subject_views(history.between(0, steps))[-_RULE_EVENTS:].astype(np.int64)
    relations = largest(np.bincount(relation_of(events[:, LINK])), _RULE_RELATIONS)
    events, count = events[np.isin(relation_of(events[:, LINK]), relations)], len(relations)
    pair = unordered_pairs(events[:, ENTITY], events[:, OTHER], len(history.entities))
    order = pair.argsort(kind="stable")
    pair, subject, slot = pair[order], events[order, ENTITY], places(relations, relation_of(events[order, LINK]))
    time = history.times[events[order, STEP]]
    meeting = np.cumsum(starts_of_runs(pair, time))
    followed = np.zeros((len(_RULE_HALF_LIVES) + 1, link_count(count), count), np.float32)
    for back in range(1, _CAUSES_OF_AN_EVENT + 1):
        causes = np.flatnonzero((pair[:-back] == pair[back:]) & (time[:-back] < time[back:]))
        effects = causes + back
        links = link_of(slot[causes], subject[causes] != subject[effects])
        ages = np.maximum((time[effects] - time[causes]) / gap, 1)
        fading = [np.exp2((1 - ages) / half_life) for half_life in _RULE_HALF_LIVES]
        for table, weight in zip(followed, [*fading, meeting[effects] == meeting[causes] + 1], strict=True):
            np.add.at(table.reshape(-1), links * count + slot[effects], weight.astype(np.float32))
    return _Fit(relations, followed, _FIRST_WEIGHTS)


def _features(history: History, key: PairKey, common: Floats, gap: int, fit: _Fit) -> Floats:
    """(features, relations)."""
    counts = count_relations(history, key, common, gap)
    facts = np.concatenate([latest_facts(history, key.subject, side, key.time) for side in SIDES])
    facts = facts[facts[:, OTHER] == key.object]
    foretold, up_next = np.zeros((2, len(common)))
    foretold[fit.relations], up_next[fit.relations] = _foretold(
        facts, history.ages(facts, key.time) / gap, common[fit.relations], fit
    )
    mix, own_share = shares(counts.smoothed + foretold), counts.own / max(counts.own.sum(), 1e-9)
    sure = np.log1p(len(facts)) * own_share
    by_rules = np.log(foretold + counts.habits)  # by itself, since a long past drowns it in the mix
    return np.array(
        [
            np.log(mix),
            np.sqrt(mix),
            mix,
            np.log(counts.habits),
            own_share,
            sure,
            counts.habits,
            by_rules,
            np.log(up_next + _NEXT_SMOOTHING * counts.habits),
        ]
    )


def _foretold(facts: Chain, ages: Array, common: Floats, fit: _Fit) -> tuple[Floats, Floats]:
    """By slot: what a pair's facts point at, in events' worth, and what usually comes next after its latest ones."""
    slots = places(fit.relations, relation_of(facts[:, LINK]))
    ruled = slots != NONE
    links, link_of_fact = np.unique(link_of(slots, side_of(facts[:, LINK]))[ruled], return_inverse=True)
    ages, followed = np.maximum(ages[ruled], 1), fit.followed[:, links]
    soon, later, up_next = (followed + common) / (followed.sum(axis=2, keepdims=True) + 1)
    foretold: Floats = _FRESH_WEIGHT * np.bincount(link_of_fact, np.exp2(1 - ages), len(links)) @ soon
    foretold += _LASTING_WEIGHT * np.bincount(link_of_fact, 1 / ages, len(links)) @ later
    foretold /= (1 + foretold.sum()) ** _SATURATION
    is_latest = ages == ages.min(initial=np.inf)
    return foretold, np.bincount(link_of_fact, is_latest / max(1, is_latest.sum()), len(links)) @ up_next
