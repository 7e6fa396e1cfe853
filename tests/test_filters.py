"""A prompt that a content filter refuses costs only its own query the model's opinion."""

import json

import pytest
from conftest import Scripted, as_csv
from imitations import Azure, DeepSeek, OpenRouter
from onsep.backends.openai import OpenAIScorer

from onsep import Declined, Forecaster, Query, Settings
from onsep.scoring.check import pattern


class Prudish(Scripted):
    def __init__(self, banned):
        super().__init__()
        self.banned = banned

    def score(self, requests):
        yield from ((request, Declined("No")) for request in dict.fromkeys(requests) if self.banned in request.prompt)
        yield from super().score([request for request in requests if self.banned not in request.prompt])


@pytest.fixture
def job(example, write):
    events = write("events.csv", as_csv(example))
    options = ["--method", "onsep", "--prompt", "names", "--sample", 30, "--history-length", 4, "--format", "json"]
    return lambda url: ["evaluate", events, *options, "--backend", "openai", "--base-url", url]


@pytest.mark.parametrize("service", [Azure, DeepSeek, OpenRouter])
def test_a_run_counts_refused_prompts_and_goes_on_and_so_does_a_rerun(onsep, job, service):
    with service() as server:
        server.banned = "Avaria"
        first, again = onsep(*job(server.url)), onsep(*job(server.url))
    result = json.loads(first.stdout)
    assert 0 < result["usage"]["declined_prompts"] < result["usage"]["prompts"]
    assert f"refused {result['usage']['declined_prompts']} of" in first.stderr
    assert any("without the model" in caveat for caveat in result["caveats"])
    assert json.loads(again.stdout)["metrics"] == result["metrics"]


def test_a_run_stops_if_most_prompts_are_refused(onsep, job):
    with DeepSeek() as server:
        server.banned = "[A-Z]"
        onsep(*job(server.url), fails="Content Exists Risk")


def test_a_withheld_reply_is_a_refusal_too():
    with Azure() as server:
        scorer = OpenAIScorer(base_url=server.url)
        server.choice = lambda prompt, body: {"finish_reason": "content_filter", "logprobs": None}
        ((_, result),) = scorer.score([pattern("1")])
    assert isinstance(result, Declined)


@pytest.mark.parametrize(
    ("method", "banned", "without"),
    [("onsep", "[Avaria,", "recency"), ("icl", "[Avaria,", "recency"), ("plus", "Related to Avaria", "plus")],
)
def test_a_refused_query_gets_the_forecast_without_a_model(example, method, banned, without):
    forecasters = [
        Forecaster(Prudish(banned), Settings(method=method, prompt="names", closeness=0)),
        Forecaster(method=without),
    ]
    for forecaster in forecasters:
        forecaster.observe(example)
    queries = [Query("Avaria", "Consult"), Query("Elvia", "Consult")]
    (refused, answered), (expected, _) = (forecaster.predict(queries, explain=1) for forecaster in forecasters)
    assert refused.ranking == expected.ranking and not refused.consulted_model and answered.consulted_model


def test_a_refused_causal_prompt_gives_no_rule(example):
    effects = []
    for banned in ("Impose sanctions", "nothing at all"):
        forecaster = Forecaster(Prudish(banned), Settings(method="onsep", mining_budget=20))
        forecaster.observe(example)
        effects.append(len(forecaster.rules()))
    assert 0 < effects[0] < effects[1]
