"""Requests a second against concurrency / latency, on a loopback server that takes 200 ms to answer."""

import sys
import time
from pathlib import Path

from onsep.backends.openai import OpenAIScorer

from onsep import Forecaster, Query, Settings, example_events

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from servers import Scripted

events = example_events()
for concurrency in (4, 16):
    with Scripted(delay=0.2) as server:
        scorer = OpenAIScorer(base_url=server.url, concurrency=concurrency)
        forecaster = Forecaster(scorer, Settings(method="icl", prompt="paper", history_length=10))
        forecaster.observe(events)
        queries = [Query(entity, relation) for entity in events.entities for relation in events.relations]
        start = time.perf_counter()
        forecaster.predict(queries[: 30 * concurrency])
        rate = forecaster.usage.http_requests / (time.perf_counter() - start)
    print(f"concurrency {concurrency}: {rate:.1f} requests a second, {rate * 0.2 / concurrency:.0%} of the bound")
