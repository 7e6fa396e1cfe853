"""The manual's examples run as written."""

import re
import shlex
from pathlib import Path

from conftest import as_csv

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_commands_for_own_data(onsep, example, write, monkeypatch):
    monkeypatch.chdir(write("events.csv", as_csv(example)).parent)
    commands = [shlex.split(line, comments=True) for block in blocks("data.md", "sh") for line in block.splitlines()]
    assert len(commands) > 5 and all(onsep(*command[1:]).stdout for command in commands)


def test_the_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python.md", "python")[0], {})
    assert "Discuss by telephone" in capsys.readouterr().out
