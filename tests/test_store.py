import json
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import as_csv

from onsep import Events, Forecaster, OnsepError, Query, Store, info, read_events
from onsep.learning.fits import unpack_fit
from onsep.ranker import network
from onsep.store import contents, tables

QUERIES = [Query("Avaria", "Consult"), Query("Brelia", "Provide aid", "subject")]
VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.onsep"


def outcome(events):
    forecaster = Forecaster()
    forecaster.observe(events)
    return sorted(events), forecaster.predict(QUERIES), forecaster.rules()


@pytest.fixture
def path(tmp_path, example):
    Store(tmp_path / "log.onsep").observe(example.before("2030-04-20"))
    return tmp_path / "log.onsep"


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_gives_the_same_forecasts(example, tmp_path, seed):
    rng = random.Random(seed)
    rows = [*example, ("Aaa newcomer", "Aaa", "Avaria", "2030-03-03")]
    delayed = sorted(rows, key=lambda row: example.clock.parse(row[3]) + rng.choice([0] * 20 + [0.5, 2, 9, 70]))
    cuts = sorted(rng.sample(range(1, len(rows)), 9))
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        Store(tmp_path / "s").observe(Events.from_rows(delayed[start:stop]))
        outcome(read_events(tmp_path / "s"))  # which leaves fits that the next batch may outdate
    assert outcome(read_events(tmp_path / "s")) == outcome(Events.from_rows(rows))


def test_the_same_events_twice_change_nothing(path, example):
    before = path.read_bytes()
    assert (
        Store(path).observe(Events.from_rows(list(example.before("2030-04-20"))[::-1])) == 0
        and path.read_bytes() == before
    )


def test_only_new_snapshots_are_learned_from(path, example, monkeypatch):
    minibatches, learn = [], network.Network.learn
    monkeypatch.setattr(network.Network, "learn", lambda *arguments: minibatches.append(learn(*arguments)))
    outcome(read_events(path))
    minibatches.clear()
    Store(path).observe(example)
    assert not minibatches
    outcome(read_events(path))
    assert 0 < len(minibatches) <= 4
    minibatches.clear()
    outcome(read_events(path))
    assert not minibatches


def test_a_past_date_sees_nothing_later(path, example):
    assert outcome(read_events(path).before("2030-04-12")) == outcome(example.before("2030-04-12"))


def fit_names(path):
    with contents.opened(path) as held:
        return tables.read_fit_names(held.db)


def test_a_store_holds_only_the_fits_that_were_used(path, onsep):
    assert not fit_names(path)
    onsep("outlook", path, "--within", "7d")
    assert {name.family[:7] for name in fit_names(path)} == {"outlook"}
    onsep("predict", path, "--subject", "Avaria", "--relation", "Consult")
    assert {name.family[:7] for name in fit_names(path)} == {"outlook", "ranker"}


def test_backtests_the_past_and_no_cache_leave_a_store_alone(path, onsep):
    before = path.read_bytes()
    onsep("evaluate", path)
    onsep("outlook", path, "--within", "7d", "--at", "2030-04-15")
    onsep("outlook", path, "--within", "7d", "--no-cache")
    assert path.read_bytes() == before


def test_a_busy_store_still_gives_forecasts(path, example, monkeypatch):
    monkeypatch.setattr("onsep.store.fit_cache._WAIT_TO_KEEP", 0.01)
    with closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert outcome(read_events(path)) == outcome(example.before("2030-04-20"))
    assert not fit_names(path)


def test_fits_stay_few_and_go_with_the_events_that_they_were_learned_from(tmp_path, example):
    store = Store(tmp_path / "s")
    for stop in range(100, len(example), 40):
        store.observe(example[:stop])
        outcome(store.read())
    assert 3 <= len(fit_names(store.path)) <= 7
    store.forget(since="2030-04-10")
    assert 0 < max(name.steps for name in fit_names(store.path)) <= info(store)["snapshots"]


def command(*arguments, prelude=""):
    return [sys.executable, "-c", f"{prelude}\nfrom onsep.cli import main; main()", *map(str, arguments)]


def observe_command(path, events):
    return command("observe", path, events)


@pytest.mark.parametrize(
    ("job", "statement"),
    [
        ("observe", "INSERT INTO catalogue"),
        ("observe", "COMMIT"),
        ("forget", "DELETE FROM fits"),
        ("migrate", "CREATE TABLE IF NOT EXISTS pieces"),
        ("migrate", "INSERT INTO catalogue"),
        ("predict", "INSERT OR REPLACE INTO fits"),
    ],
)
def test_a_kill_while_writing_applies_nothing(path, example, write, job, statement):
    prelude = f"""
import os, sqlite3
connect = sqlite3.connect
def doomed(*args, **options):
    db = connect(*args, **options)
    db.execute("PRAGMA cache_size = 1")  # so that pages reach the file before the commit
    writing = lambda: os.path.exists({f"{path}-journal"!r})
    db.set_trace_callback(lambda sql: sql.startswith({statement!r}) and writing() and os.kill(os.getpid(), 9))
    return db
sqlite3.connect = doomed"""
    if job == "migrate":
        shutil.copyfile(VERSION_1, path)
    before, events = outcome(read_events(path)), write("e.csv", as_csv(example))
    arguments = ("forget", path, "--since", "2030-02-01") if job == "forget" else ("observe", path, events)
    if job == "predict":
        arguments = ("predict", path, "--subject", "Avaria", "--relation", "Consult", "--networks", 2)
    assert subprocess.run(command(*arguments, prelude=prelude)).returncode == -9
    assert Path(f"{path}-journal").exists() and outcome(read_events(path)) == before
    assert Store(path).observe(example) == len(example) - len(before[0])


def test_a_full_disk_loses_nothing(path, example, write):
    before = outcome(read_events(path))
    result = subprocess.run(
        observe_command(path, write("e.csv", as_csv(example))),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "free disk space" in result.stderr and "Traceback" not in result.stderr
    assert outcome(read_events(path)) == before


def test_two_writers_both_land(tmp_path, example, write):
    rows = list(example)
    writers = [subprocess.Popen(observe_command(tmp_path / "s", write(f"{n}.csv", as_csv(rows[n::2])))) for n in (0, 1)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert outcome(read_events(tmp_path / "s")) == outcome(example)


def test_a_writer_that_waits_too_long_says_so(path, example, monkeypatch):
    monkeypatch.setattr(contents, "_WAIT", 0.01)
    with closing(sqlite3.connect(path)) as db, pytest.raises(OnsepError, match="Another process"):
        db.execute("BEGIN IMMEDIATE")
        Store(path).observe(example)


def test_what_is_not_our_store_is_left_alone(path, onsep, write, example):
    events = write("e.csv", as_csv(example))
    onsep("observe", events, path, fails="not a store")
    assert events.read_text() == as_csv(example)
    onsep("observe", path, write("n.csv", "A,r,B,1\n"), fails="different units")
    for pragma, message in (("user_version = 5", "Upgrade onsep"), ("application_id = 1", "not an onsep store")):
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA {pragma}")
        onsep("observe", path, events, fails=message)


def test_version_1_opens_whole_and_is_migrated_when_written_to(tmp_path, example):
    """The fixture holds the example's first 30 days. It must never be written again."""
    path, held = Path(shutil.copy(VERSION_1, tmp_path)), example.before("2030-01-31")
    assert outcome(read_events(path)) == outcome(held) and path.read_bytes() == VERSION_1.read_bytes()
    Store(path).observe(example)
    assert outcome(read_events(path)) == outcome(example)
    assert (info(path)["zone"], [batch["events"] for batch in info(path)["batches"]]) == ("UTC", [len(held), 902])
    Store(path).forget(batch=2)
    assert outcome(read_events(path)) == outcome(held)


def test_a_fit_by_other_code_is_replaced(path, example, monkeypatch):
    expected, before = outcome(read_events(path)), fit_names(path)
    monkeypatch.setattr("onsep.learning.fits.code_digest", lambda *sources: "another release")
    assert outcome(read_events(path)) == expected
    assert len(fit_names(path)) == len(before) and not set(fit_names(path)) & set(before)


@pytest.mark.parametrize("forgotten", [1, 2, 3])
def test_forgetting_a_batch_leaves_a_store_that_never_had_it(example, tmp_path, forgotten):
    rows = list(example.before("2030-02-20"))
    batches = [rows[:250], [*rows[100:200], ("Aaa", "Mistake", "Avaria", "2030-01-09")], rows[150:]]
    store, never = Store(tmp_path / "store"), Store(tmp_path / "never")
    for number, batch in enumerate(batches, start=1):
        store.observe(Events.from_rows(batch))
        if number != forgotten:
            never.observe(Events.from_rows(batch))
    size = len(store.read())
    assert store.forget(batch=forgotten) == size - len(never.read()) > 0
    assert outcome(store.read()) == outcome(never.read()) and store.read().entities == never.read().entities
    store.observe(Events.from_rows(rows))
    assert [batch.number for batch in store.batches()] == [n for n in (1, 2, 3, 4) if n != forgotten]


def test_info_export_and_forget_as_commands(onsep, path, example, write):
    onsep("observe", path, write("late.csv", as_csv(example.since("2030-04-15"))))
    about = json.loads(onsep("info", path, "--format", "json").stdout)
    assert [about[key] for key in ("events", "first", "last", "unit")] == [902, "2030-01-01", "2030-04-30", "day"]
    assert (about["entities"], about["relations"]) == (len(example.entities), len(example.relations))
    assert "late.csv" in onsep("info", path).stdout
    onsep("forget", path, fails="Say what to forget")
    onsep("forget", path, "--batch", 7, fails="no batch 7")
    assert f"Removed {len(example.since('2030-03-01'))} rows" in onsep("forget", path, "--since", "2030-03-01").stdout
    exported = onsep("export", path).stdout
    assert exported.startswith("subject,relation,object,time\n")
    assert outcome(read_events(write("out.csv", exported))) == outcome(example.before("2030-03-01"))
    assert outcome(read_events(path)) == outcome(example.before("2030-03-01"))


def test_an_empty_store_has_no_unit(onsep, tmp_path, example):
    store = Store(tmp_path / "s")
    assert store.observe(Events.from_rows([])) == 0 and store.clock() is None
    assert json.loads(onsep("info", store.path, "--format", "json").stdout)["events"] == 0
    store.observe(example[:20])
    store.forget(batch=1)
    onsep("predict", store.path, "--subject", "A", "--relation", "r", fails="is empty")
    assert store.observe(Events.from_rows([("A", "r", "B", 7)])) == 1 and store.clock().unit == "number"


def test_a_flipped_bit_never_changes_the_events_silently(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DELETE FROM fits; VACUUM")
    whole, expected, rng, errors = path.read_bytes(), list(read_events(path)), random.Random(0), 0
    for place in rng.sample([place for place, byte in enumerate(whole) if byte and place >= 16], 300):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            assert list(read_events(path)) == expected
        except OnsepError:
            errors += 1
    assert errors > 200


def test_a_damaged_fit_is_made_again(path, example):
    outcome(read_events(path))
    with closing(sqlite3.connect(path)) as db, db:
        for name, content in db.execute("SELECT name, content FROM fits").fetchall():
            db.execute("UPDATE fits SET content = ? WHERE name = ?", (content[:-9999] + b"!" + content[-9998:], name))
    assert outcome(read_events(path)) == outcome(example.before("2030-04-20"))
    with contents.opened(path) as held:
        assert all(
            unpack_fit(name, tables.read_fit(held.db, name)) for name in tables.read_fit_names(held.db)
        ) and tables.read_fit_names(held.db)


def test_a_mistyped_year_cannot_become_the_stores_now(onsep, path, write):
    typo, before = write("week.csv", as_csv([("Avaria", "Consult", "Brelia", "2205-04-21")])), path.read_bytes()
    onsep("observe", path, typo, fails="line 2")
    assert path.read_bytes() == before
    onsep("observe", path, typo, "--until", "2205-12-31")
    assert info(path)["last"] == "2205-04-21"
    onsep("forget", path, "--since", "2031-01-01")
    assert info(path)["last"] == "2030-04-19"


def test_a_store_remembers_its_unit_and_zone(onsep, tmp_path, write):
    def observe(time, *options, **expected):
        onsep("observe", tmp_path / "s", write("e.csv", as_csv([("A", "r", "B", time)])), *options, **expected)

    observe("2030-01-01T20:30Z", "--snapshot", "hour", "--timezone", "Asia/Tokyo")
    observe("2030-01-01T23:10Z")
    observe("2030-01-02T10:00Z", "--snapshot", "day", fails="hour")
    observe("2030-01-02T10:00Z", "--timezone", "UTC", fails="Asia/Tokyo")
    onsep("observe", tmp_path / "s", write("quiet.csv", as_csv([])))
    assert [row[3] for row in read_events(tmp_path / "s")] == ["2030-01-02T05:00", "2030-01-02T08:00"]


def test_a_version_1_store_stays_in_utc(tmp_path, write):
    store = Store(shutil.copy(VERSION_1, tmp_path))
    store.observe(write("e.csv", as_csv([("A", "r", "B", "2030-02-02T00:00+01:00")])))
    assert info(store)["last"] == "2030-02-01"


def test_a_later_batch_takes_the_stores_spelling_and_look_alikes_are_pointed_out(onsep, tmp_path, write):
    onsep("observe", tmp_path / "s", write("a.csv", "Red_Front,r,US,1\n"))
    assert "['US', 'Us.']" in onsep("observe", tmp_path / "s", write("b.csv", "Red Front,r,Us.,2\n")).stderr
    assert {row[0] for row in read_events(tmp_path / "s")} == {"Red_Front"}
    Store(tmp_path / "s").forget(batch=1)
    assert {row[0] for row in read_events(tmp_path / "s")} == {"Red Front"}


def test_an_export_is_safe_in_a_spreadsheet_and_reads_back_the_same(onsep, tmp_path, write):
    rows = [("@ann", "=calls", "+44 20", 1), ("'@bob", "=calls", "'tis", 2)]
    Store(tmp_path / "s").observe(Events.from_rows(rows))
    exported = onsep("export", tmp_path / "s").stdout
    assert "'@ann,'=calls,'+44 20,1" in exported and list(read_events(write("e.csv", exported))) == rows
