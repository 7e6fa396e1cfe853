"""The forecaster around any method: methods from outside, faults, and careless use."""

import copy
import json
import pickle
import sys
from pathlib import Path

import pandas
import pytest
from conftest import Scripted, as_csv

import onsep
from onsep import Events, Forecaster, OnsepError, Query, Settings, evaluate, sweep
from onsep.errors import BackendError
from onsep.ranker import network, statistics

QUERIES = [Query("Avaria", "Consult"), Query("Brelia", "Provide aid", "subject")]
OWN_METHOD = Path(__file__).parent.parent / "examples" / "own_method"


class LatestPartner:
    uses = frozenset()

    def learn(self, history, until):
        self.until = until

    def rank(self, history, keys):
        assert self.until == history.steps
        return [{"latest": {int(history.facts[row, 2]): 1.0 for row in history.rows(key)[-1:]}} for key in keys]


@pytest.mark.parametrize("method", [LatestPartner, LatestPartner()])
def test_a_method_from_outside_gets_the_protocol_the_baselines_and_the_report(example, method):
    html, runs = onsep.report(Forecaster(method=method), example)
    assert list(runs) == ["LatestPartner", "recency", "frequency", "popularity"] and "LatestPartner with no" in html
    latest = evaluate(Forecaster(settings=Settings(method="recency", history_length=1)), example)
    assert runs["LatestPartner"].metrics == latest.metrics
    assert runs["LatestPartner"].details["settings"]["method"] == "LatestPartner"


def test_an_entry_point_adds_a_method_to_the_command_line(onsep, example, write, monkeypatch):
    write("site/x-1.dist-info/METADATA", "Name: x\nVersion: 1\n")
    site = write("site/x-1.dist-info/entry_points.txt", "[onsep.methods]\nmine = reciprocity:Reciprocity\n").parents[1]
    monkeypatch.setattr(sys, "path", [*sys.path, str(site), str(OWN_METHOD)])
    job = (write("e.csv", as_csv(example)), "--format", "json", "--method")
    runs = json.loads(onsep("sweep", *job, "mine", "--grid", "history-length=1,100").stdout)["runs"]
    assert 0 < runs[0]["metrics"]["mrr"] < runs[1]["metrics"]["mrr"]
    onsep("evaluate", *job, "theirs", fails="popularity, mine")


def test_popularity_is_a_best_seller_list():
    rows = [("A", "buys", "milk", 1), ("B", "buys", "milk", 1), ("B", "buys", "tea", 2), ("A", "hates", "tea", 2)]
    forecaster = Forecaster(method="popularity")
    for snapshot in Events.from_rows(rows).snapshots():
        forecaster.observe(snapshot)
    (forecast,) = forecaster.predict([Query("Newcomer", "buys")], allow_new=True)
    assert forecast.ranking == [("milk", 2 / 3), ("tea", 1 / 3)]


class Failing(Scripted):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def score(self, requests):
        self.calls -= bool(requests)
        if requests and not self.calls:
            raise BackendError("The server went away.")
        return super().score(requests)


def outcome(forecaster):
    return forecaster.predict(QUERIES), forecaster.rules()


@pytest.mark.parametrize(
    ("method", "mine", "calls"), [("onsep", None, 1), ("onsep", True, 1), ("plus", None, 1), ("plus", True, 15)]
)
@pytest.mark.parametrize("then", ["observe", "predict"])
def test_after_a_backend_fault_a_retry_gives_the_uninterrupted_result(example, method, mine, calls, then):
    events, settings = example.before("2030-02-01"), Settings(method=method, closeness=0)
    whole, broken = Forecaster(Scripted(), settings), Forecaster(Failing(calls), settings)
    whole.observe(events, mine=mine)
    with pytest.raises(BackendError):
        broken.observe(events, mine=mine)
        outcome(broken)
    if then == "observe" and method == "plus":  # the paper's method asks nothing until it is asked
        broken.observe(events, mine=mine)
    assert outcome(broken) == outcome(whole)


@pytest.mark.parametrize(("part", "verb"), [(network.Network, "learn"), (statistics.Statistics, "add_rules")])
def test_after_ctrl_c_a_retry_gives_the_uninterrupted_result(example, monkeypatch, part, verb):
    whole, broken, work, calls = Forecaster(), Forecaster(), getattr(part, verb), []
    whole.observe(example)
    broken.observe(example.before("2030-02-01"))

    def interrupted(*arguments):
        calls.append(work(*arguments))
        if len(calls) == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(part, verb, interrupted)
    with pytest.raises(KeyboardInterrupt):
        broken.observe(example.since("2030-02-01"))
    broken.observe(example.since("2030-02-01"))
    assert outcome(broken) == outcome(whole)
    with pytest.raises(OnsepError, match="already observed"):
        broken.observe(example.since("2030-02-01"))


def test_the_length_of_a_watchlist_changes_no_forecast(onsep, example, write, monkeypatch):
    monkeypatch.setattr("onsep.scoring.registry.make_scorer", lambda *_, **__: Scripted())
    rows = [f"{subject},{relation},\n" for subject in example.entities[:8] for relation in example.relations[:4]]
    job = ("predict", write("e.csv", as_csv(example)), "--method", "plus", "--backend", "hf", "--format", "json")
    short, long = (
        json.loads(onsep(*job, "--queries", write("w.csv", "subject,relation,object\n" + "".join(rows[:n]))).stdout)
        for n in (15, 32)
    )
    assert short["forecasts"] == long["forecasts"][:15]
    assert {forecast["consulted_model"] for forecast in short["forecasts"]} == {True, False}


@pytest.mark.parametrize(
    ("scorer", "method", "grid", "protocol"),
    [
        (None, "plus", {"lambda_": [0, 1]}, {}),
        (None, "plus", {"history_length": [5, 9]}, {}),
        (None, "recency", {"ranker_seed": [0, 1]}, {}),
        (Scripted(), "icl", {"k": [1, 2]}, {}),
        (Scripted(), "onsep", {"alpha": [0, 1]}, {"mine": False}),
        (Scripted(), "onsep", {"mining_budget": [1, 9]}, {}),
    ],
)
def test_a_sweep_over_an_ignored_setting_is_refused(example, scorer, method, grid, protocol):
    with pytest.raises(OnsepError, match="every row would be the same"):
        sweep(Forecaster(scorer, method=method), example, grid, **protocol)


def test_a_report_asks_the_model_only_for_the_rest_of_the_rules(example):
    settings = Settings(method="plus", closeness=0)
    plain, reported = Forecaster(Scripted(), settings), Forecaster(Scripted(), settings)
    evaluate(plain, example, sample=30)
    plain.rules()
    onsep.report(reported, example, sample=30)
    assert plain.usage.prompts and set(plain.scorer.inner.prompts) == set(reported.scorer.inner.prompts)


def test_a_path_a_frame_and_a_single_query_are_accepted(example, write):
    expected, path = Forecaster(method="recency"), write("e.csv", as_csv(example))
    expected.observe(example)
    for given in (path, str(path), pandas.read_csv(path)):
        forecaster = Forecaster(method="recency")
        forecaster.observe(given)
        assert forecaster.predict(QUERIES[0]) == expected.predict(QUERIES[:1])


def test_ids_may_be_asked_for_as_numbers_and_the_only_relation_left_out():
    forecaster = Forecaster(method="recency")
    forecaster.observe(Events.from_rows([("1", "mails", "2", 0)]))
    assert forecaster.predict([Query(1, "mails")]) == forecaster.predict([Query("1")])
    assert forecaster.predict([Query(1)])[0].ranking == [("2", 1.0)]


def test_allowing_new_names_still_matches_by_case(example):
    forecaster = Forecaster(method="recency")
    forecaster.observe(example)
    assert forecaster.predict([Query("avaria", "consult")], allow_new=True) == forecaster.predict(QUERIES[:1])
    assert not forecaster.predict([Query("avaria", "Consult")], exact=True)[0].ranking


@pytest.mark.parametrize(
    "misuse",
    [
        lambda f, events: f.predict([("Avaria", "Consult")]),
        lambda f, events: f.predict("Avaria"),
        lambda f, events: f.predict([Query(None, "Consult")]),
        lambda f, events: f.predict([Query("Avaria")]),
        lambda f, events: f.predict_relation("Avaria", None),
        lambda f, events: f.observe(None),
        lambda f, events: Forecaster().observe(events[::-1]),
        lambda f, events: Forecaster(events),
        lambda f, events: Forecaster(method=object()),
        lambda f, events: evaluate(events, f),
        lambda f, events: Forecaster(method=LatestPartner()).variant(),
    ],
)
def test_misuse_gets_an_error_of_ours(example, misuse):
    forecaster = Forecaster(method="recency")
    forecaster.observe(example)
    with pytest.raises(OnsepError):
        misuse(forecaster, example)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda forecaster: pickle.loads(pickle.dumps(forecaster))])
def test_a_copy_goes_on_as_the_original_would(example, duplicate):
    """`multiprocessing` sends its arguments by pickle."""
    original = Forecaster()
    original.observe(example.before("2030-03-01"))
    before, other = outcome(original), duplicate(original)
    other.observe(example.since("2030-03-01"))
    assert outcome(original) == before
    original.observe(example.since("2030-03-01"))
    assert outcome(other) == outcome(original) != before


def test_what_is_returned_is_exported(example):
    forecaster = Forecaster()
    assert isinstance(evaluate(forecaster, example), onsep.Evaluation)
    assert isinstance(forecaster.rules()[0], onsep.Rule)
    assert isinstance(forecaster.predict_relation("Avaria", "Brelia"), onsep.RelationForecast)
    assert all(getattr(onsep, name) for name in onsep.__all__)
