"""The GPU's ways of attending, run on the CPU."""

import numpy as np
import pytest
import torch
from conftest import SMOL
from flash import TensorCalls, flash_on_cpu
from hypothesis import given
from hypothesis import strategies as st
from onsep.backends._attention import BLOCK, by_prompt, by_prompt_in_few_shapes
from onsep.backends._pack import Limits, Packer
from onsep.backends._packed import PackedReader
from onsep.backends._varlen import all_at_once
from onsep.backends.hf import HFScorer
from test_hf import CHAIN, LABELS, PACKED, REQUESTS, assert_exact, tiny

from onsep import Request
from onsep.scoring.check import pattern
from onsep.scoring.tree import TokenTree

TOKENS = st.integers(0, 3)
TREES = st.builds(
    TokenTree.grow,
    st.none(),
    st.lists(TOKENS, min_size=1, max_size=80),
    st.lists(st.lists(TOKENS, min_size=1, max_size=6), min_size=1, max_size=40),
)


@given(st.lists(TREES, min_size=1, max_size=4), st.sampled_from([None, 1, 3, 20]))
def test_all_kernels_agree_on_any_pack(trees, window):
    pack = Packer(iter(sorted(trees, key=lambda tree: tree.context)), Limits(10_000)).take()
    generator = torch.Generator().manual_seed(0)
    tensors = [torch.randn(pack.rows, heads, 8, generator=generator) for heads in (4, 2, 2)]
    expected = by_prompt(pack, *tensors, 0.5, window)
    queries, *keys_and_values = tensors
    read = pack.read_rows()
    for kernel in (by_prompt, all_at_once, by_prompt_in_few_shapes):
        with flash_on_cpu():
            assert torch.allclose(kernel(pack, *tensors, 0.5, window), expected, atol=1e-5)
            part = kernel(pack.read_part(), queries[read], *keys_and_values, 0.5, window)
        assert torch.allclose(part, expected[read], atol=1e-5)


def test_the_path_for_other_devices_has_few_shapes_and_no_cudnn(monkeypatch):
    seen = set()

    def attend(q, k, *_, **__):
        seen.add((q.shape[2], k.shape[2], torch.backends.cuda.cudnn_sdp_enabled()))
        return q

    monkeypatch.setattr("onsep.backends._attention.scaled_dot_product_attention", attend)
    trees = [TokenTree.grow(None, [n] * n, [[label, 0] for label in range(n % 9 + 1)]) for n in range(1, 50)]
    pack = Packer(iter(trees), Limits(10_000)).take()
    by_prompt_in_few_shapes(pack, *torch.zeros(3, pack.rows, 1, 8), 1.0, None)
    assert seen == {(BLOCK, BLOCK, False)}


@pytest.mark.parametrize("window", [None, 16])
def test_tensor_calls_do_not_grow_with_the_prompts(tmp_path, window):
    tiny(tmp_path, "mistral", sliding_window=window)
    counts = []
    with flash_on_cpu():
        scorer = HFScorer(tmp_path, device="cpu", varlen=True, batch_tokens=16384)
        for prompts in (2, 30):
            with TensorCalls() as calls:
                list(scorer.score([Request(f"{n} {CHAIN}9:[3,1,", LABELS) for n in range(prompts)]))
            counts.append(calls.counts)
    assert counts[0] == counts[1] and counts[0]["_varlen_attn"] == scorer.model.config.num_hidden_layers


def test_real_weights_pass_the_proof_in_bfloat16(smol):
    with flash_on_cpu():
        scorer = HFScorer(SMOL, device="cpu", dtype="bfloat16", varlen=True)
        ((_, ours),), ((_, exact),) = scorer.score([pattern("12", 3)]), smol.score([pattern("12", 3)])
    assert scorer.varlen and np.exp(ours.logprobs) == pytest.approx(np.exp(exact.logprobs), abs=0.04)


def test_a_kernel_that_fails_gives_way_with_a_note(tmp_path, caplog):
    model = tiny(tmp_path, "llama")
    scorer = HFScorer(tmp_path, device="cpu", varlen=True)  # torch has no such kernel for the CPU
    assert not scorer.varlen and "cannot be used here" in caplog.text
    assert_exact(scorer, model)


def test_a_kernel_that_differs_gives_way_with_a_note(tmp_path, caplog):
    model = tiny(tmp_path, "llama")
    with flash_on_cpu(bottom_right=False):
        scorer = HFScorer(tmp_path, device="cpu", varlen=True)
        assert not scorer.varlen and "differs from the plain path" in caplog.text
        assert_exact(scorer, model)


def test_the_next_pack_is_tokenized_before_the_device_is_waited_for(tmp_path, monkeypatch):
    tiny(tmp_path, "llama")
    steps, launch = [], PackedReader._launch

    class Pending:
        def __init__(self, *arguments):
            steps.append("launch")
            self.reads = launch(*arguments)

        def cpu(self):
            steps.append("wait")
            return self.reads

    with flash_on_cpu():
        scorer = HFScorer(tmp_path, device="cpu", varlen=True, batch_tokens=1)
        encode = scorer._encode
        monkeypatch.setattr(PackedReader, "_launch", lambda *arguments: Pending(*arguments))
        monkeypatch.setattr(scorer, "_encode", lambda texts: steps.append("tokenize") or encode(texts))
        list(scorer.score(REQUESTS))
    assert "launch tokenize tokenize wait launch tokenize tokenize wait" in " ".join(steps)


def test_the_last_layer_works_only_on_the_rows_that_are_read(tmp_path):
    tiny(tmp_path, "llama")
    scorer, rows = HFScorer(tmp_path, device="cpu"), []
    for layer in scorer.model.model.layers:
        layer.mlp.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1]))
    ((_, scores),) = scorer.score([Request(CHAIN + "9:[3,1,", "012")])
    assert rows == [scores.prompt_tokens + 3, 1 + 3]


def test_no_index_goes_to_the_device_once_the_first_layer_has_started(tmp_path, monkeypatch):
    """Such a copy would wait for the card, and the next pack could not be tokenized meanwhile."""
    tiny(tmp_path, "qwen2", **PACKED["qwen2"])
    steps, from_numpy = [], torch.from_numpy
    with flash_on_cpu():
        scorer = HFScorer(tmp_path, device="cpu", varlen=True)
        scorer.model.model.layers[0].register_forward_hook(lambda *_: steps.append("layer"))
        monkeypatch.setattr(torch, "from_numpy", lambda array: steps.append("copy") or from_numpy(array))
        list(scorer.score(REQUESTS))
    assert steps.count("layer") == 1 and steps[-1] == "layer"
