"""Will it get worse, and what was strange?"""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from test_outlook_counts import START, drawn, steady, watching

from onsep import Forecaster, OnsepError, evaluate_outlook


@pytest.fixture(scope="module")
def shop():
    return watching(Path("example-shop"))


def test_the_chance_of_a_level_falls_as_it_rises_and_matches_the_range(shop):
    total = shop.outlook("7d").total
    chances = [shop.outlook("7d", at_least=level).total.probability for level in (1, total.low, total.high + 1, 999)]
    assert chances == approx([total.probability, 0.9, 0.1, 0], abs=0.03)


def test_a_multiple_is_of_each_rows_usual_and_the_larger_level_holds(shop):
    for row in shop.outlook("7d", at_least=[8, "2x"], top=99).events:
        assert row.threshold == max(8, np.ceil(2 * row.usual_count - 1e-4))
    with pytest.raises(OnsepError, match="takes a count"):
        shop.outlook("7d", at_least="0x")


def test_rise_and_fall_are_from_the_usual(shop):
    rose, fell = (shop.outlook("7d", by="subject", sort=way).events for way in ("rise", "fall"))
    assert {row.subject for row in rose[:2]} == {"Boathouse", "Park Hotel"} and fell[0].subject == "Old Mill"


@pytest.mark.parametrize(("within", "each", "parts"), [("7d", "1d", 7), ("10d", "1w", 2), ("2mo", "1mo", 2)])
def test_a_path_adds_up_to_its_row(shop, within, each, parts):
    outlook = shop.outlook(within, each=each, top=3)
    for row in (*outlook.events, outlook.total):
        assert len(row.path) == parts and (row.path[0].start, row.path[-1].end) == (outlook.start, outlook.end)
        assert sum(part.expected for part in row.path) == approx(row.expected, rel=1e-4)


def test_the_questions_as_commands(onsep):
    job = ("outlook", "example-shop", "--within", "7d", "--at-least", "2x", "--each", "1d", "--top", 2, "--format")
    row = json.loads(onsep(*job, "json").stdout)["events"][0]
    assert {"usual_count", "amount", "amount_low", "amount_high", "threshold"} < set(row) and row["relation"] is None
    assert set(row["path"][0]) == {"from", "to", "expected", "low", "high", "amount", "amount_low", "amount_high"}
    assert len(list(csv.DictReader(io.StringIO(onsep(*job, "csv").stdout)))) == 14
    assert "to reach" in onsep(*job, "table").stdout

    job = ("unusual", "example-shop", "--within", "7d", "--format")
    row = json.loads(onsep(*job, "json").stdout)["rows"][0]
    assert (row["subject"], row["object"], row["direction"]) == ("Park Hotel", "Cake", "above")
    assert row["happened"] > row["high"] and row["tail"] < 1e-3
    assert "Park Hotel | Cake. A surge" in onsep(*job, "table").stdout and "surge" in onsep(*job, "csv").stdout
    onsep(*job, "json", "--at", "2030-07-05", fails="before that window does")


def test_a_threshold_is_backtested_beside_a_negative_binomial():
    run = evaluate_outlook(Forecaster(), drawn(steady(300)), "7d", at_least=[3, "1.3x"], start="2030-07-01")
    assert run.metrics["log_score"] < 1.03 * run.metrics_of("negative binomial, last 12")["log_score"]
    assert "log score" in run.verdict


def in_pairs(rates):
    frame = drawn(rates)
    number = frame.subject.str[1:].astype(int)
    return frame.assign(subject="shop" + (number // 5).astype(str), object="item" + (number % 5).astype(str))


def strange(rates):
    return [(row.plain_name, row.kind) for row in watching(in_pairs(rates)).unusual("7d").rows]


@pytest.mark.parametrize(
    ("cells", "times", "found"),
    [
        (slice(0), 1, []),
        (slice(1), 0, [("shop0 | item0", "silence")]),
        (slice(18, 19), 4, [("shop3 | item3", "surge")]),
        (slice(15, 20), 0.3, [("shop3", "drop")]),
        (slice(20), 2, [("all matching events", "surge")]),
    ],
    ids=["nothing", "a stop", "a surge", "one shop", "everything"],
)
def test_one_cause_is_one_line(cells, times, found):
    rates = steady(203)
    rates[-7:, cells] *= times
    assert strange(rates) == found


def test_a_first_is_listed_where_firsts_are_rare():
    rates = np.hstack([steady(203), np.zeros((203, 1))])
    rates[-7:, -1] = 2
    assert strange(rates) == [("shop4 | item0", "first")]


def test_it_is_quiet_on_a_bursty_seasonal_log():
    rng, days = np.random.default_rng(1), np.arange(420)[:, None]
    rates = rng.lognormal(-2, 1.3, 1000) * (1 + 0.5 * (days % 7 > 4)) * (1 + 0.3 * np.sin(days / 58))
    forecaster = watching(in_pairs(rates * rng.gamma(0.5, 2, rates.shape)))
    starts = [np.datetime64(START) + np.timedelta64(day, "D") for day in range(280, 420, 7)]
    assert sum(bool(forecaster.unusual("7d", at=start).rows) for start in starts) <= len(starts) / 10


def unusual_in(name, within, **options):
    forecaster = Forecaster()
    forecaster.observe(Path(__file__).parent / "cases" / "forecasts" / name, defer=True)
    return forecaster.unusual(within, **options)


def test_a_last_day_that_falls_is_examined():
    found = unusual_in("last-day-falls.csv.gz", "1d")
    assert (found.start, [row.kind for row in found.rows]) == ("2023-07-20", ["drop"]) and "cut short" in found.notes[0]


def test_a_day_without_events_is_one_line():
    assert [(row.kind, row.names) for row in unusual_in("shut.csv.gz", "1d", at="2030-07-23").rows] == [("silence", {})]


def test_a_total_outside_its_range_is_never_called_nothing(shop):
    found = [shop.unusual("1d", at=day) for day in np.arange("2030-05-20", "2030-07-01", dtype="datetime64[D]")]
    outside = [day for day in found if not all(total.is_in_range for total in day.totals)]
    assert outside and not any("Nothing stood out" in day.summary for day in outside)


def test_a_start_within_a_snapshot_gets_a_note(shop):
    assert "starts with the day" in shop.outlook("1d", at="2030-06-20 13:00").notes[-1]
    assert not shop.outlook("1d", at="2030-06-20").notes
