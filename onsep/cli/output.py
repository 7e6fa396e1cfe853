"""Results to standard output, notes to standard error. Names stay text in both."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, TextIO

import click

from ..base.words import FORMULA, decimal

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|\b_|_\b")  # an underscore within a word is only itself
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # after a row's end, these would be taken for its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_REMEMBERED = 2**17  # cells, since a log repeats its names


def use_utf8() -> None:
    """Redirected output is UTF-8 on every system. A terminal keeps its own encoding, and spells out what that lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def visible(text: object) -> str:
    """Spell out line breaks and escape sequences, which a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "") -> None:
    click.echo(visible(text))


def note(text: str) -> None:
    click.echo(visible(text), err=True)


def say_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def say_heading(form: str, text: str) -> None:
    """Above a plain table. Any other form is for a program or a document, which the heading must not spoil."""
    (say if form == "table" else note)(text)


def _padded(rows: Iterable[Sequence[object]], escaped: Callable[[str], str] = str) -> list[list[str]]:
    cells = [
        [escaped(visible("" if c is None else decimal(c) if isinstance(c, float) else c)) for c in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells]


def _plain_table(rows: Sequence[Sequence[object]]) -> list[str]:
    return ["  ".join(row).rstrip() for row in _padded(rows)]


def _markdown_table(rows: Sequence[Sequence[object]]) -> list[str]:
    header, *body = _padded(rows, lambda text: _MARKDOWN.sub(r"\\\g<0>", text))
    return [f"| {' | '.join(row)} |" for row in (header, ["-" * len(cell) for cell in header], *body)]


def _latex_table(rows: Sequence[Sequence[object]]) -> list[str]:
    """It needs no package."""
    columns = zip(*rows[1:], strict=True)
    sides = "".join("l" if any(isinstance(cell, str) for cell in column) else "r" for column in columns)
    header, *body = (f"{' & '.join(row)} \\\\" for row in _padded(rows, lambda text: text.translate(_LATEX)))
    return [rf"\begin{{tabular}}{{{sides}}}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]


_TABLES = {"table": _plain_table, "markdown": _markdown_table, "latex": _latex_table}


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    writer = csv.writer(file, lineterminator="\n")
    guarded = lru_cache(_REMEMBERED, typed=True)(_on_terminal if file.isatty() else _in_file)
    writer.writerows(map(guarded, row) for row in chain([header], rows))


def _in_file(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and FORMULA.match(cell) else cell


def _on_terminal(cell: object) -> object:
    return visible(_in_file(cell)) if isinstance(cell, str) else cell


def say_rows(form: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if form == "csv":
        write_csv(sys.stdout, header, rows)
        sys.stdout.flush()
    else:
        click.echo("\n".join(_TABLES[form]([header, *rows])))


def progress_bar(title: str) -> Callable[[int, int], None]:
    """A callback of (done, total) that draws a bar with the time left, on a terminal only."""
    from tqdm import tqdm

    bars: list[Any] = []

    def advance(done: int, total: int) -> None:
        if not bars:
            bars.append(tqdm(total=total, desc=title, leave=False, delay=1, disable=None))
        bars[0].update(done - bars[0].n)
        if done >= total:
            bars.pop().close()

    return advance
