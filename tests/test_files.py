"""Nothing of the user's is destroyed, by an output or by a cache. And output suits where it goes."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import as_csv

import onsep as package
from onsep import Forecaster, Store
from onsep.store import fit_cache

QUICK = ("--method", "recency")
OUTPUTS = {
    "--dropped": ("evaluate",),
    "--predictions": ("evaluate",),
    "--report": ("evaluate",),
    "--plot": ("sweep", "--grid", "history-length=5,9"),
}


@pytest.fixture
def events(example, write):
    return write("events.csv", as_csv(example.before("2030-01-20")))


@pytest.mark.parametrize("option", OUTPUTS)
def test_an_output_replaces_only_an_empty_file_or_its_own_kind(onsep, events, write, tmp_path, option):
    def run(option, path, **expected):
        onsep(*OUTPUTS[option], events, *QUICK, option, path, **expected)

    another = "--predictions" if option == "--dropped" else "--dropped"
    run(another, tmp_path / "another")
    Store(tmp_path / "log.onsep").observe(events)
    theirs = [write("notes.html", "<!doctype html><title>Backtest of mine</title>"), write("old.csv", "a,b\n")]
    for path in (*theirs, tmp_path / "another", tmp_path / "log.onsep"):
        before = path.read_bytes()
        run(option, path, fails="left alone")
        assert path.read_bytes() == before

    output = write("out/output", "")
    output.chmod(0o640)
    (tmp_path / "link").symlink_to(output)
    for path in (output, output, tmp_path / "link"):
        os.utime(output, (0, 0))
        run(option, path)
        assert output.stat().st_mtime and output.stat().st_size and output.stat().st_mode & 0o777 == 0o640
    assert list(output.parent.iterdir()) == [output]


def test_one_name_cannot_serve_twice(onsep, events, write, tmp_path):
    rules, new = write("rules.json", '{"format": 1, "rules": []}'), tmp_path / "new"
    onsep("evaluate", events, *QUICK, "--rules", rules, "--predictions", rules, fails="is an input")
    onsep("evaluate", events, *QUICK, "--report", new, "--predictions", new, fails="another of its outputs")
    onsep("observe", new, events, "--dropped", new, fails="is an input")
    assert not new.exists()


def test_the_fit_cache_is_bounded_by_bytes_and_removes_only_its_own(example, write, tmp_path, monkeypatch):
    theirs = [write(f"fits/{name}", "mine") for name in (*map(str, range(20)), "a" * 64 + ".npz", "x.onsep-fit")]
    for path in theirs:
        os.utime(path, (0, 0))
    monkeypatch.setattr(fit_cache, "MAX_CACHE_BYTES", 1_000_000)
    for day in range(10, 16):
        Forecaster(fits=tmp_path / "fits").observe(example.since(f"2030-04-{day}"))
    ours = set((tmp_path / "fits").iterdir()) - set(theirs)
    assert all(path.read_text() == "mine" for path in theirs)
    assert 1 < len(ours) < 6 and sum(path.stat().st_size for path in ours) <= 1_000_000


def run_command(*arguments, env=(), **options):
    command = [sys.executable, "-m", "onsep", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | dict(env), check=True, **{"capture_output": True} | options)


def test_redirected_output_is_utf8(write):
    path = write("e.csv", "A,meets,Erdoğan,1\n")
    for form in ("table", "csv"):
        ask = ("predict", path, "--subject", "A", "--relation", "meets", *QUICK, "--format", form)
        assert "Erdoğan".encode() in run_command(*ask, env={"PYTHONIOENCODING": "cp1252"}).stdout


def test_csv_on_a_terminal_has_no_escape_codes(write):
    ours, terminal = pty.openpty()
    run_command("export", write("e.csv", "A,meets,B\x1b[2J,1\n"), capture_output=False, stdout=terminal)
    shown = os.read(ours, 999)
    assert rb"B\x1b[2J" in shown and b"\x1b" not in shown


KERNEL = """
import numpy as np
from onsep.ranker.kernels.vectors import embed
print(embed(np.arange(9.0)[:, None], np.array([[[7]]]), np.ones((1, 1, 1))).item())
"""


def test_compiled_code_lives_in_the_cache_and_follows_any_edit(tmp_path):
    installed = shutil.copytree(Path(package.__file__).parent, tmp_path / "onsep", ignore=lambda *_: ["__pycache__"])

    def run(cache):
        env = os.environ | {"ONSEP_CACHE": str(cache), "NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
        return float(subprocess.check_output([sys.executable, "-c", KERNEL], cwd=tmp_path, env=env))

    assert run(tmp_path / "cache") == 7
    (compiled,) = (tmp_path / "cache").rglob("*.nbc")
    compiled.write_bytes(b"damaged")
    assert run(tmp_path / "cache") == 7
    with (installed / "data" / "links.py").open("a") as file:  # not the kernel's own file
        file.write("EDITED = 1\n")
    assert run(tmp_path / "cache") == 7 and len(list((tmp_path / "cache").rglob("*.nbc"))) == 2
    assert run(compiled / "nowhere") == 7 and not list(installed.rglob("__pycache__"))


def test_a_run_works_with_nowhere_to_write(onsep, events, monkeypatch):
    monkeypatch.setenv("ONSEP_CACHE", str(events / "under a file"))
    assert "Avaria | Consult" in onsep("predict", events, "--subject", "Avaria", "--relation", "Consult").stdout


def test_a_failed_run_keeps_the_earlier_list_of_dropped_rows(onsep, write, tmp_path):
    dropped = write("dropped.csv", "file,line,reason\nold.csv,2,no time\n")
    onsep("predict", write("e.csv", "A,r,B,1\n"), "--subject", "Z", "--dropped", dropped, fails="not in the events")
    assert "old.csv" in dropped.read_text() and not list(tmp_path.glob(".onsep-*"))


def test_a_protected_file_and_a_loop_of_links_are_left_alone(onsep, write, tmp_path):
    job, protected = ("info", write("e.csv", "A,r,B,1\n"), "--dropped"), write("dropped.csv", "file,line,reason\n")
    protected.chmod(0o444)
    onsep(*job, protected, fails="write-protected")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    onsep(*job, tmp_path / "loop", fails="loop of links")
