"""A backtest of the outlook over all its windows: the verdict, the figures, the rows and the plot."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import field, frozen

from ..base.arrays import Array
from ..base.words import about, counted, percent
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.frames import FrameStyle, Tabular, pandas
from ..errors import InputError
from ..outlook import LEVEL, Amounts, Distribution, Rows
from ..results.outlooks import Actuals
from .baselines import COPIES, COUNTERS
from .ranks import calibration_bins
from .window_scores import OUTLOOK, PAIRED, WindowScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_WINDOWS = 3  # for an interval
_ALIKE = 0.05  # a gap in the deciding metric that is not worth a word
_IN_WORDS = {
    "deviance": "error in counts (Poisson deviance)",
    "amount_deviance": "error in amounts (Poisson deviance)",
    "log_score": "log score",
}
_COLUMNS = {
    COUNT: ("expected", "low", "high", "happened"),
    AMOUNT: ("amount", "amount_low", "amount_high", "amount_happened"),
}


class Outcomes(NamedTuple):
    """Of one measure, by row."""

    expected: Array
    low: Array
    high: Array
    happened: Array

    @classmethod
    def of(cls, forecast: Distribution | Amounts, happened: Array) -> Outcomes:
        low, high = forecast.ranges()
        return cls._make(column.round(6) for column in (forecast.expected, low, high, happened.astype(low.dtype)))

    @classmethod
    def joined(cls, parts: Iterator[Outcomes]) -> Outcomes:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def held(self) -> Array:
        return np.asarray((self.low <= self.happened) & (self.happened <= self.high))


class ScoredWindow(NamedTuple):
    start: int | str
    end: int | str
    exact: int  # its start
    rows: Rows
    keys: Array
    outcomes: dict[str, Outcomes]  # by measure, like the next
    total: dict[str, Outcomes]


class Accuracy(NamedTuple):
    """Of the total or of the rows, in the log's own units."""

    error: float  # the mean distance from what happened
    happened: float  # on average
    bias: float  # the mean of the expected figure minus that
    held: int  # of the ranges
    forecasts: int

    @classmethod
    def of(cls, outcomes: Outcomes) -> Accuracy:
        """A row whose range is nothing would flatter the rest, so it is left out unless something happened."""
        cases = (outcomes.high != 0) | (outcomes.happened != 0) | (not outcomes.high.any())
        errors, count = (outcomes.expected - outcomes.happened)[cases], max(1, int(cases.sum()))
        sums = (np.abs(errors).sum(), outcomes.happened.sum(), errors.sum())
        error, happened, bias = (float(figure / count) for figure in sums)
        return cls(error, happened, bias, int(outcomes.held[cases].sum()), count)


@frozen(eq=False, slots=False)
class OutlookEvaluation(Tabular):
    """A figure is the mean over the windows, and its interval shows how much whole windows differ."""

    scored: Sequence[ScoredWindow] = field(repr=False)
    before: dict[str, Actuals] = field(repr=False)  # by measure: the total in the windows before those
    scores: dict[str, list[WindowScores]] = field(repr=False)  # by method, then by window
    details: dict[str, Any]
    style: FrameStyle = field(factory=FrameStyle, repr=False)

    @property
    def windows(self) -> list[tuple[int | str, int | str]]:
        """Each one's first and last time."""
        return [(window.start, window.end) for window in self.scored]

    @property
    def measure(self) -> str:
        return str(self.details["protocol"]["measure"])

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

    def minus(self, other: str | OutlookEvaluation) -> dict[str, dict[str, Any]]:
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
        return (
            "log_score"
            if self.details["protocol"]["at_least"]
            else "deviance"
            if self.measure == COUNT
            else "amount_deviance"
        )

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

    @cached_property
    def accuracy(self) -> dict[str, Accuracy]:
        """Of the total, and of the rows if there are several."""
        found = {"total": Accuracy.of(Outcomes.joined(window.total[self.measure] for window in self.scored))}
        if any(len(window.keys) > 1 for window in self.scored):
            found["rows"] = Accuracy.of(Outcomes.joined(window.outcomes[self.measure] for window in self.scored))
        return found

    @property
    def verdict(self) -> str:
        if self.metrics[self.deciding_metric] is None or self.metrics["average_precision"] is None:
            return "There is nothing to score, since no matching event happened in these windows or before them."
        total, rows = self.accuracy["total"], self.accuracy.get("rows")
        bias = f", or {abs(total.bias / total.happened):.1%}" if total.happened else ""
        text = (
            f"{self._comparison()} The total {self.measure} of a window averaged {about(total.happened)}, and the "
            f"outlook was off by {about(total.error)}. On balance it was too {'high' if total.bias > 0 else 'low'} by "
            f"{about(abs(total.bias))}{bias}. Its {LEVEL}% range held {total.held} of "
            f"{counted(total.forecasts, 'time')}."
        )
        if rows:
            text += (
                f" A row averaged {about(rows.happened)} and was off by {about(rows.error)}, and "
                f"{percent(rows.held / rows.forecasts, exact=True)} of the rows' ranges held."
            )
        return text

    def _comparison(self) -> str:
        metric, rival = self.deciding_metric, self.baselines[0]
        ours, theirs = (self.by_window(method)[:, PAIRED.index(metric)] for method in (OUTLOOK, rival))
        mean, their_mean = float(np.nanmean(ours)), float(np.nanmean(theirs))
        gap = mean / their_mean - 1 if their_mean > 0.01 * mean else math.inf
        size = f"{abs(gap):.{int(abs(gap) < 0.01)}%} {'lower' if gap < 0 else 'higher'}"
        size = size if math.isfinite(gap) else f"{mean:.3g}, against {their_mean:.3g}"
        against = f"the best baseline ({rival}) over {counted(len(ours), 'window')}: its {_IN_WORDS[metric]} is {size}"
        way, (low, high) = "better" if gap < 0 else "worse", self.minus(rival)[metric]["interval"]
        if abs(gap) < _ALIKE and (low is None or low <= 0 <= high):
            return f"The outlook is about as good as {against}."
        if low is None or low <= 0 <= high:
            doubt = f"It won {(ours < theirs).sum()} of them, and they are too few or too unlike to be sure."
            return f"The outlook seems {way} than {against}. {doubt}"
        return f"The outlook is {way} than {against}."

    def lines(self) -> Iterator[dict[str, Any]]:
        """What was forecast and what happened, for each row of each window."""
        for window in self.scored:
            names = [name for measure in window.outcomes for name in _COLUMNS[measure]]
            columns = [column.tolist() for outcomes in window.outcomes.values() for column in outcomes]
            for values in zip(window.rows.labels_of(window.keys), *columns, strict=True):
                line = {"from": window.start, "to": window.end} | dict(zip(FIELDS, values[0], strict=True))
                yield line | dict(zip(names, values[1:], strict=True))

    def forecasts(self) -> Any:
        """The `lines` as a pandas data frame."""
        figures = [name for measure in self.scored[0].outcomes for name in _COLUMNS[measure]]
        return self.style.frame(self.lines(), ["from", "to", *FIELDS, *figures])

    def plot(self, measure: str | None = None) -> "Figure":  # noqa: UP037 (or inspect.signature fails)
        """The total: its past, and each window's forecast and range beside what happened."""
        from ..pages.plots import Series, forecast_figure  # matplotlib is slow to import

        if (measure := measure or self.measure) not in self.before:
            raise InputError(f"This backtest has no {measure} to plot. Choose the count.")
        before, total = self.before[measure], Outcomes.joined(window.total[measure] for window in self.scored)
        series = Series(
            self.details["protocol"]["pattern"], np.append(before.values, total.happened), np.transpose(total[:3])
        )
        starts = np.append(before.starts, [window.exact for window in self.scored])
        title = f"Backtest of {counted(len(self.scored), 'window')} of {self.details['protocol']['within']}"
        return forecast_figure(title, self.style.clock, starts, [series], measure, LEVEL)

    def _shown(self) -> tuple[str, Any]:
        rows = [{"method": method} | self.metrics_of(method) for method in (OUTLOOK, *self.baselines)]
        return self.verdict, pandas().DataFrame(rows).dropna(axis=1, how="all")

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "accuracy": {name: figures._asdict() for name, figures in self.accuracy.items()},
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
    from scipy.special import stdtrit  # it is slow to import

    factor = stdtrit(len(values) - 1, 0.975)
    mean = round(float(values.mean()), 12)  # so that a difference of nothing is 0
    margin = float(factor * values.std(ddof=1) / math.sqrt(len(values)))
    return mean, [mean - margin, mean + margin]
