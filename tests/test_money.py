"""Amounts as a full measure: wherever a count appears, an amount can."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from onsep import Forecaster, OnsepError, Store, brief, evaluate_outlook, read_events, record, score
from onsep.base.words import about

CASES = Path(__file__).parent / "cases" / "forecasts"


def orders(days=140, seed=0):
    """Cafe orders often and cheaply, and Hotel seldom and dearly."""
    rng, rows = np.random.default_rng(seed), []
    for day in pd.date_range("2030-01-07", periods=days):
        for name, rate, price in (("Cafe", 12, 5), ("Hotel", 3, 200), ("Kiosk", 5, 20)):
            rows += [(name, day, round(price * rng.uniform(0.8, 1.2), 2)) for _ in range(rng.poisson(rate))]
    return pd.DataFrame(rows, columns=["subject", "time", "amount"])


def watching(events):
    forecaster = Forecaster()
    forecaster.observe(events, defer=True)
    return forecaster


@pytest.fixture(scope="module")
def shop():
    return watching(orders())


def test_the_usual_amount_is_the_mean_of_the_comparable_windows(shop):
    log, outlook = orders(), shop.outlook("7d")
    lately = log[log.time >= log.time.max() - pd.Timedelta(days=83)].groupby("subject").amount.sum() / 12
    assert {row.subject: row.usual_amount for row in outlook.events} == pytest.approx(lately.to_dict(), rel=1e-4)
    assert outlook.total.usual_amount == pytest.approx(lately.sum(), rel=1e-4)


def test_rows_are_sorted_by_the_measure(shop):
    leaders = [shop.outlook("7d", sort="expected", measure=m).events[0].subject for m in ("count", "amount")]
    assert leaders == ["Cafe", "Hotel"]


def test_a_threshold_on_the_amount_agrees_with_its_range(shop):
    total = shop.outlook("7d").total
    chances = [
        shop.outlook("7d", measure="amount", at_least=end).total.probability
        for end in (total.amount_low, total.amount_high)
    ]
    assert chances == pytest.approx([0.9, 0.1], abs=0.005)
    doubled = shop.outlook("7d", measure="amount", at_least="2x").total
    assert doubled.threshold == pytest.approx(2 * total.usual_amount, rel=1e-4) and doubled.probability < 0.01


def test_a_path_and_the_reasons_add_up_to_the_amount(shop):
    for row in shop.outlook("7d", each="1d").events:
        assert sum(part.amount for part in row.path) == pytest.approx(row.amount, rel=1e-4)
        assert all(part.amount_low < part.amount < part.amount_high for part in row.path)
        assert str(row.amount_makeup).startswith("Expect") and row.amount_makeup.usual == row.usual_amount


def test_a_measure_that_the_log_lacks_is_refused(example, shop):
    with pytest.raises(OnsepError, match="no amounts"):
        watching(example).outlook("7d", measure="amount")
    with pytest.raises(OnsepError, match="takes a count"):
        shop.outlook("7d", at_least=2.5)
    with pytest.raises(OnsepError, match="count or amount"):
        shop.outlook("7d", measure="money")


def test_a_fall_in_takings_is_the_first_and_only_line():
    found = watching(CASES / "revenue.csv.gz").unusual("7d")
    assert [(row.measure, row.kind, row.names) for row in found.rows] == [("amount", "drop", {})]
    assert found.total.is_in_range and "an amount of 1,640" in found.summary


def test_one_customers_prices_are_told_as_that_customers():
    log = orders()
    log.loc[(log.subject == "Hotel") & (log.time >= "2030-05-20"), "amount"] *= 6
    assert [(row.subject, row.measure, row.kind) for row in watching(log).unusual("7d").rows] == [
        ("Hotel", "amount", "surge")
    ]


def test_refunds_keep_their_sign():
    log = orders()
    log.loc[log.subject == "Kiosk", "amount"] *= -1
    forecaster = watching(log)
    (row,) = forecaster.outlook("7d", subject="Kiosk", each="1d", measure="amount", at_least=1).events
    assert row.amount_low < row.amount < row.amount_high < 0 and row.probability < 0.001
    assert all(part.amount_high <= 0 for part in row.path) and not forecaster.unusual("7d").rows


def test_the_backtest_judges_the_amount_and_gives_its_rows(onsep, tmp_path):
    job = ("evaluate", CASES / "amount-season.csv", "--columns", "amount=sales", "--within", "3mo", "--format", "json")
    for _ in range(2):
        run = json.loads(onsep(*job, "--predictions", tmp_path / "rows.jsonl").stdout)
    rows = pd.read_json(tmp_path / "rows.jsonl", lines=True)
    assert "error in amounts" in run["verdict"] and len(rows) == run["metrics"]["windows"] == 12
    errors, held = rows.amount - rows.amount_happened, rows.amount_happened.between(rows.amount_low, rows.amount_high)
    expected = {"error": errors.abs().mean(), "bias": errors.mean(), "held": held.sum()}
    assert {name: run["accuracy"]["total"][name] for name in expected} == pytest.approx(expected)
    assert f"off by {about(errors.abs().mean())}" in run["verdict"] and "same time last year" in run["baselines"]


def test_a_backtests_rows_are_what_an_outlook_says_and_what_happened(shop):
    log, rows = orders(), evaluate_outlook(Forecaster(), orders(), "7d", windows=3).forecasts()
    last = rows[rows["from"] == rows["from"].max()].set_index("subject")
    said = shop.outlook("7d", at=last["from"].iloc[0]).to_frame().set_index("subject").loc[last.index]
    assert last.amount.tolist() == pytest.approx(said.amount.tolist(), rel=1e-4)
    week = log[log.time.between(last["from"].iloc[0], last["to"].iloc[0])].groupby("subject").amount
    assert last.happened.to_dict() == week.size().to_dict()
    assert last.amount_happened.to_dict() == pytest.approx(week.sum().to_dict())


def test_a_threshold_on_the_amount_is_backtested():
    run = evaluate_outlook(Forecaster(), orders(), "7d", windows=3, measure="amount", at_least=2000)
    assert run.metrics["brier"] < 0.01 and "log score" in run.verdict and "share of the last 12" in run.baselines


def test_records_and_the_briefing_speak_of_money(tmp_path):
    log, store = orders(), Store(tmp_path / "shop.onsep")
    store.observe(read_events(log))
    forecaster = watching(store.read())
    record(store, forecaster, forecaster.outlook("7d", at="2030-05-13", measure="amount", at_least=2000))
    (kept,) = score(store).records
    assert kept.total.amount_happened == pytest.approx(log[log.time.between("2030-05-13", "2030-05-19")].amount.sum())
    assert {row.subject for row in kept.rows if row.happened} == {"Hotel"}
    (section,) = brief(store, "7d", unit="£").sections
    assert section.summary.startswith("Expect £") and section.leads[0].row.subject == "Hotel"
    assert "off by £" in section.track_summary and "Brier" not in section.track_summary


@pytest.mark.parametrize("amount", [15_000.0, 0.0])
def test_an_amount_that_never_changes_is_not_unusual(amount):
    log = pd.DataFrame({"subject": "Rent", "time": pd.date_range("2030-01-07", periods=60), "amount": amount})
    assert not watching(log).unusual("7d").rows
