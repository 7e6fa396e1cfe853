import random

import pytest

from onsep import Events, Forecaster, PairQuery, evaluate
from onsep.methods import learned_relations


def workflow(kept, days=150):
    """Each pair moves to the next of five stages with the chance `kept`, and otherwise to any."""
    rng, stages, rows = random.Random(0), [0] * 20, []
    for day in range(days):
        for pair, stage in enumerate(stages):
            stages[pair] = (stage + 1) % 5 if rng.random() < kept else rng.randrange(5)
            rows.append((f"clerk {pair}", f"stage {stages[pair]}", f"desk {pair}", day))
    return Events.from_rows(rows)


@pytest.mark.parametrize("kept", [0, 0.5, 0.95])
def test_probabilities_follow_how_foreseeable_the_log_is(kept):
    result = evaluate(Forecaster(), workflow(kept), question="what", start=110)
    stated, right = result.leads.mean(axis=0)
    assert right > 0.9 * kept and stated == pytest.approx(right, abs=0.05)


def test_the_fit_depends_on_the_events_and_not_on_how_they_came():
    events, query = workflow(0.8, days=40), [PairQuery("clerk 1", "desk 1")]
    at_once, daily = Forecaster(), Forecaster()
    at_once.observe(events)
    for snapshot in events.snapshots():
        daily.observe(snapshot)
        last = daily.predict_relations(query)
    assert last == at_once.predict_relations(query)


def test_relations_without_rules_are_ranked_too(monkeypatch):
    monkeypatch.setattr(learned_relations, "_RULE_RELATIONS", 2)
    forecaster = Forecaster()
    forecaster.observe(workflow(0.8, days=40))
    forecaster.predict_relation("clerk 1", "desk 1")
    forecaster.observe(Events.from_rows([("clerk 1", "escalate", "desk 1", 40)]))
    ranking = dict(forecaster.predict_relation("clerk 1", "desk 1").ranking)
    assert len(ranking) == 6 and min(ranking.values()) > 0 and sum(ranking.values()) == pytest.approx(1)
