"""What each part of `plus` earns, on a validation split: the ranker is fitted again without it.

python benchmarks/ablation.py EVENTS

Signals are zeroed after the candidates are chosen, so every row ranks the same candidates from the same prior.
The last rows say how far another seed moves the probability of a forecast's leader.
"""

import sys
from functools import partial

import numpy as np
from attrs import evolve

from onsep import Evaluation, Events, Forecast, Forecaster, evaluate, read_events
from onsep.methods.plus import Plus
from onsep.ranker.config import Config
from onsep.ranker.signals import SIGNALS

GROUPS = dict.fromkeys(signal.group for signal in SIGNALS)
CHANGES = {f"{group} signals": Config(without=(group,)) for group in GROUPS} | {
    "learned vectors": Config(vector_rate=0),
    "the network": Config(matrix_rate=0, bias_rate=0, early_bias_rate=0),
}
NETWORKS = (1, 3)


def run(events: Events, config: Config) -> tuple[Evaluation, list[Forecast]]:
    forecaster, forecasts = Forecaster(method=partial(Plus, config=config)), []
    result = evaluate(forecaster, events, split="valid", on_forecast=lambda forecast, _: forecasts.append(forecast))
    return result, forecasts


def seed_effect(events: Events, config: Config) -> str:
    (one, ours), (other, theirs) = (run(events, evolve(config, seed=seed)) for seed in (0, 1))
    moves = [
        abs(first.probabilities[0] - dict(second.ranking).get(first.entities[0], 0))
        for first, second in zip(ours, theirs, strict=True)
        if first.entities
    ]
    return f"MRR {one.metrics['mrr']:.4f} and {other.metrics['mrr']:.4f}, a leader moves by {np.mean(moves):.4f}"


def main(source: str) -> None:
    events = read_events(source)
    whole, _ = run(events, Config())
    print("everything:", whole.metrics, flush=True)
    for name, config in CHANGES.items():
        without, _ = run(events, config)
        print(f"without {name}: MRR {without.metrics['mrr']:.4f}", without.minus(whole)["mrr"], flush=True)
    for networks in NETWORKS:
        print(f"two seeds, {networks} network(s):", seed_effect(events, Config(networks=networks)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
