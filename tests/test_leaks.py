"""A forecast for time t depends on the events before t and on its own query, and on nothing else."""

import random

import pytest
from attrs import evolve
from conftest import Scripted

from onsep import Events, Forecaster, Query, Settings, evaluate
from onsep.settings import METHODS

CUT = "2030-04-10"
pytestmark = pytest.mark.parametrize("method", METHODS)


def backtest(rows, method, **options):
    events = Events.from_rows(rows)
    events = evolve(events, splits=(events.clock.parse("2030-03-01"), events.clock.parse("2030-03-20")))
    seen = {}
    forecaster = Forecaster(Scripted(), Settings(method=method))
    evaluate(forecaster, events, on_forecast=lambda f, _: seen.update({f.query: f}), **options)
    return seen


def test_events_at_or_after_t_change_nothing(example, method):
    rng = random.Random(0)
    names = [*example.entities, "Aaa Avaria", "Zzz"]
    past = [row for row in example if row[3] < CUT]
    today = [row for row in example if row[3] == CUT]
    altered = [(s, r, rng.choice(names), t) for s, r, _, t in today]
    for _ in range(300):
        day = rng.choice([CUT, "2030-04-11", "2031-01-01"])
        altered.append((rng.choice(names), rng.choice(["Aaa", "Consult"]), rng.choice(names), day))
    true, other = backtest(example, method), backtest(altered + past, method)
    common = [query for query in true if query in other and query.time <= CUT]
    assert sum(query.time == CUT for query in common) >= len({row[:2] for row in today}) > 3
    assert [true[query] for query in common] == [other[query] for query in common]


def test_other_queries_change_nothing(example, method):
    everything, few = backtest(example, method), backtest(example, method, sample=20)
    assert len(few) == 20 and few == {query: everything[query] for query in few}


def test_ids_and_row_order_change_nothing(example, method):
    rows = list(example)
    random.Random(1).shuffle(rows)  # ids follow the order of the rows
    assert Events.from_rows(rows).entities != example.entities
    assert backtest(rows, method) == backtest(example, method)


def test_predict_changes_nothing(example, method):
    asked, quiet = (Forecaster(Scripted(), Settings(method=method)) for _ in range(2))
    for forecaster in (asked, quiet):
        forecaster.observe(example.before(CUT))
    asked.predict([Query("Nobody", "Nothing"), Query("Avaria", "Accuse")], allow_new=True)
    for forecaster in (asked, quiet):
        forecaster.observe(example.since(CUT))
    query = [Query("Avaria", "Consult")]
    assert asked.predict(query) == quiet.predict(query) and asked.rules() == quiet.rules()
