"""Figures for the report and for sweeps. No name from the data enters a figure; those stay in tables."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..rules.confidence import Floats

_PERIODS = 40


def _axes(xlabel: str, ylabel: str, width: float = 9) -> Axes:
    axes = Figure(figsize=(width, 3.4), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    figure: Any = axes.figure
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def _image(axes: Axes, description: str) -> str:
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{base64.b64encode(_svg(axes).encode()).decode()}">'


def sweep_svg(settings: str, labels: Sequence[str], results: Sequence[dict[str, Any]]) -> str:
    axes, mrr = _axes(settings, "validation MRR"), np.array([result["metrics"]["mrr"] for result in results])
    errors = np.abs(np.array([result["intervals"]["mrr"] for result in results]).T - mrr)
    axes.errorbar(range(len(labels)), mrr, errors, fmt="o", capsize=3)
    axes.set_xticks(range(len(labels)), labels, rotation=45 * (len(labels) > 8))
    return _svg(axes)


def comparison(results: Mapping[str, dict[str, Any]]) -> str:
    axes, metrics = _axes("", "higher is better"), ["mrr", "hits@1", "hits@3", "hits@10"]
    width = 0.8 / len(results)
    for i, (name, result) in enumerate(results.items()):
        values = np.array([result["metrics"][metric] for metric in metrics])
        errors = np.abs(np.array([result["intervals"][metric] for metric in metrics]).T - values)
        axes.bar(np.arange(4) - 0.4 + (i + 0.5) * width, values, width, yerr=errors, capsize=3, label=name)
    axes.set_xticks(range(4), ["MRR", "Hits@1", "Hits@3", "Hits@10"])
    return _image(axes, "Accuracy of each method, with intervals")


def over_time(series: Mapping[str, Mapping[Any, tuple[float, int]]]) -> str:
    axes = _axes("", "MRR")
    for name, by_time in series.items():
        times, (mrr, answers) = list(by_time), np.array(list(by_time.values())).T
        periods = np.array_split(np.arange(len(times)), int(min(_PERIODS, len(times), answers.sum() // 30 + 1)))
        means = [np.average(mrr[period], weights=answers[period]) for period in periods]
        axes.plot([str(times[period[0]]) for period in periods], means, marker=".", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _image(axes, "MRR over time")


def calibration(bins: Floats) -> str:
    axes = _axes("stated probability of the first choice", "share that were right", width=6)
    axes.plot([0, 1], [0, 1], color="gray", linestyle=":", label="ideal")
    axes.scatter(bins[:, 0], bins[:, 1], s=15 + 500 * bins[:, 2], label="area: cases")
    return _image(axes, "Calibration of the first choice")


def rule_strength(times: Sequence[object], lines: Sequence[Sequence[float]]) -> str:
    axes = _axes("", "reliability, or else confidence")
    for number, line in enumerate(lines, start=1):
        axes.plot([str(time) for time in times], line, marker=".", label=f"rule {number}")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _image(axes, "How the strongest rules moved")
