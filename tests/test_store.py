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

from onsep import Events, Forecaster, OnsepError, Query, Store, read_events
from onsep.io import store
from onsep.plus import checkpoint, network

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
    assert outcome(read_events(tmp_path / "s")) == outcome(Events.from_rows(rows))


def test_the_same_events_twice_change_nothing(path, example):
    before = path.read_bytes()
    assert Store(path).observe(example.before("2030-03-01")) == 0 and path.read_bytes() == before


def test_only_new_snapshots_are_learned_from(path, example, monkeypatch):
    lessons, learn = [], network.Network.learn
    monkeypatch.setattr(network.Network, "learn", lambda self, lesson: lessons.append(learn(self, lesson)))
    Store(path).observe(example)
    assert 0 < len(lessons) <= 4
    lessons.clear()
    outcome(read_events(path))
    assert not lessons


def test_a_past_date_sees_nothing_later(path, example):
    assert outcome(read_events(path).before("2030-04-12")) == outcome(example.before("2030-04-12"))


def observe_command(path, events, prelude=""):
    return [sys.executable, "-c", f"{prelude}\nfrom onsep.cli import main; main()", "observe", str(path), str(events)]


@pytest.mark.parametrize("statement", ["INSERT OR REPLACE", "INSERT INTO fits", "COMMIT"])
def test_a_kill_while_writing_applies_nothing(path, example, write, statement):
    prelude = f"""
import os, sqlite3
connect = sqlite3.connect
def doomed(*args, **options):
    db = connect(*args, **options)
    db.execute("PRAGMA cache_size = 1")  # so that pages reach the file before the commit
    db.set_trace_callback(lambda sql: sql.startswith({statement!r}) and os.kill(os.getpid(), 9))
    return db
sqlite3.connect = doomed"""
    assert subprocess.run(observe_command(path, write("e.csv", as_csv(example)), prelude)).returncode == -9
    assert outcome(read_events(path)) == outcome(example.before("2030-04-20"))
    assert Store(path).observe(example) == len(example.since("2030-04-20"))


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
    monkeypatch.setattr(store, "_WAIT", 0.01)
    with closing(sqlite3.connect(path)) as db, pytest.raises(OnsepError, match="Another process"):
        db.execute("BEGIN IMMEDIATE")
        Store(path).observe(example)


def test_what_is_not_our_store_is_left_alone(path, onsep, write, example):
    events = write("e.csv", as_csv(example))
    onsep("observe", events, path, fails="not a store")
    assert events.read_text() == as_csv(example)
    onsep("observe", path, write("n.csv", "A,r,B,1\n"), fails="different units")
    for pragma, message in (("user_version = 2", "Upgrade onsep"), ("application_id = 1", "not an onsep store")):
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA {pragma}")
        onsep("observe", path, events, fails=message)


@pytest.mark.parametrize("ranker_version", [checkpoint.VERSION, 999])
def test_version_1_opens_whole(tmp_path, example, monkeypatch, ranker_version):
    """The fixture holds the example's first 30 days. It must never be written again."""
    monkeypatch.setattr(checkpoint, "VERSION", ranker_version)
    path = shutil.copy(VERSION_1, tmp_path)
    assert sorted(read_events(path)) == sorted(example.before("2030-01-31"))
    Store(path).observe(example)
    rows, (forecast, _), _ = outcome(read_events(path))
    assert rows == sorted(example) and "Keltovia" in forecast.entities[:2]
