"""The small CSV files that go with a question: watchlists and groups."""

import csv
import os
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..data.names import loosely, text_of, tidy
from ..errors import InputError
from ..outlook.focus import BUILT_IN, FIELDS, Focus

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


def focus_of(
    subject: Any = (), relation: Any = (), object: Any = (), involving: Any = (), by: Any = FIELDS, groups: Any = ()
) -> Focus:
    built_in, own = read_groups(groups)
    patterns = {"subject": subject, "relation": relation, "object": object, "involving": involving}
    return Focus(**patterns, by=by, built_in_groups=built_in, own_groups=own)


def read_groups(given: Any, encoding: str | None = None) -> tuple[list[str], dict[str, str]]:
    """The built-in groupings named in `given`, and the user's own groups from its files and mappings."""
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    built_in, own = [], dict[str, str]()
    for source in given if several else [] if given is None else [given]:
        if isinstance(source, Mapping):
            own |= {text_of(name): text_of(group) for name, group in source.items()}
        elif isinstance(source, str) and set(source.split(",")) <= set(BUILT_IN):
            built_in += source.split(",")
        elif isinstance(source, str | os.PathLike) and Path(source).exists():
            own |= _groups_in(Path(source), encoding)
        else:
            raise InputError(f"--groups takes {', '.join(BUILT_IN)} or a CSV file, and there is no file {source}.")
    return built_in, own


def _groups_in(path: Path, encoding: str | None) -> dict[str, str]:
    _, rows = read_list(path, ("name", "group"), encoding)
    groups, by_name, spellings = {}, dict[str, str](), dict[str, str]()
    for line, cells in rows:
        if (name := cells.get("name")) and (group := cells.get("group")):
            group = spellings.setdefault(loosely(group).rstrip("."), group)
            if (first := by_name.setdefault(loosely(name), group)) != group:
                raise InputError(
                    f"Line {line} of {path} puts {name!r} in {group!r}, but it is in {first!r} already. Give each name "
                    "one group, and use another file for groups that overlap."
                )
            groups[name] = group
    if not groups:
        raise InputError(f"{path} needs the header name,group, and a row for each entity or relation.")
    return groups
