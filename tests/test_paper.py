"""The paper's method, from events to forecasts."""

import json
import random
from collections import Counter

import pytest
from conftest import Scripted

from onsep import Events, Forecaster, OnsepError, Query, Settings, UniformScorer, evaluate, read_rules
from onsep.methods.onsep import Onsep
from onsep.paper.templates import TemplateFiles, Templates
from onsep.results.rules import Rule, export_rules

PAPER = {"method": "onsep", "prompt": "paper"}


def causal(effect, *causes):
    listed = "".join(f"{i}. {cause}\n" for i, cause in enumerate(causes))
    return (
        f"Your task is selecting the most appropriate reason for the result event. The result event is {effect}.\n"
        f"Below is a list of possible reasons:\n{listed}The most appropriate reason is: "
    )


def test_a_case_worked_through_every_equation():
    """Ids: A 0, B 1, C 2, D 3; call 0, mail 1, meet 2."""
    scorer = Scripted(
        {
            causal("meet", "call", "mail"): [0.3, 0.1],
            causal("meet", "call", "mail", "meet"): [0.25, 0.05, 0.2],
            "4:[0,2,0.1]\n5:[0,2,0.1]\n6:[0,1,1.3]\n7:[0,2,": [0.3, 0.2],
            "1:[0,0,0.1]\n2:[0,0,0.1]\n3:[0,0,1.2]\n7:[0,2,": [0.1, 0.4],
        }
    )
    chosen = Settings(**PAPER, history_length=3, k=2, alpha=0.5, theta=0.25, beta=0.2, conf_min=0.4, lambda_=0.1)
    forecaster = Forecaster(scorer, chosen)
    past = [("A", "call", "B", 1), ("A", "call", "B", 2), ("A", "mail", "B", 2), ("A", "call", "C", 3)]
    forecaster.observe(Events.from_rows(past), mine=False)

    # Eq. 1: coverage 2/3, 1/3. Eq. 2: p = 3/4, 1/4. Eq. 3: 17/24, and 7/24, which is under conf_min.
    forecaster.observe(Events.from_rows([("A", "meet", "B", 4)]))
    assert forecaster.method.rule_base.recall("meet", "object") == pytest.approx({"call": 17 / 24})

    # Coverage 1/2, 1/4, 1/4 and p = .5, .1, .4. The top two give .5 for call and .325 for meet.
    # Eq. 5: 17/24 * 1.2 = .85. Eq. 4: .25 * .85 + .75 * .5 = .5875.
    forecaster.observe(Events.from_rows([("A", "meet", "B", 5), ("A", "mail", "D", 6)]))
    assert forecaster.method.rule_base.recall("meet", "object") == pytest.approx({"call": 0.5875})

    # D1: B .6, D .4. D2, from the calls alone: B .2, C .8. Eq. 6: B .56, D .36, C .08.
    (forecast,) = forecaster.predict([Query("A", "meet")])
    assert forecast.entities == ["B", "D", "C"]
    assert forecast.probabilities == pytest.approx([0.56, 0.36, 0.08])
    assert scorer.prompts == list(scorer.script)


def test_only_the_top_k_causes_count_and_a_snapshot_updates_a_rule_once():
    scorer = Scripted({causal("meet", "call", "mail"): [0.2, 0.8]})
    forecaster = Forecaster(scorer, Settings(**PAPER, k=1, alpha=0.5, conf_min=0))
    past = [("A", "call", "B", 1), ("A", "mail", "B", 1), ("C", "mail", "D", 1)]
    forecaster.observe(Events.from_rows([*past, ("A", "meet", "B", 2), ("C", "meet", "D", 2)]))
    assert forecaster.method.rule_base.recall("meet", "subject") == pytest.approx({"mail": (0.65 + 1) / 2})


def test_coverage_recovers_the_planted_rules_whatever_the_model_says(example):
    forecaster = Forecaster(Scripted(), Settings(**PAPER))
    forecaster.observe(example.before("2030-04-01"), mine=False)
    daily = {"Consult": Counter(), "Impose sanctions": Counter()}
    for snapshot in example.since("2030-04-01").snapshots():
        forecaster.observe(snapshot)
        for effect, total in daily.items():
            total.update(forecaster.method.rule_base.recall(effect, "object"))
    # One coincidence can lead for a day, since eq. 4 gives the latest case most of the weight.
    assert [total.most_common(1)[0][0] for total in daily.values()] == ["Discuss by telephone", "Accuse"]


def test_the_model_reads_the_relation_in_a_chain(smol):
    """Every partner is equally frequent and, on average, equally recent. So counting, or noise, cannot get these."""
    partners = {"calls": "B", "mails": "C", "visits": "D", "pays": "E"}
    rng = random.Random(0)
    order = [relation for _ in range(8) for relation in rng.sample(list(partners), 4)]
    forecaster = Forecaster(smol, Settings(**PAPER))
    forecaster.observe(Events.from_rows(("A", r, partners[r], t) for t, r in enumerate(order)), mine=False)
    for forecast in forecaster.predict([Query("A", relation) for relation in partners]):
        assert forecast.entities[0] == partners[forecast.query.relation] and forecast.probabilities[0] > 0.5


def forecasts(events, scorer, **chosen):
    forecaster = Forecaster(scorer, Settings(**chosen))
    forecaster.observe(events)
    return forecaster.predict([Query("Avaria", "Consult"), Query("Brelia", "Accuse", "subject")])


def test_lambda_zero_is_icl(example):
    icl = forecasts(example, Scripted(), method="icl")
    assert forecasts(example, Scripted(), method="onsep", lambda_=0) == icl
    assert forecasts(example, Scripted(), method="onsep") != icl


def test_a_prompt_that_is_too_long_loses_its_oldest_events(example):
    roomy, narrow = Scripted(), Scripted(max_lines=8)
    for scorer in (roomy, narrow):
        forecaster = Forecaster(scorer, Settings(method="icl", prompt="paper"))
        forecaster.observe(example)
        forecaster.predict([Query("Avaria", "Consult")])
    whole, cut = ([line.split(":")[0] for line in s.prompts[0].split("\n")] for s in (roomy, narrow))
    assert 2 < len(cut) <= 9 and cut == whole[-len(cut) :]
    assert forecaster.usage.shortened_prompts == 1


def test_causes_are_listed_by_support_and_a_blind_model_falls_back_on_it():
    past = [
        ("A", cause, "B", time) for cause, times in {"ask": 1, "call": 3, "mail": 2}.items() for time in range(times)
    ]
    trace = []
    forecaster = Forecaster(UniformScorer(), Settings(k=1), on_prompt=trace.append)
    forecaster.observe(Events.from_rows(past), mine=False)
    forecaster.observe(Events.from_rows([("A", "meet", "B", 5)]))
    rule, _ = forecaster.rules()
    assert [line["prompt"] for line in trace] == [causal("meet", "call", "mail", "ask")]
    assert (rule.cause, rule.from_coverage, rule.from_model) == pytest.approx(("call", 0.9 / 2, 0.1 / 3))


def test_k_zero_keeps_every_cause_and_alpha_zero_then_needs_no_model(example):
    def mined(**chosen):
        forecaster = Forecaster(Scripted(), Settings(conf_min=0, **chosen))
        forecaster.observe(example.before("2030-02-01"), mine=True)
        return forecaster.rules(), forecaster.usage.prompts

    assert mined(k=0) == mined(k=1000) != mined(k=1)
    rules, prompts = mined(k=0, alpha=0)
    assert rules and not prompts and all(rule.from_coverage == pytest.approx(rule.confidence) for rule in rules)
    assert 0 == mined(k=2, alpha=0)[1] < mined(k=2)[1] and mined(k=1, alpha=0)[1]


def test_a_rule_that_the_model_was_never_asked_about_is_not_credited_to_it():
    forecaster = Forecaster(Scripted())
    forecaster.observe(Events.from_rows([("A", "call", "B", 1), ("A", "meet", "B", 2)]))
    (forecast,) = forecaster.predict(Query("A", "meet"), explain=1)
    assert "The rule's confidence is 1.00: 1.00 from coverage in 1 case, about which the model was not" in forecast.why(
        "B"
    )


@pytest.mark.parametrize("sample", [3, 40])
def test_mining_only_what_is_recalled_changes_no_result(example, sample):
    class Eager(Onsep):
        def learn(self, history, until):
            super().learn(history, until)
            self.rules(history)

    lazy, eager = Forecaster(Scripted()), Forecaster(Scripted(), method=Eager)
    predictions = [[], []]
    for forecaster, rows in zip((lazy, eager), predictions, strict=True):
        evaluate(forecaster, example, sample=sample, on_forecast=lambda forecast, _, rows=rows: rows.append(forecast))
    assert predictions[0] == predictions[1] and lazy.usage.prompts < eager.usage.prompts
    assert lazy.rules() == eager.rules()


def test_the_mining_budget_holds(example):
    scorer = Scripted()
    forecaster = Forecaster(scorer, Settings(mining_budget=7))
    forecaster.observe(example)
    forecaster.rules()
    assert len(scorer.prompts) == 7


def test_no_history_is_said():
    forecaster = Forecaster(Scripted(), Settings(**PAPER))
    forecaster.observe(Events.from_rows([("A", "call", "B", 1)]))
    (forecast,) = forecaster.predict([Query("B", "call")])
    assert forecast.ranking == [] and "no earlier events" in forecast.note


@pytest.mark.parametrize("mine", [True, False])
def test_rules_carry_over_by_relation_name(write, mine):
    exported = export_rules([Rule("Make_a_visit", "Discuss_by_telephone", "object", 0.5)])
    forecaster = Forecaster(Scripted(), Settings(**PAPER), rules=read_rules(write("r.json", json.dumps(exported))))
    rows = [("X", "Discuss by telephone", "Y", 1), ("X", "Make a visit", "Y", 2)]
    forecaster.observe(Events.from_rows(rows), mine=mine)
    expected = 0.25 * 0.6 + 0.75 if mine else 0.5
    assert forecaster.method.rule_base.recall("Make a visit", "object") == pytest.approx(
        {"Discuss by telephone": expected}
    )


def test_templates_can_be_replaced_and_names_stay_on_their_line(write):
    folder = write("own/paper.txt", "About {entity}\n{relation}>{label};\n").parent
    scorer = Scripted()
    forecaster = Forecaster(scorer, Settings(**PAPER), templates=folder)
    rows = [("A", "{x}\n1. y", "B", 1), ("A", "z", "B", 1), ("A", "z", "B", 2), ("A", "z", "C", 3)]
    forecaster.observe(Events.from_rows(rows))
    forecaster.predict([Query("A", "z")])
    assert scorer.prompts[:2] == [causal("z", "z", "{x} 1. y"), "About 0\n0>0;\n1>0;\n0>0;\n0>1;\n0>"]
    write("own/paper.txt", "{relation.__class__}{label}")
    with pytest.raises(OnsepError, match="may use only"):
        Forecaster(scorer, Settings(**PAPER), templates=folder)


def test_a_compact_prompt_numbers_entities_by_recency_and_relations_by_frequency():
    rows = [("A", "ask", "B", 1), ("A", "call", "B", 2), ("A", "call", "C", 9)]
    forecaster = Forecaster(Scripted({"[1,1][0,1][0,0][0,": [0.6, 0.2]}), Settings(method="icl", prompt="compact"))
    forecaster.observe(Events.from_rows(rows))
    (forecast,) = forecaster.predict([Query("A", "call")])
    assert dict(forecast.ranking) == pytest.approx({"C": 0.75, "B": 0.25})


@pytest.mark.parametrize(
    ("line", "terminator"),
    [
        ("{relation}:{label}", "\n"),
        ("[{relation},{label}]", "]"),
        ("[{relation},{label}]\\\r\n", "]["),
        ("{label} x", " "),
    ],
)
def test_a_label_ends_with_all_the_punctuation_that_follows_it(write, line, terminator):
    assert Templates("compact", TemplateFiles(write("compact.txt", line).parent)).terminator == terminator


@pytest.mark.parametrize("line", ["{relation}:{label}\\", "{label}{other}", "{label}0"])
def test_a_label_that_runs_into_other_digits_is_refused(write, line):
    with pytest.raises(OnsepError, match="must end each"):
        Templates("compact", TemplateFiles(write("compact.txt", line).parent))


def test_time_runs_one_way(example):
    forecaster = Forecaster(settings=Settings(method="recency"))
    forecaster.observe(example)
    with pytest.raises(OnsepError, match="already observed"):
        forecaster.observe(example.since("2030-04-30"))
    with pytest.raises(OnsepError, match="already observed"):
        forecaster.predict([Query("Avaria", "Consult", time="2030-04-30")])
