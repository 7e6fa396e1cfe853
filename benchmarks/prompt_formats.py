"""Accuracy and tokens of the two prompt formats: the short-term branch, on the same validation queries.

python benchmarks/prompt_formats.py EVENTS MODEL SAMPLE
"""

import sys

from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, Settings, evaluate, read_events


def main(source: str, model: str, sample: str) -> None:
    events, scorer = read_events(source), CachedScorer(HFScorer(model))
    runs = {}
    for prompt in ("compact", "paper"):
        forecaster = Forecaster(scorer, Settings(method="icl", prompt=prompt))
        runs[prompt] = evaluate(forecaster, events, split="valid", sample=int(sample), progress=True)
        tokens = forecaster.usage.prompt_tokens / int(sample)
        print(f"{prompt}: MRR {runs[prompt].metrics['mrr']:.3f}, {tokens:.0f} prompt tokens a query", flush=True)
    print("compact minus paper:", runs["compact"].minus(runs["paper"])["mrr"])


if __name__ == "__main__":
    main(*sys.argv[1:])
