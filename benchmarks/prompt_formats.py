"""Accuracy and tokens of event line formats: the short-term branch, on validation queries.

python benchmarks/prompt_formats.py EVENTS MODEL SAMPLE
"""

import sys
import tempfile
from pathlib import Path

from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, Settings, evaluate, read_events

LINES = ["{letter}{label}", "{letter}:{label}", "{relation}:{label}", "{time}:[{entity},{relation},{label}.{other}]"]


def main(source: str, model: str, sample: str) -> None:
    events, scorer = read_events(source), CachedScorer(HFScorer(model))
    runs = {}
    for line in LINES:
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "compact.txt").write_text(line)
            forecaster = Forecaster(scorer, Settings(method="icl", prompt="compact"), templates=folder)
        runs[line] = evaluate(forecaster, events, split="valid", sample=int(sample), progress=True)
        tokens = forecaster.usage.prompt_tokens / int(sample)
        print(f"{line}: MRR {runs[line].metrics['mrr']:.3f}, {tokens:.0f} prompt tokens a query", flush=True)
    for line in LINES[:-1]:
        print(f"{line} minus the paper's format:", runs[line].minus(runs[LINES[-1]])["mrr"])


if __name__ == "__main__":
    main(*sys.argv[1:])
