"""Choose alpha, k and conf_min, or the order of the causes, on a validation split.

python benchmarks/rule_settings.py settings EVENTS [MODEL]
python benchmarks/rule_settings.py order EVENTS [MODEL]

The model judges every cause, once. The chains are then read by the recency counter in place of the model,
which makes every validation query affordable for every setting.
"""

import sys
from collections.abc import Sequence
from itertools import product

import numpy as np
from attrs import evolve
from onsep.backends.hf import DEFAULT_MODEL, HFScorer

from onsep import (
    CachedScorer,
    Events,
    Forecaster,
    History,
    Key,
    LogitScorer,
    Settings,
    UniformScorer,
    evaluate,
    read_events,
)
from onsep.base.probability import Distribution
from onsep.methods.onsep import Onsep
from onsep.paper.chains import recency
from onsep.paper.mining import Case

ORDER_EVENTS = 3000


class CountedChains(Onsep):
    def read_chains(self, history: History, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution]]:
        self.rules(history)
        return [tuple(recency(chain, history, key) for chain in self.chains(history, key)) for key in keys]


class Alphabetical(CountedChains):
    def learn(self, history: History, until: int) -> None:
        super().learn(history, until)
        self.waiting = [list(map(by_name, cases)) for cases in self.waiting]


def by_name(case: Case) -> Case:
    causes, support = zip(*sorted(zip(case.causes, case.support, strict=True)), strict=True)
    return evolve(case, causes=causes, support=support)


def settings(events: Events, scorer: LogitScorer) -> None:
    for alpha, k, conf_min in product((0.1, 0.5), (10, 20), (0.01, 0.1, 0.3, 0.5)):
        chosen = Settings(alpha=alpha, k=k, conf_min=conf_min)
        run = evaluate(Forecaster(scorer, chosen, method=CountedChains), events, split="valid")
        print(f"alpha {alpha}, k {k}, conf_min {conf_min}:", np.round(list(run.metrics.values())[:5], 4), flush=True)


def order(events: Events, scorer: LogitScorer) -> None:
    """With the defaults, and with the model alone choosing one cause."""
    for chosen in (Settings(), Settings(alpha=1, k=1, conf_min=0.1)):
        runs = {
            name: evaluate(Forecaster(model, chosen, method=method), events, split="valid", max_events=ORDER_EVENTS)
            for name, model, method in (
                ("by support", scorer, CountedChains),
                ("by name", scorer, Alphabetical),
                ("uniform, by support", UniformScorer(), CountedChains),
            )
        }
        for name, run in runs.items():
            change = run.minus(runs["by support"])["mrr"]
            print(f"alpha {chosen.alpha}, k {chosen.k}, {name}: MRR {run.metrics['mrr']:.4f}", change, flush=True)


def main(experiment: str, source: str, model: str = DEFAULT_MODEL) -> None:
    {"settings": settings, "order": order}[experiment](read_events(source), CachedScorer(HFScorer(model)))


if __name__ == "__main__":
    main(*sys.argv[1:])
