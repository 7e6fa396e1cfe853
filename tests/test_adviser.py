"""The language model's part in `plus`: names, fusion, and being consulted only while it pays."""

import math
import random

import pytest
from conftest import Scripted, as_csv

from onsep import Events, Forecaster, LogitScorer, Query, Scores, Settings, evaluate
from onsep.base.probability import added
from onsep.methods.fusion import Case, LogLinear, Mixture
from onsep.methods.model_record import Gain, ModelRecord
from onsep.ranker.ranker import Ranker
from onsep.testing import MethodContract

NAMES = Settings(method="plus", prompt="names", closeness=0)


class TestWithNames(MethodContract):
    @pytest.fixture(params=["plus", "onsep"])
    def forecaster(self, request):
        return Forecaster(Scripted(), Settings(prompt="names"), method=request.param)


def test_a_mixture_follows_the_record():
    ranked, good, bad = {1: 0.3, 2: 0.3, 3: 0.2}, {1: 0.9, 2: 0.1}, {1: 0.1, 2: 0.9}
    fusion = Mixture().after([Case(ranked, [bad, good], 1)] * 300)
    assert fusion.weights[2] > 0.8 and fusion.weights[1] < 0.01
    assert sum(added(fusion.parts(ranked, [bad, good])).values()) == pytest.approx(0.8)


def test_log_linear_weights_follow_the_record_and_leave_the_rest_alone():
    ranked, good, bad = {1: 0.3, 2: 0.3, 3: 0.2}, {1: 0.9, 2: 0.1}, {1: 0.1, 2: 0.9}
    fusion = LogLinear().after([Case(ranked, [good, bad], 1)] * 300 + [Case(ranked, [good, bad], 3)])
    fused = added(fusion.parts(ranked, [good, bad]))
    assert fusion.weights[0] > 0 > fusion.weights[1] and fused[1] > 0.5
    assert (fused[3], sum(fused.values())) == pytest.approx((0.2, 0.8))


@pytest.mark.parametrize("prompt", ["compact", "paper", "names"])
@pytest.mark.parametrize("method", ["plus", "icl"])
def test_only_the_names_prompt_sends_names(example, prompt, method):
    forecaster = Forecaster(scorer := Scripted(), Settings(prompt=prompt, closeness=0), method=method)
    forecaster.observe(example.before("2030-01-20"))
    assert forecaster.predict([Query("Avaria", "Consult")])[0].consulted_model
    assert any("Avaria" in sent for sent in scorer.prompts) == (prompt == "names")


def test_each_name_is_placed_once_and_stays_on_its_line():
    rows = [("A {label}\n- x", "r", name, t) for t, name in enumerate(["B_1", "B 1", "C" * 900] * 3)]
    forecaster = Forecaster(scorer := Scripted(), NAMES)
    forecaster.observe(Events.from_rows(rows))
    forecaster.predict([Query(rows[0][0], "r")] * 2)
    assert sum(sent.endswith("\nA {label} - x is in ") for sent in scorer.prompts) == 1
    assert f"Related to A {{label}} - x:\n- B 1\n- {'C' * 80}\n- B 1\n- " in scorer.prompts


def test_a_real_model_knows_who_is_from_nearby(smol):
    """Nothing in the log tells the two candidates apart."""
    forecaster = Forecaster(smol, Settings(method="plus", prompt="names", closeness=0, mining_budget=0))
    forecaster.observe(Events.from_rows([("Someone", "plays", name, 1) for name in ("Denmark", "Uganda")]))
    for asker, neighbour in (("Kenya", "Uganda"), ("Norway", "Denmark")):
        (forecast,) = forecaster.predict([Query(asker, "plays")], allow_new=True, candidates=["Denmark", "Uganda"])
        assert forecast.entities[0] == neighbour and forecast.probabilities[0] > 1.2 * forecast.probabilities[1]


@pytest.mark.parametrize("mine", [None, True])
def test_the_model_is_tried_on_facts_that_the_ranker_has_not_learned(example, monkeypatch, mine):
    rank, margins = Ranker.rank, []

    def watched(ranker, keys, *arguments, **options):
        margins.extend(ranker.history.step_of(key.time) - ranker.steps for key in keys)
        return rank(ranker, keys, *arguments, **options)

    monkeypatch.setattr(Ranker, "rank", watched)
    Forecaster(Scripted(), method="plus").observe(example, mine=mine)
    assert len(margins) >= 33 and min(margins) >= 0


class Geographer(LogitScorer):
    """Places a name by its first letter, or, if it is not `right`, by its last."""

    identity = "geographer"

    def __init__(self, right):
        self.right, self.asked = right, 0

    def score(self, requests):
        for request in dict.fromkeys(requests):
            self.asked += 1
            name = request.prompt.split("\n")[-1].removesuffix(" is in ")
            place = ord(name[0 if self.right else -1]) % 9 if request.prompt.endswith(" is in ") else None
            yield request, Scores(math.log(0.99 if n == place else 0.001) for n in range(len(request.labels)))


@pytest.mark.parametrize("right", [True, False])
def test_a_model_is_consulted_only_while_its_record_pays(right):
    rng = random.Random(0)
    rows = [
        (f"{land}{rng.randrange(40)}{rng.choice('abc')}", "meets", f"{land}{rng.randrange(3)}{rng.choice('abc')}", t)
        for t in range(10)
        for land in "ABC" * 5
    ]
    forecaster = Forecaster(
        Geographer(right), Settings(method="plus", prompt="names", closeness=0.01, mining_budget=450)
    )
    forecaster.observe(Events.from_rows(rows))
    record = forecaster.extras.model_record()
    (forecast,) = forecaster.predict([Query("A99a", "meets")], allow_new=True)
    assert forecast.consulted_model == record["pays"] == right == (record["log_likelihood_gain"] > 0)


def test_a_run_says_what_the_model_earned_and_that_it_may_remember(onsep, example, write, monkeypatch):
    monkeypatch.setattr("onsep.scoring.registry.make_scorer", lambda *_, **__: Scripted())
    notes = onsep(
        "evaluate", write("e.csv", as_csv(example)), "--method", "plus", "--backend", "hf", "--prompt", "names"
    ).stderr
    assert "may remember old events" in notes and "trials on past events" in notes
    assert not evaluate(Forecaster(Scripted(), method="plus"), example, sample=5).details["caveats"]


@pytest.mark.parametrize(
    ("gains", "verdict", "action"),
    [
        ([0.1, 0.0] * 20, "has helped", "keeps asking"),
        ([-0.004, 0.0] * 20, "has hurt", "forecasts without it"),
        ([0.1] * 5, "too early", "keeps asking"),
        ([0.1, -0.104] * 20, "too early", "keeps asking"),
        ([1.0, -1.1] * 20, "too early", "forecasts without it"),
        ([0.1, -0.1] * 300, "no clear difference", "keeps asking"),
    ],
)
def test_the_record_says_whether_the_model_helped_and_what_follows(gains, verdict, action):
    record = ModelRecord().after([Gain(each, 0) for each in gains])
    summary = record.to_dict(always_asked=False)["summary"]
    assert verdict in summary and action in summary and record.pays == (action == "keeps asking")
    assert "--closeness is 0" in record.to_dict(always_asked=True)["summary"]
