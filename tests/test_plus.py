import random
from functools import partial

import pytest
from attrs import evolve
from conftest import Scripted

from onsep import Events, Forecaster, Query, Settings, evaluate
from onsep.methods.plus import Plus
from onsep.ranker import network
from onsep.ranker.config import Config

CONSULT = Query("Avaria", "Consult")


def fitted(events, scorer=None, **options):
    forecaster = Forecaster(scorer, **{"method": "plus"} | options)
    forecaster.observe(events)
    return forecaster


@pytest.fixture(scope="module")
def plus(example):
    return fitted(example)


def test_it_beats_the_counters(example):
    plus, recency = (evaluate(Forecaster(settings=Settings(method=m)), example) for m in ("plus", "recency"))
    assert plus.minus(recency)["mrr"]["interval"][0] > 0.1


@pytest.mark.parametrize(
    ("effect", "cause", "pattern"),
    [
        ("Consult", "Discuss by telephone", "direct"),
        ("Impose sanctions", "Accuse", "direct"),
        ("Provide aid", "Appeal for aid", "inverse"),
    ],
)
def test_the_planted_rules_lead(plus, effect, cause, pattern):
    best = next(rule for rule in plus.rules() if (rule.effect, rule.direction) == (effect, "object"))
    assert (best.cause, best.pattern) == (cause, pattern) and best.reliability > 0.5 and best.support > 50


def test_a_planted_two_hop_rule_is_found_and_used():
    rng, rows = random.Random(0), []
    for day in range(150):
        for n in range(4):
            target = f"t{rng.randrange(10**6)}"
            rows += [
                (f"a{n}", "follows", f"b{n}", day),
                (f"b{n}", "scouts", target, day),
                (f"a{n}", "buys", target, day + 1),
            ]
    forecaster = fitted(Events.from_rows(rows).before(150))
    (forecast,) = forecaster.predict([Query("a3", "buys")], explain=1)
    assert forecast.entities[0] == target and forecast.probabilities[0] > 0.5
    rule = forecast.explanations[target].evidence[0].rule
    assert (rule.cause, rule.pattern) == ("scouts", "two-hop") and rule in forecaster.rules()


def test_the_evidence_really_moved_the_score(plus, example):
    (forecast,) = plus.predict([CONSULT], explain=3)
    first = forecast.explanations["Keltovia"].evidence[0]
    assert (first.subject, first.relation, first.times) == ("Avaria", "Discuss by telephone", ["2030-04-29"])
    others = Events.from_rows(row for row in example if row[:3] != (first.subject, first.relation, first.object))
    (without,) = fitted(others).predict([CONSULT])
    assert dict(forecast.ranking)["Keltovia"] > 0.1
    assert dict(without.ranking)["Keltovia"] == pytest.approx(first.probability_without, abs=0.02)


def test_every_line_of_evidence_leads_from_the_asked_entity_to_the_candidate(plus, example):
    queries = [Query(name, "Consult", side) for name in example.entities[:8] for side in ("object", "subject")]
    reasons = set()
    for query, forecast in zip(queries, plus.predict(queries, explain=8), strict=True):
        for name, explanation in forecast.explanations.items():
            for line in explanation.evidence:
                reasons.add(line.reason)
                assert query.entity in line.text and name in line.text
                if line.reason == "path":
                    (partner,) = {line.subject, line.object} - {name}
                    assert {line.via.subject, line.via.object} == {query.entity, partner}
    assert reasons >= {"pair", "path", "popular"}


def test_a_newcomers_name_is_given_as_the_reason():
    homes = ("Avaria", "Keltovia", "Dunmestan", "Orsk")
    rows = [(f"Police ({home})", "Arrest", f"Citizen ({home})", day) for day in range(40) for home in homes]
    (forecast,) = fitted(Events.from_rows(rows)).predict([Query("Army (Orsk)", "Arrest")], explain=1, allow_new=True)
    first = forecast.explanations["Citizen (Orsk)"].evidence
    assert any(line.reason == "name" and "similar name to Army (Orsk)" in line.text for line in first)


@pytest.mark.parametrize("scorer", [None, Scripted()])
def test_a_short_list_is_ranked_whole_with_or_without_a_model(example, scorer):
    forecaster, listed = fitted(example, scorer, settings=Settings(closeness=0)), example.entities[-4:]
    (forecast,) = forecaster.predict([CONSULT], candidates=listed)
    assert set(forecast.entities) == set(listed) and sum(forecast.probabilities) == pytest.approx(1, abs=1e-4)


def test_the_evidence_of_a_narrowed_question_is_on_its_scale(plus):
    (whole,), (narrowed,) = (
        plus.predict([CONSULT], explain=2, candidates=c) for c in (None, ["Keltovia", "Dunmestan"])
    )
    last = narrowed.explanations["Keltovia"].evidence[-1]
    assert dict(whole.ranking)["Keltovia"] < last.probability_without < dict(narrowed.ranking)["Keltovia"]


def test_evidence_counts_all_of_a_long_history():
    rows = [(f"buyer {n % 40}", "buys", "milk" if n % 7 else f"cake {n % 5}", n // 4) for n in range(1500)]
    evidence = fitted(Events.from_rows(rows)).evidence(Query("buyer 0", "buys"), "milk")
    assert {line.reason: line.count for line in evidence}["popular"] == sum(
        row[2] == "milk" and row[0] != "buyer 0" for row in rows
    )


def test_probabilities_leave_room_for_someone_else(plus):
    (forecast,) = plus.predict([CONSULT])
    assert 0 < forecast.someone_else < 0.5 and forecast.probabilities == sorted(forecast.probabilities, reverse=True)
    assert forecast.to_frame()["probability"].sum() == pytest.approx(1 - forecast.someone_else)


@pytest.mark.parametrize("size", [1, 5, 50])
def test_a_tiny_log_gets_a_sound_prior(size):
    rows = [("A", "calls", "C" if t % 5 == 1 else "B", t) for t in range(size)]
    (forecast,) = fitted(Events.from_rows(rows)).predict([Query("A", "calls")])
    assert forecast.entities[0] == "B" and 0.4 < forecast.probabilities[0] < 1


def test_new_entities_and_relations_are_forecast_from_their_names():
    rng, lands = random.Random(0), [f"Land{n}" for n in range(12)]
    roles = ["Police", "Court", "Army", "Union"]
    rows = [(f"{rng.choice(roles)} ({land})", "warns", f"Citizen ({land})", t) for t in range(40) for land in lands]
    queries = [Query("Navy (Land7)", "warns"), Query("Police (Land7)", "praises")]
    for forecast in fitted(Events.from_rows(rows)).predict(queries, allow_new=True, explain=1):
        assert forecast.entities[0] == "Citizen (Land7)"


@pytest.mark.parametrize("all_until", [Config().all_until, 300])
def test_how_events_are_divided_among_calls_cannot_matter(example, all_until):
    method = partial(Plus, config=Config(all_until=all_until))
    daily, whole = Forecaster(method=method), fitted(example, method=method)
    for snapshot in example.snapshots():
        daily.observe(snapshot)
    assert daily.predict([CONSULT]) == whole.predict([CONSULT]) and daily.rules() == whole.rules()


def test_the_unit_of_time_cannot_matter_but_the_seed_does(example, plus):
    hourly = Events.from_rows((*row[:3], 24 * int(t)) for row, t in zip(example, example.time, strict=True))
    (expected,) = plus.predict([CONSULT])
    assert fitted(hourly).predict([CONSULT])[0].ranking == expected.ranking
    assert fitted(example, settings=Settings(ranker_seed=1)).predict([CONSULT])[0].ranking != expected.ranking


def test_an_unchanged_log_is_not_fitted_again(example, plus, tmp_path, monkeypatch):
    fitted(example, fits=tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(network.Network, "learn")
        assert fitted(example, fits=tmp_path).predict([CONSULT]) == plus.predict([CONSULT])
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:999])
    assert fitted(example, fits=tmp_path).predict([CONSULT]) == plus.predict([CONSULT])


def test_a_frozen_fit_is_never_saved_for_a_live_run(example, plus, tmp_path):
    frozen = fitted(example.before("2030-03-01"), fits=tmp_path)
    frozen.freeze()
    frozen.observe(example.since("2030-03-01"))
    expected = plus.predict([CONSULT])[0].ranking
    assert frozen.predict([CONSULT])[0].ranking != expected
    assert fitted(example, fits=tmp_path).predict([CONSULT])[0].ranking == expected


def test_a_log_that_has_grown_is_fitted_on_from_where_it_was(example, plus, tmp_path, monkeypatch):
    fitted(example.before("2030-04-20"), fits=tmp_path)
    minibatches, learn = [], network.Network.learn
    monkeypatch.setattr(network.Network, "learn", lambda *arguments: minibatches.append(learn(*arguments)))
    assert fitted(example, fits=tmp_path).predict([CONSULT]) == plus.predict([CONSULT]) and len(minibatches) <= 4


def test_another_configuration_never_gets_the_old_fit(example, plus, tmp_path):
    fitted(example, fits=tmp_path)
    faster = fitted(example, fits=tmp_path, method=partial(Plus, config=Config(matrix_rate=0.01)))
    assert faster.predict([CONSULT]) != plus.predict([CONSULT])


def test_measured_rules_are_a_head_start_on_another_log(plus):
    """Only the carried rules can tell that the telephone call, and not the newer accusation, points at the answer."""
    rows = [("X", "consult", "Old", 0), ("X", "discuss_by_telephone", "Called", 8), ("X", "accuse", "Accused", 9)]
    events, query = Events.from_rows([*rows, ("P", "accuse", "Q", 7)]), Query("X", "consult")
    alone, helped = (fitted(events, rules=rules) for rules in ((), plus.rules()))
    assert alone.predict([query])[0].entities[0] != "Called" == helped.predict([query])[0].entities[0]
    assert not alone.rules() and ("consult", "object", "direct", "discuss_by_telephone") in [
        r.body for r in helped.rules()
    ]


def test_a_useless_model_does_no_harm_and_sees_only_close_calls(example):
    alone, helped = (evaluate(Forecaster(scorer, method="plus"), example) for scorer in (None, Scripted()))
    assert helped.minus(alone)["mrr"]["difference"] > -0.01
    assert 0 < helped.details["usage"]["consulted_share"] < 0.5


def test_closeness_says_when_the_model_is_consulted(example):
    scorer = Scripted()
    forecaster = fitted(example, scorer, settings=evolve(Settings(), closeness=0, mining_budget=30))
    assert 0 < len(scorer.prompts) <= 30 and any(r.confidence and r.reliability for r in forecaster.rules())
    (forecast,) = forecaster.predict([CONSULT], explain=1)
    shares = forecast.explanations[forecast.entities[0]].shares
    assert forecast.consulted_model and sum(shares.values()) == pytest.approx(1) and min(shares.values()) > 0
    assert not fitted(example, scorer, settings=Settings(closeness=1)).predict([CONSULT])[0].consulted_model


def test_a_fresh_cause_raises_its_effect_among_relations(plus, example):
    called = dict(plus.predict_relation("Avaria", "Keltovia").ranking)
    before = dict(fitted(example.before("2030-04-29")).predict_relation("Avaria", "Keltovia").ranking)
    assert called["Consult"] > 1.5 * before["Consult"] and sum(called.values()) == pytest.approx(1)
