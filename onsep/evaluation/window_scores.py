"""Scoring chances and counts against what happened in a window."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from ..base.arrays import Array, largest
from ..data.frames import FrameStyle
from ..errors import InputError
from ..outlook import COUNTERS, HIGH, LAST_WINDOW, LOW, Estimates
from .ranks import calibration_bins

OUTLOOK = "outlook"
LISTED, LEADERS = 10_000, 100  # forecasts that average precision and precision look at
LIKELY = 0.1  # calibration is judged above this chance
CLUSTERS = 64  # of rows in a window, which the bootstrap draws
_WINDOW_RESAMPLES = 400
_LEAST_CHANCE = 1e-6
_MEANS = ("brier", "log_score", "coverage", "interval_score")
PAIRED = ("average_precision", "precision@100", *_MEANS)


class Truth(NamedTuple):
    counts: Array  # by row, like the next
    clusters: Array
    happened: Array  # by cluster: how many cells had events, rows or not


class WindowScores(NamedTuple):
    hits: Array  # of the listed rows, the likeliest first
    hit_clusters: Array
    happened: Array
    sums: Array  # (1 + _MEANS, CLUSTERS): the number of known rows, then their scores
    likely: Array  # (rows above LIKELY, 3): the chance, whether it happened, and whether the range held


def score_window(truth: Truth, rows: Array, known: Array, order: Array, estimates: Estimates) -> WindowScores:
    """`order` and `estimates` are for `rows` of the truth. Of those, `known` had happened before.

    Only they get the mean scores, since every method can speak of them.
    """
    counts, clusters, chance = truth.counts[rows], truth.clusters[rows], estimates.chance
    listed = largest(order, LISTED)
    listed = listed[np.argsort(-order[listed], kind="stable")]
    happened, (low, high) = counts > 0, estimates.ranges()
    outside = np.maximum(low - counts, 0) / LOW + np.maximum(counts - high, 0) / (1 - HIGH)
    scores = [
        np.ones(len(counts)),
        (chance - happened) ** 2,
        -np.log(np.maximum(np.where(happened, chance, 1 - chance), _LEAST_CHANCE)),
        outside == 0,
        high - low + outside,
    ]
    sums = np.array([np.bincount(clusters[known], score[known], CLUSTERS) for score in scores])
    likely = np.stack([chance, happened, outside == 0], axis=1)[chance > LIKELY]
    return WindowScores(happened[listed], clusters[listed], truth.happened, sums, likely)


@frozen(eq=False, slots=False)
class OutlookEvaluation:
    windows: Sequence[tuple[int | str, int | str]]  # each one's first and last time
    scores: dict[str, list[WindowScores]]  # by method, then by window
    details: dict[str, Any]
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False)

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.metrics_of(OUTLOOK)

    def metrics_of(self, method: str) -> dict[str, float | None]:
        metrics: dict[str, float | None] = dict(zip(PAIRED, self._figures(method, None)[0].tolist(), strict=True))
        likely = np.concatenate([window.likely for window in self.scores[method]])
        if not len(likely):
            return metrics | {"calibration_error": None, "coverage_of_likely": None}
        stated, observed, share = self.calibration(method).T
        error = float(np.abs(stated - observed) @ share)
        return metrics | {"calibration_error": error, "coverage_of_likely": float(likely[:, 2].mean())}

    def calibration(self, method: str = OUTLOOK) -> Array:
        chance, happened, _ = np.concatenate([window.likely for window in self.scores[method]]).T
        return calibration_bins(chance, happened)

    def minus(self, other: "str | OutlookEvaluation") -> dict[str, dict[str, Any]]:
        """The paired difference in each metric from a named baseline or from another run, with a 95% interval."""
        run, method = (self, other) if isinstance(other, str) else (other, OUTLOOK)
        if run.windows != self.windows:
            raise InputError("The two runs scored different windows. Use the same events, span and period.")
        gaps = self._figures(OUTLOOK, None)[0] - run._figures(method, None)[0]
        bounds = np.quantile(self._resampled - run._figures(method, self._weights), [0.025, 0.975], axis=0).T
        return {
            name: {"difference": gap, "interval": interval}
            for name, gap, interval in zip(PAIRED, gaps.tolist(), bounds.tolist(), strict=True)
        }

    @cached_property
    def baselines(self) -> list[str]:
        """The last window, the rivals, and the counters that proved best in average precision and in log score."""
        figures = {name: self.metrics_of(name) for name in COUNTERS if name != LAST_WINDOW}
        best = [
            max(figures, key=lambda name: figures[name]["average_precision"] or 0),
            min(figures, key=lambda name: figures[name]["log_score"] or 0),
        ]
        return [LAST_WINDOW, *dict.fromkeys(best), *(name for name in self.scores if name not in (OUTLOOK, *COUNTERS))]

    def to_dict(self) -> dict[str, Any]:
        bounds = np.quantile(self._resampled, [0.025, 0.975], axis=0).T
        return {
            "metrics": self.metrics | {"windows": len(self.windows)},
            "intervals": dict(zip(PAIRED, bounds.tolist(), strict=True)),
            "baselines": {
                name: {"metrics": self.metrics_of(name), "paired": self.minus(name)} for name in self.baselines
            },
            **self.details,
        }

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each method and window."""
        rows = [
            {"method": method, "from": start, "to": end} | dict(zip(PAIRED, self.by_window(method)[n], strict=True))
            for method in (OUTLOOK, *self.baselines)
            for n, (start, end) in enumerate(self.windows)
        ]
        return self.style.frame(rows, list(rows[0]))

    def by_window(self, method: str) -> Array:
        """(windows, PAIRED)."""
        return np.concatenate([_figures([window], np.ones((1, 1, CLUSTERS))) for window in self.scores[method]])

    @cached_property
    def _weights(self) -> Array:
        return np.random.default_rng(0).exponential(size=(len(self.windows), _WINDOW_RESAMPLES, CLUSTERS))

    @cached_property
    def _resampled(self) -> Array:
        return self._figures(OUTLOOK, self._weights)

    def _figures(self, method: str, weights: Array | None) -> Array:
        return _figures(self.scores[method], np.ones((len(self.windows), 1, CLUSTERS)) if weights is None else weights)


def _figures(windows: Sequence[WindowScores], weights: Array) -> Array:
    """(resamples, PAIRED), with each window's clusters weighted by `weights`: (windows, resamples, CLUSTERS)."""
    precisions, sums = [], np.zeros((weights.shape[1], 1 + len(_MEANS)))
    for window, weight in zip(windows, weights, strict=True):
        sums += weight @ window.sums.T
        if window.happened.any():  # precision means nothing in a window without events
            listed = weight[:, window.hit_clusters]
            hits = listed[:, window.hits]
            average = (hits * hits.cumsum(axis=1) / listed.cumsum(axis=1)[:, window.hits]).sum(axis=1)
            leaders = listed[:, :LEADERS] @ window.hits[:LEADERS] / np.maximum(listed[:, :LEADERS].sum(axis=1), 1e-9)
            precisions.append(np.stack([average / (weight @ window.happened), leaders], axis=1))
    ranking = np.mean(precisions, axis=0) if precisions else np.zeros((len(sums), 2))
    return np.hstack([ranking, sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)])
