"""What was said is kept, scored and briefed on, and evidence can be cited."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from conftest import as_csv

from onsep import Events, Forecaster, PairQuery, Query, Store, brief, read_events, record, score

FIXTURES = Path(__file__).parent / "fixtures"
PAST = [("A", "calls", "B", t) for t in range(8)] + [("A", "calls", "C", 6), ("D", "mails", "B", 3)]


def watching(store):
    forecaster = Forecaster(method="recency")
    forecaster.observe(store.read())
    return forecaster


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "log.onsep")
    store.observe(Events.from_rows(PAST))
    return store


def test_an_outlook_is_settled_once_its_window_has_passed(store):
    forecaster = watching(store)
    outlook = forecaster.outlook(3, top=3)
    assert record(store, forecaster, outlook) == record(store, forecaster, outlook) == [1]
    store.observe(Events.from_rows([("A", "calls", "B", 8), ("A", "calls", "B", 9)]))
    (waiting,) = score(store).to_dict()["records"]
    assert (waiting["from"], waiting["to"], waiting["settled"]) == (8, 10, False) and "brier" not in waiting

    store.observe(Events.from_rows([("D", "mails", "B", 10), ("A", "calls", "C", 11), ("A", "calls", "C", 5)]))
    (settled,) = score(store).records
    assert [(row.object, row.count) for row in settled.rows] == [("B", 2), ("C", 0), ("B", 1)]
    said = [row.probability for row in outlook.events]
    assert [row.probability for row in settled.rows] == said  # the late row changed nothing
    assert settled.brier == pytest.approx(((1 - said[0]) ** 2 + said[1] ** 2 + (1 - said[2]) ** 2) / 3)
    assert 0 < settled.baseline_brier != settled.brier and score(store).to_frame().shape[0] == 3

    store.forget(since=9)
    assert [(r.settled, [row.probability for row in r.rows]) for r in score(store).records] == [(False, said)]


def test_a_pooled_row_is_settled_by_its_pattern_with_new_names_too(store):
    forecaster = watching(store)
    record(store, forecaster, forecaster.outlook(1, by="subject", relation="c*", groups={"D": "Team", "New": "Team"}))
    store.observe(Events.from_rows([("A", "mails", "B", 8), ("New", "cheers", "B", 8)]))
    assert {row.subject: row.happened for row in score(store).records[0].rows} == {
        "A": False,
        "Team": True,
        "B": False,
        "C": False,
    }


def test_a_ranking_is_scored_only_if_its_event_happened(store):
    forecaster = watching(store)
    said = forecaster.predict([Query("A", "calls"), Query("B", "mails", "subject")])
    record(store, forecaster, [*said, *forecaster.predict_relations([PairQuery("A", "C")])])
    store.observe(Events.from_rows([("A", "calls", "C", 8)]))
    (settled,) = score(store).records
    assert [(row.asked, row.happened) for row in settled.rows] == [
        *[("object", False), ("object", True)],
        *[("subject", None)] * 2,
        *[("relation", True), ("relation", False)],
    ]
    assert settled.brier == settled.baseline_brier > 0  # the method is the counter


def test_recording_and_scoring_as_commands(onsep, store, write):
    onsep("outlook", write("e.csv", as_csv(PAST)), "--within", 2, "--record", fails="needs one store")
    assert "Nothing is recorded" in onsep("score", store.path).stderr
    assert "record 1" in onsep("outlook", store.path, "--within", 2, "--at", 6, "--record").stderr
    assert "record 2" in onsep("predict", store.path, "--subject", "A", "--relation", "calls", "--record").stderr
    first, second = json.loads(onsep("score", store.path, "--format", "json").stdout)["records"]
    assert first["settled"] and first["replayed"] and first["brier"] >= 0 <= first["baseline_brier"]
    assert not second["settled"] and not second["replayed"]
    assert "settled, replayed" in onsep("score", store.path).stdout
    assert "yes" in onsep("score", store.path, "--rows", 1).stdout


@pytest.fixture(scope="module")
def cited(example, tmp_path_factory):
    """A store of the example with a source for each row, a hostile name, and one settled record."""
    folder = tmp_path_factory.mktemp("cited")
    with (folder / "e.csv").open("w", newline="") as file:
        rows = [
            [*(cell.replace("Elvia", "<script>Elvia") for cell in row), f"http://a.example/_{n}", ""]
            for n, row in enumerate(example)
        ]
        csv.writer(file).writerows([("subject", "relation", "object", "date", "Link", "note"), *rows])
    events, store = read_events(folder / "e.csv", keep="link,note"), Store(folder / "log.onsep")
    store.observe(events)
    brief(store, "7d", at="2030-04-17", record=True)
    return store, {tuple(row[:4]): row[4] for row in rows}


def test_evidence_cites_the_kept_columns(onsep, cited):
    store, link_of = cited
    ask = ("predict", store.path, "--subject", "Avaria", "--relation", "Consult", "--format")
    first = json.loads(onsep(*ask, "json").stdout)["forecasts"][0]["ranking"][0]["evidence"][0]
    link = link_of[first["subject"], first["relation"], first["object"], first["times"][0]]
    assert first["sources"] == [{"Link": link}] and f"[Link: {link}]" in first["text"]
    assert link in next(csv.DictReader(io.StringIO(onsep(*ask, "csv").stdout)))["evidence"]
    cause = json.loads(onsep("outlook", store.path, "--within", "7d", "--format", "json").stdout)["events"][0][
        "evidence"
    ][0]
    assert cause["sources"] == [{"Link": link_of[cause["subject"], cause["relation"], cause["object"], cause["time"]]}]


def test_forgetting_takes_the_sources_too(onsep, store, write):
    path = write("e.csv", "subject,relation,object,time,id\nA,calls,B,7,x1\nA,calls,B,7,x2\nA,calls,B,9,x3\n")
    onsep("observe", store.path, path, "--keep", "publisher", fails="no column 'publisher'")
    onsep("observe", store.path, path, "--keep", "id")
    store.forget(since=8)
    assert [row.source for page in store.read().citations for row in page.rows] == [{"id": "x1"}, {"id": "x2"}]
    assert (
        "[id: x1, and 1 more]" in watching(store).predict(Query("A", "calls"), explain=1)[0].to_frame()["evidence"][0]
    )
    store.forget(batch=2)
    assert not store.read().citations


def test_a_briefing_says_what_changed_and_why(cited, example):
    (section,) = brief(cited[0], "7d").sections
    rise = next(change for change in section.rose if change.subject == "<script>Elvia")
    assert rise.before < 0.1 and rise.now > 0.5 and rise.behind[0].relation == "Accuse"
    assert all(change.before - change.now >= 0.1 for change in section.fell) and section.fell
    assert [window.events for window in section.timeline][-1] == len(example.since("2030-04-24"))
    met = {frozenset((s, o)) for s, _, o, _ in example.before("2030-04-24")}
    assert section.first_meeting_count == len({frozenset((s, o)) for s, _, o, _ in example.since("2030-04-24")} - met)
    assert [record.start for record in section.track_record] == ["2030-04-17"]
    assert not brief(cited[0], "7d", at="2030-04-20").sections[0].track_record  # it had not been settled by then
    assert not brief(cited[0], "7d", subject="Avaria").sections[0].track_record


def test_a_briefing_as_a_page_as_json_and_in_the_terminal(onsep, cited, tmp_path, write):
    job, page = ("brief", cited[0].path, "--within", "7d"), tmp_path / "brief.html"
    for _ in range(2):
        document = json.loads(onsep(*job, "--report", page, "--format", "json").stdout)
    html, (section,) = page.read_text(), document["sections"]
    assert (
        "<script" not in html and "&lt;script&gt;Elvia" in html and "http://a.example/_" in html and "src=" not in html
    )
    for text in (section["summary"], section["rose"][0]["note"], "Over 1 window"):
        assert text in html and text in onsep(*job).stdout
    onsep(*job, "--report", write("mine.html", "<!doctype html>"), fails="left alone")
    watchlist = write("w.csv", "subject,relation,object\nAvaria,,\n,Accuse,B*\n")
    sections = json.loads(onsep(*job, "--queries", watchlist, "--format", "json").stdout)["sections"]
    assert [section["title"] for section in sections] == ["subject Avaria", "relation Accuse, object B*"]
    assert "<script" not in brief(cited[0], "7d")._repr_html_()


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_tiny_log_gets_a_briefing(size):
    briefing = brief(Events.from_rows(PAST[:size]), 1)
    assert "too short" in briefing.to_html() and briefing.to_frame()["subject"][0] == "A"


def test_a_weekly_store_says_week_of(onsep, example, write):
    ask = ("--subject", "Avaria", "--relation", "Consult", "--method", "recency", "--snapshot", "week")
    path = write("e.csv", as_csv(example))
    printed = onsep("predict", path, *ask).stdout
    assert printed.startswith("week of 2030-05-06: Avaria") and "in the week of 2030-04" in printed
    assert onsep("outlook", path, "--snapshot", "week", "--within", "2w").stdout.startswith("2030-05-06 to 2030-05-19")


def test_version_2_opens_whole(tmp_path, example):
    """The fixture has two batches, kept columns and two records. It must never be written again."""
    store = Store(shutil.copy(FIXTURES / "version-2.onsep", tmp_path))
    assert sorted(store.read()) == sorted(example.before("2030-01-08")) and store.clock().zone == "Asia/Tokyo"
    assert [batch.events for batch in store.batches()] == [
        len(example.before("2030-01-05")),
        len(example.since("2030-01-05").before("2030-01-08")),
    ]
    assert sum(len(page.rows) for page in store.read().citations) == store.batches()[1].events
    outlook, ranking = score(store).records
    assert (outlook.start, outlook.end, outlook.settled, len(outlook.rows)) == ("2030-01-05", "2030-01-06", True, 5)
    assert (ranking.kind, ranking.settled) == ("predict", False)
    store.observe(example.before("2030-01-20"))
    assert [r.rows[0].probability for r in score(store).records] == [r.rows[0].probability for r in (outlook, ranking)]


def test_recording_migrates_a_version_1_store(onsep, tmp_path, example):
    path = shutil.copy(FIXTURES / "version-1.onsep", tmp_path)
    assert not score(path).records
    onsep("outlook", path, "--within", "3d", "--record")
    assert len(score(path).records) == 1 and sorted(read_events(path)) == sorted(example.before("2030-01-31"))
