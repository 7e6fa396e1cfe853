"""Scoring chances, counts and amounts against what happened in a window, and the verdict over all windows."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from ..base.arrays import Array, largest
from ..base.words import counted
from ..data.frames import FrameStyle
from ..errors import InputError
from ..outlook import LEVEL
from .baselines import COPIES, COUNTERS
from .ranks import calibration_bins

OUTLOOK = "outlook"
LISTED, LEADERS = 10_000, 100  # forecasts that average precision and precision look at
LIKELY = 0.1  # calibration is judged above this chance
FEWEST_WINDOWS = 3  # for an interval
_LEAST_CHANCE, _LEAST_EXPECTED = 1e-6, 0.01
_MEANS = ("brier", "log_score", "coverage", "interval_score", "deviance", "count_error", "amount_error")
PAIRED = ("average_precision", "precision@100", *_MEANS)
_STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 10: 2.23, 15: 2.13, 30: 2.04, 1000: 1.96}  # 97.5%
_IN_WORDS = {"deviance": "error in counts (Poisson deviance)", "log_score": "log score"}


class Truth(NamedTuple):
    counts: Array  # by row, like the next two
    amounts: Array | None
    reached: Array  # its threshold, which is one event unless another was set
    happened: int  # how many cells did, rows or not


class Said(NamedTuple):
    """By row."""

    order: Array
    chance: Array
    expected: Array
    low: Array
    high: Array
    amount: Array | None


class WindowScores(NamedTuple):
    figures: Array  # by PAIRED; NaN where there is nothing to score
    likely: Array  # (rows above LIKELY, 3): the chance, whether it happened, and whether the range held


def score_window(truth: Truth, rows: Array, known: Array, said: Said) -> WindowScores:
    """`said` is for `rows` of the truth. Of those, `known` had happened before.

    Only they get the mean scores, since every method can speak of them.
    """
    counts = truth.counts[rows]
    reached = truth.reached[rows]
    expected = np.maximum(said.expected, _LEAST_EXPECTED)
    listed = largest(said.order, LISTED)
    hits = reached[listed[np.argsort(-said.order[listed], kind="stable")]]
    ranking = [math.nan] * 2
    if truth.happened:  # precision means nothing in a window without events
        ranking = [
            (hits.cumsum()[hits] / (np.flatnonzero(hits) + 1)).sum() / truth.happened,
            hits[:LEADERS].sum() / LEADERS,
        ]
    outside = (np.maximum(said.low - counts, 0) + np.maximum(counts - said.high, 0)) * 2 / (1 - LEVEL / 100)
    scores = [
        (said.chance - reached) ** 2,
        -np.log(np.maximum(np.where(reached, said.chance, 1 - said.chance), _LEAST_CHANCE)),
        outside == 0,
        said.high - said.low + outside,
        2 * (counts * np.log(np.maximum(counts, 1e-9) / expected) - counts + expected),
        np.abs(said.expected - counts),
        np.full(len(rows), math.nan)
        if said.amount is None or truth.amounts is None
        else np.abs(said.amount - truth.amounts[rows]),
    ]
    means = [score[known].mean() if len(known) else math.nan for score in scores]
    likely = np.stack([said.chance, reached, outside == 0], axis=1)[said.chance > LIKELY]
    return WindowScores(np.array([*ranking, *means]), likely)


@frozen(eq=False, slots=False)
class OutlookEvaluation:
    """A figure is the mean over the windows, and its interval shows how much whole windows differ."""

    windows: Sequence[tuple[int | str, int | str]]  # each one's first and last time
    scores: dict[str, list[WindowScores]]  # by method, then by window
    details: dict[str, Any]
    style: FrameStyle = field(factory=FrameStyle, repr=False)

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.metrics_of(OUTLOOK)

    def metrics_of(self, method: str) -> dict[str, float | None]:
        metrics = {name: _summary(values)[0] for name, values in zip(PAIRED, self.by_window(method).T, strict=True)}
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
        gaps = self.by_window(OUTLOOK) - run.by_window(method)
        return {
            name: dict(zip(("difference", "interval"), _summary(own), strict=True))
            for name, own in zip(PAIRED, gaps.T, strict=True)
        }

    @property
    def deciding_metric(self) -> str:
        return "log_score" if self.details["protocol"]["at_least"] else "deviance"

    @cached_property
    def baselines(self) -> list[str]:
        """The last window, the same time last week, any rivals, and those that proved best in some metric."""
        figures = {name: self.metrics_of(name) for name in self.scores if name != OUTLOOK}
        best = [
            min(figures, key=lambda name: figures[name][metric] or 0) for metric in (self.deciding_metric, "log_score")
        ]
        best.append(max(figures, key=lambda name: figures[name]["average_precision"] or 0))
        others = [name for name in figures if name not in (*COPIES, *COUNTERS)]
        return list(dict.fromkeys([*best, *list(COPIES)[:2], *others]))

    @property
    def verdict(self) -> str:
        metric, rival = self.deciding_metric, self.baselines[0]
        own, theirs = self.metrics[metric], self.metrics_of(rival)[metric]
        if own is None or theirs is None or self.metrics["average_precision"] is None:
            return "There is nothing to score, since no matching event happened in these windows or before them."
        low, high = self.minus(rival)[metric]["interval"]
        if theirs > 0.01 * own:
            gap = abs(own / theirs - 1)
            size = (
                f"its {_IN_WORDS[metric]} is {gap:.{0 if gap >= 0.01 else 1}%} {'lower' if own < theirs else 'higher'}"
            )
        else:
            size = f"its {_IN_WORDS[metric]} is {own:.3g}, against {theirs:.3g}"
        against = f"the best baseline ({rival}) over {counted(len(self.windows), 'window')}"
        if low is None:
            return f"It is too close to call against {against}: {size}, but an interval takes {FEWEST_WINDOWS} windows."
        if low <= 0 <= high:
            return f"It is too close to call against {against}: {size}, which is within how much windows differ."
        return f"The outlook is {'better' if high < 0 else 'worse'} than {against}: {size}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "metrics": self.metrics | {"windows": len(self.windows)},
            "intervals": {name: _summary(own)[1] for name, own in zip(PAIRED, self.by_window(OUTLOOK).T, strict=True)},
            "baselines": {
                name: {"metrics": self.metrics_of(name), "paired": self.minus(name)} for name in self.baselines
            },
            **self.details,
        }

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each method and window."""
        rows = [
            {"method": method, "from": start, "to": end} | dict(zip(PAIRED, figures.tolist(), strict=True))
            for method in (OUTLOOK, *self.baselines)
            for (start, end), figures in zip(self.windows, self.by_window(method), strict=True)
        ]
        return self.style.frame(rows, list(rows[0]))

    def by_window(self, method: str) -> Array:
        """(windows, PAIRED)."""
        return np.array([window.figures for window in self.scores[method]])


def _summary(values: Array) -> tuple[float | None, list[float | None]]:
    """The mean of the windows that have a figure, and Student's 95% interval for it."""
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_WINDOWS:
        return float(values.mean()) if len(values) else None, [None, None]
    factor = np.interp(-1 / (len(values) - 1), [-1 / freedom for freedom in _STUDENT], list(_STUDENT.values()))
    mean = round(float(values.mean()), 12)  # so that a difference of nothing is 0
    margin = float(factor * values.std(ddof=1) / math.sqrt(len(values)))
    return mean, [mean - margin, mean + margin]
