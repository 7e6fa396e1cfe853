"""The small files of `cases/`. Each is invented, in a shape that real files have, and was once read wrongly."""

import json
from pathlib import Path

import pytest

from onsep import OnsepError, Store, read_events
from onsep.data.events import ONLY_RELATION

CASES = Path(__file__).parent / "cases"
RECENCY = ("--method", "recency")
JANUARY = ("2030-01-01", "2030-01-20")


def read(name, columns=None, **options):
    return read_events(CASES / name, columns=columns, **options)


def counts(events):
    (intake,) = events.intake
    return intake.kept, intake.duplicates, [row.line for row in intake.dropped]


def span(events):
    return events.clock.show(events.time[0]), events.clock.show(events.time[-1])


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("leading-rows-vanish/events.tsv", "1,2,3,5", (34, 0, [1, 2, 3, 4, 5, 6])),
        ("leading-rows-vanish/all-blank-first.tsv", "1,2,3,4", (34, 0, [1, 2, 3, 4, 5, 6])),
        ("leading-rows-vanish/all-blank-first.tsv", None, (34, 0, [1, 2, 3, 4, 5, 6])),
        ("icews2017/clean.tab", None, (40, 0, [])),
        ("icews2017/stray-pair.tab", None, (40, 0, [])),
        ("two-sheets/events.xlsx", None, (40, 0, [])),
        ("folder-duplicates", None, (40, 3, [])),
        ("year-typo/low.csv", None, (38, 0, [32, 41])),
        ("float-ids/events.csv", None, (40, 0, [42])),
    ],
)
def test_no_row_vanishes(name, columns, expected):
    assert counts(read(name, columns)) == expected


def test_a_backtest_says_that_test_rows_repeat(onsep):
    notes = onsep("evaluate", CASES / "folder-duplicates", *RECENCY).stderr
    assert "40 rows kept, 3 duplicate" in notes and "repeated test row once" in notes


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("two-digit-years/events.csv", None, ("1962-01-13", "2024-04-22")),
        ("split-date/events.csv", None, ("2030-01-04", "2030-04-25")),
        ("local-midnight/log.csv", "org:resource,concept:name,case:concept:name,time:timestamp", JANUARY),
        ("cameo-root-code/events.csv", "Actor1Name,EventRootCode,Actor2Name,MonthYear", ("2029-05", "2030-12")),
        ("partial-dates/wikidata.tsv", None, JANUARY),
        ("partial-dates/hashes.tsv", None, (2000, 2019)),
        ("partial-dates/wikidata-year.tsv", None, (2000, 2019)),
        ("folder-dates", None, ("2030-01-01", "2030-05-14")),
    ],
)
def test_times(name, columns, expected):
    events = read(name, columns)
    assert span(events) == expected and len(events) == 40


def test_a_mostly_undated_file():
    kept, _, dropped = counts(read("partial-dates/mostly-undated.tsv"))
    assert (kept, len(dropped)) == (15, 25)


@pytest.mark.parametrize(
    ("name", "subject", "expected"),
    [("cameo-root-code/events.csv", "AVARIA", "2031-01"), ("folder-dates", "Avaria", "2030-05-21")],
)
def test_the_next_snapshot(onsep, name, subject, expected):
    result = onsep("predict", CASES / name, "--subject", subject, "--relation", "Consult", "--format", "json", *RECENCY)
    assert json.loads(result.stdout)["forecasts"][0]["time"] == expected


def test_a_mistyped_year_does_not_become_now():
    with pytest.raises(OnsepError, match=r"line 32 .*--until 2025-01-20"):
        read("year-typo/high.csv")
    assert counts(read("year-typo/high.csv", until="2025-01-20")) == (39, 0, [32])
    assert span(read("year-typo/high.csv", until="2205-01-16")) == ("2025-01-01", "2205-01-16")


@pytest.mark.parametrize(
    ("name", "columns", "entities", "relations"),
    [
        ("float-ids/events.csv", None, 5, 3),
        ("ids-of-two-kinds/events.csv", "user_id,action,item_id,date", 9, 1),
        ("polecat-lists/ngecEvents.txt", None, 5, 3),
        ("icews2017/mixed-quotes.tab", None, 7, 4),
        ("rating-order/ratings.csv", "1,3,2,4", 5, 3),
        ("space-separated/events.txt", None, 5, 3),
    ],
)
def test_names(name, columns, entities, relations):
    events = read(name, columns)
    assert (len(events), len(events.entities), len(events.relations)) == (40, entities, relations)


def test_polecat_rows_without_a_recipient_are_dropped():
    kept, _, dropped = counts(read("polecat-lists/ngecEvents.txt"))
    assert (kept, len(dropped)) == (36, 4)


def test_a_respelled_name_joins_the_stored_one(tmp_path):
    store = Store(tmp_path / "log.onsep")
    for name in ("first", "second"):
        store.observe(read(f"respelled/{name}.csv"))
    events = store.read()
    assert (len(events), len(events.entities), len(events.relations)) == (40, 5, 3)


def test_ratings_are_not_taken_for_objects():
    with pytest.raises(OnsepError, match="--columns 1,3,2,4"):
        read("rating-order/ratings.csv")


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("cameo-lost-zero/events.csv", None),
        ("folder-cameo-codes", None),
        ("mirai/data_kg.csv", "Actor1CountryName,EventBaseCode,Actor2CountryName,DateStr"),
        ("phoenix/events.full.txt", "6,14,10,2"),
    ],
)
def test_cameo_codes_become_words(name, columns):
    assert sorted(read(name, columns).relations) == ["Accuse", "Consult", "Make a visit"]


def test_cameo_codes_with_and_without_their_zero_are_the_same():
    assert len(read_events(CASES / "cameo-lost-zero/events.csv", CASES / "cameo-lost-zero/padded.csv")) == 40


def test_cameo_roots_without_a_header():
    assert sorted(read("phoenix/events.full.txt", "6,15,10,2").relations) == ["Consult", "Disapprove"]


@pytest.mark.parametrize(
    ("name", "snapshot", "duplicates"),
    [("three.csv", None, 1), ("snap.txt", "hour", 0), ("tgbl-coin.csv", "second", 0), ("jodie.csv", None, 0)],
)
def test_logs_without_a_relation(name, snapshot, duplicates):
    events = read(f"no-relation/{name}", snapshot=snapshot)
    assert counts(events) == (40 - duplicates, duplicates, []) and list(events.relations) == [ONLY_RELATION]


@pytest.mark.parametrize("name", ["no-valid", "no-names", "json-maps", "names-in-splits", "shared-boundary"])
def test_benchmark_folders(name):
    events = read(f"folder-{name}")
    valid, test = events.splits
    assert len(events) == 40 and events.time[0] < valid < test
    assert len(events) - events.row_of(test) == (8 if name == "shared-boundary" else 6)
    assert ("It goes to test.txt" in " ".join(events.intake[0].notes)) == (name == "shared-boundary")


@pytest.mark.parametrize(("name", "listed"), [("ucdp/ged.csv", "date_start"), ("unnamed-index-column/log.csv", "org:")])
def test_a_message_lists_the_whole_header(name, listed):
    with pytest.raises(OnsepError, match=f"{listed}.*--columns"):
        read(name)
