"""From a table's cells to events, with an account of every row."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from ..data.dates import UNREADABLE, parse_times
from ..data.events import Dropped, Events, Intake
from ..data.names import Vocabulary
from ..errors import InputError
from .layouts import ROLES, Layout, find_layout
from .sheets import Sheet, open_sheet

MAX_NAME = 1000
_REASONS = ("more cells than the header", *(f"no {role}" for role in ROLES), "unreadable time")


def read_table(
    source: Any,
    columns: Sequence[str] | None = None,
    date_order: str | None = None,
    snapshot: str | None = None,
    encoding: str | None = None,
) -> Events:
    name = str(source) if isinstance(source, Path) else "the data frame"
    with open_sheet(source, encoding) as sheet:
        if not (head := sheet.head()):
            raise InputError(f"{name} is empty. It needs rows of subject, relation, object and time.")
        layout = find_layout(head, columns, name)
        rows, overlong = _data_rows(sheet, layout)
        texts, codes = zip(*(_column(sheet, column, rows) for column in layout.columns), strict=True)
        entities, relations = Vocabulary(), Vocabulary()
        ids = [
            _number(texts[role], vocabulary, layout, role, name)[codes[role]]
            for role, vocabulary in enumerate((entities, relations, entities))
        ]
        try:
            times, clock = parse_times(texts[3], date_order, snapshot, "date" in layout.labels[3].lower())
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        time = times[codes[3]]
        no_time = np.array([text.strip() in ("", *layout.missing) for text in texts[3]], dtype=np.bool_)
        faults = np.stack([overlong, *(column < 0 for column in ids), no_time[codes[3]], time == UNREADABLE])
        bad = faults.any(axis=0)
        reasons = [_REASONS[fault] for fault in faults[:, bad].argmax(axis=0)]
        dropped = list(map(Dropped, sheet.lines(rows[bad].tolist()), reasons))
    if bad.all() or 2 * reasons.count("unreadable time") > len(rows):
        if not dropped:
            raise InputError(f"{name} has no rows under its header. Add events to it.")
        reason, count = Counter(reasons).most_common(1)[0]
        line = next(row.line for row in dropped if row.reason == reason)
        raise InputError(
            f"{count:,} of the {len(rows):,} rows of {name} have {reason}, from line {line} on. The columns read "
            f"were {', '.join(layout.labels)}; choose others with --columns. Write dates such as 2024-01-31."
        )
    events = Events.from_arrays([column[~bad] for column in (*ids, time)], entities.names, relations.names, clock)
    duplicates = len(rows) - len(dropped) - len(events)
    return evolve(events, intake=(Intake(name, layout.labels, len(events), duplicates, dropped),))


def _data_rows(sheet: Sheet, layout: Layout) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The rows under the header that hold anything, and which of them run past its last column."""

    def any_text(columns: list[str]) -> str:
        return " OR ".join([*(f"coalesce(trim({column}), '') <> ''" for column in columns), "false"])

    found = sheet.db.execute(
        f"SELECT {any_text(sheet.columns)} AS used, {any_text(sheet.columns[layout.width :])} AS overlong FROM cells"
    ).fetchnumpy()
    rows = np.flatnonzero(found["used"])
    rows = rows[rows >= layout.first_row - bool(sheet.header)]
    return rows, np.asarray(found["overlong"])[rows]


def _column(sheet: Sheet, column: int, rows: NDArray[np.int64]) -> tuple[list[str], NDArray[Any]]:
    """A column's distinct texts, and which one each row holds. Python then touches each text once."""
    cell = f"coalesce(c{column}, '')"
    sheet.db.execute(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT {cell} AS text FROM cells")
    texts = sheet.db.execute("SELECT text FROM texts ORDER BY rowid").fetchall()
    found = sheet.db.execute(
        f"SELECT cells.rowid::INTEGER AS row, texts.rowid::INTEGER AS code FROM cells JOIN texts ON {cell} = text"
    ).fetchnumpy()
    codes = np.empty(len(found["row"]), dtype=np.int32)
    codes[found["row"]] = found["code"]
    used = np.bincount(codes[rows], minlength=len(texts)) > 0
    return [texts[i][0] for i in np.flatnonzero(used)], (np.cumsum(used, dtype=np.int32) - 1)[codes[rows]]


def _number(texts: list[str], vocabulary: Vocabulary, layout: Layout, role: int, source: str) -> NDArray[np.int32]:
    """Each text's id, or -1 for an empty cell."""
    names = [unicodedata.normalize("NFC", text.strip()) for text in texts]
    if long := next((name for name in names if len(name) > MAX_NAME), None):
        raise InputError(
            f"{source} has a {ROLES[role]} of over {MAX_NAME:,} characters, starting {long[:40]!r}. "
            "Check for an unclosed quote, or choose another column with --columns."
        )
    if layout.cameo and ROLES[role] == "relation":
        names = [_cameo().get(name, name) for name in names]
    present = np.array([name not in ("", *layout.missing) for name in names], dtype=np.bool_)
    ids = np.full(len(names), -1, dtype=np.int32)
    ids[present] = vocabulary.add(name for name, keep in zip(names, present, strict=True) if keep)
    return ids


@cache
def _cameo() -> dict[str, str]:
    lines = (files("onsep.data") / "cameo.txt").read_text(encoding="utf-8").splitlines()
    return {code: words for code, _, words in (line.partition(" ") for line in lines) if code != "#"}
