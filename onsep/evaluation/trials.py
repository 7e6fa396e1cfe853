"""Backtests that differ in a few settings, each paired with a baseline on the same queries."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from attrs import asdict, evolve, frozen

from ..data.frames import Tabular, pandas
from ..data.spans import SpanLike
from ..errors import InputError
from ..forecaster import Forecaster
from ..settings import MINING
from ..store.sources import to_events
from .backtest import evaluate
from .ranks import Evaluation
from .window_results import OutlookEvaluation
from .windows import evaluate_outlook


@frozen(eq=False)
class Trial[Run: (Evaluation, OutlookEvaluation)]:
    labels: dict[str, Any]  # what sets it apart from the other trials
    run: Run
    baseline: Run
    published: tuple[Mapping[str, float], Mapping[str, float]] | None = None  # the paper's figures for those two

    def to_dict(self) -> dict[str, Any]:
        document = {"labels": self.labels, **self.run.to_dict(), "paired": self.run.minus(self.baseline)}
        if self.published:
            own, base = self.published
            document["published"] = {m: {"value": own[m], "difference": round(own[m] - base[m], 3)} for m in own}
        return document


class Trials[Run: (Evaluation, OutlookEvaluation)](list[Trial[Run]], Tabular):
    def to_frame(self) -> Any:
        """A pandas data frame with each trial's labels and metrics."""
        return pandas().DataFrame([trial.labels | trial.run.metrics for trial in self])


def sweep(
    forecaster: Forecaster, events: Any, grid: Mapping[str, Sequence[Any]], **protocol: Any
) -> Trials[Evaluation]:
    """Backtest every combination of the grid's settings on the validation split.

    The baseline is the combination that `forecaster` has itself, or else the first. `protocol` goes to `evaluate`.
    """
    events = to_events(events)
    own = asdict(forecaster.settings) | {"method": forecaster.method_name}
    points = _points(grid, own)
    # Each is made once before the work, so that a bad value fails early.
    used = frozenset().union(*(forecaster.variant(**point).method.uses for point in points))
    _refuse_idle(set(grid) - {"method"}, used, protocol)
    runs = [evaluate(forecaster.variant(**point), events, split="valid", **protocol) for point in points]
    return _paired(points, runs, own)


def sweep_outlook(
    forecaster: Forecaster, events: Any, within: SpanLike, grid: Mapping[str, Sequence[Any]], **protocol: Any
) -> Trials[OutlookEvaluation]:
    """`sweep` for the fields of `OutlookConfig`. `protocol` goes to `evaluate_outlook`."""
    events, config = to_events(events), forecaster.projector.config
    points = _points(grid, asdict(config))
    variants = deque(forecaster.variant(outlook_config=evolve(config, **point)) for point in points)
    runs = [evaluate_outlook(variants.popleft(), events, within, split="valid", **protocol) for _ in points]
    return _paired(points, runs, asdict(config))


def _points(grid: Mapping[str, Sequence[Any]], own: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not grid or set(grid) - set(own) or not all(map(len, grid.values())):
        raise InputError(f"A grid gives one or more values for each of some settings: {', '.join(own)}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _paired[Run: (Evaluation, OutlookEvaluation)](
    points: list[dict[str, Any]], runs: list[Run], own: Mapping[str, Any]
) -> Trials[Run]:
    baseline = next((run for run in runs if own.items() <= run.details["settings"].items()), runs[0])
    return Trials(Trial(point, run, baseline) for point, run in zip(points, runs, strict=True))


def _refuse_idle(varied: set[str], used: frozenset[str], protocol: Mapping[str, Any]) -> None:
    """A setting that no run reads would give identical rows, which look like a finding."""
    if protocol.get("question", "who") != "who":
        used = frozenset()  # relations are ranked without settings
    if not protocol.get("mine", True):
        used -= set(MINING)
    if not protocol.get("multi_step"):
        used -= {"mining_budget"}  # every snapshot of the period is mined
    if idle := sorted(varied - used):
        readable = ", ".join(sorted(name.rstrip("_") for name in used)) or "no settings"
        raise InputError(
            f"This backtest ignores {idle[0].rstrip('_')}, so every row would be the same. It reads {readable}. "
            "Vary another setting, or choose another --method or --backend."
        )
