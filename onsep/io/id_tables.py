"""The tables of a benchmark folder that say what each id stands for."""

import json
from pathlib import Path

from ..errors import InputError

ENTITY_TABLES = ("entity2id.txt", "entity2id.json")
RELATION_TABLES = ("relation2id.txt", "relation2id.json")
TIME_TABLES = ("time2id.txt", "time2id.json", "ts2id.txt", "ts2id.json")


def read_id_table(path: Path, encoding: str | None) -> dict[int, str]:
    text = path.read_text(encoding=encoding or "utf-8-sig")
    return _from_json(text, path) if path.suffix == ".json" else _from_lines(text, path)


def _from_json(text: str, path: Path) -> dict[int, str]:
    try:
        ids = json.loads(text)
        names = {int(id_): name for name, id_ in ids.items()}
    except (ValueError, TypeError, AttributeError):
        names, ids = {}, None
    if ids is None or len(names) < len(ids):
        raise InputError(f'{path} should give each name an id of its own, as in {{"Avaria": 0, "Brelia": 1}}.')
    return names


def _from_lines(text: str, path: Path) -> dict[int, str]:
    """A name and an id a line, in either order. The first line may be a header or the number of names."""
    rows = {number: _cells(line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if len(rows) > 1 and (not rows[min(rows)][1] or not any(cell.isdecimal() for cell in rows[min(rows)])):
        del rows[min(rows)]
    id_first = all(row[0].isdecimal() for row in rows.values()) and not all(row[1].isdecimal() for row in rows.values())
    names: dict[int, str] = {}
    for number, row in rows.items():
        name, id_ = reversed(row) if id_first else row
        if not id_.isdecimal() or names.setdefault(int(id_), name) != name:
            raise InputError(f"Line {number} of {path} should be a name, a tab and an id of its own.")
    return names


def _cells(line: str) -> tuple[str, str]:
    if "\t" in line:
        first, second, *_ = line.split("\t")
        return first, second.strip()
    line = line.strip()
    if line.partition(",")[0].isdecimal():
        first, _, second = line.partition(",")
    else:  # the name may itself have spaces and commas
        cut = max(line.rfind(","), line.rfind(" "))
        first, second = (line[:cut].rstrip(","), line[cut + 1 :]) if cut > 0 else (line, "")
    return first.strip(), second.strip()
