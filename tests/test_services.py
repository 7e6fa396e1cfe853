"""The OpenAI backend against imitations of particular services."""

import json
import math
import re

import numpy as np
import pytest
from conftest import SMOL
from imitations import (
    VLLM,
    Azure,
    Bounded,
    DeepSeek,
    Filtering,
    LMDeploy,
    OlderVLLM,
    Ollama,
    OpenRouter,
    RestrictedKey,
    Together,
    VLLMWithNames,
)
from onsep.backends._address import is_on_own_network
from onsep.backends.openai import OpenAIScorer
from servers import Scripted, error, next_token
from tokenizers import Tokenizer

from onsep import Declined, OnsepError, Request, Scores, TooLong
from onsep.base.probability import softmax
from onsep.scoring.check import LABELS, pattern, scores_of

REQUEST = Request("7\n7\n3\n", LABELS[:10], "\n")


def assert_reads_the_model(server, **options):
    scorer = OpenAIScorer(base_url=server.url, **options)
    (scores,) = scores_of(scorer, [REQUEST])
    expected = np.array([next_token(REQUEST.prompt)[label] for label in REQUEST.labels])
    leaders = np.argsort(-expected)[:4]
    assert np.array(scores.logprobs)[leaders] == pytest.approx(expected[leaders])
    return scorer


@pytest.mark.parametrize("service", [Azure, DeepSeek, Ollama, OpenRouter])
def test_a_chat_service_starts_and_scores(service):
    with service() as server:
        assert ":chat:" in assert_reads_the_model(server).identity


@pytest.mark.parametrize("strict", [True, False])
def test_together_gets_a_count_in_logprobs(strict, monkeypatch):
    monkeypatch.setattr("onsep.backends._http._wait", lambda state: 0)
    with Together() as server:
        server.strict = strict
        assert_reads_the_model(server, route="chat")
    assert server.completions()[-1]["logprobs"] == 20


def test_openrouter_is_never_asked_without_its_guarantee():
    refusal = error(404, "No endpoints found that can handle the requested parameters. See provider routing.")
    with OpenRouter(lambda path, body: body and refusal) as server, pytest.raises(OnsepError, match="No endpoints"):
        OpenAIScorer(base_url=server.url)
    assert all(body["provider"]["require_parameters"] for body in server.completions())


def test_a_changing_catalogue_does_not_change_a_deployments_identity():
    with Azure() as server:
        server.listing = lambda: {"data": [{"id": "a"}, {"id": server.model}]}
        first = OpenAIScorer("deployment", base_url=server.url).identity
        server.model = "added"
        assert OpenAIScorer("deployment", base_url=server.url).identity == first


def test_a_server_that_knows_no_seed_is_asked_without():
    with Azure(lambda path, body: "seed" in body and error(400, "Unrecognized request argument: seed")) as server:
        assert_reads_the_model(server)


@pytest.mark.parametrize("status", [401, 403])
def test_a_restricted_key_needs_only_the_models_name(status):
    with RestrictedKey() as server:
        server.status = status
        assert_reads_the_model(server, model="toy")
        with pytest.raises(OnsepError, match="Name the model with `model`"):
            OpenAIScorer(base_url=server.url)


def test_a_closed_tokenizer_route_is_done_without():
    with VLLM(lambda path, body: path == "/tokenize" and error(403)) as server:
        assert OpenAIScorer(base_url=server.url).identity.endswith("top-20")


def test_a_model_that_always_thinks_is_refused_before_any_work(onsep):
    with Ollama() as server:
        server.can_stop_thinking = False
        onsep("predict", "--backend", "openai", "--base-url", server.url, "--route", "chat", fails="thinks")
    assert len(set(server.prompts())) == 1


def test_a_model_that_counts_but_shows_no_label_is_refused(onsep):
    with Scripted(
        model=lambda prompt: {"Sure": math.log(0.6), "Yes": -2.0} if "[" in prompt else next_token(prompt)
    ) as server:
        for command in ("predict", "check"):
            onsep(command, "--backend", "openai", "--base-url", server.url, fails="none of the labels")


def with_a_merged_terminator(prompt):
    """After a digit, "." and ".\\n" are equally likely. Only the first is asked for by id."""
    return (
        {**next_token(prompt), ".": math.log(0.4), ".\n": math.log(0.4)} if prompt[-2:-1] == "," else next_token(prompt)
    )


@pytest.mark.parametrize("options", [{}, {"route": "chat"}, {"billed": True}], ids=["own", "chat", "billed"])
@pytest.mark.parametrize("chosen_tokens", [True, False])
def test_scores_on_vllm_do_not_depend_on_the_draw(options, chosen_tokens):
    def fault(path, body):
        return path == "/tokenize" and not chosen_tokens and error(404)

    with VLLM(fault, model=with_a_merged_terminator) as server:
        scorer = OpenAIScorer(base_url=server.url, top_logprobs=3, **options)
        assert len({scores_of(scorer, [pattern("1")])[0].logprobs for _ in range(8)}) == 1


def test_a_prompt_stays_on_one_data_parallel_rank_and_all_ranks_work():
    requests = [Request(f"{n}abc,", LABELS) for n in range(9)]
    with VLLM(delay=0.01) as server:
        server.ranks = 3
        scores_of(OpenAIScorer(base_url=server.url, concurrency=6), requests)
    ranks = [{rank for rank, prompt in server.served if prompt.startswith(request.prompt)} for request in requests]
    assert all(len(used) == 1 for used in ranks) and set().union(*ranks) == {0, 1, 2}


def test_tokens_are_taken_as_billed_unless_the_server_is_ones_own(onsep, monkeypatch):
    def route(server, *options):
        result = onsep("check", "--backend", "openai", "--base-url", server.url, "--format", "json", *options)
        return json.loads(result.stdout)["model"].split(":")[-2]

    with Scripted() as gateway, VLLM() as vllm:
        assert (route(gateway), route(gateway, "--billed", "no")) == ("completions", "completions_unbilled")
        assert (route(vllm), route(vllm, "--billed", "yes")) == ("completions_unbilled", "completions")
        monkeypatch.setattr("onsep.backends._server.is_on_own_network", lambda url: False)
        assert route(vllm) == "completions"


def test_which_hosts_are_on_ones_own_network():
    assert all(is_on_own_network(f"http://{host}/v1") for host in ("127.0.0.1", "10.0.0.7:8000", "gpu", "gpu.local"))
    assert not is_on_own_network("https://api.example.invalid/v1")


@pytest.mark.parametrize("tokenizer", [SMOL, "openai-community/gpt2"])
@pytest.mark.parametrize("name", ["Dunmeston", "Keltovia", "Police (Avaria)", "Côte d'Elvia", "Ǯorvia", "阿瓦利亚"])
def test_a_name_keeps_its_probability_on_vllm_whatever_its_tokens(tokenizer, name):
    chances = {"Brelia": 0.2, name: 0.7, "Elvia": 0.1}
    with VLLMWithNames(Tokenizer.from_pretrained(tokenizer), "Related:\n-", chances) as server:
        scorer = OpenAIScorer(base_url=server.url)
        (scores,) = scores_of(scorer, [Request("Related:\n- ", chances, "\n")])
    assert "chosen-tokens" in scorer.identity
    assert softmax(scores.logprobs) == pytest.approx(list(chances.values()), abs=0.01)
    assert scores.unseen < 0.01 or not name.isascii()


def test_more_tokens_than_vllm_takes_lose_no_label():
    tokenizer = Tokenizer.from_pretrained(SMOL)
    words = sorted(token[1:] for token in tokenizer.get_vocab() if re.fullmatch("Ġ[A-Z][a-z]{2}", token))[:300]
    chances = dict.fromkeys(words, 0.3 / 299) | {words[-1]: 0.7}
    with VLLMWithNames(tokenizer, "It is", chances) as server:
        (scores,) = scores_of(OpenAIScorer(base_url=server.url), [Request("It is ", chances, "\n")])
    assert math.exp(scores.logprobs[-1]) == pytest.approx(0.7)


@pytest.mark.parametrize("form", ["TGI", "TGI, input alone", "Together", "Together, 403"])
def test_a_prompt_past_tgis_or_togethers_limit_is_shortened(onsep, form):
    with Bounded() as server:
        server.form = form
        result = onsep("predict", "--method", "icl", "--backend", "openai", "--base-url", server.url)
    assert "1 prompts were too long" in result.stderr and "Keltovia" in result.stdout


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_providers_limit_of_five_is_read_through_openrouter(from_the_start):
    refusal = OpenRouter.from_provider(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")

    def fault(path, body):
        return body.get("top_logprobs", 0) > 5 and (from_the_start or len(server.completions()) > 1) and refusal

    with OpenRouter(fault) as server:
        assert assert_reads_the_model(server).identity.endswith("top-5" if from_the_start else "top-20")


def test_the_sampled_token_counts_where_a_server_leaves_it_out_of_the_list():
    with LMDeploy() as server:
        assert_reads_the_model(server, route="chat")


@pytest.mark.parametrize("intruders", [0, 3])
def test_a_list_that_vllm_drops_is_asked_for_again_and_never_provoked(intruders, monkeypatch):
    chances, retries = {"Brelia": 0.2, "Côte": 0.5, "Elvia": 0.3}, []
    monkeypatch.setattr("onsep.backends._http._wait", lambda state: retries.append(state) or 0)
    with OlderVLLM(Tokenizer.from_pretrained(SMOL), "Related:\n-", chances) as server:
        scorer = OpenAIScorer(base_url=server.url)
        server.delay, server.intruders = 0.02, intruders
        requests = [Request(f"{n}abc,", LABELS) for n in range(12)] + [Request("Related:\n- ", chances, "\n")]
        scores = scores_of(scorer, requests)[-1]
    assert softmax(scores.logprobs) == pytest.approx(list(chances.values()), abs=0.01)
    assert len(retries) <= intruders and bool(retries) == bool(intruders)


@pytest.mark.parametrize(
    ("refusal", "outcome"),
    [
        (error(400, "Input data may contain inappropriate content.", code="data_inspection_failed"), Declined),
        (error(200, "Upstream error from Alibaba: InternalError.Algo.DataInspectionFailed", code=502), Declined),
        (error(400, "Invalid prompt: we've limited access to this content.", code="invalid_prompt"), Declined),
        (error(200, "Nein", code=502), Declined),
        (error(200, "Error", code=502, metadata={"error_type": "content_policy_violation"}), Declined),
        (error(200, "Error", code=502, metadata={"error_type": "context_length_exceeded"}), TooLong),
    ],
)
def test_one_prompt_that_a_server_keeps_rejecting_costs_only_itself(refusal, outcome, monkeypatch):
    monkeypatch.setattr("onsep.backends._http._wait", lambda state: 0)
    requests = [Request("war,", LABELS), Request("peace,", LABELS)]
    with Filtering() as server:
        server.banned, server.refusal = "war", refusal
        results = dict(OpenAIScorer(base_url=server.url).score(requests))
    assert [type(results[request]) for request in requests] == [outcome, Scores]


def test_providers_with_other_templates_are_not_taken_for_cutting_prompts():
    with OpenRouter(count=lambda prompt: len(prompt.split()) + 20 * (len(server.completions()) % 2)) as server:
        scorer = OpenAIScorer(base_url=server.url)
        for repeats in range(2, 8):
            scores_of(scorer, [pattern("1", repeats)])
    assert all(body["plugins"] == [{"id": "context-compression", "enabled": False}] for body in server.completions())
