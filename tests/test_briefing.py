"""The briefing: what it opens with, and that its page, its JSON and the terminal agree."""

import json
import random
from datetime import datetime, timedelta

import pytest
import worlds
from conftest import Scripted, as_csv
from markupsafe import escape

from onsep import Events, Forecaster, OnsepError, brief, read_events


@pytest.fixture(scope="module")
def shop():
    return brief("example-shop", "7d")


def test_it_opens_with_the_level_what_was_unusual_and_what_may_escalate(shop):
    (section,) = shop.sections
    assert (shop.title, shop.source) == ("all events", "example-shop")
    assert "the usual" in section.summary and "Their amount" in section.summary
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
    for text in (section["summary"], section["rose"][0]["note"], "no track record"):
        assert escape(text) in page.read_text() and text in onsep(*job).stdout
    onsep(*job, "--report", write("mine.html", "<!doctype html>"), fails="left alone")


def test_a_watchlist_goes_on_past_an_unknown_name_and_overrides_nothing(onsep, example, write):
    job = ("brief", write("e.csv", as_csv(example)), "--within", "7d", "--queries")
    watchlist = write("w.csv", "subject,relation,object\nAvaria,,\nNowhere,,\n,Accuse,B*\n")
    run = onsep(*job, watchlist, "--format", "json")
    titles = [section["title"] for section in json.loads(run.stdout)["sections"]]
    assert titles == ["all events from Avaria", "Accuse to B*"] and "Nowhere was left out" in run.stderr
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
