"""The figures of outlooks, backtests and sweeps."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..base.arrays import Array
from ..base.probability import Floats
from ..data.clock import Clock, Unit

_PERIODS = 40
_PHONE_WIDTH = 4.8  # inches, at which a label is still 10 pixels high on a phone
_FORECAST, _ACTUAL = "#1d5fa8", "#1c2430"
_LONGEST_TITLE = 45
# The kinds of file, each with the metadata by which onsep knows one as its own.
FORMS: dict[str, dict[str, Any]] = {
    "png": {"Software": "onsep"},
    "svg": {"Creator": "onsep", "Date": None},
    "pdf": {"Creator": "onsep", "CreationDate": None},
}


class Series(NamedTuple):
    name: str
    actual: Array  # by window; NaN where it is not known
    forecasts: Sequence[Sequence[float]] | Array  # for the last windows: the expected figure, and the ends of its range


def save(figure: Figure, file: BinaryIO, form: str) -> None:
    figure.savefig(file, format=form, metadata=FORMS[form], dpi=150)


def forecast_figure(
    title: str, clock: Clock, starts: Array, series: Sequence[Series], measure: str, level: float
) -> Figure:
    """The first series gets the whole width, and the others half of it. `starts` are the windows' exact times."""
    lines = 1 + len(series) // 2
    figure = Figure(figsize=(9, 1.9 + 1.9 * lines), layout="constrained")
    grid = figure.add_gridspec(lines, 2, height_ratios=[1.7] + [1] * (lines - 1))
    times = starts if clock.unit is Unit.NUMBER else starts.astype("datetime64[s]")
    for number, (name, actual, forecasts) in enumerate(series):
        axes = _tidied(figure.add_subplot(grid[divmod(number + 1, 2)] if number else grid[0, :]))
        (expected, low, high), coming = np.array(forecasts, np.float64).T, times[-len(forecasts) :]
        axes.plot(times, actual, ".-", color=_ACTUAL, linewidth=1, label="what happened", zorder=3)
        if len(coming) > 1:
            axes.fill_between(coming, low, high, color=_FORECAST, alpha=0.25, linewidth=0, label=f"{level:g}% range")
        else:
            axes.vlines(coming, low, high, color=_FORECAST, alpha=0.25, linewidth=10, label=f"{level:g}% range")
        axes.plot(coming, expected, "o-", color=_FORECAST, markersize=4, label="expected")
        shown = name if len(name) <= _LONGEST_TITLE else f"{name[: _LONGEST_TITLE - 1]}…"
        axes.set_title(shown, loc="left", fontsize="medium", parse_math=False)
        axes.update_datalim([(axes.get_xlim()[1], 0)], updatex=False)
        axes.autoscale_view()
        axes.yaxis.set_major_formatter("{x:,.12g}")
        if clock.unit is not Unit.NUMBER:
            locator = AutoDateLocator(minticks=3, maxticks=6 if number else 10)
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    figure.axes[0].set_ylabel(measure)
    figure.axes[0].legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0)
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    return figure


def _axes(xlabel: str, ylabel: str, width: float = _PHONE_WIDTH, height: float = 3.4) -> Axes:
    return _tidied(Figure(figsize=(width, height), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel))


def _tidied(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    return axes


def address_of(figure: Any) -> str:
    """One that holds the figure itself."""
    save(figure, content := io.BytesIO(), "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def _image(axes: Axes) -> str:
    axes.set_ylim(bottom=0)
    axes.legend(
        frameon=False,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=1 + (max(map(len, axes.get_legend_handles_labels()[1])) < 16),
    )
    return address_of(axes.figure)


def changes(trials: Sequence[dict[str, Any]], metric: str) -> Any:
    """Each trial's paired change from its baseline, beside the paper's if there is one."""
    axes = _axes(f"change in {metric}, with its 95% interval", "", width=9, height=1.5 + 0.25 * len(trials))
    rows, paired = np.arange(len(trials)), [trial["paired"][metric] for trial in trials]
    gaps = np.array([pair["difference"] for pair in paired], np.float64)
    errors = np.abs(np.array([pair["interval"] for pair in paired], np.float64).T - gaps)
    axes.axvline(0, color="gray", linestyle=":")
    axes.errorbar(gaps, rows, xerr=errors, fmt="o", capsize=3, label="measured")
    if "published" in trials[0]:
        theirs = [trial["published"][metric]["difference"] if "published" in trial else np.nan for trial in trials]
        axes.plot(theirs, rows, "x", label="the paper")
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_yticks(rows, [", ".join(map(str, trial["labels"].values())) for trial in trials], parse_math=False)
    axes.set_ylim(len(trials) - 0.5, -0.5)
    axes.set_ylabel(", ".join(name.rstrip("_") for name in trials[0]["labels"]))
    return axes.figure


def comparison(results: Mapping[str, dict[str, Any]]) -> str:
    axes, metrics = _axes("", "higher is better"), ["mrr", "hits@1", "hits@3", "hits@10"]
    width = 0.8 / len(results)
    for i, (name, result) in enumerate(results.items()):
        values = np.array([result["metrics"][metric] for metric in metrics])
        errors = np.abs(np.array([result["intervals"][metric] for metric in metrics]).T - values)
        axes.bar(np.arange(4) - 0.4 + (i + 0.5) * width, values, width, yerr=errors, capsize=3, label=name)
    axes.set_xticks(range(4), ["MRR", "Hits@1", "Hits@3", "Hits@10"])
    return _image(axes)


def over_time(series: Mapping[str, Mapping[Any, tuple[float, int]]]) -> str:
    axes = _axes("", "MRR")
    for name, by_time in series.items():
        times, (mrr, answers) = list(by_time), np.array(list(by_time.values())).T
        periods = np.array_split(np.arange(len(times)), int(min(_PERIODS, len(times), answers.sum() // 30 + 1)))
        means = [np.average(mrr[period], weights=answers[period]) for period in periods]
        axes.plot([str(times[period[0]]) for period in periods], means, marker=".", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    return _image(axes)


def lines(times: Sequence[object], series: Mapping[str, Sequence[float] | Floats], ylabel: str) -> str:
    axes = _axes("", ylabel, height=2.8 + 0.22 * len(series))
    for name, values in series.items():
        axes.plot([str(time) for time in times], values, marker=".", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    return _image(axes)


def calibration(bins: Floats, xlabel: str, ylabel: str) -> str:
    axes = _axes(xlabel, ylabel)
    axes.plot([0, 1], [0, 1], color="gray", linestyle=":", label="ideal")
    axes.scatter(bins[:, 0], bins[:, 1], s=15 + 500 * bins[:, 2], label="area: cases")
    return _image(axes)
