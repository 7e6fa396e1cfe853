"""What each part of `plus` earns, on a validation split: the ranker is fitted again without it.

python benchmarks/ablation.py EVENTS

Signals are zeroed after the candidates are chosen, so every row ranks the same candidates from the same prior.
"""

import sys
from unittest.mock import patch

from onsep import Forecaster, evaluate, read_events
from onsep.plus import network, ranker
from onsep.plus import signals as S

PARTS = {
    "measured rules": [*range(S.RULE, S.BY_AGE + 1), S.HOP_RULE, S.ACTIVE_RULE, S.ACTIVE_RULE_FAST],
    "two-hop paths": [*range(S.HOP, S.HOP_FIRST + 1), S.POPULAR_PEERS, S.COMMON, S.COMMON_FAST],
    "name signals": [S.POPULAR_HOME, S.POPULAR_KIN, *range(S.HOME, S.PRIOR), *range(S.COMMON_HOME, S.COLUMNS)],
    "the candidate's own activity": list(range(S.DEGREE, S.COMMON)),
}


def without(columns: list[int]):
    def prepare(batch, rng=None):
        batch.signals[..., columns] = 0
        return network.prepare(batch, rng)

    return patch.object(ranker, "prepare", prepare)


def main(source: str) -> None:
    events = read_events(source)
    whole = evaluate(Forecaster(), events, split="valid")
    print("everything:", whole.metrics, flush=True)
    changes = {name: without(columns) for name, columns in PARTS.items()}
    changes["learned vectors"] = patch.object(network, "_VECTOR_RATE", 0.0)
    changes["the network"] = patch.object(network.Network, "learn", lambda *_: None)
    for name, change in changes.items():
        with change:
            run = evaluate(Forecaster(), events, split="valid")
        print(f"without {name}: MRR {run.metrics['mrr']:.4f}", run.minus(whole)["mrr"], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
