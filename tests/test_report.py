"""Users' text stays text: in the page, in CSV and on the terminal."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import pytest

NAMES = {
    "Avaria": "<script>document.title='ran'</script>",
    "Brelia": "=SUM(A1)",
    "Cordia": "[bold]two\nlines\x1b[2J",
    "Consult": "<img src=x onerror=\"document.title='ran'\"> $x^$",
}


@pytest.fixture
def events(example, tmp_path):
    with (tmp_path / "e.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[NAMES.get(cell, cell) for cell in row] for row in example])
    return tmp_path / "e.csv"


@pytest.fixture
def page(onsep, events, tmp_path):
    onsep("evaluate", events, "--report", tmp_path / "report.html")
    return tmp_path / "report.html"


def test_the_page_is_whole_and_self_contained(page):
    html = page.read_text()
    assert html.count("<img ") == html.count('src="data:image/svg+xml') == 4 and "<script" not in html
    assert all(
        word in html
        for word in ("recency", "frequency", "popularity", "Discuss by telephone", "What happened", "&lt;img")
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_names_as_text(page, tmp_path):
    page.write_text(re.sub("<meta http-equiv.*", "", page.read_text()))  # escaping must hold by itself
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    command = ["chromium", *flags.split(), "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.run([*command, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert "<title>Backtest of e.csv</title>" in dom and dom.count("<img ") == 4 and "&lt;img src=x" in dom


def test_names_in_csv_json_and_the_terminal(onsep, events):
    ask = ("predict", events, "--subject", NAMES["Avaria"], "--relation", NAMES["Consult"], "--top", 99, "--format")
    cells = {row["object"] for row in csv.DictReader(io.StringIO(onsep(*ask, "csv").stdout))}
    assert {"'=SUM(A1)", NAMES["Cordia"]} <= cells
    assert "=SUM(A1)" in {row["entity"] for row in json.loads(onsep(*ask, "json").stdout)["forecasts"][0]["ranking"]}
    assert r"[bold]two\nlines\x1b[2J" in onsep(*ask, "table").stdout
