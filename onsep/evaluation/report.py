"""A backtest as one self-contained HTML page."""

import random
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ..forecast.records import MEANING, Forecast
from ..forecaster import Forecaster
from ..rules.base import Rule
from . import plots
from .backtest import Evaluation
from .metrics import calibration_bins

_EXAMPLES, _RULES, _RELATIONS, _READINGS = 4, 6, 15, 16


class Report:
    """Pass `watch` to a backtest as `on_forecast`, then call `html`."""

    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster
        self._examples: list[tuple[Forecast, list[str]]] = []
        self._rules: dict[Any, list[Rule]] = {}
        self._rng = random.Random(0)
        self._queries, self._snapshots, self._stride = 0, 0, 1
        self._time: Any = None

    def watch(self, forecast: Forecast, answers: list[str]) -> None:
        # A reservoir, so that the examples are a fair draw and not the successes.
        place = self._queries if self._queries < _EXAMPLES else self._rng.randrange(self._queries + 1)
        self._queries += 1
        if place < _EXAMPLES:
            (explained,) = self._forecaster.predict([forecast.query], explain=1, allow_new=True, thrifty=True)
            self._examples[place : place + 1] = [(explained, answers)]
        if forecast.query.time != self._time:
            self._time = forecast.query.time
            if self._snapshots % self._stride == 0:
                self._rules[self._time] = self._forecaster.rules()
            if len(self._rules) > _READINGS:  # thin the readings evenly, however long the period proves
                self._rules, self._stride = dict(list(self._rules.items())[::2]), 2 * self._stride
            self._snapshots += 1

    def html(self, title: str, runs: Mapping[str, Evaluation]) -> str:
        """`runs` holds the watched run first, then its baselines on the same queries."""
        (method, run), *_ = runs.items()
        results = {name: other.to_dict() for name, other in runs.items()}
        protocol, metrics = run.details["protocol"], run.metrics
        gains = {name: _interval(*run.minus(other)["mrr"].values()) for name, other in runs.items() if other is not run}
        rows = [
            [name, *(_interval(r["metrics"][m], r["intervals"][m]) for m in r["intervals"]), gains.get(name)]
            for name, r in results.items()
        ]
        header = ["Method", "MRR", "Hits@1", "Hits@3", "Hits@10", "Answer was a candidate", f"MRR gain of {method}"]
        facts = {key: run.details[key] for key in ("model", "data_sha256")} | protocol | run.details["settings"]
        text = {
            "title": title,
            "summary": f"{method} with {run.details['model'] or 'no language model'} forecast {metrics['queries']:,} "
            f"queries from {protocol['from']} to {protocol['to']}, each from earlier events only. Its first choice "
            f"was right for {metrics['hits@1']:.0%} of the answers, and its first ten held {metrics['hits@10']:.0%}.",
            "meaning": MEANING,
            "calibration_error": f"{metrics['calibration_error']:.3f}",
        }
        markup = {
            "comparison": plots.comparison(results) + _table(header, rows),
            "over_time": plots.over_time({name: other.mrr_by("time") for name, other in runs.items()}),
            "by_relation": _by_relation(runs),
            "calibration": plots.calibration(calibration_bins(*run.leads.T)),
            "rules": self._strongest_rules(),
            "examples": "".join(_example(*example) for example in self._examples),
            "facts": _table(["Setting", "Value"], facts.items()),
        }
        page = Template((files("onsep.evaluation") / "report.html").read_text(encoding="utf-8"))
        return page.substitute({key: escape(value) for key, value in text.items()} | markup)

    def _strongest_rules(self) -> str:
        def body(rule: Rule) -> tuple[str, ...]:
            return rule.effect, rule.cause, rule.pattern, rule.direction

        def strength(rule: Rule) -> float:
            return (rule.confidence if rule.reliability is None else rule.reliability) or 0

        readings = {time: {body(r): r for r in rules} for time, rules in self._rules.items()}
        last = [rule for rule in self._forecaster.rules() if rule.direction == "object"]
        # A rule seen once or twice can be strong by luck.
        best = sorted(last, key=lambda r: -strength(r) * (1 if r.support is None else r.support / (r.support + 20)))
        if not (best := best[:_RULES]):
            return "<p>This run has no rules.</p>"
        lines = [
            [strength(known[body(r)]) if body(r) in known else np.nan for known in readings.values()] for r in best
        ]
        rows = [
            (i + 1, r.cause, r.effect, r.pattern, r.reliability, r.support, r.confidence) for i, r in enumerate(best)
        ]
        header = ["#", "After", "Expect", "Pattern", "Reliability", "Support", "Model's confidence"]
        return _table(header, rows) + plots.rule_strength(list(readings), lines)


def _interval(value: float, bounds: Sequence[float]) -> str:
    return f"{value:.3f} ({bounds[0]:.3f} to {bounds[1]:.3f})"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (
            "" if c is None else f"{c:,.3f}".rstrip("0").rstrip(".") if isinstance(c, float) else str(c) for c in cells
        )
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return (
        "<div class=scroll><table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table></div>"
    )


def _by_relation(runs: Mapping[str, Evaluation]) -> str:
    figures = [run.mrr_by("relation") for run in runs.values()]
    common = sorted(figures[0], key=lambda relation: -figures[0][relation][1])[:_RELATIONS]
    rows = [(relation, figures[0][relation][1], *(f"{f[relation][0]:.3f}" for f in figures)) for relation in common]
    return _table(["Relation", "Answers", *(f"MRR of {name}" for name in runs)], rows)


def _example(forecast: Forecast, answers: list[str]) -> str:
    rows = [(name, f"{p:.3f}", "yes" if name in answers else "") for name, p in forecast.ranking[:3]]
    reasons = [f"<li>{escape(str(item))}</li>" for why in forecast.explanations.values() for item in why.evidence]
    return (
        f"<h3>{escape(str(forecast.query))}</h3><p>What happened: {escape(', '.join(answers[:10]))}.</p>"
        + _table(["Candidate", "Probability", "Right"], rows)
        + (f"<p>Evidence for the first:</p><ul>{''.join(reasons)}</ul>" if reasons else "")
    )
