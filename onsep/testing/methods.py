"""The contract that every `Method` must meet, for pytest.

class TestMyMethod(MethodContract):
    @pytest.fixture
    def forecaster(self):
        return Forecaster(method=MyMethod)
"""

import random
from collections.abc import Iterable
from typing import Any

from attrs import evolve, fields_dict

from ..evaluation.backtest import evaluate
from ..forecaster import Forecaster
from ..reading.rows import Events
from ..results.forecasts import Forecast, Query
from ..settings import Settings
from ..store.sources import example_events

_VALID_START, _TEST_START, _CUT, _END = "2030-02-01", "2030-02-10", "2030-02-20", "2030-02-25"
_QUERIES = (Query("Avaria", "Consult"), Query("Brelia", "Accuse", "subject"), Query("Nobody", "Nothing"))
Row = tuple[Any, Any, Any, Any]


def _rows() -> list[Row]:
    return list(example_events().before(_END))


def _backtest(forecaster: Forecaster, rows: Iterable[Row], sample: int | None = None) -> dict[Query, Forecast]:
    events, seen = Events.from_rows(rows), []
    events = evolve(events, splits=(events.clock.parse(_VALID_START), events.clock.parse(_TEST_START)))
    evaluate(forecaster.variant(), events, sample=sample, on_forecast=lambda forecast, _: seen.append(forecast))
    return {forecast.query: forecast for forecast in seen}


class MethodContract:
    """The fixture `forecaster` must have been given the method's class or name, since each run makes a new one."""

    def test_it_names_the_settings_that_it_reads(self, forecaster: Forecaster) -> None:
        assert forecaster.method.uses <= set(fields_dict(Settings))

    def test_it_gives_probabilities(self, forecaster: Forecaster) -> None:
        forecaster.observe(Events.from_rows(_rows()))
        forecasts = forecaster.predict(_QUERIES, allow_new=True, explain=1)
        assert forecasts[0].ranking, "it ranks nobody for an entity with a long history"
        for forecast in forecasts:
            assert all(p >= 0 for p in forecast.probabilities) and sum(forecast.probabilities) < 1.001

    def test_events_at_or_after_a_time_change_nothing_up_to_it(self, forecaster: Forecaster) -> None:
        rng, rows = random.Random(0), _rows()
        names = [*sorted({row[0] for row in rows}), "Aaa Avaria", "Zzz"]
        past, today = [row for row in rows if row[3] < _CUT], [row for row in rows if row[3] == _CUT]
        altered = [(subject, relation, rng.choice(names), time) for subject, relation, _, time in today]
        for _ in range(200):
            time = rng.choice([_CUT, "2030-02-21", _END])
            altered.append((rng.choice(names), rng.choice(["Aaa", "Consult"]), rng.choice(names), time))
        true, other = _backtest(forecaster, rows), _backtest(forecaster, altered + past)
        common = [query for query in true if query in other and str(query.time) <= _CUT]
        assert sum(query.time == _CUT for query in common) > 3
        assert [true[query] for query in common] == [other[query] for query in common]

    def test_other_queries_change_nothing(self, forecaster: Forecaster) -> None:
        everything, few = _backtest(forecaster, _rows()), _backtest(forecaster, _rows(), sample=20)
        assert len(few) == 20 and few == {query: everything[query] for query in few}

    def test_a_run_is_repeatable_whatever_the_order_of_rows(self, forecaster: Forecaster) -> None:
        shuffled = _rows()
        random.Random(1).shuffle(shuffled)  # the input's ids follow the order of its rows
        assert _backtest(forecaster, shuffled) == _backtest(forecaster, _rows())

    def test_ranking_changes_nothing(self, forecaster: Forecaster) -> None:
        events, asked, quiet = Events.from_rows(_rows()), forecaster.variant(), forecaster.variant()
        for each in (asked, quiet):
            each.observe(events.before(_CUT))
        asked.predict(_QUERIES, allow_new=True, explain=1)
        for each in (asked, quiet):
            each.observe(events.since(_CUT))
        assert asked.predict(_QUERIES[:2]) == quiet.predict(_QUERIES[:2]) and asked.rules() == quiet.rules()

    def test_it_leaves_the_history_untouched(self, forecaster: Forecaster) -> None:
        events, counter = Events.from_rows(_rows()), Forecaster(method="frequency")
        for each in (forecaster, counter):
            each.observe(events)
            each.predict(_QUERIES, allow_new=True, explain=1)
        history, untouched = forecaster.history, counter.history
        assert history.digest(history.steps) == untouched.digest(untouched.steps)
        assert history.by_role.values.tolist() == untouched.by_role.values.tolist()
        assert (history.entities.ids, history.relations.ids) == (untouched.entities.ids, untouched.relations.ids)
