"""The small CSV files that go with a question: watchlists, candidates, groups and calendars."""

import csv
from collections.abc import Collection, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..data.names import tidy
from ..errors import InputError

_NAME_HEADERS = ("name", "names", "entity", "candidate", "candidates", "subject", "object")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by the header's names, in lower case


def read_list(path: Path, wanted: Collection[str], encoding: str | None = None) -> tuple[list[str], list[Row]]:
    """The header, which is the first line with a `wanted` name, and the rows under it that hold anything."""
    names, rows = list[str](), []
    with _explaining_errors(path), path.open(encoding=encoding or "utf-8-sig", newline="") as file:
        for above, header in enumerate(iter(file.readline, ""), start=1):
            delimiter = max(",;\t", key=header.count)
            names = [name.strip().lower() for row in csv.reader([header], delimiter=delimiter) for name in row]
            if set(names) & set(wanted):
                reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
                rows = [(above + reader.line_num, list(map(tidy, row))) for row in reader if "".join(row).strip()]
                break
    for line, row in rows:
        if any(row[len(names) :]):
            raise InputError(f"Line {line} of {path} has more cells than the header. Quote names that hold a comma.")
    return names, [Row(line, dict(zip(names, row, strict=False))) for line, row in rows]


def read_calendar(path: Path, encoding: str | None = None) -> list[tuple[str, str, str]]:
    """Each period's first day, its last and its name. A period of one day needs no last."""
    header, rows = read_list(path, ("from", "to", "name"), encoding)
    if not {"from", "name"} <= set(header):
        raise InputError(f"{path} needs the header from,to,name, and a row for each period.")
    for line, cells in rows:
        if not (cells.get("from") and cells.get("name")):
            raise InputError(f"Line {line} of {path} needs a day under from, and a name.")
    return [(cells["from"], cells.get("to") or cells["from"], cells["name"]) for _, cells in rows]


def read_names(path: Path, known: Container[str], encoding: str | None = None) -> list[str]:
    """A name on each line, quoted or not. A first line such as "name" is a header."""
    with _explaining_errors(path):
        lines = [line for line in map(tidy, path.read_text(encoding=encoding or "utf-8-sig").splitlines()) if line]
        names = [line if line in known or line[0] != '"' else next(csv.reader([line]))[0] for line in lines]
    return names[1:] if names and names[0].lower() in _NAME_HEADERS and names[0] not in known else names


@contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, LookupError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a CSV file, saved as UTF-8.") from None
