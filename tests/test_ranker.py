"""The ranker's parts: the scans against their definitions, the gradients, and the rules' table."""

import copy
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Reference, known_facts

from onsep import Events, Forecaster, History, Query
from onsep.base import cores as threads
from onsep.data.history import Among, Key
from onsep.ranker import statistics
from onsep.ranker.config import Config
from onsep.ranker.kernels.steps import keep_best
from onsep.ranker.kernels.structures import ROWS
from onsep.ranker.network import prepare
from onsep.ranker.ranker import Hidden, Ranker, number_effects
from onsep.ranker.signals import SIGNALS
from onsep.ranker.training import dump, restore, scans_of, train


def ranker_of(events, **config):
    history = History()
    history.append(events)
    ranker = Ranker(history, Config(**config))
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
    measures = ranker.statistics.measures(number_effects(questions), {})
    for figures in (measures.reliability, measures.by_age, measures.affinity[1:]):
        figures[:] = np.random.default_rng(seed).uniform(0.05, 0.9, figures.shape)
    batch = candidates.gather(questions, measures, candidates.lists(answers), ROWS)

    facts = known_facts(history, time, 3, hidden)
    expected = Reference(facts, entity, link, candidates.words.tolist(), measures, answers)
    found = [candidate for candidate in batch.candidates[0].tolist() if candidate >= 0]
    assert found and set(found) == set(expected.signals)
    for place, candidate in enumerate(found, start=1):
        for name in (signal.name for signal in SIGNALS):
            wanted = expected.signals[candidate][name]
            np.testing.assert_allclose(batch.signals[0, place][name], wanted, rtol=1e-4, atol=1e-7, err_msg=name)
        assert batch.hits[0, place] == (candidate in answers)
    np.testing.assert_allclose(measures.counts[0], expected.counts, rtol=1e-4)


def test_every_gradient_matches_finite_differences_in_random_directions():
    ranker = ranker_of(shop(products=30), sample_rows=6)
    train(ranker, until=50)
    (_, scanned, _), (network,) = next(scans_of(ranker, range(50, 53))), ranker.networks
    minibatch = prepare(scanned)
    assert minibatch.chances.min() < 0.5 and minibatch.hits.sum(axis=1).max() > 1  # or part of the loss goes unchecked
    network.live = {name: value.astype(np.float64) for name, value in network.live.items()}
    network.vectors = network.vectors[: max(minibatch.bags.max(), minibatch.query_bags.max()) + 1].astype(np.float64)
    gradients = network.gradients(minibatch)
    d_vectors = np.zeros_like(network.vectors)
    np.add.at(d_vectors, minibatch.bags, minibatch.weights[..., None] * gradients.candidate_vectors[:, :, None])
    np.add.at(d_vectors, minibatch.query_bags, minibatch.query_weights[..., None] * gradients.query_vectors[:, :, None])
    d_vectors[0] = 0  # no token

    def loss():
        total, every_weight = 0, network.forward(minibatch, network.live, np.matmul).weights
        for weights, hits, chances in zip(every_weight, minibatch.hits, minibatch.chances, strict=True):
            stands_for = [1, *(hit or 1 / chance for hit, chance in zip(hits[1:], chances[1:], strict=True))]
            for answer in np.flatnonzero(hits):
                rivals = weights @ stands_for - weights[answer]
                total -= hits[answer] * np.log(weights[answer] / (rivals + weights[answer] / chances[answer]))
        return total / minibatch.hits.sum()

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
    monkeypatch.setattr(statistics, "_MIN_ROOM", 0)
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


def shop(products, days=60, customers=400):
    """Each day some customers buy their own favourite, and others buy one of the best sellers."""
    rng = random.Random(0)
    weights = [1 / (n + 5) for n in range(products)]
    favourite = rng.choices(range(products), k=customers)
    buys = [(rng.randrange(customers), day) for day in range(days) for _ in range(50)]
    return Events.from_rows(
        (f"c{n}", "buys", f"p{favourite[n] if rng.random() < 0.4 else rng.choices(range(products), weights)[0]}", day)
        for n, day in buys
    )


def fitted(events, **config):
    ranker = ranker_of(events, **config)
    train(ranker, ranker.history.steps)
    return ranker


def next_keys(ranker, link=0, count=20):
    history = ranker.history
    entities = dict.fromkeys(entity for entity, own_link, *_ in history.facts.tolist() if own_link == link)
    return [Key(entity, link, int(history.times[-1]) + 1) for entity in list(entities)[:count]]


def named(ranker, letter):
    return {number for number, name in enumerate(ranker.history.entities.names) if name.startswith(letter)}


@pytest.fixture(scope="module")
def big_shop():
    return fitted(shop(products=600))


def test_customers_are_never_offered_as_products_nor_products_as_customers(big_shop):
    for link, letter in ((0, "p"), (1, "c")):
        for ranked in big_shop.rank(next_keys(big_shop, link)):
            assert len(ranked) > 100 and set(ranked) <= named(big_shop, letter)


def test_where_receivers_become_senders_one_that_only_sent_can_be_the_answer():
    rows = [row for n in range(600) for row in ((f"a{n}", "calls", f"b{n}", n), (f"b{n}", "calls", f"a{n}", n + 1))]
    ranker = fitted(Events.from_rows(rows).before(600))
    ids = ranker.history.entities.ids
    (ranked,) = ranker.rank([Key(ids["b599"], 0, 600)])
    assert max(ranked, key=ranked.get) == ids["a599"]


def test_a_small_set_of_answers_is_ranked_whole():
    ranker = fitted(shop(products=230))
    assert len(named(ranker, "p")) > ROWS
    keys = [*next_keys(ranker), *next_keys(ranker, link=1)]
    together = ranker.rank(keys)
    assert all(set(ranked) == named(ranker, "p") and sum(ranked.values()) > 0.95 for ranked in together[:20])
    assert together == [ranker.rank([key])[0] for key in keys]


def test_a_list_is_ranked_whole_and_keeps_the_usual_odds(big_shop):
    key = next_keys(big_shop)[0]
    (usual,) = big_shop.rank([key])
    first, second = sorted(usual, key=usual.get)[-2:]
    outsider, customer = min(named(big_shop, "p") - set(usual)), max(named(big_shop, "c"))
    listed = np.isin(np.arange(len(big_shop.history.entities)), [first, second, outsider, customer])
    (ranked,) = big_shop.rank([key], among=Among(listed))
    assert set(ranked) == {first, second, outsider, customer} and sum(ranked.values()) == pytest.approx(1)
    assert ranked[first] / ranked[second] == pytest.approx(usual[first] / usual[second], rel=1e-3)
    assert 0 < ranked[outsider] < ranked[first]
    assert big_shop.rank([key], among=Among(np.zeros(0, bool))) == [{}]


@pytest.mark.parametrize("share", [0.1, 0.7, None])
def test_narrowed_probabilities_are_calibrated(share):
    events = shop(products=600, days=90)
    ranker, rng = ranker_of(events), np.random.default_rng(0)
    train(ranker, 70)
    history = ranker.history
    among = Among(rng.random(len(history.entities)) < share) if share else Among(only_new=True)
    cases = []
    for entity, link, other, step in history.between(70, 90)[::2].tolist():
        key = Key(entity, link, int(history.times[step]))
        partners = set(history.facts[history.rows(key), 2].tolist())
        if among.listed[other] if share else other not in partners:
            (ranked,) = ranker.rank([key], among=among)
            assert all(among.listed[list(ranked)]) if share else partners.isdisjoint(ranked)
            leader = max(ranked, key=ranked.get)
            cases.append((ranked[leader], leader == other, sum(ranked.values()), other in ranked))
    stated_leader, right, stated_ranked, found = np.mean(cases, axis=0)
    noise = 1 / len(cases) ** 0.5  # at least two standard errors
    assert len(cases) > 50 and abs(stated_leader - right) < noise and abs(stated_ranked - found) < noise + 0.03


def test_hiding_a_pairs_events_removes_what_they_said(big_shop):
    for key in next_keys(big_shop, count=60):
        (whole,) = big_shop.rank([key])
        leader = max(whole, key=whole.get)
        if whole[leader] > 0.3:
            assert big_shop.rank([key], [Hidden(key.entity, 0, leader)])[0].get(leader, 0) < whole[leader] / 3
            return
    pytest.fail("no customer's favourite was learned")


def test_frozen_training_counts_rules_but_leaves_the_networks_alone(example):
    ranker, live = ranker_of(example), fitted(example)
    train(ranker, 60)
    before = copy.deepcopy(dump(ranker))
    at_once = copy.deepcopy(ranker)
    for until in (80, ranker.history.steps):
        train(ranker, until, frozen=True)
    train(at_once, ranker.history.steps, frozen=True)
    after = dump(ranker)
    assert all(np.array_equal(after[name], before[name]) for name in before if name.startswith("0."))
    assert np.array_equal(after["cause_counts"], dump(live)["cause_counts"]) and ranker.steps == live.steps
    assert all(np.array_equal(after[name], array) for name, array in dump(at_once).items())


@pytest.mark.parametrize("networks", [1, 2])
def test_copies_and_saved_fits_forecast_and_learn_alike(example, networks):
    ranker, restored = ranker_of(example, networks=networks), ranker_of(example, networks=networks)
    train(ranker, 60)
    ranker.rank(next_keys(ranker))
    restore(restored, copy.deepcopy(dump(ranker)))
    others = [restored, copy.deepcopy(ranker), pickle.loads(pickle.dumps(ranker))]
    for each in (ranker, *others):
        train(each, each.history.steps)
    assert all(other.rank(next_keys(ranker)) == ranker.rank(next_keys(ranker)) for other in others)


def test_more_networks_count_each_rule_once_and_depend_less_on_the_seed(example):
    def moved(one, other):
        pairs = zip(one.rank(next_keys(one)), other.rank(next_keys(one)), strict=True)
        return sum(abs(ours[entity] - theirs[entity]) for ours, theirs in pairs for entity in ours)

    single, several = ([fitted(example, seed=seed, networks=networks) for seed in (0, 1)] for networks in (1, 6))
    assert 0 < moved(*several) < moved(*single)
    np.testing.assert_allclose(several[0].statistics.totals, single[0].statistics.totals, rtol=0.02)  # some are sampled


def test_the_number_of_cores_cannot_matter(example, monkeypatch):
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "cores", lambda count=cores: count)
        ranker = fitted(example)
        results.append(ranker.rank([key for link in range(8) for key in next_keys(ranker, link)] * 2))
    assert len(results[0]) > 64 and results[0] == results[1]


def test_a_sample_stands_for_all_candidates(big_shop):
    candidates, key, draws = big_shop.candidates, next_keys(big_shop)[0], 2000
    questions = candidates.questions(*np.tile([[key.entity], [key.link], [key.time]], draws), gap=1)
    questions["draw"] = np.arange(draws) / draws
    measures = big_shop.statistics.measures(number_effects(questions), {})
    every = candidates.gather(questions[:1], measures, candidates.lists(), ROWS).candidates[0, 1:]
    batch = candidates.gather(questions, measures, candidates.lists(), 16)
    taken = batch.candidates >= 0
    stood_for = np.bincount(batch.candidates[taken], 1 / batch.chances[taken]) / draws
    assert taken.sum(axis=1).min() >= 14 and set(np.flatnonzero(stood_for)) == set(every)
    np.testing.assert_allclose(stood_for[every], 1, atol=0.1)


@given(st.lists(st.integers(0, 999), unique=True), st.integers(1, 20))
def test_the_best_entries_come_first(entries, room):
    array = np.array(entries, np.int64)
    kept = keep_best(array, len(array), room)
    assert sorted(array[:kept]) == sorted(entries)[-room:] and sorted(array) == sorted(entries)


def test_the_average_keeps_up_with_a_log_that_slows_down():
    def lag(pace):
        rows = [(*event, time if time < 290 else 290 + pace * (time - 290)) for *event, time in shop(50, days=300)]
        ranker = ranker_of(Events.from_rows(rows))
        (network,) = ranker.networks
        network.updates = 10_000  # as in a long log, whose average is slow
        train(ranker, 300)
        return np.abs(network.average["weights0"] - network.live["weights0"]).mean()

    assert lag(pace=30) < 0.8 * lag(pace=1)
