"""What the language model's causal confidence earns in the outlook, and how much of a change is noise.

python benchmarks/outlook_parts.py EVENTS SPAN

Noise is measured by fitting twice, with different seeds, and comparing the chances for one window.
"""

import sys
from unittest.mock import patch

import numpy as np
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, evaluate_outlook, read_events
from onsep.briefing.compose import is_a_change


def main(source: str, span: str) -> None:
    events = read_events(source)
    for name, scorer in (("no model", None), ("with the model", CachedScorer(HFScorer()))):
        print(name, evaluate_outlook(Forecaster(scorer), events, span, split="valid").metrics, flush=True)

    chances, generator = [], np.random.default_rng
    for seed in (0, 1):
        forecaster = Forecaster()
        forecaster.observe(events, defer=True)
        with patch.object(np.random, "default_rng", lambda _, seed=seed: generator(seed)):
            chances.append({str(row): row.probability for row in forecaster.outlook(span, top=3000, explain=0).events})
    first, second = np.array([(p, chances[1][row]) for row, p in chances[0].items() if p > 0.1 and row in chances[1]]).T
    moved = np.abs(first - second).mean()
    print(f"{len(first)} rows above .1 moved by {moved:.3f}; {is_a_change(first, second).sum()} would count as changes")


if __name__ == "__main__":
    main(*sys.argv[1:])
