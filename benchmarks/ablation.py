"""What each part of `plus` earns, on a validation split: the ranker is fitted again without it.

python benchmarks/ablation.py EVENTS

Signals are zeroed after the candidates are chosen, so every row ranks the same candidates from the same prior.
"""

import sys
from functools import partial

from onsep import Forecaster, evaluate, read_events
from onsep.methods.plus import Plus
from onsep.ranker.config import Config
from onsep.ranker.signals import SIGNALS

GROUPS = dict.fromkeys(signal.group for signal in SIGNALS)
CHANGES = {f"{group} signals": Config(without=(group,)) for group in GROUPS} | {
    "learned vectors": Config(vector_rate=0),
    "the network": Config(matrix_rate=0, bias_rate=0, early_bias_rate=0),
}


def main(source: str) -> None:
    events = read_events(source)
    whole = evaluate(Forecaster(), events, split="valid")
    print("everything:", whole.metrics, flush=True)
    for name, config in CHANGES.items():
        run = evaluate(Forecaster(method=partial(Plus, config=config)), events, split="valid")
        print(f"without {name}: MRR {run.metrics['mrr']:.4f}", run.minus(whole)["mrr"], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
