"""The checks that need a CUDA card, then the speed of the paper's model's shape against its targets.

python benchmarks/gpu.py EVENTS [--rehearse]

It fails if a check fails or a target is missed. `--rehearse` runs the same steps on the CPU, with a tiny shape
and a stand-in for the kernel. That tests this script, and says nothing about a card.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np
import speed
import torch
from onsep.backends.hf import DEFAULT_MODEL, HFScorer
from transformers import AutoModelForCausalLM, MistralConfig

from onsep import Request, read_events

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from flash import flash_on_cpu

LEAST_SPEED_UP, LEAST_MATRIX_SHARE = 3.0, 0.55
CHAIN = "".join(f"[{n % 5},{n * n % 23}]" for n in range(60))
REQUESTS = [Request(f"{CHAIN[start:]}[{link},", map(str, range(40)), "][") for start in (0, 57) for link in (0, 3)]
Check = tuple[str, bool]


def logprobs(scorer: HFScorer) -> np.ndarray:
    scores = dict(scorer.score(REQUESTS))
    return np.array([scores[request].logprobs for request in REQUESTS])


def windowed(device: str, dtype: torch.dtype, varlen: bool) -> HFScorer:
    """Random weights with a sliding window that the prompts pass."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = MistralConfig(**sizes, num_hidden_layers=2, vocab_size=49152, sliding_window=32, initializer_range=0.05)
    model = AutoModelForCausalLM.from_config(config).to(device, dtype)
    return HFScorer(model, tokenizer=DEFAULT_MODEL, varlen=varlen)


def checks(device: str) -> Iterator[Check]:
    exact = np.exp(logprobs(HFScorer(device="cpu", dtype="float32")))
    ways = {
        "the fast kernel": {"device": device, "dtype": "bfloat16", "varlen": True},
        "the fast kernel, in small packs": {"device": device, "dtype": "bfloat16", "varlen": True, "batch_tokens": 64},
        "the exact path": {"device": device, "dtype": "float32", "varlen": False},
        "all cards": {"device": "auto"},
    }
    for name, options in ways.items():
        scorer = HFScorer(**options)
        gap = np.abs(np.exp(logprobs(scorer)) - exact).max()
        close = gap < (0.001 if options.get("dtype") == "float32" else 0.04)
        yield f"{name}: probabilities within {gap:.4f} of the CPU's", close
        if options.get("varlen"):
            yield f"{name}: proved at load", scorer.varlen
    scorer = windowed(device, torch.float16, varlen=True)
    gap = np.abs(logprobs(scorer) - logprobs(windowed("cpu", torch.float32, varlen=False))).max()
    yield f"a sliding window: log-probabilities within {gap:.4f} of the CPU's", scorer.varlen and gap < 0.05


def targets(source: str, rehearse: bool) -> Iterator[Check]:
    stock, scorer = speed.random_model("tiny" if rehearse else "internlm2-7b")
    days, length = (range(1), 5) if rehearse else (range(26, 27), 100)
    totals = speed.compare(read_events(source), speed.plain_hf(stock), scorer, days, length, runs=1)
    speed.show(scorer, totals, stock)
    if not rehearse:
        ours = totals["onsep, paper"]
        ratio, share = totals[speed.PLAIN].seconds / ours.seconds, speed.share_of_matrix_rate(stock, ours)
        peak = torch.cuda.max_memory_reserved()
        yield f"{peak / 1e9:.1f} GB of {speed.CARD_BYTES / 1e9:.0f}", peak <= speed.CARD_BYTES
        yield f"{ratio:.1f}x the plain loop, of {LEAST_SPEED_UP:g}x", ratio >= LEAST_SPEED_UP
        yield f"{share:.0%} of the matrix rate, of {LEAST_MATRIX_SHARE:.0%}", share >= LEAST_MATRIX_SHARE


def report(results: Iterator[Check]) -> bool:
    passed = True
    for text, good in results:
        print("ok    " if good else "FAILED", text, flush=True)
        passed &= bool(good)
    return passed


@click.command()
@click.argument("source")
@click.option("--rehearse", is_flag=True, help="Run on the CPU, to test this script.")
def main(source, rehearse):
    if not rehearse and not torch.cuda.is_available():
        raise click.ClickException("There is no CUDA card, so GPU speed is unmeasured. --rehearse tests this script.")
    print("A rehearsal on the CPU" if rehearse else torch.cuda.get_device_name(), "with torch", torch.__version__)
    with flash_on_cpu() if rehearse else nullcontext():
        right = report(checks("cpu" if rehearse else "cuda"))
    gc.collect()  # the checks' models must not count against the 24 GB
    fast = report(targets(source, rehearse))
    sys.exit(0 if right and fast else 1)


if __name__ == "__main__":
    main()
