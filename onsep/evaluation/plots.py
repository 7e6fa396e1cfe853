"""Figures for the report and for sweeps. No name from the data enters a figure; those stay in tables."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..base.probability import Floats

_PERIODS = 40
_PHONE_WIDTH = 4.8  # inches, at which a label is still 10 pixels high on a phone


def _axes(xlabel: str, ylabel: str, width: float = _PHONE_WIDTH, height: float = 3.4) -> Axes:
    axes = Figure(figsize=(width, height), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    figure: Any = axes.figure
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def _image(axes: Axes) -> str:
    """An address that holds the figure itself."""
    axes.set_ylim(bottom=0)
    axes.legend(
        frameon=False,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=1 + (max(map(len, axes.get_legend_handles_labels()[1])) < 16),
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(_svg(axes).encode()).decode()}"


def changes_svg(trials: Sequence[dict[str, Any]], metric: str) -> str:
    """Each trial's paired change from its baseline, beside the paper's if there is one."""
    axes = _axes(f"change in {metric}, with its 95% interval", "", width=9, height=1.5 + 0.25 * len(trials))
    rows, paired = np.arange(len(trials)), [trial["paired"][metric] for trial in trials]
    changes = np.array([pair["difference"] for pair in paired], np.float64)
    errors = np.abs(np.array([pair["interval"] for pair in paired], np.float64).T - changes)
    axes.axvline(0, color="gray", linestyle=":")
    axes.errorbar(changes, rows, xerr=errors, fmt="o", capsize=3, label="measured")
    if "published" in trials[0]:
        theirs = [trial["published"][metric]["difference"] if "published" in trial else np.nan for trial in trials]
        axes.plot(theirs, rows, "x", label="the paper")
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_yticks(rows, [", ".join(map(str, trial["labels"].values())) for trial in trials], parse_math=False)
    axes.set_ylim(len(trials) - 0.5, -0.5)
    axes.set_ylabel(", ".join(name.rstrip("_") for name in trials[0]["labels"]))
    return _svg(axes)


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
