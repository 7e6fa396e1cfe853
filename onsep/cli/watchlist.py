"""Questions from the command line or from a watchlist file."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError


class Question(NamedTuple):
    """An event with one part left out."""

    subject: str | None
    relation: str | None
    object: str | None


def question(parts: Sequence[str | None], where: str) -> Question:
    if sum(map(bool, parts)) != 2:
        raise InputError(f"{where} two of a subject, a relation and an object. The third is forecast.")
    return Question(*(part or None for part in parts))


def read_watchlist(path: Path, encoding: str | None) -> list[Question]:
    """A CSV file with columns subject, relation and object. The part to forecast is empty or "?"."""
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            header = file.readline()
            delimiter = max(",;\t", key=header.count)
            names = [name.strip().lower() for row in csv.reader([header], delimiter=delimiter) for name in row]
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num + 1, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except (UnicodeError, LookupError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as a UTF-8 CSV file.") from None
    if not rows or len(set(names) & set(Question._fields)) < 2 or {"time", "date"} & set(names):
        raise InputError(f"{path} needs the header subject,relation,object and a row a query. --at sets their time.")
    questions = []
    for line, row in rows:
        cells = {name: cell for name, cell in zip(names, row, strict=False) if cell != "?"}
        if any(row[len(names) :]):
            raise InputError(f"Line {line} of {path} has more cells than the header. Quote names that hold a comma.")
        questions.append(question([cells.get(part) for part in Question._fields], f"Line {line} of {path} needs"))
    return questions
