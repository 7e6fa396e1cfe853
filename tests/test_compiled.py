"""Compiled layers, on the CPU: they are exact, they are really used, and only a long job pays for them."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from accelerate import dispatch_model
from conftest import Scripted
from flash import flash_on_cpu
from onsep.backends import _forward, hf
from onsep.backends._loading import load_model
from onsep.backends._packed import ARCHITECTURES, PackedReader
from onsep.backends.hf import HFScorer
from test_hf import CHAIN, LABELS, PACKED, REQUESTS, assert_exact, plain, tiny
from torch._dynamo.utils import counters

from onsep import CachedScorer, Forecaster, OnsepError, Query, Request, Settings, evaluate


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


@pytest.fixture
def plain_layers(monkeypatch):
    """The layers that reached attention without compiled code, which holds its own reference to that."""
    seen, attend = [], _forward._attend
    monkeypatch.setattr(_forward, "_attend", lambda *each: seen.append(_forward._current.get()._layer) or attend(*each))
    return seen


@pytest.mark.parametrize("kind", sorted(ARCHITECTURES))
def test_every_architecture_on_the_fast_path_compiles_and_stays_exact(tmp_path, kind, plain_layers):
    model = tiny(tmp_path, kind, **PACKED.get(kind, {}))
    with flash_on_cpu():
        scorer = HFScorer(tmp_path, device="cpu", batch_tokens=130, varlen=True, compile=True)
        plain_layers.clear()
        assert_exact(scorer, model)
    assert scorer.compiled and set(plain_layers) == {1}  # the last layer has too little work to compile


def test_a_pack_of_one_row_compiles_nothing_more(tmp_path, plain_layers):
    model = tiny(tmp_path, "llama")
    scorer = HFScorer(tmp_path, device="cpu", batch_tokens=2, compile=True)
    requests = [Request(CHAIN + ending, "01", "") for ending in "12"]
    scorer._packed._limits.tokens = 1
    plain_layers.clear()
    for request, scores in scorer.score(requests):
        assert scores.logprobs == pytest.approx(plain(model, scorer.tokenizer, request), abs=1e-4)
    assert scores.computed_tokens == 1 and plain_layers.count(0) == 1


@pytest.mark.parametrize("hooks", [False, True], ids=["one device", "spanning cards"])
def test_like_layers_share_one_graph(tmp_path, hooks):
    model, loaded = tiny(tmp_path, "llama", num_hidden_layers=4), load_model(str(tmp_path), "cpu", "float32")
    if hooks:
        parts = ["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"]
        parts += [f"model.layers.{number}" for number in range(4)]
        loaded = dispatch_model(loaded, dict.fromkeys(parts, "cpu"), force_hooks=True)
    counters.clear()
    scorer = HFScorer(loaded, batch_tokens=200, compile=True)
    assert_exact(scorer, model)
    assert scorer.compiled and counters["stats"]["unique_graphs"] == 1
    assert all(hasattr(layer, "_hf_hook") == hooks for layer in loaded.model.layers)


@pytest.mark.parametrize("fault", ["differs from the plain layer", "No compiler"])
def test_compiled_code_that_fails_or_differs_gives_way_with_a_note(tmp_path, monkeypatch, caplog, fault):
    def miscompiled(layer, hidden, *rest, **options):
        if fault == "No compiler":
            raise RuntimeError(fault)
        cos, sin = options["position_embeddings"]
        return layer(hidden, *rest, **options | {"position_embeddings": (cos, -sin)})

    model = tiny(tmp_path, "llama")
    monkeypatch.setattr(torch, "compile", lambda *_, **__: miscompiled)
    scorer = HFScorer(tmp_path, device="cpu", compile=True)
    assert not scorer.compiled and "Compiled code cannot be used here" in caplog.text and fault in caplog.text
    assert_exact(scorer, model)


def test_a_model_off_the_fast_path_cannot_be_compiled(tmp_path):
    tiny(tmp_path, "mpt")
    with pytest.raises(OnsepError, match="Leave out `compile`"):
        HFScorer(tmp_path, device="cpu", compile=True)


@pytest.fixture
def as_on_cuda(tmp_path, monkeypatch):
    """A scorer for which compiling repays from 20,000 tokens on, and the list of its compilations."""
    tiny(tmp_path, "llama")
    scorer, compilations = HFScorer(tmp_path, device="cpu"), []
    assert not scorer._may_compile
    scorer._may_compile = True
    monkeypatch.setattr(hf, "_REPAYS_COMPILING", 20_000 * scorer._packed.activations_per_token)
    monkeypatch.setattr(PackedReader, "compile", lambda reader: compilations.append(reader))
    return scorer, compilations


def test_only_a_long_batch_is_compiled_for_and_only_once(as_on_cuda):
    scorer, compilations = as_on_cuda
    scorer.score(REQUESTS)
    scorer.score([Request(f"{CHAIN}{n}", LABELS) for n in range(300)])  # long, but nearly all shared
    assert not compilations
    for _ in range(2):
        scorer.score([Request(f"{n}{CHAIN}", LABELS) for n in range(300)])
    assert len(compilations) == 1


def test_single_forecasts_never_compile_however_many_and_a_long_backtest_does(as_on_cuda, example):
    scorer, compilations = as_on_cuda
    forecaster = Forecaster(scorer, Settings(method="icl"))
    forecaster.observe(example)
    while forecaster.usage.computed_tokens < 30_000:
        forecaster.predict(Query("Avaria", "Consult"))
    assert not compilations
    evaluate(Forecaster(CachedScorer(scorer), Settings(method="icl")), example, start="2030-04-01")
    assert compilations


def test_a_backtest_says_how_many_tokens_are_to_come(example):
    class Listening(Scripted):
        def expect(self, tokens):
            estimates.append(forecaster.usage.computed_tokens + tokens)

    estimates, forecaster = [], Forecaster(Listening(), Settings(method="icl"))
    evaluate(forecaster, example)
    assert estimates == pytest.approx([forecaster.usage.computed_tokens] * len(estimates), rel=0.3) and estimates


def test_the_checks_for_a_card_need_no_download_and_catch_wrong_masks(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    script = Path(__file__).parent.parent / "benchmarks" / "gpu.py"
    run = subprocess.run([sys.executable, script, "--rehearse"], capture_output=True, text=True, check=True)
    assert run.stdout.count("ok     a wrong mask fails the check") == 3
