"""Prompts a second through a whole backtest, with a scorer that costs nothing and an empty score cache.

python benchmarks/pipeline.py EVENTS

This is the most that any model could be given. It includes retrieval, writing prompts, mining, the cache and ranking.
"""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from onsep import CachedScorer, Forecaster, LogitScorer, Request, Scores, Settings, evaluate, read_events


class Free(LogitScorer):
    identity = "free"

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        for request in dict.fromkeys(requests):
            yield request, Scores(-1 - place / 3 for place in range(len(request.labels)))


def main(source: str) -> None:
    events = read_events(source)
    for prompt in ("compact", "paper"):
        with tempfile.TemporaryDirectory() as folder:
            scorer = CachedScorer(Free(), Path(folder, "scores.sqlite"))
            forecaster = Forecaster(scorer, Settings(method="onsep", prompt=prompt))
            wall, cpu = time.perf_counter(), time.process_time()
            evaluate(forecaster, events, split="valid")
            wall, cpu, prompts = time.perf_counter() - wall, time.process_time() - cpu, forecaster.usage.prompts
        print(f"{prompt}: {prompts:,} prompts, {prompts / wall:,.0f} a second, {prompts / cpu:,.0f} a CPU second")


if __name__ == "__main__":
    main(*sys.argv[1:])
