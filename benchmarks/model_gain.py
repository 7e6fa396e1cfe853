"""What the language model adds to `plus`, paired, with full and with short histories.

python benchmarks/model_gain.py EVENTS SAMPLE [SPLIT] [DAYS...]

With DAYS, only that many snapshots precede a test period of four. 0 is the whole history and period.
"""

import sys

import numpy as np
from attrs import evolve
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, evaluate, read_events
from onsep.paths import cache_folder


def main(source: str, sample: str, split: str = "test", *histories: str) -> None:
    whole, scorer = read_events(source), CachedScorer(HFScorer())
    times = np.unique(whole.time)
    first = times.searchsorted(whole.splits[split == "test"])
    for days in map(int, histories or (0, 14, 3)):
        events, part = whole, split
        if days:
            events = evolve(whole.since(times[first - days]).before(times[first + 4]), splits=(times[first],) * 2)
            part = "test"
        forecasters = [Forecaster(s, fits=cache_folder() / "fits") for s in (None, scorer)]
        alone, helped = (evaluate(f, events, split=part, sample=int(sample)) for f in forecasters)
        weights = np.array(helped.details["model_record"]["weights"])
        print(
            f"{days or 'all'} days: MRR {alone.metrics['mrr']:.4f} alone, {helped.metrics['mrr']:.4f} helped,",
            helped.minus(alone)["mrr"],
            f"saw {helped.details['usage']['consulted_share']:.0%}, weights {weights.round(3)}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
