"""What was said is kept and scored, and evidence can be cited."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
import worlds
from conftest import as_csv

from onsep import Events, Forecaster, PairQuery, Query, Store, brief, read_events, record, score

FIXTURES = Path(__file__).parent / "fixtures"
CASES = Path(__file__).parent / "cases" / "store"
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
    happened = {row.subject: row.happened for row in score(store).records[0].rows}
    assert happened == {"A": False, "Team": True}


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
    """A store of the example with a source for each row, and a hostile name."""
    folder = tmp_path_factory.mktemp("cited")
    with (folder / "e.csv").open("w", newline="") as file:
        rows = [
            [*(cell.replace("Elvia", "<script>Elvia") for cell in row), f"http://a.example/_{n}", ""]
            for n, row in enumerate(example)
        ]
        csv.writer(file).writerows([("subject", "relation", "object", "date", "Link", "note"), *rows])
    events, store = read_events(folder / "e.csv", keep="link,note"), Store(folder / "log.onsep")
    store.observe(events)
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


def test_a_briefing_cites_sources_and_keeps_names_as_text(cited):
    briefing = brief(cited[0], "7d")
    html = briefing.to_html()
    assert "&lt;script&gt;Elvia" in html and "http://a.example/_" in html
    assert "<script" not in html + briefing._repr_html_() and "src=" not in html


@pytest.fixture
def recorded(example, tmp_path):
    """A store of the example, with an outlook for its last week."""
    store = Store(tmp_path / "h.onsep")
    store.observe(example.before("2030-04-24"))
    brief(store, "7d", record=True)
    return store


def test_a_record_stays_open_until_its_window_has_been_reported(onsep, recorded, example):
    onsep("observe", recorded.path, CASES / "one-row.csv")
    (waiting,) = score(recorded).records
    assert not waiting.settled and "not to have been reported" in onsep("score", recorded.path).stderr
    recorded.observe(example)
    (settled,) = score(recorded).records
    assert settled.settled and settled.total.happened >= len(example.since("2030-04-24"))


def test_a_window_counts_once_among_those_of_its_length(onsep, recorded, example):
    for top in (5, 7):
        brief(recorded, "7d", record=True, top=top)
    recorded.observe(example)
    brief(recorded, "7d", at="2030-04-24", record=True, top=3)
    brief(recorded, "4w", at="2030-04-03", record=True)
    (section,) = brief(recorded, "1w").sections
    assert [(own.number, len(own.rows)) for own in section.track_record] == [(3, 7)]
    assert section.track_summary.startswith("The count fell within its range 1 of 1 time.")
    assert json.loads(onsep("score", recorded.path, "--format", "json").stdout)["summary"]["windows"] == 2
    assert not brief(recorded, "7d", at="2030-04-27").sections[0].track_record  # it had not been settled by then
    assert not brief(recorded, "7d", subject="Avaria").sections[0].track_record


def test_a_pattern_has_one_record_however_it_is_spelled(tmp_path):
    store = Store(tmp_path / "s")
    store.observe(worlds.politics())
    brief(store, "7d", at="2030-07-01", involving="country:Avaria", record=True)
    assert len(brief(store, "7d", involving="country:avaria").sections[0].track_record) == 1


def test_a_hit_survives_a_change_in_how_the_store_spells_a_name(onsep, tmp_path):
    store = Store(tmp_path / "s")
    for letter in "ab":
        onsep("observe", store.path, CASES / f"spelling-{letter}.csv")
    onsep("outlook", store.path, "--within", "7d", "--record")
    onsep("observe", store.path, CASES / "spelling-c.csv")
    before = [row.happened for row in score(store).records[0].rows]
    store.forget(batch=1)
    assert any(before) and [row.happened for row in score(store).records[0].rows] == before


def test_a_threshold_is_what_its_record_is_scored_on(store):
    forecaster = watching(store)
    record(store, forecaster, forecaster.outlook(2, at_least=3, subject="A", object="B", top=1))
    store.observe(Events.from_rows([("A", "calls", "B", 8), ("A", "calls", "B", 9)]))
    (row,) = score(store).records[0].rows
    assert (row.threshold, row.count, row.happened) == (3, 2, False)


def test_a_weekly_store_says_week_of(onsep, example, write):
    ask = ("--subject", "Avaria", "--relation", "Consult", "--method", "recency", "--snapshot", "week")
    path = write("e.csv", as_csv(example))
    printed = onsep("predict", path, *ask).stdout
    assert "\nweek of 2030-05-06: Avaria" in printed and "in the week of 2030-04" in printed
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
