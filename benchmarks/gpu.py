"""The checks that need a CUDA card, then the speed of the paper's model's shape against its targets.

python benchmarks/gpu.py [EVENTS] [--rehearse]

All weights are random, and nothing is downloaded. Without EVENTS, only the checks run. It fails if a check fails or a
target is missed. `--rehearse` runs the same steps on the CPU, with a tiny shape and a stand-in for the kernel. That
tests this script, and says nothing about a card.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import speed
import torch
import transformers
from onsep.backends._pack import Pack
from onsep.backends.hf import HFScorer
from random_models import CARD_BYTES, TINY, random_model, twin, write_tokenizer

from onsep import Request, read_events
from onsep.scoring.tree import TokenTree

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from flash import flash_on_cpu
from plain_forward import plain

MIN_SHARES = {"onsep, paper": 0.85, "onsep, compact": 0.80}  # of the sustained matrix rate
CHAIN = "".join(f"[{n % 5},{n * n % 23}]" for n in range(60))
REQUESTS = [Request(f"{CHAIN[start:]}[{link},", map(str, range(40)), "][") for start in (0, 57) for link in (0, 3)]
# Weights four times their usual size make the scores depend sharply on what each token attends to.
SHARP = TINY | {"sliding_window": 32, "initializer_range": 0.08}
TOLERANCES = {torch.float32: 0.001, torch.float16: 0.02, torch.bfloat16: 0.12}  # in log-probability
WAYS = {
    "the exact path": (torch.float32, {"varlen": False}),
    "the fast kernel": (torch.bfloat16, {"varlen": True}),
    "the fast kernel in float16": (torch.float16, {"varlen": True}),
    "the fast kernel in small packs": (torch.bfloat16, {"varlen": True, "batch_tokens": 64}),
    "compiled layers": (torch.bfloat16, {"varlen": True, "compile": True}),
}
# Both of our kernels would share these faults, so the proof at load cannot see them.
WRONG_MASKS = {
    "labels that see each other": patch.object(
        TokenTree, "visibility", lambda tree: np.tri(len(tree.tokens), dtype=np.bool_)
    ),
    "no sliding window": patch.object(Pack, "window", lambda pack, size: None),
    "a window that is one token too long": patch.object(Pack, "window", lambda pack, size: size and size + 1),
}
Check = tuple[str, bool]


def checks(device: str, folder: Path) -> Iterator[Check]:
    """Each way to score, against one plain float32 forward pass on the CPU for each label."""
    stock = random_model("mistral", SHARP, "cpu", torch.bfloat16).float()
    write_tokenizer(folder, [CHAIN])
    stock.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = np.array([plain(stock, tokenizer, request) for request in REQUESTS])

    def gap(scorer: HFScorer) -> float:
        scores = dict(scorer.score(REQUESTS))
        return np.abs([scores[request].logprobs for request in REQUESTS] - expected).max()

    def close(name: str, scorer: HFScorer) -> Check:
        found, tolerance = gap(scorer), TOLERANCES[scorer.model.dtype]
        return f"{name}: log-probabilities within {found:.1e}, of {tolerance:g} allowed", found <= tolerance

    for name, (dtype, options) in WAYS.items():
        scorer = HFScorer(folder, device=device, dtype=str(dtype).removeprefix("torch."), **options)
        yield close(name, scorer)
        if options["varlen"]:
            yield f"{name}: proved at load", scorer.varlen and scorer.compiled == ("compile" in options)
    yield close("all cards", HFScorer(folder, device="auto", dtype="bfloat16"))
    scorer = HFScorer(folder, device=device, dtype="bfloat16", varlen=True)
    for name, fault in WRONG_MASKS.items():
        with fault:
            text, passed = close(name, scorer)
        yield f"a wrong mask fails the check, with {text}", not passed


def targets(source: str, rehearse: bool) -> Iterator[Check]:
    events = read_events(source)
    days, length, seconds = (range(1), 5, 0.2) if rehearse else (range(26, 27), 100, 10)
    loop, scorer = speed.of_shape("tiny" if rehearse else "internlm2-7b", events, varlen=True, compile=False)
    with tempfile.TemporaryDirectory() as folder:
        scorer.tokenizer.save_pretrained(folder)
        start = time.perf_counter()
        compiled = HFScorer(twin(loop.model), tokenizer=folder, varlen=True, compile=True)
        yield f"compiled and proved in {time.perf_counter() - start:.0f} s", compiled.varlen and compiled.compiled
    for title, each in (("A short job", scorer), ("A long job, with compiled layers", compiled)):
        print(f"\n{title}")
        totals = speed.compare(events, loop, each, days, length, runs=2)
        shares = speed.shares_of_matrix_rate(loop.model, totals, seconds)
        speed.show(each, totals, shares)
    if not rehearse:
        peak = torch.cuda.max_memory_reserved()
        yield f"{peak / 1e9:.1f} GB of {CARD_BYTES / 1e9:.0f}", peak <= CARD_BYTES
        for name, least in MIN_SHARES.items():
            yield (
                f"{name}: {shares[name]:.0%} of the matrix rate, where the target is {least:.0%}",
                shares[name] >= least,
            )


def report(results: Iterator[Check]) -> bool:
    passed = True
    for text, good in results:
        print("ok    " if good else "FAILED", text, flush=True)
        passed &= bool(good)
    return passed


@click.command()
@click.argument("source", required=False)
@click.option("--rehearse", is_flag=True, help="Run on the CPU, to test this script.")
def main(source, rehearse):
    if not rehearse and not torch.cuda.is_available():
        raise click.ClickException("There is no CUDA card, so GPU speed is unmeasured. --rehearse tests this script.")
    print("A rehearsal on the CPU" if rehearse else torch.cuda.get_device_name(), "with torch", torch.__version__)
    transformers.logging.disable_progress_bar()
    with flash_on_cpu() if rehearse else nullcontext(), tempfile.TemporaryDirectory() as folder:
        passed = report(checks("cpu" if rehearse else "cuda", Path(folder)))
        gc.collect()  # the checks' models must not count against the 24 GB
        if source:
            passed &= report(targets(source, rehearse))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
