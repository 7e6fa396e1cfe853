"""The ranker's parts: the scans against their definitions, the gradients, and the rules' table."""

import random

import numpy as np
import pytest
from reference import Reference, known_facts

from onsep import Events, Forecaster, History, Query
from onsep.ranker import statistics
from onsep.ranker.config import Config
from onsep.ranker.ranker import Ranker
from onsep.ranker.signals import SIGNALS
from onsep.ranker.training import lessons_of, train


def ranker_of(events):
    history = History()
    history.append(events)
    ranker = Ranker(history, Config())
    ranker.catch_up()
    return ranker


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_scans_equal_the_reference(seed):
    rng = random.Random(seed)
    names = [f"{role} ({land})" for role in ("Court", "Army", "Free Press", "Bank") for land in "ABCDEF"]
    weights = [1 / (n + 1) for n in range(len(names))]
    rows = [
        (rng.choices(names, weights)[0], rng.choice("pqr"), rng.choices(names, weights)[0], 3 * rng.randrange(70))
        for _ in range(rng.choice([8, 60, 900]))
    ]
    ranker = ranker_of(Events.from_rows(rows))
    history, candidates = ranker.history, ranker.candidates
    # From the middle of the history too, so that a scan that read the future would show.
    time = int(rng.choice([history.times[-1] + 3, history.times[len(history.times) * 2 // 3]]))
    entity, link, other, _ = rng.choice(history.facts[: history.known_at(time)].tolist())
    hidden = (entity, link, other) if seed % 3 == 0 else None
    answers = np.array(sorted({other, rng.randrange(len(history.entities))}), np.int32)

    questions = candidates.questions(*np.array([[entity], [link], [time]]), gap=3)
    questions["answers_stop"] = len(answers)
    if hidden:
        questions["hidden_entity"], questions["hidden_link"], questions["hidden_other"] = hidden
    _, measures = ranker.measures(questions, ranker.statistics)
    for figures in (measures.reliability, measures.by_age, measures.affinity[1:]):
        figures[:] = np.random.default_rng(seed).uniform(0.05, 0.9, figures.shape)
    batch = candidates.gather(questions, measures, answers)

    facts = known_facts(history, time, 3, hidden)
    expected = Reference(facts, entity, link, candidates.words.tolist(), measures, answers)
    found = [candidate for candidate in batch.candidates[0].tolist() if candidate >= 0]
    assert found and set(found) == set(expected.signals)
    for place, candidate in enumerate(found):
        for name in (signal.name for signal in SIGNALS):
            wanted = expected.signals[candidate][name]
            np.testing.assert_allclose(batch.signals[0, place][name], wanted, rtol=1e-4, atol=1e-7, err_msg=name)
        assert batch.hits[0, place] == (candidate in answers)
    np.testing.assert_allclose(measures.counts[0], expected.counts, rtol=1e-4)


def test_every_gradient_matches_finite_differences_in_random_directions(example):
    ranker = ranker_of(example)
    train(ranker, until=90)
    lesson, network = next(lessons_of(ranker, range(90, 93))), ranker.network
    network.live = {name: value.astype(np.float64) for name, value in network.live.items()}
    network.vectors = network.vectors[: max(lesson.bags.max(), lesson.query_bags.max()) + 1].astype(np.float64)
    gradients = network.gradients(lesson)
    d_vectors = np.zeros_like(network.vectors)
    np.add.at(d_vectors, lesson.bags, lesson.weights[..., None] * gradients.candidate_vectors[:, :, None])
    np.add.at(d_vectors, lesson.query_bags, gradients.query_vectors[:, :, None])
    d_vectors[0] = 0  # no token

    def loss():
        probabilities = network.forward(lesson, network.live).probabilities
        return -(np.log(probabilities + 1e-300) * lesson.hits).sum() / lesson.hits.sum()

    rng, size = np.random.default_rng(0), 1e-8
    parameters = [(value, gradients.layers[name]) for name, value in network.live.items()]
    for value, gradient in [*parameters, (network.vectors, d_vectors)] * 3:
        direction = rng.normal(size=value.shape)
        value += size * direction
        up = loss()
        value -= 2 * size * direction
        down = loss()
        value += size * direction
        assert np.abs(gradient).max() > 1e-5
        assert (up - down) / (2 * size) == pytest.approx((gradient * direction).sum(), rel=1e-3, abs=1e-6)


def test_with_many_relations_the_table_stays_bounded_and_keeps_a_real_rule(monkeypatch):
    monkeypatch.setattr(statistics, "_LEAST_ROOM", 0)
    rng, rows = random.Random(0), []
    for day in range(40):
        rows += [(f"e{rng.randrange(60)}", f"r{rng.randrange(600)}", f"e{rng.randrange(60)}", day) for _ in range(60)]
        target = f"e{rng.randrange(60)}"
        rows += [("e0", "warns", target, day), ("e0", "strikes", target, day + 1)]
    forecaster = Forecaster()
    forecaster.observe(Events.from_rows(rows).before(40))
    held = sum(len(causes.links) for causes in forecaster.method.ranker.statistics.causes.values())
    assert held <= len(forecaster.history.facts)
    best = next(rule for rule in forecaster.rules() if (rule.effect, rule.direction) == ("strikes", "object"))
    assert (best.cause, best.pattern) == ("warns", "direct") and best.support > 20
    assert forecaster.predict([Query("e0", "strikes")])[0].ranking
