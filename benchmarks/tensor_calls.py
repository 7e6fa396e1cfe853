"""Tensor calls in one forward pass of 32 layers, against the number of prompts in it. It runs on the CPU.

python benchmarks/tensor_calls.py

torch's variable-length kernel exists only for GPUs, so a stand-in takes its place under torch's own `varlen_attn`,
and counts as one call. Scores are compared with one plain forward pass for each label.
"""

import copy
import random
import sys
from pathlib import Path

import torch
from onsep.backends.hf import DEFAULT_MODEL, HFScorer
from transformers import AutoModelForCausalLM, LlamaConfig

from onsep import Request

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from flash import TensorCalls, flash_on_cpu
from plain_forward import plain

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
LABELS = [str(label) for label in range(14)]


def prompts(count: int) -> list[Request]:
    """Pairs of prompts on one chain."""
    draw = random.Random(0).randrange
    chains = ["".join(f"[{draw(9)},{draw(14)}]" for _ in range(10 + draw(20))) for _ in range(count)]
    return [Request(f"{chains[n // 2]}[{n % 2},", LABELS, "][") for n in range(count)]


torch.manual_seed(0)
config = LlamaConfig(**SIZES, num_hidden_layers=32, vocab_size=49152, initializer_range=0.1)
stock = AutoModelForCausalLM.from_config(config).eval()
with flash_on_cpu():
    for varlen in (True, False):
        torch.set_num_threads(1)  # calls on other threads would not be counted
        scorer = HFScorer(copy.deepcopy(stock), tokenizer=DEFAULT_MODEL, batch_tokens=16384, varlen=varlen)
        for count in (1, 10, 79):
            requests = prompts(count)
            with TensorCalls() as calls:
                scores = dict(scorer.score(requests))
            gap = max(
                abs(ours - exact)
                for request in requests[-2:]
                for ours, exact in zip(scores[request].logprobs, plain(stock, scorer.tokenizer, request), strict=True)
            )
            way = "one kernel" if scorer.varlen else "by prompt"
            print(
                f"{way:10} {count:3} prompts: {calls.counts.total():6} calls, "
                f"{calls.counts['_varlen_attn']:2} of the kernel, {gap:.0e} from the plain forward"
            )
