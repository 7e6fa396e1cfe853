"""A log has one step, which late rows do not change."""

import random
from datetime import date, timedelta

import numpy as np
import pytest

from onsep import Events, Forecaster, Query, Store, record, score
from onsep.data.cadence import Cadence

MONDAY = date(2030, 1, 7)


def mondays(weeks, pairs):
    rng = random.Random(0)
    days = [MONDAY + timedelta(weeks=week) for week in range(weeks)]
    return [(f"a{n}", "calls", f"b{n}", day) for day in days for n in range(pairs) if not n or rng.random() < 0.6]


@pytest.mark.parametrize(
    ("times", "interval", "following", "usual_gap"),
    [
        ([5], 1, 6, 1),
        ([0, 24, 48, 96], 24, 120, 24),
        ([0, 3, 10, 14, 19], 1, 22, 4),
        ([*range(0, 140, 7), 134], 7, 140, 7),
        ([3, *range(7, 140, 7)], 7, 140, 7),
        ([*range(0, 280, 7)] * 9 + [*range(2, 280, 14)], 7, 280, 7),
        ([day for day in range(70) if day % 7 < 5], 1, 68, 1),
        ([0] * 5000 + [*range(30)], 1, 30, 1),
        ([*range(0, 70, 7)] * 1000 + [*range(70)], 1, 70, 1),
    ],
    ids=["one", "hours", "uneven", "late last", "early first", "often late", "weekdays", "an import", "a trickle"],
)
def test_the_step_of(times, interval, following, usual_gap):
    cadence = Cadence.of_events(np.sort(times))
    assert (cadence.interval, cadence.next_snapshot(max(times)), cadence.usual_gap) == (interval, following, usual_gap)


@pytest.mark.parametrize(("weeks", "pairs"), [(10, 4), (60, 25)], ids=["smoothed", "learned"])
@pytest.mark.parametrize("weeks_back", [1, 4])
def test_a_row_a_day_late_moves_neither_the_next_day_nor_other_pairs_chances(weeks, pairs, weeks_back):
    said = []
    for days_late in (0, 1):
        forecaster, day = Forecaster(), MONDAY + timedelta(weeks=weeks - weeks_back, days=days_late)
        forecaster.observe(Events.from_rows([*mondays(weeks, pairs), ("x", "calls", "y", day)]))
        outlook = forecaster.outlook("7d", subject="a*", object="b*", top=pairs)
        assert forecaster.predict(Query("a2"))[0].query.time == outlook.start == str(MONDAY + timedelta(weeks=weeks))
        said.append({str(row): row.probability for row in outlook.events})
    # The row can move the snapshot at which a fit ends.
    assert np.mean([abs(chance - said[1][row]) for row, chance in said[0].items()]) < 0.03


def test_a_late_row_does_not_keep_a_record_open(tmp_path):
    store, forecaster = Store(tmp_path / "s"), Forecaster()
    store.observe(Events.from_rows([*mondays(10, 4), ("x", "calls", "y", MONDAY + timedelta(days=8))]))
    forecaster.observe(store.read(), defer=True)
    record(store, forecaster, forecaster.outlook("7d"))
    assert not score(store).records[0].settled
    store.observe(Events.from_rows(mondays(11, 4)))
    assert score(store).records[0].settled
