"""A backtest beside its baselines, as one self-contained HTML page."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import asdict

from ..data.spans import Span
from ..forecaster import Forecaster
from ..outlook import OutlookConfig
from ..pages import plots, render
from ..results.forecasts import RANKING_MEANING, Evidence, Forecast, PairQuery, Query, RelationForecast
from ..results.rules import Rule, most_telling
from ..store.sources import to_events
from .backtest import evaluate, rival
from .ranks import Evaluation, calibration_bins
from .window_results import OutlookEvaluation
from .window_scores import LIKELY, LISTED, OUTLOOK, PAIRED

BASELINES = {"who": ("recency", "frequency", "popularity"), "what": ("recency", "popularity")}
_EXAMPLES, _SHOWN_LEADERS, _SHOWN_RULES, _SHOWN_RELATIONS, _READINGS = 4, 3, 6, 15, 16


class Report(NamedTuple):
    html: str
    runs: dict[str, Evaluation]  # by method: the forecaster's own, then the others


def report(
    forecaster: Forecaster,
    events: Any,
    title: str = "events",
    *,
    against: Sequence[str] = (),
    on_forecast: Callable[[Any, list[str]], None] | None = None,
    **protocol: Any,
) -> Report:
    """Backtest a new forecaster, the methods in `against` and the baselines. `protocol` goes to `evaluate`."""
    events = to_events(events)
    method, watcher = forecaster.method_name, _Watcher(forecaster, on_forecast)
    names = [name for name in (*against, *BASELINES.get(protocol.get("question", "who"), ())) if name != method]
    rivals = {name: rival(forecaster, name) for name in names}
    run = evaluate(forecaster, events, on_forecast=watcher.watch, **protocol)
    others = {name: evaluate(other, events, **protocol) for name, other in rivals.items()}
    runs = {method: run} | others
    results, rules = {name: each.to_dict() for name, each in runs.items()}, watcher.telling_rules()
    figures = {
        "comparison": plots.comparison(results),
        "over_time": plots.over_time({name: each.mrr_by("time") for name, each in runs.items()}),
        "calibration": plots.calibration(
            calibration_bins(*run.leads.T), "stated probability of the first choice", "share that were right"
        ),
        "rule_strength": plots.lines(
            list(watcher.readings), watcher.strengths(rules), "reliability, or else confidence"
        )
        if rules
        else None,
    }
    used = {"method", *(forecaster.method.uses if isinstance(run.queries[0], Query) else ())}
    edited = [name for name, template in forecaster.run.templates.items() if template["edited"]]
    html = render(
        "report.html",
        title=title,
        method=method,
        verdict=run.verdict(others),
        meaning=RANKING_MEANING,
        results=results,
        gains={name: run.minus(other)["mrr"] for name, other in others.items()},
        figures=figures,
        by_relation=_by_relation(runs) if isinstance(run.queries[0], Query) and events.relations else None,
        rules=rules,
        examples=watcher.examples,
        settings={name: value for name, value in run.details["settings"].items() if name in used}
        | ({"edited templates": ", ".join(edited)} if edited else {}),
    )
    return Report(html, runs)


class _Example(NamedTuple):
    query: Query | PairQuery
    leaders: Sequence[tuple[str, float]]
    answers: list[str]
    evidence: list[Evidence]


class _Watcher:
    """Collects example forecasts and readings of the rules while a backtest runs."""

    def __init__(self, forecaster: Forecaster, on_forecast: Callable[[Any, list[str]], None] | None) -> None:
        self._forecaster, self._on_forecast = forecaster, on_forecast
        self.examples: list[_Example] = []
        self.readings: dict[Any, list[Rule]] = {}  # by time
        self._rng = random.Random(0)
        self._queries, self._snapshots, self._stride = 0, 0, 1
        self._time: Any = None

    def watch(self, forecast: Forecast | RelationForecast, answers: list[str]) -> None:
        if self._on_forecast:
            self._on_forecast(forecast, answers)
        # A reservoir, so that the examples are a fair draw and not the successes.
        place = self._queries if self._queries < _EXAMPLES else self._rng.randrange(self._queries + 1)
        self._queries += 1
        query = forecast.query
        if place < _EXAMPLES:
            leaders = forecast.ranking[:_SHOWN_LEADERS]
            evidence = self._forecaster.evidence(query, leaders[0][0]) if leaders and isinstance(query, Query) else []
            self.examples[place : place + 1] = [_Example(query, leaders, answers, evidence)]
        if query.time != self._time:
            self._time = query.time
            if self._snapshots % self._stride == 0:
                self.readings[self._time] = self._forecaster.rules()
            if len(self.readings) > _READINGS:  # thin the readings evenly, however long the period proves
                self.readings, self._stride = dict(list(self.readings.items())[::2]), 2 * self._stride
            self._snapshots += 1

    def telling_rules(self) -> list[Rule]:
        history = self._forecaster.history
        return most_telling(self._forecaster.rules(Span.suiting(history)))[:_SHOWN_RULES]

    def strengths(self, rules: Sequence[Rule]) -> dict[str, list[float]]:
        """Each rule's strength at each reading."""
        readings = [{rule.body: _strength(rule) for rule in reading} for reading in self.readings.values()]
        return {
            f"rule {n}": [reading.get(rule.body, np.nan) for reading in readings]
            for n, rule in enumerate(rules, start=1)
        }


def _strength(rule: Rule) -> float:
    return (rule.confidence if rule.reliability is None else rule.reliability) or 0


def _by_relation(runs: Mapping[str, Evaluation]) -> list[tuple[object, ...]]:
    own, *_ = figures = [run.mrr_by("relation") for run in runs.values()]
    common = sorted(own, key=lambda relation: -own[relation].answers)[:_SHOWN_RELATIONS]
    return [(name, own[name].answers, *(f"{each[name].mrr:.3f}" for each in figures)) for name in common]


def outlook_report(run: OutlookEvaluation, title: str = "events") -> str:
    starts, bins = [start for start, _ in run.windows], run.calibration()
    metric, usual = run.deciding_metric, asdict(OutlookConfig())
    by_window = {method: run.by_window(method)[:, PAIRED.index(metric)] for method in (OUTLOOK, *run.baselines)}
    return render(
        "outlook_report.html",
        title=title,
        run=run.to_dict(),
        forecasts=plots.address_of(run.plot()),
        listed=LISTED,
        likely=LIKELY,
        over_time=plots.lines(starts, by_window, f"{metric.replace('_', ' ')}, lower is better"),
        settings={name: value for name, value in run.details["settings"].items() if value != usual[name]},
        calibration=plots.calibration(bins, "stated chance", "share that happened") if len(bins) else None,
    )
