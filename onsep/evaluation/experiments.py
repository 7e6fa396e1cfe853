"""The paper's experiments. `published.csv` has its figures, by the number of its table."""

import csv
from collections.abc import Callable, Iterator
from importlib.resources import files
from typing import Any

from attrs import asdict, evolve

from ..forecaster import Forecaster
from ..reading.rows import Events
from .backtest import Period, evaluate, rival, split_events
from .ranks import Evaluation
from .trials import Trial, sweep

Read = Callable[[str], Events]  # a benchmark, by its name
Figures = dict[str, dict[str, float]]  # Hits@k, by variant
_CONTROLS = ("uniform", "recency")


def published(*tables: int) -> dict[str, Figures]:
    """The figures in some of the paper's tables, by case."""
    cases: dict[str, Figures] = {}
    for row in csv.DictReader((files(__package__) / "published.csv").read_text(encoding="utf-8").splitlines()):
        if int(row.pop("table")) in tables:
            case, variant = row.pop("case"), row.pop("variant")
            cases.setdefault(case, {})[variant] = {metric: float(value) for metric, value in row.items()}
    return cases


def table2(forecaster: Forecaster, read: Read, **protocol: Any) -> Iterator[Trial[Evaluation]]:
    """ONSEP against ICL, on three benchmarks and at two history lengths."""
    cases = published(2)
    # Read first, so that a missing benchmark does not waste the work on the others.
    benchmarks = {name: read(name) for name in dict.fromkeys(case.split()[0] for case in cases)}
    for case, figures in cases.items():
        name, length = case.split()
        base, labels = forecaster.variant(history_length=int(length)), {"data": name, "history_length": int(length)}
        yield from against_icl(base, benchmarks[name], labels, figures, **protocol)


def table3(forecaster: Forecaster, read: Read, **protocol: Any) -> Iterator[Trial[Evaluation]]:
    """The inductive setting: rules mined on the test split of ICEWS14, carried to ICEWS18."""
    source, target, figures = read("ICEWS14"), read("ICEWS18"), published(3)["ICEWS18 30"]
    base = forecaster.variant(method="onsep", history_length=30)
    trials = against_icl(base, target, {}, figures, **protocol)
    yield from trials
    icl, (past, period) = trials[0].run, split_events(source, Period(max_events=protocol.get("max_events")))

    def carried(miner: Forecaster, mine: bool) -> Evaluation:
        miner.observe(past, mine=False)
        miner.observe(period, mine=True)
        protocol["mine"] = mine
        return evaluate(miner.variant(rules=miner.rules()), target, **protocol)

    for name, mine in (("carried rules and mining", True), ("carried rules alone", False)):
        run = carried(base.variant(), mine)
        yield Trial({"method": name, "against": "icl"}, run, icl, (figures[name], figures["icl"]))
        yield Trial({"method": f"{name}, uniform", "against": name}, carried(rival(base, "uniform"), mine), run)


def sweeps(forecaster: Forecaster, read: Read, **protocol: Any) -> Iterator[Trial[Evaluation]]:
    """Tables 10 and 12 to 16: one setting at a time, but on the validation split of ICEWS14."""
    events, base = read("ICEWS14"), forecaster.variant(method="onsep")
    own = asdict(base.settings)
    for name, figures in published(10, 12, 13, 14, 15, 16).items():
        by_value = {type(own[name])(value): row for value, row in figures.items()}
        reference = by_value.get(own[name], next(iter(by_value.values())))
        for trial in sweep(base, events, {name: list(by_value)}, **protocol):
            value = trial.labels[name]
            labels = {"setting": name.rstrip("_"), "value": value}
            yield evolve(trial, labels=labels, published=(by_value[value], reference))
    run = evaluate(base.variant(), events, split="valid", **protocol)
    for control in _CONTROLS:
        controlled = evaluate(rival(base, control), events, split="valid", **protocol)
        yield Trial({"setting": "control", "value": control}, controlled, run)


def against_icl(
    base: Forecaster, events: Events, labels: dict[str, Any], figures: Figures | None = None, **protocol: Any
) -> list[Trial[Evaluation]]:
    """ICL, ONSEP and their controls. Tables 7 to 9 are this on ICEWS14, for one model after another."""
    icl, onsep = base.variant(method="icl"), base.variant(method="onsep")
    rows = {  # each with the row that it is paired with
        "icl": (icl, "icl"),
        "onsep": (onsep, "icl"),
        "icl, uniform": (rival(icl, "uniform"), "icl"),
        "onsep, uniform": (rival(onsep, "uniform"), "onsep"),
        "recency": (rival(onsep, "recency"), "onsep"),
    }
    runs = {name: evaluate(forecaster, events, **protocol) for name, (forecaster, _) in rows.items()}
    return [
        Trial(
            labels | {"method": name, "against": against},
            runs[name],
            runs[against],
            (figures[name], figures[against]) if figures and name in figures else None,
        )
        for name, (_, against) in rows.items()
    ]
