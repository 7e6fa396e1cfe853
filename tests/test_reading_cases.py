"""The small files of `cases/`. Each is invented, in a shape that real files have, and was once read wrongly."""

import json
import shlex
from pathlib import Path

import pytest

from onsep import OnsepError, Store, read_events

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
        ("folder-duplicates", None, (43, 0, [])),
        ("year-typo/low.csv", None, (38, 0, [32, 41])),
        ("float-ids/events.csv", None, (41, 0, [])),
    ],
)
def test_no_row_vanishes(name, columns, expected):
    assert counts(read(name, columns)) == expected


def test_a_backtest_says_that_test_rows_repeat(onsep):
    notes = onsep("evaluate", CASES / "folder-duplicates", *RECENCY).stderr
    assert "43 rows kept" in notes and "repeated test row once" in notes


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
    with pytest.raises(OnsepError, match=r"line 32 .*until='2025-01-20'"):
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
    events = read(name, columns).facts().compact()
    assert (len(events), len(events.entities), len(events.relations)) == (40, entities, relations)


def test_polecat_rows_without_a_recipient_are_kept():
    events = read("polecat-lists/ngecEvents.txt")
    assert counts(events) == (40, 0, []) and sum(row[2] is None for row in events) == 4


def test_a_respelled_name_joins_the_stored_one(tmp_path):
    store = Store(tmp_path / "log.onsep")
    for name in ("first", "second"):
        store.observe(read(f"respelled/{name}.csv"))
    events = store.read()
    assert (len(events), len(events.entities), len(events.relations)) == (40, 5, 3)


def test_ratings_are_not_taken_for_objects():
    with pytest.raises(OnsepError, match="columns='1,3,2,4'"):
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
    ("name", "snapshot"),
    [("three.csv", None), ("snap.txt", "hour"), ("tgbl-coin.csv", "second"), ("jodie.csv", None)],
)
def test_logs_without_a_relation(name, snapshot):
    events = read(f"no-relation/{name}", snapshot=snapshot)
    assert counts(events) == (40, 0, []) and list(events.relations) == []


@pytest.mark.parametrize("name", ["no-valid", "no-names", "json-maps", "names-in-splits", "shared-boundary"])
def test_benchmark_folders(name):
    events = read(f"folder-{name}")
    valid, test = events.splits
    assert len(events) == 40 and events.time[0] < valid < test
    assert len(events) - events.row_of(test) == (8 if name == "shared-boundary" else 6)
    assert ("It goes to test.txt" in " ".join(events.intake[0].notes)) == (name == "shared-boundary")


def test_a_real_choice_shows_the_columns_and_a_command_that_works(onsep, write):
    rows = [f"#{n},c{n % 3},Mug{n % 4},{'web' if n % 5 else 'stall'},p{n % 7 % 2},2030-01-01\n" for n in range(30)]
    path = write("my sales.csv", "Name,Customer,Item name,Channel,Payment,Created at\n" + "".join(rows))
    message = onsep("info", path, fails="more than one way").stderr
    assert "Channel" in message and "'Mug0'" in message and "=Name" not in message
    _, *command = shlex.split(message.splitlines()[-1])
    assert "(subject=Customer, object=Item name, time=Created at): 30 rows" in onsep(*command).stderr
    with pytest.raises(OnsepError, match=r"columns=\{'subject': 'Customer', 'object': 'Item name'"):
        read_events(path)
    assert read("shop-orders.csv").intake[0].columns == ("subject=Email", "object=Lineitem name", "time=Created at")


@pytest.mark.parametrize(
    ("name", "rows", "fields", "entities"),
    [
        ("single-actor/purchases.csv", 900, "subject", 216),
        ("single-actor/times.csv", 1000, "", 0),
        ("single-actor/series.csv", 360, "subject", 12),
        ("multiline-cells.csv", 30, "subject relation object", 7),
        ("plain-headers/clashes.csv", 18, "subject object", 5),
        ("plain-headers/process.csv", 18, "subject relation object", 10),
        ("plain-headers/trips.csv", 18, "subject object", 7),
        ("typed-headers.inter", 40, "subject object", 13),
        ("text-ids-of-two-kinds.csv", 21, "subject relation object", 10),
        ("nested-names.jsonl", 40, "subject relation object", 8),
        ("claims.xes", 18, "subject relation object", 9),
    ],
)
def test_ordinary_logs_need_no_option(name, rows, fields, entities):
    events = read(name)
    assert (len(events), " ".join(events.fields), len(events.entities)) == (rows, fields, entities)


def test_a_field_inside_json_is_a_column():
    assert list(read("nested-names.jsonl"))[1][:3] == ("dev1", "WatchEvent", "org/tool1")
    assert list(read("nested-names.jsonl", {"subject": "repo.id", "time": "created_at"}))[1][0] == "1"


@pytest.mark.parametrize("name", ["apache", "cjk", "db2", "java", "sasdt"])
def test_spellings_of_dates(name):
    events = read(f"date-spellings/{name}.csv")
    assert span(events) == ("2031-01-03", "2031-03-30") and len(events) == 40
    assert events.clock.exact.show(events.exact[0])[11:] == ("00:00:00" if name == "cjk" else "09:05:07")


def test_digits_under_a_dates_header_are_never_another_date():
    assert span(read("date-spellings/quarter.csv")) == ("2031-01", "2031-01")
    assert span(read("digits-misread/yyyymmddhh.csv")) == ("2024-01-03", "2024-03-29")
    with pytest.raises(OnsepError, match="time_format='%y%m%d'"):
        read("digits-misread/yymmdd.csv")
    assert span(read("digits-misread/yymmdd.csv", time_format="%y%m%d")) == ("2024-01-03", "2024-03-29")
    with pytest.raises(OnsepError, match="whole numbers"):
        read("fractional-times.csv")


def test_an_unused_quantity_is_pointed_out():
    assert "count=quantity" in read("zero-quantity.csv", "count=").intake[0].notes[0]
    counted = read("zero-quantity.csv", "count=quantity")
    assert not counted.intake[0].notes and "Part0" not in {row[2] for row in counted.facts()}
