"""One forecast on three backends. Only the scorer changes.

python examples/write_gguf.py smollm2.gguf
python -m llama_cpp.server --model smollm2.gguf --host 127.0.0.1 --port 8080 &
python examples/swap_backends.py smollm2.gguf http://127.0.0.1:8080/v1
"""

import sys

from onsep.backends.hf import HFScorer
from onsep.backends.llamacpp import LlamaCppScorer
from onsep.backends.openai import OpenAIScorer

from onsep import Forecaster, Query, Settings, example_events

gguf_file, base_url = sys.argv[1:]
for scorer in (HFScorer(dtype="float32"), LlamaCppScorer(gguf_file), OpenAIScorer(base_url=base_url)):
    forecaster = Forecaster(scorer, Settings(history_length=20, mining_budget=3))
    forecaster.observe(example_events())
    (forecast,) = forecaster.predict([Query("Avaria", "Consult")])
    best = forecast.ranking[0]
    print(type(scorer).__name__, best.entity, f"{best.probability:.3f}")
