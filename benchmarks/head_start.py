"""What the measured rules of one log are worth on the first days of another.

python benchmarks/head_start.py SOURCE TARGET [FIRST_DAY]

The target is started at its FIRST_DAY-th snapshot, and each period is forecast from the days before it.
"""

import sys

import numpy as np
from attrs import evolve

from onsep import Forecaster, evaluate, read_events
from onsep.base.paths import cache_folder

PERIODS = ((1, 2), (2, 4), (4, 8))  # snapshots from the start


def main(source: str, target: str, first_day: str = "0") -> None:
    teacher = Forecaster(fits=cache_folder() / "fits")
    teacher.observe(read_events(source))
    rules, whole = teacher.rules(), read_events(target)
    times = np.unique(whole.time)[int(first_day) :].tolist()
    for start, stop in PERIODS:
        events = evolve(whole.since(times[0]).before(times[max(stop, 3)]), splits=(times[start], times[stop]))
        alone, helped = (evaluate(Forecaster(rules=carried), events, split="valid") for carried in ((), rules))
        gain = helped.minus(alone)["mrr"]
        print(f"days {start + 1} to {stop}: MRR {alone.metrics['mrr']:.4f} alone, with {len(rules):,} rules {gain}")


if __name__ == "__main__":
    main(*sys.argv[1:])
