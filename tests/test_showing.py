"""Plots, frames and tables in a notebook."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import as_csv

from onsep import Events, Forecaster, evaluate, evaluate_outlook, read_events


@pytest.fixture(scope="module")
def shop():
    forecaster = Forecaster()
    forecaster.observe("example-shop", defer=True)
    return forecaster


def drawn(axes):
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_an_outlook_plots_its_past_and_what_happened(shop):
    outlook = shop.outlook("7d", at="2030-06-23", by="subject", each="1d", measure="amount")
    figure, log = outlook.plot(), read_events("example-shop").to_frame()
    lines, days = drawn(figure.axes[0]), log.groupby(log.time.dt.date).amount.sum()
    assert lines["expected"].tolist() == [part.amount for part in outlook.total.path]
    assert np.nansum(lines["what happened"][-7:]) == pytest.approx(days[pd.Timestamp("2030-06-23").date() :][:6].sum())
    assert [axes.get_title("left") for axes in figure.axes[1:]] == [row.subject for row in outlook.events[:4]]


def test_the_future_is_not_drawn_as_nothing(shop):
    happened = drawn(shop.outlook("7d", by="none").plot().axes[0])["what happened"]
    assert np.isnan(happened[-1]) and happened[-2] == shop.unusual("7d").total.happened


def test_a_backtest_plots_each_windows_total():
    run = evaluate_outlook(Forecaster(), "example-shop", "7d", by="none", windows=4)
    lines, rows = drawn(run.plot("count").axes[0]), run.forecasts()
    assert lines["expected"].tolist() == rows.expected.tolist()
    assert lines["what happened"][-4:].tolist() == rows.happened.tolist() and len(lines["what happened"]) > 4


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_plot_replaces_only_its_like(onsep, write, tmp_path, suffix, start):
    log = write("e.csv", "subject,time\n" + "".join(f"$\\frac{{a$,{time}\n" for time in range(9)))
    job, path = ("outlook", log, "--within", "1", "--plot"), tmp_path / f"plot.{suffix}"
    for _ in range(2):
        onsep(*job, path)
    assert path.read_bytes().startswith(start)
    onsep(*job, write(f"mine.{suffix}", start + b" of my own"), fails="left alone")
    onsep(*job, tmp_path / "plot.bmp", fails="png, svg, pdf")


def test_a_frame_has_all_rows_unless_top_is_given(shop):
    outlook = shop.outlook("7d")
    frame = outlook.to_frame()
    assert len(frame) > len(outlook.events) == 20 and len(shop.outlook("7d", top=5).to_frame()) == 5
    assert frame.expected[:20].tolist() == [row.expected for row in outlook.events]
    assert (frame.total_amount == outlook.total.amount).all() and "usual" not in frame
    assert (frame.usual_count[0], frame.usual_share[0]) == (outlook.events[0].usual_count, outlook.events[0].usual)


def test_a_frame_keeps_the_path_and_a_lone_total(shop):
    outlook = shop.outlook("7d", by="none", each="1d")
    frame = outlook.to_frame()
    assert frame.amount.tolist() == [part.amount for part in outlook.total.path] and frame["from"].is_unique
    assert (frame.window_expected == outlook.total.expected).all()


def test_an_outlook_can_be_sent_to_another_process(shop):
    outlook = shop.outlook("7d", by="subject")
    assert pickle.loads(pickle.dumps(outlook)).to_frame().equals(outlook.to_frame())


def test_results_are_tables_in_a_notebook_and_names_stay_text():
    events = Events.from_rows([("<b>A</b>", "calls", "B", time) for time in range(40)])
    forecaster = Forecaster(method="recency")
    forecaster.observe(events)
    named = [forecaster.outlook(2), forecaster.predict(object="B", relation="calls")]
    runs = [evaluate_outlook(Forecaster(), events, 2), evaluate(Forecaster(method="recency"), events)]
    assert all("<table" in result._repr_html_() for result in (*named, *runs, forecaster.unusual(2)))
    assert all("&lt;b&gt;A" in result._repr_html_() and "<b>" not in result._repr_html_() for result in named)


def test_a_ranking_backtest_gives_a_verdict(onsep, example, write, tmp_path):
    log = write("e.csv", as_csv(example))
    job = ("evaluate", log, "--method", "plus", "--against", "popularity", "--report", tmp_path / "r.html")
    assert "plus is better than popularity. Its first choice" in onsep(*job).stdout
    assert "its best rival" in (tmp_path / "r.html").read_text()
