"""A store keeps rows exactly, however they arrive. All rows are invented."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas
import pytest
from conftest import as_csv
from hypothesis import given
from hypothesis import strategies as st

from onsep import Forecaster, OnsepError, Store, info, read_events, record, score
from onsep.store import pages

CASES, FIXTURES = Path(__file__).parent / "cases" / "store", Path(__file__).parent / "fixtures"
ROLES = ["subject", "time", "amount"]
ROWS = st.tuples(
    st.sampled_from(["A", "B", None]),
    st.sampled_from([f"2030-01-0{day} {hour}:00" for day in "123" for hour in ("09", "17")]),
    st.sampled_from([1.5, -2.0]),
)


def events_of(rows, roles=ROLES):
    return read_events(pandas.DataFrame(rows, columns=roles), columns=dict(zip(roles, roles, strict=True)))


def held(events):
    columns = [
        column.tolist() for column in (events.exact, events.count, events.amount, events.id) if column is not None
    ]
    return Counter((*names[:3], *map(str, cells)) for names, *cells in zip(events, *columns, strict=True))


@given(
    st.lists(st.tuples(st.lists(ROWS, min_size=1, max_size=9), st.sampled_from([None, "add", "replace"])), max_size=5)
)
def test_a_batch_adds_up_or_changes_nothing_and_can_be_forgotten(tmp_path_factory, batches):
    store, before = Store(tmp_path_factory.mktemp("rows") / "s"), Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "PAGE_ROWS", 2)
        for rows, overlap in {frozenset(Counter(rows).items()): (rows, how) for rows, how in batches}.values():
            events = events_of(rows)
            try:
                store.observe(events, overlap=overlap)
            except OnsepError:
                assert overlap is None and held(store.read()) == before
                continue
            now, given_ = held(store.read()), held(events)
            times = [str(time) for time in events.exact[[0, -1]]]
            outside = Counter({row: n for row, n in before.items() if not times[0] <= row[3] <= times[1]})
            if overlap:
                assert now == given_ + (before if overlap == "add" else outside)
            else:
                kinds = [Counter(row[:4] for row in own.elements()) for own in (now, before, given_)]
                assert kinds[0] == kinds[1] | kinds[2]
            store.forget(batch=store.batches()[-1].number)
            assert held(store.read(allow_empty=True)) == before
            store.observe(events, overlap=overlap)
            before = now


@given(st.lists(ROWS, min_size=1, max_size=20), st.data())
def test_overlapping_exports_of_one_log_give_that_log(tmp_path_factory, rows, data):
    store, rows = Store(tmp_path_factory.mktemp("rows") / "s"), sorted(rows, key=lambda row: row[1])
    rows = [(subject, time, abs(amount)) for subject, time, amount in rows]
    cut = data.draw(st.integers(1, len(rows)))
    again = data.draw(st.sampled_from([time for _, time, _ in rows[:cut]]))
    store.observe(events_of(rows[:cut]))
    store.observe(events_of([row for row in rows if row[1] >= again]))
    assert held(store.read()) == held(events_of(rows))


def observed(onsep, tmp_path, first, second, *options, **expected):
    onsep("observe", tmp_path / "s", CASES / first, *options)
    onsep("observe", tmp_path / "s", CASES / second, **expected)
    return read_events(tmp_path / "s")


def test_a_fuller_day_holds(onsep, tmp_path):
    events = observed(onsep, tmp_path, "totals1.csv", "totals2.csv")
    assert (events.count.tolist(), events.amount.tolist()) == ([5, 6, 5], [50, 60, 50])


@pytest.mark.parametrize(("overlap", "sales"), [("add", 18), ("replace", 9)])
def test_two_tills_stop_until_the_user_says_what_they_are(onsep, tmp_path, overlap, sales):
    assert observed(onsep, tmp_path, "till1.csv", "till2.csv", fails="--overlap add").count.tolist() == [5, 4]
    for _ in range(2):
        onsep("observe", tmp_path / "s", CASES / "till2.csv", "--overlap", overlap)
    tills = (CASES / "till1.csv", CASES / "till2.csv")
    assert info(tmp_path / "s")["events"] == read_events(*tills, overlap=overlap).count.sum() == sales
    onsep("info", *tills, fails="--overlap add")


def test_an_export_may_begin_within_its_first_day(tmp_path):
    store, roles = Store(tmp_path / "s"), ROLES[:2]
    store.observe(events_of([("Bun", "2030-01-01")] * 3, roles))
    assert store.observe(events_of([("Bun", "2030-01-01"), ("Bun", "2030-01-02")], roles)) == 1
    with pytest.raises(OnsepError, match="have 1 where the earlier ones have 3"):
        store.observe(events_of([("Bun", "2030-01-01")], roles))


def test_a_store_remembers_how_its_files_are_spelled(onsep, tmp_path, write):
    assert observed(onsep, tmp_path, "decimal1.csv", "decimal2.csv").amount.tolist() == [1234.5, 2.5, 1234, 2500]
    for day in ("01/13/2030", "02/01/2030"):
        Store(tmp_path / "t").observe(write("e.csv", f"item,date\nTea,{day}\n"))
    assert info(tmp_path / "t")["last"] == "2030-02-01"
    for week in (1, 2):
        wide = write("w.csv", f"on,North,South\n2030{week:02},1,{week}\n")
        options = ("--wide", "--columns", "time=on", "--time-format", "%G%V") if week == 1 else ()
        onsep("observe", tmp_path / "u", wide, *options)
    assert [info(tmp_path / "u")[name] for name in ("events", "last")] == [5, "2030-01-07"]


def test_one_instant_in_two_zones_is_one_row_and_summer_time_is_no_other_zone(onsep, tmp_path, write):
    assert len(observed(onsep, tmp_path, "zone1.csv", "zone2.csv")) == 3
    for time in ("2030-03-30T00:00+01:00", "2030-04-01T00:00+02:00"):
        Store(tmp_path / "t").observe(write("e.csv", f"item,date\nTea,{time}\n"))
    assert info(tmp_path / "t")["last"] == "2030-04-01"


def test_ids_that_start_again_replace_nothing(onsep, tmp_path):
    assert len(observed(onsep, tmp_path, "rowid1.csv", "rowid2.csv", "--columns", "id=id", fails="start again")) == 2
    onsep("observe", tmp_path / "s", CASES / "rowid2.csv", "--overlap", "add")
    assert info(tmp_path / "s")["rows"] == 4


def test_the_first_file_again_does_not_undo_a_correction(tmp_path):
    store, roles = Store(tmp_path / "s"), [*ROLES, "id"]
    for amount in (5, 7, 5):
        store.observe(events_of([("A", "2030-01-01", amount, 9)], roles))
    assert store.read().amount.tolist() == [7]


def test_a_new_day_leaves_earlier_pages_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ROWS", 10)
    store, read = Store(tmp_path / "s"), pages.PagedLog.read
    store.observe(events_of([("A", f"2030-01-{day:02}", 1) for day in range(1, 29) for _ in range(10)]))
    sizes = []
    monkeypatch.setattr(pages.PagedLog, "read", lambda *given: sizes.append(len(found := read(*given))) or found)
    assert store.observe(events_of([("A", "2030-01-29", 1), ("B", "2030-01-02", 1)])) == 2 and sizes == [20]


def test_with_ids_a_later_row_replaces_an_earlier_one(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ROWS", 1)
    store, roles = Store(tmp_path / "s"), [*ROLES, "id"]
    first = [("A", "2030-01-01", 5, 9), ("B", "2030-01-02", 5, 10), ("A", "2030-01-03", 5, 11)]
    store.observe(events_of([row[:3] for row in first]))
    assert store.observe(events_of(first, roles)) == 0
    added = store.observe(events_of([("A", "2030-01-04", 5, 9), ("A", "2030-01-03", 5, 12)], roles))
    assert added == 1 and "same id" in added.notes[0]
    assert store.read().to_frame()[["id", "amount"]].values.tolist() == [[10, 5], [11, 5], [12, 5], [9, 5]]


def test_a_store_reads_later_files_as_it_read_the_first(onsep, tmp_path, write):
    path, store = write("e.csv", "a,b,c,sum,on\nx,y,z,5,2030-01-01\nx,y,z,5,2030-01-01\n"), tmp_path / "s"
    onsep("observe", store, path, "--columns", "subject=b,time=on,amount=sum", "--once")
    assert "Added 0 rows" in onsep("observe", store, path).stdout and info(store)["amount"] == 5
    onsep("observe", store, path, "--columns", "b,,,on", fails="would count twice")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ((CASES / "zoned.csv").read_text(), ("--snapshot", "hour", "--timezone", "Asia/Tokyo")),
        ((CASES / "zoned.csv").read_text(), ("--snapshot", "week", "--timezone", "-03:00")),
        ((CASES / "user-item.csv").read_text(), ()),
        ("who,t\nA,1893456000\n", ("--snapshot", "number")),
        ("month,count\n2030-01,0\n2030-02,4\n", ()),
        (
            "no,who,at,n,sum,url\n=1,,2030-01-01 10:00:05,2,-0.1,a\n,@b,2030-01-02,1,,\n",
            ("--columns", "id=no,subject=who,time=at,count=n,amount=sum", "--keep", "url"),
        ),
    ],
)
def test_export_then_observe_loses_nothing(onsep, tmp_path, write, text, options):
    onsep("observe", tmp_path / "a", write("e.csv", text), *options)
    exported = onsep("export", tmp_path / "a").stdout
    onsep("observe", tmp_path / "b", write("out.csv", exported))
    first, second = (read_events(tmp_path / name) for name in "ab")
    assert (
        held(first) == held(second)
        and first.clock == second.clock
        and onsep("export", tmp_path / "b").stdout == exported
    )
    assert [page.rows for page in first.citations] == [page.rows for page in second.citations]
    assert "Added 0 rows" in onsep("observe", tmp_path / "a", tmp_path / "out.csv").stdout


def test_records_move_to_another_store(onsep, tmp_path, write):
    old = shutil.copy(FIXTURES / "version-2.onsep", tmp_path)
    files = write("e.csv", onsep("export", old).stdout), write("r.json", onsep("export", old, "--records").stdout)
    assert "Added 2 records" in onsep("observe", tmp_path / "new", *files).stdout
    assert "Added 0 records" in onsep("observe", tmp_path / "new", files[1]).stdout
    assert score(tmp_path / "new") == score(old)
    onsep(
        "observe", tmp_path / "new", write("bad.json", json.dumps({"onsep_records": 1, "records": [{}]})), fails="lack"
    )


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_store_regains_its_repeats(tmp_path, write, version):
    old = Store(shutil.copy(FIXTURES / f"version-{version}.onsep", tmp_path))
    rows = [(*row[:3], f"{row[3]}T{hour}:30") for row in old.read() for hour in (10, 10, 15)]
    with pytest.raises(OnsepError, match="Observe their files again"):
        read_events(old.path, snapshot="hour")
    old.observe(path := write("e.csv", as_csv(rows)))
    assert held(read_events(old.path, snapshot="hour")) == held(read_events(path, snapshot="hour"))


@pytest.mark.parametrize("version", [1, 2])
def test_new_rows_in_an_old_store_are_no_surge(onsep, tmp_path, write, version):
    path = shutil.copy(FIXTURES / f"version-{version}.onsep", tmp_path)
    old = read_events(path)
    later = [(*row[:3], old.clock.show(old.clock.parse(row[3]) + 7)) for row in old[old.row_of(old.time[-1] - 6) :]]
    said = onsep("observe", path, write("e.csv", as_csv(later * 4))).stderr
    assert "migrated from format" in said and "pass for a surge" in said
    assert info(path)["rows"] == len(old) + 4 * len(later)
    strange = json.loads(onsep("unusual", path, "--within", "7d", "--format", "json").stdout)
    assert strange["total"]["happened"] == len(later)


def test_a_store_of_format_3_opens_whole(onsep, tmp_path):
    path = shutil.copy(FIXTURES / "version-3.onsep", tmp_path)
    about, (outlook, ranking) = info(path), score(path).records
    assert [about[key] for key in ("rows", "events", "amount", "zone")] == [120, 236, 1144, "Asia/Tokyo"]
    assert [batch["events"] for batch in about["batches"]] == [84, 50]
    first = onsep("export", path).stdout.splitlines()[1]
    assert first == 'Cy,Bun,2030-01-07T19:38,3,16.5,o3,day,Asia/Tokyo,"[{""till"": ""till 1""}]"'
    assert (outlook.total.expected, outlook.total.happened, outlook.happened, ranking.happened) == (50.2224, 54, 6, 1)
    assert Store(path).forget(batch=2) == 36 and not score(path).records[0].settled


def format_1(path, entities):
    """A store as 0.1 made it from user-item.csv."""
    shutil.copyfile(FIXTURES / "version-1.onsep", path)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("DELETE FROM snapshots; DELETE FROM entities; DELETE FROM relations")
        db.executescript("DROP TABLE entities; CREATE TABLE entities (id INTEGER PRIMARY KEY, name TEXT)")
        db.executemany("INSERT INTO entities VALUES (?, ?)", enumerate(entities))
        db.execute("INSERT INTO relations (id, name) VALUES (0, 'buy')")
        for user in (0, 1):
            db.execute("INSERT INTO snapshots (time, events) VALUES (?, ?)", [21915 + user, bytes([user]) + bytes(11)])
    return Store(path)


def test_ids_that_an_old_store_merged_are_not_doubled(tmp_path):
    store = format_1(tmp_path / "s", ["1", "2"])
    assert store.observe(CASES / "user-item.csv") == 0 and list(store.read()) == list(
        read_events(CASES / "user-item.csv")
    )
    with pytest.raises(OnsepError, match="damaged"):
        format_1(tmp_path / "null", ["1", None]).read()


def test_forget_cuts_at_the_exact_time(tmp_path):
    store = Store(tmp_path / "s")
    store.observe(CASES / "hours.csv")
    assert store.forget(since="2030-01-02T18:00") == 1 and [row[2] for row in store.read()] == ["B", "B"]


def test_one_mistyped_year_is_refused(onsep, tmp_path, example):
    Store(tmp_path / "s").observe(example.until("2030-04-23"))
    onsep("observe", tmp_path / "s", CASES / "year-typo.csv", fails="line 3")


def test_a_record_cannot_change_its_number(tmp_path, example):
    store, forecaster = Store(tmp_path / "s"), Forecaster()
    store.observe(example[:99])
    forecaster.observe(example[:99], defer=True)
    record(store, forecaster, forecaster.outlook("1d"))
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("UPDATE records SET number = 3")
    with pytest.raises(OnsepError, match="damaged"):
        score(store)


def test_a_store_of_format_4_opens_whole(onsep, tmp_path):
    path = shutil.copy(FIXTURES / "version-4.onsep", tmp_path)
    about, (outlook,) = info(path), score(path).records
    assert [about[key] for key in ("rows", "events", "amount")] == [121, 321, 1602.5] and len(about["batches"]) == 3
    assert read_events(path).reading.headings == {"subject": "customer", "object": "item", "amount": "total"}
    assert (outlook.measure, outlook.total.happened, outlook.total.amount_happened) == ("amount", 56, 280)
    assert onsep("export", path).stdout.splitlines()[1].startswith("Ann,Bun,2030-01-07,1,5")
