"""One contract, and the same numbers, on real weights and real servers."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from conftest import SMOL
from onsep.backends.llamacpp import LlamaCppScorer
from onsep.backends.openai import OpenAIScorer
from servers import real_server

from onsep import CachedScorer, OnsepError, Request
from onsep.base.probability import softmax
from onsep.scoring.check import LABELS, pattern, scores_of
from onsep.testing import ScorerContract

EXAMPLES = Path(__file__).parent.parent / "examples"
write_gguf = runpy.run_path(str(EXAMPLES / "write_gguf.py"))["write_gguf"]
SERVERS = [
    "python",
    pytest.param("llama-server", marks=pytest.mark.skipif(not shutil.which("llama-server"), reason="not on PATH")),
]
REQUESTS = [
    pattern("12", 2),
    Request("a0\nb1\na2\nc0\na11\nb3\na0\na", LABELS, "\n"),
    Request("Choose a reason.\n0. Consult\n1. Accuse\n2. Visit\nThe most appropriate reason is: ", LABELS[:3]),
]


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "smollm2.gguf"
    write_gguf(path, SMOL)
    yield path
    path.unlink()


@pytest.fixture(scope="module", params=SERVERS)
def url(request, gguf):
    with real_server(request.param, gguf) as address:
        yield address


def assert_same_numbers(scorer, smol, tolerance, requests=REQUESTS):
    for ours, exact in zip(scores_of(scorer, requests), scores_of(smol, requests), strict=True):
        assert softmax(ours.logprobs) == pytest.approx(softmax(exact.logprobs), abs=tolerance)


class TestHF(ScorerContract):
    @pytest.fixture
    def scorer(self, smol):
        return smol


class TestCachedHF(ScorerContract):
    @pytest.fixture
    def scorer(self, smol):
        return CachedScorer(smol)


class TestLlamaCpp(ScorerContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def scorer(gguf):
        return LlamaCppScorer(gguf)

    def test_same_numbers_as_hf(self, scorer, smol):
        many = Request(REQUESTS[1].prompt, map(str, range(300)), "\n")  # more than one batch of sequences
        assert_same_numbers(scorer, smol, 0.01, [*REQUESTS, many])

    def test_one_label_at_a_time_as_recurrent_models_need(self, gguf, smol, monkeypatch):
        monkeypatch.setattr("llama_cpp.llama_model_is_recurrent", lambda model: True)
        monkeypatch.setattr("llama_cpp.llama_memory_seq_rm", refusing_cuts())
        assert_same_numbers(LlamaCppScorer(gguf), smol, 0.01, [*REQUESTS, pattern("12", 3)])

    def test_prefixes_are_reused_and_the_context_grows(self, scorer):
        scores_of(scorer, [pattern("3", 25)])
        (longer,) = scores_of(scorer, [pattern("3", 26)])
        assert longer.prompt_tokens > 512 and longer.computed_tokens < 60 and np.argmax(longer.logprobs) == 3


def refusing_cuts():
    from llama_cpp import llama_memory_seq_rm as remove

    return lambda memory, sequence, start, stop: start <= 0 and remove(memory, sequence, start, stop)


class TestOpenAI(ScorerContract):
    overflow = 2048  # these servers name no limit, so their refusal must be understood

    @pytest.fixture
    def scorer(self, url):
        return OpenAIScorer(base_url=url)

    def test_same_numbers_as_hf(self, scorer, smol):
        assert_same_numbers(scorer, smol, 0.03)

    def test_check(self, onsep, url):
        result = json.loads(onsep("check", "--backend", "openai", "--base-url", url, "--format", "json").stdout)
        assert result["finds_pattern"] and "completions" in result["model"] and result["label_mass"] > 0.5


@pytest.mark.parametrize("kind", SERVERS)
def test_the_chat_route(kind, tmp_path):
    write_gguf(tmp_path / "chat.gguf", SMOL + "-Instruct")
    with real_server(kind, tmp_path / "chat.gguf") as address:
        scorer = OpenAIScorer(base_url=address, route="chat")
        (scores,) = scores_of(scorer, [Request("7\n7\n7\n7\n7\n7\n7\n", LABELS, "\n")])
    (tmp_path / "chat.gguf").unlink()
    assert np.argmax(scores.logprobs) == 7 and scores.http_requests <= 2


def test_the_swap_example(gguf):
    with real_server("python", gguf) as address:
        command = [sys.executable, EXAMPLES / "swap_backends.py", gguf, address]
        rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    assert len(rows) == 3 and len({row[1] for row in rows}) == 1
    assert np.ptp([float(row[2]) for row in rows]) < 0.03


@pytest.mark.skipif(not shutil.which("llama-server"), reason="not on PATH")
def test_llama_server_reads_a_level_in_one_request_on_one_slot(gguf, smol):
    request = pattern("12", 3)
    with real_server("llama-server", gguf, "--parallel", "4", "--metrics") as address:
        scorer = OpenAIScorer(base_url=address)
        before = tokens_computed(address)
        (scores,) = scores_of(scorer, [request])
        computed = tokens_computed(address) - before
    assert scores.http_requests <= 4 and computed < 2 * scores.prompt_tokens
    assert softmax(scores.logprobs) == pytest.approx(softmax(scores_of(smol, [request])[0].logprobs), abs=0.03)


def tokens_computed(address):
    with urllib.request.urlopen(address.removesuffix("v1") + "metrics") as reply:
        return float(re.search(r"^llamacpp:prompt_tokens_total (\S+)", reply.read().decode(), re.MULTILINE)[1])


def test_a_gguf_file_that_cannot_be_used(onsep, write):
    onsep("check", "--backend", "llamacpp", fails="needs --model")
    onsep("check", "--backend", "llamacpp", "--model", "missing.gguf", fails="no file missing.gguf")
    with pytest.raises(OnsepError, match="whole GGUF file"):
        LlamaCppScorer(write("bad.gguf", "text"))


def test_a_gguf_file_from_a_hub(gguf, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda repository: ["a.F16.gguf", "a.Q8_0.gguf"])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: asked.append(names) or gguf)
    LlamaCppScorer("owner/repository/*F16.gguf")
    assert asked == [("owner/repository", "a.F16.gguf")]
    with pytest.raises(OnsepError, match="matches 2 files"):
        LlamaCppScorer("owner/repository/*.gguf")
