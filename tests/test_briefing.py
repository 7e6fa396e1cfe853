"""The briefing: what it opens with, and that its page, its JSON and the terminal agree."""

import json
import random
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worlds
from conftest import Scripted, as_csv
from markupsafe import escape

from onsep import Events, Forecaster, OnsepError, Store, brief, read_events, score


@pytest.fixture(scope="module")
def shop():
    return brief("example-shop", "7d")


def test_it_opens_with_the_level_what_was_unusual_and_what_may_escalate(shop):
    (section,) = shop.sections
    assert (shop.title, shop.source) == ("All events", "example-shop")
    assert "the usual" in section.summary and "It should come from about" in section.summary
    assert section.unusual.rows[0].plain_name == "Park Hotel | Cake"
    assert section.unusual_summary.endswith("It was a surge in Park Hotel | Cake.")
    assert "The chance that the total reaches" in section.escalation_summary
    assert section.rose[0].subject == "Boathouse" and [change.plain_name for change in section.fell] == ["Old Mill"]


def test_rows_above_their_usual_say_why(example):
    (section,) = brief(example, "7d").sections
    assert [window.events for window in section.timeline][-1] == len(example.since("2030-04-24"))
    met = {frozenset((s, o)) for s, _, o, _ in example.before("2030-04-24")}
    assert section.first_meeting_count == len({frozenset((s, o)) for s, _, o, _ in example.since("2030-04-24")} - met)
    rise = next(change for change in section.rose if change.subject == "Elvia" and change.behind)
    assert rise.before < 0.1 and rise.now > 0.5 and rise.behind[0].relation == "Accuse"


def test_rows_about_one_pair_are_told_once():
    leads = brief(worlds.politics(), "7d").sections[0].leads
    assert len({frozenset((lead.row.subject, lead.row.object)) for lead in leads}) == len(leads) == 10
    assert leads[0].also.startswith("Also between the two")


def test_where_no_single_event_is_predictable_it_moves_to_a_grouping_that_is():
    rng = random.Random(0)
    rows = [(f"agent{rng.randrange(4)}", "helps", f"caller{rng.randrange(3000)}", n // 10) for n in range(1500)]
    (section,) = brief(Events.from_rows(rows), 7).sections
    assert section.moved_to == ("subject",) and section.leads[0].row.probability > 0.99


def test_as_a_page_as_json_and_in_the_terminal(onsep, tmp_path, write):
    job, page = ("brief", "example-shop", "--within", "7d"), tmp_path / "brief.html"
    for _ in range(2):
        (section,) = json.loads(onsep(*job, "--report", page, "--format", "json").stdout)["sections"]
    for text in (section["summary"], section["rose"][0]["note"], "recorded and settled yet"):
        assert escape(text) in page.read_text() and text in onsep(*job).stdout
    onsep(*job, "--report", write("mine.html", "<!doctype html>"), fails="left alone")


def test_a_watchlist_goes_on_past_an_unknown_name_and_overrides_nothing(onsep, example, write):
    job = ("brief", write("e.csv", as_csv(example)), "--within", "7d", "--queries")
    watchlist = write("w.csv", "subject,relation,object\nAvaria,,\nNowhere,,\n,Accuse,B*\n")
    run = onsep(*job, watchlist, "--format", "json")
    titles = [section["title"] for section in json.loads(run.stdout)["sections"]]
    assert titles == ["All events from Avaria", "Accuse to B*"] and "Nowhere was left out" in run.stderr
    onsep(*job, watchlist, "--relation", "Praise", fails="Both the watchlist and --relation")
    with pytest.raises(OnsepError, match="No row of the watchlist"):
        brief(example, "7d", watchlist=[{"subject": "x"}, {"subject": "y"}])


def test_a_pattern_says_what_it_leaves_out():
    (note,) = brief(worlds.politics(), "7d", involving="Avaria").notes
    assert "leaves out 3 others" in note and "country:Avaria" in note


def test_names_keep_their_underscores_and_their_direction():
    rows = [row for t in range(30) for row in (("john_doe@example.com", "edits", "__init__.py", t), ("א", "ב", "ג", t))]
    html = brief(Events.from_rows(rows), 2).to_html()
    assert ">john_doe@example.com</bdi>" in html and ">__init__.py</bdi>" in html and ">א</bdi> → <bdi" in html


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_tiny_log_gets_a_briefing(size):
    briefing = brief(Events.from_rows([("A", "calls", "B", t) for t in range(size)]), 1)
    assert "too short" in briefing.to_html() and briefing.to_frame()["subject"][0] == "A"


@pytest.mark.parametrize("header", ["time", "customer,time"])
def test_a_page_for_an_hourly_log(write, header):
    rng, start = random.Random(0), datetime(2030, 1, 7)
    times = [start + timedelta(days=n // 40, hours=rng.uniform(9, 17)) for n in range(1200)]
    lines = [f"c{rng.randrange(3)}," * ("," in header) + f"{time:%Y-%m-%d %H:%M}" for time in times]
    briefing = brief(read_events(write("e.csv", "\n".join([header, *lines]))), "2h", at="2030-02-05T10:00")
    assert briefing.sections[0].outlook.total.expected == pytest.approx(10, rel=0.2)
    assert "For 2030-02-05T10:00" in briefing.to_html() and "None" not in briefing.to_html()


def test_a_page_for_a_numbered_log(example):
    numbered = Events.from_rows((*row[:3], int(step)) for row, step in zip(example, example.time, strict=True))
    start, page = int(example.time[-1]) + 1, brief(numbered, 7).to_html()
    assert f"For {start} to {start + 6}" in page and "None" not in page and "2030-" not in page


def test_a_page_made_with_a_model_is_the_same_page(example):
    assert brief(example, "7d", forecaster=Forecaster(Scripted())).to_html() == brief(example, "7d").to_html()


def tickets(last_week):
    """Household 2459 has so many times its usual on each day of the last week."""
    rates = np.full((8, 140), 4.0)
    rates[0, -7:] *= last_week
    household, day = np.nonzero(counts := np.random.default_rng(0).poisson(rates))
    times = np.datetime64("2030-01-07") + day.astype("timedelta64[D]")
    log = pd.DataFrame({"household_id": 2459 + household, "date": times, "count": counts[household, day]})
    return read_events(log, columns="subject=household_id,time=date,count=count")


def test_a_planted_escalation_is_listed_in_the_files_own_words():
    briefing = brief(tickets(np.linspace(1.5, 5, 7)), "7d", title="iPhone desk", unit="tickets")
    (section,), page = briefing.sections, briefing.to_html()
    assert [row.subject for row in section.escalations.events if row.probability > 0.3] == ["2459"]
    assert "The likeliest to escalate is household 2459" in page and "<h1>iPhone desk</h1>" in page
    assert " tickets, most likely" in section.summary and "Largest, by household" in page
    assert page.count("<svg") == 1 + sum(
        map(len, (section.leads, section.rose, section.fell, section.escalations.events))
    )
    # With nothing planted, one household happens to have 45 tickets in its last week, where 28 are usual.
    calm = brief(tickets(1), "7d").sections[0].escalations.events
    assert len(calm) <= 1 and all(row.subject != "2459" and row.probability < 0.2 for row in calm)


def test_rows_are_in_the_order_of_the_figure_that_they_show(shop):
    amounts = [lead.row.amount for lead in shop.sections[0].leads]
    chances = [lead.row.probability for lead in brief(worlds.politics(), "2d").sections[0].leads]
    assert amounts == sorted(amounts, reverse=True) and chances == sorted(chances, reverse=True)


def test_what_is_recorded_is_what_the_page_showed(tmp_path):
    rng, store = random.Random(0), Store(tmp_path / "desk.onsep")
    rows = [(f"agent{rng.randrange(4)}", "helps", f"caller{rng.randrange(3000)}", n // 10) for n in range(1500)]
    store.observe(Events.from_rows(rows))
    (section,) = brief(store, 7, at=140, record=True).sections
    (kept,) = score(store).records
    assert [(row.subject, row.object) for row in kept.rows] == [(lead.row.subject, None) for lead in section.leads]
    assert sum(row.count for row in kept.rows) == kept.total.happened == 70
    assert brief(store, 7).sections[0].track_record == [kept]


def test_a_name_and_its_country_have_different_titles():
    watchlist = [{"subject": "Avaria"}, {"subject": "country:Avaria"}]
    titles = [section.title for section in brief(worlds.politics(), "7d", watchlist=watchlist).sections]
    assert titles == ["All events from Avaria", "All events from anyone in Avaria"]


def test_right_to_left_names_are_set_apart_in_sentences_too():
    page = brief(Path(__file__).parent / "cases" / "rtl.csv", "7d").to_html()
    assert not re.search("[\u0590-\u08ff]", re.sub("<bdi.*?</bdi>", "", page)) and "<bdi>" in page
