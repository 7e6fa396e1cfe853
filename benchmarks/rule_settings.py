"""Choose alpha, k and conf_min on a validation split.

python benchmarks/rule_settings.py EVENTS

The model judges every cause, once. The chains are then read by the recency counter in place of the model,
which makes every validation query affordable for every setting.
"""

import sys
from collections.abc import Sequence
from itertools import product

import numpy as np
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, History, Key, Settings, evaluate, read_events
from onsep.base.probability import Distribution
from onsep.methods.onsep import Onsep
from onsep.paper.chains import recency


class CountedChains(Onsep):
    def read_chains(self, history: History, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution]]:
        return [tuple(recency(chain, history, key) for chain in self.chains(history, key)) for key in keys]


def main(source: str) -> None:
    events, scorer = read_events(source), CachedScorer(HFScorer())
    for alpha, k, conf_min in product((0.1, 0.5), (10, 20), (0.01, 0.1, 0.3, 0.5)):
        settings = Settings(method="onsep", alpha=alpha, k=k, conf_min=conf_min)
        run = evaluate(Forecaster(scorer, settings, method=CountedChains), events, split="valid")
        print(f"alpha {alpha}, k {k}, conf_min {conf_min}:", np.round(list(run.metrics.values())[:5], 4), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
