"""How many, how much and on which day: logs whose right answer is known."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from attrs import astuple
from pytest import approx

from onsep import Forecaster, OnsepError, evaluate_outlook, read_events

CASES = Path(__file__).parent / "cases"
START = date(2030, 1, 7)  # a Monday


def watching(events, **reading):
    forecaster = Forecaster()
    forecaster.observe(read_events(CASES / events if isinstance(events, str) else events, **reading), defer=True)
    return forecaster


def drawn(rates, unit="D"):
    """A log from Poisson rates, which are (steps, shops)."""
    counts = np.random.default_rng(0).poisson(rates)
    step, shop = (np.repeat(own, counts[counts > 0]) for own in np.nonzero(counts))
    seconds = pd.to_timedelta(step % 50 * (unit == "h"), "min")
    return pd.DataFrame(
        {"subject": [f"s{n}" for n in shop], "time": pd.Timestamp(START) + pd.to_timedelta(step, unit) + seconds}
    )


def steady(days):
    return np.tile([10, *np.geomspace(0.1, 5, 19)], (days, 1))


def expected(outlook):
    return {row.plain_name: row.expected for row in outlook.events}


@pytest.mark.parametrize(
    ("file", "within", "right", "leeway"),
    [
        ("range-above-maximum.csv", "7d", 84, 1),
        ("weekend.csv", "2d", 0, 0.05),
        ("month-end.csv", "7d", 2, 0.5),
        ("monthly-on-the-first.csv", "1mo", 13, 2.5),
        ("off-season.csv", "4w", 0, 0.1),
        ("wound-down.csv", "7d", 2.3, 1.2),
        ("outage.csv", "7d", 87, 17),
    ],
)
def test_the_total_of(file, within, right, leeway):
    assert watching(file).outlook(within).total.expected == approx(right, abs=leeway)


def test_rows_that_repeat_in_a_day_all_count_unless_asked_otherwise():
    counts = expected(watching("repeats-in-a-day.csv").outlook("7d"))
    assert (counts["Kiosk | Cocoa"], counts["Kiosk | Bun"]) == approx((211, 56), rel=0.1)
    assert watching("repeats-in-a-day.csv", once=True).outlook("7d").events[0].expected == approx(7, rel=0.03)


def test_a_count_of_zero_is_no_event():
    forecaster = watching("zero-quantity.csv", columns={"count": "quantity"})
    assert expected(forecaster.outlook("7d"))["Shop0 | Part1"] == approx(140, rel=0.05)
    assert forecaster.outlook("7d", object="Part0").total.expected < 0.1


def test_a_timetable_has_no_spread():
    outlook = watching("range-above-maximum.csv").outlook("7d")
    assert {row.range for row in outlook.events[:12]} == {
        "7 to 7"
    } and 81 <= outlook.total.low <= outlook.total.high <= 87


def test_a_month_is_the_calendars():
    outlook = watching("monthly-on-the-first.csv").outlook("1mo")
    assert (outlook.start, outlook.end) == ("2031-07-01", "2031-07-31") and max(expected(outlook).values()) <= 1


def test_an_entity_that_was_never_a_subject_is_not_forecast_to_be_one():
    forecaster = watching("reversed-roles.csv")
    assert forecaster.outlook("7d", subject="Part1").total.probability < 0.01
    assert not any(row.subject.startswith("Part") for row in forecaster.outlook("7d", top=5000).events)


def test_time_that_was_not_reported_is_left_out_and_noted():
    outage = watching("outage.csv").outlook("7d")
    assert "2031-06-16 to 2031-06-29" in outage.notes[0] and outage.total.usual_count == approx(87, abs=1)
    months = watching("partial-last-month.csv", snapshot="month", once=True).outlook("1mo")
    assert months.total.expected == approx(39, rel=0.15) and "not reported" in months.notes[0]
    late = watching("old-gap.csv").outlook("7d", at="2030-06-10", subject="Daily")
    assert late.total.probability > 0.99 and "The events end at 2030-05-26" in late.notes[-1]


def test_a_last_day_that_was_cut_short_does_not_lower_the_forecast():
    rates = 5 * steady(100)
    rates[-1] /= 10
    outlook = watching(drawn(rates)).outlook("1d")
    assert outlook.total.expected == approx(rates[0].sum(), rel=0.05) and "not reported" in outlook.notes[0]


@pytest.mark.parametrize("days", [200, 800])
@pytest.mark.parametrize(
    ("change", "right"),
    [
        (lambda ago: ago > 14, 0),
        (lambda ago: 1 + 2 * (ago <= 28), 210),
        (lambda ago: 1 - 2 / 3 * (ago <= 28), 23),
        (lambda ago: ago <= 21, 70),
    ],
    ids=["stopped", "tripled", "fell", "new"],
)
def test_one_cell_of_a_steady_log_has_changed(days, change, right):
    rates = steady(days)
    rates[:, 0] *= change(np.arange(days, 0, -1))
    assert watching(drawn(rates)).outlook("7d", subject="s0").total.expected == approx(
        right, rel=0.25, abs=11 if right else 1.5
    )


@pytest.mark.parametrize("days", [200, 800])
@pytest.mark.parametrize("growth", [lambda t: 1 + t / 100, lambda t: np.exp(t / 250), lambda t: np.exp(2 - t / 400)])
def test_growth_and_decline_go_on_and_pass_for_no_season(days, growth):
    rates = steady(days + 7) * growth(np.arange(days + 7))[:, None]
    assert watching(drawn(rates[:days])).outlook("7d").total.expected == approx(rates[days:].sum(), rel=0.15)


def test_one_years_accidents_are_no_calendar_though_a_thin_history_precedes_it():
    rng, days = np.random.default_rng(0), 6 * 365
    level = np.where(np.arange(days) < days - 500, 0.05, 100)
    rates = (level * rng.gamma(4, 1 / 4, days))[:, None]
    path = watching(drawn(rates)).outlook("4w", each="1d").total.path
    assert np.std([part.expected for part in path]) < 15


def test_a_rise_after_a_foreseen_pause_stays_near_the_new_rate():
    """Surveys take two days in every five weeks, and one kind has lately become common."""
    days = 35 * 80 + 3
    rates = np.outer(np.arange(days) % 35 < 2, np.r_[0.05, np.full(60, 1.0)])
    rates[-35 * 8 :, 0] *= 100
    assert 10 < watching(drawn(rates)).outlook("105d", subject="s0").total.expected < 45


def test_two_busy_weeks_are_no_certainty_where_most_flares_fade():
    rng, rates = np.random.default_rng(0), np.zeros((210, 400))
    for shop, (start, length) in enumerate(zip(rng.integers(0, 185, 400), rng.geometric(1 / 8, 400), strict=True)):
        rates[start : start + length, shop] = 2.5
    rates[:, 0] = 2.5 * (np.arange(210) >= 196)
    assert watching(drawn(rates)).outlook("7d", subject="s0").total.expected < 14


def test_a_cell_has_its_own_weekdays():
    rates = steady(140)
    rates[np.arange(140) % 7 != 2, 0] = 0
    path = watching(drawn(rates)).outlook("7d", subject="s0", each="1d").total.path
    assert path[2].expected == approx(10, rel=0.2) and max(part.expected for part in path[:2] + path[3:]) < 0.5


def test_hours_are_learned():
    hour = np.arange(60 * 24) % 24
    forecaster = watching(drawn(steady(len(hour)) / 10 * ((hour >= 9) & (hour < 17))[:, None], "h"))
    day = START + timedelta(60)
    night, noon = (forecaster.outlook("3h", at=f"{day}T{start}").total for start in ("02:00", "11:00"))
    assert night.probability < 0.02 and noon.expected == approx(0.3 * steady(1).sum(), rel=0.1)


def test_holidays_are_learned_where_a_country_is_named():
    import holidays

    closed = holidays.country_holidays("US")
    rates = steady(689) * np.array([0.1 if START + timedelta(day) in closed else 1 for day in range(689)])[:, None]
    forecaster = watching(drawn(rates))
    usual, thanksgiving = (forecaster.outlook("1d", holidays=place).total for place in (None, "US"))
    assert thanksgiving.expected < 0.25 * usual.expected and thanksgiving.makeup.calendar < -0.7 * usual.expected
    with pytest.raises(OnsepError, match="no holidays for 'XX'"):
        forecaster.outlook("1d", holidays="XX")


def test_one_closed_christmas_is_learned_though_other_holidays_are_open():
    days = pd.date_range(START, periods=1000)
    days = days[(days >= "2030-03-01") & (days < "2031-12-24")]
    counts = np.random.default_rng(0).poisson(100, len(days)) * (days != "2030-12-25")
    log = pd.DataFrame({"time": days, "count": counts}).query("count > 0")
    eve, christmas, after = watching(log).outlook("3d", each="1d", holidays="GB-ENG").total.path
    assert christmas.expected < 5 and [eve.expected, after.expected] == approx([100, 100], rel=0.15)


def test_amounts_have_their_own_size_sign_and_range():
    frame = drawn(steady(150))
    frame["amount"] = np.where(frame.subject == "s0", -3.0, 50.0)
    rows = {row.subject: row for row in watching(frame).outlook("7d").events}
    for row, size in ((rows["s0"], -3), (rows["s19"], 50)):
        assert row.amount == approx(size * row.expected, rel=0.1) and row.amount_low < row.amount < row.amount_high


def test_the_parts_of_an_explanation_add_up():
    outlook = watching(Path("example-shop")).outlook("7d", explain=20)
    assert all(sum(astuple(row.makeup)) == approx(row.expected, abs=1e-3) for row in (*outlook.events, outlook.total))


@pytest.mark.parametrize("by", ["subject", "object"])
def test_where_no_name_is_new_little_is_left_for_others(by):
    """The shop's run on cake looks larger by product than by customer, and the two must meet."""
    outlook = watching(Path("example-shop")).outlook("7d", by=by, explain=0)
    assert sum(row.amount for row in outlook.events) == approx(outlook.total.amount, rel=0.03)
    assert sum(row.expected for row in outlook.events) == approx(outlook.total.expected, rel=0.03)


def test_a_backtest_has_seasonal_baselines_and_a_verdict():
    run = evaluate_outlook(Forecaster(), "example-shop", "1d", by="subject", start="2030-05-01", windows=30)
    last, alike = (run.metrics_of(name) for name in ("last window", "same time last week"))
    assert run.metrics["deviance"] < alike["deviance"] < last["deviance"]
    assert run.metrics["amount_error"] < alike["amount_error"] and "over 30 windows" in run.verdict


def test_precision_has_one_denominator():
    run = evaluate_outlook(Forecaster(), CASES / "precision-at-100.csv", "7d")
    assert max(run.metrics_of(name)["precision@100"] for name in run.scores) == approx(0.346)


def test_a_backtest_with_nothing_to_score_says_so():
    run = evaluate_outlook(Forecaster(), CASES / "reversed-roles.csv", "7d", subject="Part1")
    assert run.verdict.startswith("There is nothing to score") and run.metrics["brier"] is None


def test_one_spike_is_no_level_and_moves_no_other_row():
    rates = 10 * steady(200)
    calm = expected(watching(drawn(rates)).outlook("7d"))
    rates[-5, 0] *= 100
    after = expected(watching(drawn(rates)).outlook("7d"))
    assert after["s0"] == approx(700, rel=0.15) and after["s19"] == approx(calm["s19"], rel=0.1)


@pytest.mark.parametrize("is_open", [lambda ago: ago > 10, lambda ago: ago <= 10], ids=["left", "came"])
def test_a_big_customer_does_not_move_the_others(is_open):
    rates = 4 * steady(200)
    rates[:, 0] *= 10 * is_open(np.arange(200, 0, -1))
    outlook = watching(drawn(rates)).outlook("7d")
    assert expected(outlook)["s19"] == approx(140, rel=0.15)
    assert outlook.total.expected == approx(7 * rates[-1].sum(), rel=0.3)


def test_a_range_widens_just_after_a_jump_and_with_its_level():
    def width(days_ago, **options):
        rates = 10 * steady(200)
        rates[-days_ago:, 0] *= 3
        total = watching(drawn(rates)).outlook("7d", subject="s0", **options).total
        return total.high - total.low

    assert width(2) > 2 * width(60) and width(60, level=95) > 1.3 * width(60) > 1.3 * width(60, level=50)
    with pytest.raises(OnsepError, match="percentage"):
        width(2, level=100)


def case(file, within, reading=None, **options):
    return watching(f"forecasts/{file}", **reading or {}).outlook(within, **options)


@pytest.mark.parametrize(
    ("file", "within", "options", "right"),
    [
        ("month-ends.csv", "1mo", {}, 1000),
        ("after-a-gap.csv.gz", "7d", {}, 210),
        ("daily-to-weekly.csv", "7d", {}, 700),
        ("weekly-easter.csv", "7d", {"holidays": "DE"}, 900),
    ],
)
def test_an_ordinary_log(file, within, options, right):
    assert case(file, within, **options).total.expected == approx(right, rel=0.2)


def test_a_feast_whose_date_is_estimated_is_the_same_feast():
    columns = {"object": "product", "time": "date", "count": "count"}
    outlook = case("estimated-holiday.csv.gz", "14d", {"columns": columns}, holidays="NG")
    assert outlook.events[0].expected == approx(1000, rel=0.15)


def test_an_amount_has_its_own_season_and_no_other_rows_prices():
    assert case("amount-season.csv", "3mo", {"columns": {"amount": "sales"}}).total.amount == approx(6500, rel=0.15)
    assert {row.subject: row.amount for row in case("unlike-prices.csv.gz", "7d").events}["Small"] == approx(
        14, rel=0.2
    )
    claims = case("claims.csv.gz", "1mo", by="subject", top=999)
    assert claims.total.amount == approx(92_736, rel=0.6) and 0 <= claims.others.amount < 0.1 * claims.total.amount


def test_each_quarter_of_a_path_has_its_own_range():
    path = case("quarters.csv", "1y", each="3mo").total.path
    assert [part.expected for part in path] == approx([300, 400, 400, 900], rel=0.2)
    assert all(0.5 * part.expected < part.low < part.expected < part.high for part in path)


def test_the_recent_level_is_a_reason_only_as_far_as_the_last_weeks_went():
    (row,) = case("steady.csv.gz", "7d", subject="C296").events  # its last weeks had 6 and 4
    assert min(0, 5 - row.usual_count) <= row.makeup.recent <= max(0, 6 - row.usual_count)
    mill = watching(Path("example-shop")).outlook("7d", subject="Old Mill").total
    assert mill.makeup.recent < -0.8 * mill.usual_count


def test_a_calendar_teaches_a_promotion_and_leaves_out_ignored_days(onsep, write):
    rates, starts = 3 * steady(307), (100, 200, 300)
    for start in starts:
        rates[start : start + 7] *= 3
    rates[270:300] /= 10
    periods = [*((start, start + 6, "Sale") for start in starts), (270, 299, "ignore")]
    lines = [f"{START + timedelta(first)},{START + timedelta(last)},{name}" for first, last, name in periods]
    job = ("outlook", write("e.csv", drawn(rates[:300]).to_csv(index=False)), "--within", "7d", "--by", "none")
    job += ("--format", "json", "--calendar")
    outlook = json.loads(onsep(*job, write("c.csv", "\n".join(["From,To,Name", *lines]))).stdout)
    assert outlook["total"]["expected"] == approx(rates[300:].sum(), rel=0.15) and not outlook["events"]
    onsep(*job, write("c.csv", "from,to,name\n2030-02-02,2030-02-01,Sale"), fails="Swap the two")
    onsep(*job, write("c.csv", "day,what\n2030-02-02,Sale"), fails="from,to,name")


@pytest.mark.parametrize(
    ("place", "fails"), [("MAR", "no holidays"), ("UA", "no public"), ("DE-Augsburg", None), ("SE", None)]
)
def test_places_with_odd_holidays(onsep, place, fails):
    printed = onsep("outlook", "example-shop", "--within", "7d", "--holidays", place, fails=fails)
    assert fails or "all matching" in printed.stdout
