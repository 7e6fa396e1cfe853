"""The same weights and queries on three backends, against transformers in float32.

python benchmarks/parity.py EVENTS GGUF_FILE BASE_URL [SAMPLE] [HISTORY_LENGTH]

Rules are mined once, by the float32 model, and preloaded everywhere. A rule at its threshold could otherwise
exist on one backend only, and the two would then be asked different prompts. A GGUF_FILE of - leaves llamacpp out.
"""

import sys
import time

from onsep.backends.hf import HFScorer
from onsep.backends.llamacpp import LlamaCppScorer
from onsep.backends.openai import OpenAIScorer

from onsep import CachedScorer, Forecaster, Settings, evaluate, read_events


def main(source: str, gguf: str, base_url: str, sample: str = "200", length: str = "100") -> None:
    events, exact = read_events(source), CachedScorer(HFScorer(dtype="float32"))
    settings = Settings(method="onsep", history_length=int(length))
    miner = Forecaster(exact, settings)
    miner.observe(events[: events.row_of(events.splits[1])])
    runs = []
    local = [LlamaCppScorer(gguf, threads=1)] if gguf != "-" else []
    for scorer in (exact, *local, OpenAIScorer(base_url=base_url, concurrency=1)):
        forecasts, start = [], time.perf_counter()
        forecaster = Forecaster(scorer, settings, rules=miner.rules())
        evaluate(
            forecaster, events, sample=int(sample), mine=False, on_forecast=lambda f, _, to=forecasts: to.append(f)
        )
        runs.append(forecasts)
        pairs = list(zip(runs[0], forecasts, strict=True))
        gap = max(abs(p - dict(b.ranking)[name]) for a, b in pairs for name, p in a.ranking)
        same = sum(a.entities[:1] == b.entities[:1] for a, b in pairs) / len(pairs)
        print(
            f"{scorer.identity}: largest gap {gap:.4f}, same first answer {same:.1%}, "
            f"{forecaster.usage.http_requests / len(pairs):.1f} requests a query "
            f"({forecaster.usage.http_requests / forecaster.usage.prompts:.2f} a prompt), "
            f"unseen {forecaster.usage.unseen_mass:.1%}, {time.perf_counter() - start:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
