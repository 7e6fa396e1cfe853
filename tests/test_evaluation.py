import json
import math

import numpy as np
import pytest
from conftest import as_csv
from hypothesis import given
from hypothesis import strategies as st

from onsep import Events, Forecaster, OnsepError, Settings, evaluate
from onsep.data.index import Groups
from onsep.evaluation.backtest import Period, split_events
from onsep.evaluation.ranks import ranks_of


def run(events, method="frequency", **options):
    return evaluate(Forecaster(settings=Settings(method=method)), events, **options)


def test_ranks_filter_other_answers_average_ties_and_keep_misses():
    ranks = ranks_of(list("abcde"), [0.4, 0.2, 0.15, 0.15, 0.1], ["a", "c", "z"])
    assert ranks == [(1, 1), (2.5, 3.5), (math.inf, math.inf)]


def test_a_backtest_worked_by_hand():
    rows = [("A", "r", "B", 1), ("A", "r", "B", 2), ("A", "r", "C", 2), ("A", "r", "C", 3), ("A", "r", "D", 3)]
    metrics = run(Events.from_rows(rows)).metrics  # C second, D missed; for C, A first; D has no past
    assert metrics["mrr"] == (1 / 2 + 0 + 1 + 0) / 4 and metrics["hits@1"] == 1 / 4
    assert (metrics["answers"], metrics["queries"], metrics["candidate_recall"]) == (4, 3, 0.5)


def test_multi_step_feeds_nothing_back(example):
    forecaster = Forecaster(settings=Settings(method="recency"))
    result = evaluate(forecaster, example, multi_step=True).to_dict()
    assert len(forecaster.history.facts) == 2 * len(split_events(example, Period())[0])
    sides = [part["mrr"] for part in result["by_direction"].values()]
    assert result["metrics"]["mrr"] == pytest.approx(np.mean(sides)) and result["raw"]["mrr"] <= np.mean(sides)


def test_a_period_is_cut_between_snapshots(example):
    whole, cut = run(example), run(example, max_events=20)
    last = cut.queries[-1].time
    assert cut.queries == [query for query in whole.queries if query.time <= last] != whole.queries
    assert sum(query.time < last for query in cut.queries) < 40 <= len(cut.ranks)
    assert np.array_equal(cut.ranks, whole.ranks[: len(cut.ranks)])


def test_samples_are_the_same_for_every_method_and_can_be_paired(example):
    first, second = run(example, sample=60), run(example, "recency", sample=60)
    paired = second.minus(first)["mrr"]
    assert paired["difference"] == pytest.approx(second.metrics["mrr"] - first.metrics["mrr"])
    assert paired["interval"][0] < paired["difference"] < paired["interval"][1]
    with pytest.raises(OnsepError, match="different queries"):
        first.minus(run(example, sample=60, seed=1))


@given(st.lists(st.integers(1, 30), min_size=3, max_size=8))
def test_a_plain_log_is_split_between_snapshots(sizes):
    events = Events.from_rows((f"s{i}", "r", "o", t) for t, size in enumerate(sizes) for i in range(size))
    (train, valid), (known, test) = split_events(events, Period("valid")), split_events(events, Period("test"))
    assert train.time[-1] < valid.time[0] <= valid.time[-1] < test.time[0]
    assert len(train) + len(valid) == len(known) == len(events) - len(test)


@given(st.lists(st.lists(st.integers(0, 6), max_size=20), max_size=8))
def test_the_index_equals_a_scan(batches):
    groups, keys = Groups(), []
    for batch in batches:
        groups.extend(np.array(batch, dtype=int), np.arange(len(keys), len(keys) + len(batch)))
        keys += batch
    for key in range(8):
        assert groups[key].tolist() == [row for row, other in enumerate(keys) if other == key]


def test_ranking_relations_is_backtested_by_the_same_loop():
    rows = [("A", "calls", "B", 1), ("C", "mails", "D", 1), ("E", "mails", "D", 1), ("E", "mails", "D", 2)]
    events = Events.from_rows([*rows, ("A", "calls", "B", 3), ("A", "visits", "B", 3), ("C", "mails", "D", 3)])
    popular = run(events, "popularity", question="what")
    assert popular.ranks.tolist() == [2, math.inf, 1] and popular.to_dict()["protocol"]["question"] == "what"
    assert popular.to_frame()["object"].tolist() == ["B", "B", "D"]


def test_a_pairs_own_past_beats_the_commonest_relation(example):
    own, popular = (run(example, method, question="what") for method in ("plus", "popularity"))
    assert own.minus(popular)["mrr"]["interval"][0] > 0


NOVEL = [
    ("A", "r", "B", 1),
    ("C", "r", "D", 2),
    ("A", "r", "B", 3),
    ("B", "q", "A", 3),
    ("A", "r", "D", 3),
    ("A", "r", "E", 3),
]


def test_answers_are_broken_down_by_how_new_they_are():
    result = run(Events.from_rows(NOVEL), direction="object")
    assert result.to_frame()["kind"].tolist() == ["repeated event", "new pair", "new entity", "known pair"]
    assert result.to_dict()["by_kind"]["repeated event"] == {"share": 0.25} | dict.fromkeys(
        result.metrics.keys() - {"answers", "queries", "calibration_error"}, 1
    )
    later = Events.from_rows([*NOVEL, ("A", "r", "D", 4)])
    kinds = [
        run(later, direction="object", start=3, multi_step=multi).to_frame()["kind"].iloc[-1] for multi in (False, True)
    ]
    assert kinds == ["repeated event", "new pair"]


def test_a_period_and_a_watchlist(onsep, example, write):
    job = (
        "evaluate",
        write("e.csv", as_csv(example)),
        "--method",
        "recency",
        "--from",
        "1 March 2030",
        "--to",
        "2030-03",
    )
    watchlist = write("w.csv", "subject,relation,object\navaria,Consult,\n")
    result = json.loads(onsep(*job, "--queries", watchlist, "--format", "json").stdout)
    asked = [row for row in example if row[:2] == ("Avaria", "Consult") and row[3].startswith("2030-03")]
    assert result["metrics"]["answers"] == len(asked) > 0 and result["protocol"]["from"] == "2030-03-01"
    assert "multi-step" in onsep(*job, "--multi-step").stdout
    onsep(*job, "--from", "2020-01-01", fails="needs events before")


@pytest.mark.parametrize("method", ["plus", "popularity"])
def test_a_question_can_be_narrowed(onsep, example, write, method):
    def ranking(*options):
        job = ("predict", write("e.csv", as_csv(example.before("2030-01-25"))), "--method", method, "--format", "json")
        (forecast,) = json.loads(onsep(*job, "--subject", "Avaria", "--relation", "Consult", *options).stdout)[
            "forecasts"
        ]
        return {row["entity"]: row["probability"] for row in forecast["ranking"]}

    partners = {name for row in example.before("2030-01-25") if "Avaria" in row for name in row} - {"Avaria"}
    assert ranking().keys() & partners and ranking("--only-new") and not ranking("--only-new").keys() & partners
    few = list(ranking())[1:4]
    narrowed = ranking("--candidates", write("c.csv", "\n".join(["name", *map(str.upper, few), "Nobody"])))
    assert set(narrowed) == set(few) and sum(narrowed.values()) == pytest.approx(1, abs=1e-4)


def test_a_narrowed_backtest_scores_only_the_answers_that_are_left():
    assert run(Events.from_rows(NOVEL), "popularity", direction="object", only_new=True).ranks.tolist() == [1, math.inf]
    assert run(Events.from_rows(NOVEL), "popularity", direction="object", candidates=["B"]).ranks.tolist() == [1]


def test_a_frozen_backtest_learns_no_weights_after_the_training_split(example):
    trained, frozen = Forecaster(), Forecaster()
    trained.observe(split_events(example, Period("valid"))[0])
    result = evaluate(frozen, example, frozen=True)
    assert frozen.method.ranker.networks[0].updates == trained.method.ranker.networks[0].updates
    assert frozen.rules() != trained.rules() and result.metrics["mrr"] > 0.3


@given(st.lists(st.integers(1, 4), min_size=1, max_size=8), st.sets(st.integers(0, 11), min_size=1, max_size=4))
def test_tgbs_ranks_are_those_among_every_possible_answer(scores, answers):
    scores = sorted(scores, reverse=True)
    every = np.array(scores + [0] * (12 - len(scores)))
    rivals = np.delete(every, list(answers))
    expected = [((rivals > every[a]).sum() + (rivals >= every[a]).sum()) / 2 + 1 for a in answers]
    assert [rank for rank, _ in ranks_of(range(len(scores)), scores, answers, field=12)] == expected


def test_tgbs_protocol():
    events = Events.from_rows((f"u{t % 3}", "links", f"p{t % 5}", t) for t in range(100))
    protocol = run(events, tgb=True).details["protocol"]
    assert [protocol[key] for key in ("from", "directions", "frozen", "unranked")] == [85, "object", True, "tied"]
