"""The fast scorer against one plain forward pass for each label."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from accelerate import dispatch_model
from conftest import SMOL
from flash import flash_on_cpu
from onsep.backends._loading import best_dtype, load_model
from onsep.backends._packed import PackedReader
from onsep.backends.hf import HFScorer
from plain_forward import plain
from servers import serving
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.quantizers.quantizer_bnb_4bit import Bnb4BitHfQuantizer

from onsep import OnsepError, Request, TooLong

LABELS = ("0", "1", "2", "10", "12", "105")
CHAIN = "".join(f"{t}:[3,{t % 4},{LABELS[t % 6]}.{t % 7}]\n" for t in range(9))
REQUESTS = [
    Request(CHAIN + "9:[3,1,", LABELS),
    Request(CHAIN + "9:[3,2,", LABELS),
    Request(CHAIN + "9:[3,2,", LABELS[:2]),
    Request(CHAIN[:26] + "9:[3,2,", LABELS),
    Request("0. Consult\n1. Accuse\nThe most appropriate reason is: ", LABELS),
    Request("a0\nb12\na1\nb", LABELS, "\n"),
]
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TINY |= {"num_key_value_heads": 2, "vocab_size": 49152, "initializer_range": 0.2}
MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 16, "head_dim": 8}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}
PACKED = {
    "llama": {},
    "gemma3": {"vision_config": VISION, "mm_tokens_per_image": 4},
    "ministral": MIXED,
    "mixtral": {"sliding_window": 16, "num_local_experts": 4},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "olmo2": {"eos_token_id": 0},
    "smollm3": MIXED | {"use_sliding_window": True, "no_rope_layers": [1, 0], "pad_token_id": 0},
    "phi3": {"sliding_window": 16},
    "mistral": {"sliding_window": 16},
    "gemma3_text": MIXED | {"final_logit_softcapping": 3.0},
    "qwen2": MIXED | {"use_sliding_window": True},
    "qwen3": MIXED | {"use_sliding_window": True},
    "gpt2": {},
}
ARCHITECTURES = PACKED | {
    "gemma2": MIXED,
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
    },
    "mamba": {},
    "mpt": {},
}


def assert_exact(scorer, model, expected=None):
    expected = expected or {request: plain(model, scorer.tokenizer, request) for request in REQUESTS}
    scored = dict(scorer.score(REQUESTS))
    for request in REQUESTS:
        assert scored[request].logprobs == pytest.approx(expected[request], abs=1e-4)
    return expected


def tiny(folder, kind, **options):
    torch.manual_seed(0)
    sizes = {"text_config": TINY | MIXED, "initializer_range": 0.2} if kind == "gemma3" else TINY
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes | options)).eval()
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMOL).save_pretrained(folder)
    return model


def test_smollm2_is_exact(smol):
    assert_exact(smol, load_model(SMOL, "cpu", "float32"))


def test_pythia_is_exact():
    scorer = HFScorer("EleutherAI/pythia-160m", device="cpu")
    model = load_model("EleutherAI/pythia-160m", "cpu", "float32").double()
    for request, scores in scorer.score(REQUESTS):
        expected = plain(model, scorer.tokenizer, request)
        assert np.exp(scores.logprobs) == pytest.approx(np.exp(expected), abs=1e-4)
        # This model's own float32 pass is up to 7e-4 from float64 in the logarithm.
        assert scores.logprobs == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures_are_exact_past_their_window(tmp_path, kind):
    model = tiny(tmp_path, kind, **ARCHITECTURES[kind])
    scorer = HFScorer(tmp_path, device="cpu", batch_tokens=130)
    assert isinstance(scorer._reader, PackedReader) == (kind in PACKED)
    expected = assert_exact(scorer, model)
    if kind in PACKED:
        with flash_on_cpu():
            scorer = HFScorer(tmp_path, device="cpu", batch_tokens=130, varlen=True)
            assert scorer.varlen
            assert_exact(scorer, model, expected)


def test_bfloat16_is_close_to_float32_whatever_the_batch(smol):
    scorer = HFScorer(SMOL, dtype="bfloat16", device="cpu")
    exact, together = dict(smol.score(REQUESTS)), dict(scorer.score(REQUESTS))
    for request in REQUESTS:
        ((_, alone),) = scorer.score([request])
        assert np.exp(together[request].logprobs) == pytest.approx(np.exp(exact[request].logprobs), abs=0.04)
        assert np.exp(together[request].logprobs) == pytest.approx(np.exp(alone.logprobs), abs=0.02)


def test_a_shared_prefix_is_computed_once_even_across_batches(tmp_path):
    tiny(tmp_path, "llama")
    first, second = (scores for _, scores in HFScorer(tmp_path, batch_tokens=1).score(REQUESTS[:2]))
    assert first.computed_tokens > first.prompt_tokens > 100 and second.computed_tokens < 12


def test_many_prompts_run_side_by_side_with_the_same_results(tmp_path):
    model, threads = tiny(tmp_path, "llama"), torch.get_num_threads()
    scorer = HFScorer(tmp_path, device="cpu", batch_tokens=100)
    requests = [Request(f"{n} {CHAIN}9:[3,1,", LABELS[:2]) for n in range(10)]
    scored = dict(scorer.score(requests))
    for request in requests:
        assert scored[request].logprobs == pytest.approx(plain(model, scorer.tokenizer, request), abs=1e-4)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 64 bytes."),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 64 bytes."),
    ],
    ids=["CUDA", "Unix", "Windows"],
)
def test_the_batch_shrinks_when_memory_runs_out(tmp_path, monkeypatch, error):
    model = tiny(tmp_path, "llama")
    scorer, run, room = HFScorer(tmp_path, device="cpu"), PackedReader._launch, [135]

    def cramped(reader, inputs, forward):
        result = run(reader, inputs, forward)  # it fails late, with keys already carried over
        if inputs.pack.rows > room[0]:
            raise error
        return result

    monkeypatch.setattr(PackedReader, "_launch", cramped)
    assert_exact(scorer, model)
    room[0] = 5
    with pytest.raises(OnsepError, match="does not fit in memory"):
        list(scorer.score(REQUESTS))


def test_the_context_limit_is_reported(tmp_path):
    tiny(tmp_path, "llama", max_position_embeddings=64)
    scored = dict(HFScorer(tmp_path).score(REQUESTS))
    assert [isinstance(scored[request], TooLong) for request in REQUESTS] == [True] * 3 + [False] * 3


def test_four_bit_loading():
    scorer = HFScorer(SMOL, device="cpu", load_in_4bit=True)
    ((_, scores),) = scorer.score([Request("a1\na1\nb0\na1\nb0\na1\nb0\na", ("0", "1"), "\n")])
    assert "nf4" in scorer.identity and scorer.model.is_loaded_in_4bit
    assert scores.logprobs[1] > scores.logprobs[0]


def test_remote_code_is_opt_in(write):
    config = '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    folder = write("model/config.json", config).parent
    write("model/own.py", "raise SystemExit('ran')")
    with pytest.raises(OnsepError, match="trust_remote_code"):
        HFScorer(folder)


def test_a_float16_checkpoint_is_never_read_as_bfloat16():
    assert best_dtype(torch.device("cpu"), torch.float16) == torch.float32
    assert best_dtype(torch.device("mps"), torch.float16) == torch.float16


def test_a_card_without_bfloat16_runs_gemma_in_float32(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: False)
    types = [best_dtype(torch.device("cuda"), torch.bfloat16, kind) for kind in ("llama", "gemma3", "gemma3_text")]
    assert types == [torch.float16, torch.float32, torch.float32]


@pytest.fixture
def card(monkeypatch):
    """Loading believes in a CUDA device. The keywords that transformers gets are noted, and the CPU is used."""
    load, asked = AutoModelForCausalLM.from_pretrained, {}
    monkeypatch.setattr("onsep.backends._loading._device", lambda name: torch.device("cuda"))
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda name, **how: asked.update(how) or load(name))
    return asked


@pytest.mark.parametrize("shard", ["1GB", "1MB"])
def test_a_config_without_a_type_takes_that_of_the_weights(tmp_path, card, shard):
    tiny(tmp_path / "first", "llama").bfloat16().save_pretrained(tmp_path, max_shard_size=shard)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps({key: value for key, value in config.items() if key != "dtype"}))
    load_model(str(tmp_path))
    assert card["dtype"] == torch.bfloat16


def test_device_auto_spans_cards_and_no_more(tmp_path, card, monkeypatch):
    model = tiny(tmp_path, "llama")
    load_model(str(tmp_path), "auto")
    assert card["device_map"] == "auto"
    model.hf_device_map = {"model": 0, "lm_head": "cpu"}
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda name, **how: model)
    with pytest.raises(OnsepError, match="all cards together"):
        load_model(str(tmp_path), "auto")


def test_device_auto_works_with_whatever_is_at_hand(tmp_path):
    model = tiny(tmp_path, "llama")
    assert_exact(HFScorer(tmp_path, device="auto"), model)


def test_packs_pass_through_the_hooks_that_span_cards(tmp_path):
    model = tiny(tmp_path, "llama")
    parts = ["model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.layers.1", "model.norm", "lm_head"]
    spanned = dispatch_model(load_model(str(tmp_path), "cpu"), dict.fromkeys(parts, "cpu"), force_hooks=True)
    with flash_on_cpu():
        assert_exact(HFScorer(spanned, varlen=True), model)


def test_running_out_of_memory_while_loading_names_the_remedies(tmp_path, card, monkeypatch):
    def load(name, **how):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 112.00 MiB.")

    tiny(tmp_path, "llama")
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load)
    with pytest.raises(OnsepError, match=r"does not fit.*device='auto'.*load_in_4bit") as raised:
        load_model(str(tmp_path))
    assert "login" not in str(raised.value)


def test_a_four_bit_model_that_the_cards_cannot_hold_is_no_matter_of_logging_in(tmp_path, card, monkeypatch):
    def load(name, quantization_config, **how):
        Bnb4BitHfQuantizer(quantization_config).validate_environment(device_map={"model": 0, "lm_head": "cpu"})

    tiny(tmp_path, "llama")
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load)
    with pytest.raises(OnsepError, match=r"does not fit.*even in 4 bits") as raised:
        load_model(str(tmp_path), "auto", load_in_4bit=True)
    assert "login" not in str(raised.value)


def test_a_loaded_model_can_pass_to_another_scorer(tmp_path):
    model = tiny(tmp_path, "llama")
    assert_exact(HFScorer(HFScorer(tmp_path, device="cpu").model), model)


def test_a_run_ends_without_a_report_of_leaks(tmp_path):
    tiny(tmp_path, "llama")
    command = [sys.executable, "-m", "onsep", "predict", "--backend", "hf", "--method", "icl", "--model", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Avaria | Consult | ?" in result.stdout and "leaked" not in result.stderr


def test_a_mirror_with_an_endless_timeout_gives_one_error(tmp_path):
    with serving(tmp_path) as url:  # it has no models
        mirror = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "home")}
        command = [sys.executable, "-m", "onsep", "check", "--backend", "llamacpp", "--model", "no/model/a.gguf"]
        environment = os.environ | mirror | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith("Error:") and "timeout is too large" not in result.stderr
