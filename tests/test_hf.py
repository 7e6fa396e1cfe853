"""The fast scorer against one plain forward pass for each label."""

import numpy as np
import pytest
import torch
from conftest import SMOL
from onsep.backends._packed import PackedReader
from onsep.backends.hf import HFScorer, best_dtype, load_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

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
ARCHITECTURES = {
    "mistral": {"sliding_window": 16},
    "gemma3_text": MIXED | {"final_logit_softcapping": 3.0},
    "gemma2": MIXED,
    "qwen2": MIXED | {"use_sliding_window": True},
    "qwen3": MIXED | {"use_sliding_window": True},
    "gpt2": {},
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


@torch.inference_mode()
def plain(model, tokenizer, request):
    prompt = tokenizer.encode(request.prompt)
    wholes = [tokenizer.encode(request.prompt + label + request.terminator) for label in request.labels]
    start = max(n for n in range(len(prompt) + 1) if all(whole[:n] == prompt[:n] for whole in wholes))
    scores = []
    for whole in wholes:
        logits = model(torch.tensor([whole]), use_cache=False).logits[0, start - 1 : -1]
        scores.append(logits.log_softmax(-1)[range(len(whole) - start), whole[start:]].sum().item())
    return scores


def assert_exact(scorer, model):
    scored = dict(scorer.score(REQUESTS))
    for request in REQUESTS:
        assert scored[request].logprobs == pytest.approx(plain(model, scorer.tokenizer, request), abs=1e-4)


def tiny(folder, kind, **options):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **TINY, **options)).eval()
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMOL).save_pretrained(folder)
    return model


def test_smollm2_is_exact(smol):
    assert_exact(smol, load_model(SMOL, "cpu", "float32"))


def test_pythia_is_exact():
    scorer = HFScorer("EleutherAI/pythia-160m", device="cpu")
    model = load_model("EleutherAI/pythia-160m", "cpu", "float32")
    for request, scores in scorer.score(REQUESTS):
        expected = plain(model, scorer.tokenizer, request)
        assert np.exp(scores.logprobs) == pytest.approx(np.exp(expected), abs=1e-4)
        # This model's own float32 pass is up to 7e-4 from float64 in the logarithm.
        assert scores.logprobs == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures_are_exact_past_their_window(tmp_path, kind):
    model = tiny(tmp_path, kind, **ARCHITECTURES[kind])
    assert_exact(HFScorer(tmp_path, device="cpu", batch_tokens=130), model)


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


def test_the_batch_shrinks_when_memory_runs_out(tmp_path, monkeypatch):
    model = tiny(tmp_path, "llama")
    scorer, run, room = HFScorer(tmp_path, device="cpu"), PackedReader._run, [135]

    def cramped(reader, pack):
        if pack.spans[-1].rows.stop > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return run(reader, pack)

    monkeypatch.setattr(PackedReader, "_run", cramped)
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
    with pytest.raises(OnsepError, match="--trust-remote-code"):
        HFScorer(folder)


def test_a_float16_checkpoint_is_never_read_as_bfloat16():
    assert best_dtype(torch.device("cpu"), torch.float16) == torch.float32
    assert best_dtype(torch.device("mps"), torch.float16) == torch.float16
