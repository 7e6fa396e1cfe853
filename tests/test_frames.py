"""Frames in, and frames out that merge with the user's own. All rows are invented."""

import json
import random

import pandas
import pytest

import onsep
from onsep import Forecaster, OnsepError, Query, Store, brief, evaluate, evaluate_outlook, read_events, score, sweep


@pytest.fixture(scope="module")
def sales():
    rng = random.Random(0)
    times = pandas.Timestamp("2030-01-01") + pandas.to_timedelta([7 * n for n in range(200)], unit="h")
    rows = [(rng.randrange(1, 9), rng.randrange(1, 5), time) for time in times]
    return pandas.DataFrame(rows, columns=["user_id", "item_id", "time"])


@pytest.fixture(scope="module")
def counter(sales):
    forecaster = Forecaster(method="recency")
    forecaster.observe(sales)
    return forecaster


def test_events_come_back_as_they_went_in(sales):
    frame = read_events(sales, columns={"time": "time", "object": "item_id", "subject": "user_id"}).to_frame()
    assert frame.values.tolist() == sales.values.tolist() and list(frame) == ["subject", "object", "time"]
    assert read_events(sales.set_index("time")).to_frame().equals(frame)
    with pytest.raises(OnsepError, match="The roles are"):
        read_events(sales, columns={"user_id": "subject", "time": "time"})


def test_results_merge_with_the_users_frame(sales, counter):
    outlook = counter.outlook("7d", top=5).to_frame()
    merged = outlook.merge(sales, left_on=["subject", "object"], right_on=["user_id", "item_id"])
    assert "relation" not in outlook and (merged["time"] < merged["from"]).all() and len(merged) > 5
    ranked = counter.predict(subject=[1, 2], top=2).to_frame()
    assert ranked["query_entity"].tolist() == [1, 1, 2, 2] and set(ranked["entity"]) <= set(sales["item_id"])
    assert ranked["query_time"].dtype.kind == "M"
    assert counter.predict(object=3)[0].query == Query("item 3", None, "subject", "2030-03-01")


def test_every_function_takes_a_frame(sales, tmp_path):
    def new():
        return Forecaster(method="recency")

    assert evaluate(new(), sales).to_frame()["entity"].dtype.kind == "i"
    assert evaluate_outlook(new(), sales, "2d").to_frame()["from"].dtype.kind == "M"
    assert len(sweep(new(), sales, {"history_length": [5, 50]}).to_frame()) == 2
    assert Store(tmp_path / "s").observe(sales) == 200 and score(tmp_path / "s", sales).to_frame().empty
    assert "links" not in brief(sales, "7d").to_html() + onsep.report(new(), sales).html


def test_a_question_can_look_from_the_past(sales, counter):
    earlier = Forecaster(method="recency")
    earlier.observe(sales[sales["time"] < "2030-02-10"])
    assert counter.outlook("7d", at="2030-02-10") == earlier.outlook("7d")
    assert counter.predict(subject=1, at="2030-02-10") == earlier.predict(subject=1)


def test_a_log_without_relations_shows_none(onsep, sales, tmp_path, write):
    sales.to_csv(path := tmp_path / "e.csv", index=False)
    (forecast,) = json.loads(onsep("predict", path, "--subject", 1, "--format", "json").stdout)["forecasts"]
    assert forecast["relation"] is forecast["ranking"][0]["evidence"][0]["relation"] is None
    exported = onsep("rules", path, "--format", "json").stdout
    assert json.loads(exported)["rules"][0]["effect"] is None
    for text in (exported, exported.replace("null", '"links"').replace('"confidence": "links"', '"confidence": null')):
        assert "0 of the" not in onsep("rules", path, "--rules", write("r.json", text)).stderr


def test_rules_are_a_frame(example):
    forecaster = Forecaster()
    forecaster.observe(example)
    assert forecaster.rules("7d").to_frame()["cases"].tolist()[:3] == [
        rule.cases for rule in forecaster.rules("7d")[:3]
    ]
    assert onsep.__version__.count(".") == 2


def test_a_log_with_one_actor_has_nothing_to_rank(onsep, write):
    path = write("e.csv", "customer,date\nA,2030-01-01\nB,2030-01-02\nA,2030-01-03\n")
    for command in (("predict", "--subject", "A"), ("evaluate",), ("rules",)):
        onsep(command[0], path, *command[1:], fails="nothing to rank")
    assert (
        json.loads(onsep("outlook", path, "--within", "1d", "--format", "json").stdout)["events"][0]["object"] is None
    )
