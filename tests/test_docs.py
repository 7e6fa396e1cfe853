"""The manual's examples run as written, and what it says of the command line is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from conftest import as_csv

from onsep.cli import main

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", "CHANGELOG.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return [body for kind, body in re.findall(r"```(\w*)\n(.*?)```", text(page), re.DOTALL) if kind == language]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("onsep ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize(
    ("page", "fewest"),
    [("README.md", 3), ("docs/weekly.md", 20), ("docs/shop.md", 11), ("docs/method.md", 5), ("docs/data.md", 2)],
)
def test_the_commands_run_in_their_order(onsep, example, write, monkeypatch, page, fewest):
    monkeypatch.chdir(write("events.csv", as_csv(example)).parent)
    found = commands(page)
    assert len(found) >= fewest
    for command in found:
        arguments, target = (command[:-2], command[-1]) if ">" in command else (command, "printed")
        assert write(target, onsep(*arguments).stdout).stat().st_size
        assert command[0] != "score" or "settled" in Path(target).read_text()


FIGURE = re.compile(r"\d+\.\d+%?|\d+%")


def assert_shows(shown, printed):
    """Words and whole numbers must be the same. Other figures may differ as much as another processor rounds."""
    assert [FIGURE.sub("#", line).split() for line in shown] == [FIGURE.sub("#", line).split() for line in printed]
    for ours, real in zip(FIGURE.findall("\n".join(shown)), FIGURE.findall("\n".join(printed)), strict=True):
        last_place = 10.0 ** -len(ours.rstrip("%").partition(".")[2])
        assert float(ours.rstrip("%")) == pytest.approx(float(real.rstrip("%")), abs=1.01 * last_place, rel=0.02)


@pytest.mark.parametrize("block", range(3))
def test_the_readme_shows_real_forecasts_with_their_figures(onsep, block):
    command, *shown = blocks("README.md", "")[block].splitlines()
    printed = onsep(*shlex.split(command)[2:]).stdout.splitlines()[: len(shown)]
    assert_shows(shown, printed)
    with pytest.raises(AssertionError):
        assert_shows([re.sub(r"(?<= )\d", r"1\g<0>", line) for line in shown], printed)


def test_the_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/python.md", "python")[0], {})
    assert "Discuss by telephone" in capsys.readouterr().out


def test_the_commands_that_need_benchmarks_or_servers_parse():
    found = (
        commands("docs/paper.md")
        + commands("docs/outlook.md")
        + commands("docs/briefing.md")
        + commands("docs/backends.md")
    )
    assert found and all(main.commands[name].make_context(name, arguments) for name, *arguments in found)


def test_the_command_reference_is_current():
    assert runpy.run_path(str(ROOT / "docs/write_commands.py"))["page"]() == text("docs/commands.md")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = (ROOT / page).parent / (target or Path(page).name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
