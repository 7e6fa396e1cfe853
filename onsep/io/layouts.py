"""Finding the subject, relation, object and time among a table's columns."""

import re
from collections.abc import Sequence

from attrs import evolve, frozen

from ..data.dates import UNREADABLE, parse_times
from ..errors import InputError

Row = Sequence[str]
ROLES = ("subject", "relation", "object", "time")
# Column names for each role, the most specific first.
_NAMES = (
    "subject subjectname head actor1name actor1 sourcename actorname actor sender hometeam from src source s",
    "relation relationname predicate relationtype rel eventtext eventtype eventcode cameocode action verb "
    "tournament interaction event type r p",
    "object objectname tail actor2name actor2 targetname recipientname recipient receiver target awayteam to dst "
    "destination o",
    "eventdate date sqldate timestamp datetime eventtime time ts day when month year t",
)
_GDELT_WIDTHS = (57, 58, 61)


@frozen
class Layout:
    columns: tuple[int, ...]  # for each of ROLES
    labels: tuple[str, ...]  # those columns as the user would call them
    first_row: int  # the rows above it are titles and the header
    width: int
    missing: tuple[str, ...] = ()  # how this format spells an empty cell
    cameo: bool = False  # relations are CAMEO codes


def find_layout(head: Sequence[Row], columns: Sequence[str] | None, source: str) -> Layout:
    """`head` is the table's first rows. `columns` are the user's names or 1-based numbers for the roles."""
    if columns is not None and len(columns) != len(ROLES):
        raise InputError("--columns takes four names or numbers: SUBJECT,RELATION,OBJECT,TIME.")
    wanted = [[_key(column)] for column in columns] if columns else [names.split() for names in _NAMES]
    if not columns or not all(column.strip().isdecimal() for column in columns):
        for number, row in enumerate(head):
            keys = [_key(cell) for cell in row]
            found = [next((keys.index(name) for name in names if name in keys), -1) for names in wanted]
            if min(found) >= 0 and any(len(keys[i]) > 1 or not number for i in found):
                return _named(row, found, number, source)
    elif all(1 <= int(column) <= len(head[0]) for column in columns):
        return _unnamed(head, tuple(int(column) - 1 for column in columns))
    if not columns:
        if len(head[0]) in _GDELT_WIDTHS and re.fullmatch(r"\d{8}", head[0][1]):
            labels = ("Actor1Name", "EventCode", "Actor2Name", "SQLDATE")
            return Layout((6, 26, 16, 1), labels, 0, len(head[0]), cameo=True)
        if len(head[0]) >= 4:
            layout = _unnamed(head, (0, 1, 2, 3))
            # Words above the first date may be a header in another order, so they are not guessed at.
            if layout.first_row < len(head) and not any(all(row[:4]) for row in head[: layout.first_row]):
                rest = head[layout.first_row][4:]
                if all(re.fullmatch(r"\s*-?\d*\s*", cell) for cell in rest):
                    # A first row that only lacks its time is a row to account for, not a title.
                    fuller = (number for number, row in enumerate(head) if sum(map(bool, row[:4])) >= 3)
                    return evolve(layout, first_row=min(layout.first_row, next(fuller, len(head))))
    header = max(head, key=lambda row: sum(map(bool, row)))
    raise InputError(
        f"Cannot find {', '.join(columns) if columns else 'subject, relation, object and time'} among the columns "
        f"of {source}: {[cell[:40] for cell in header[:30]]}. Give their names or numbers with "
        "--columns SUBJECT,RELATION,OBJECT,TIME."
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _named(header: Row, found: list[int], row: int, source: str) -> Layout:
    keys = [_key(cell) for cell in header]
    if twice := [header[i] for i in found if keys.count(keys[i]) > 1]:
        raise InputError(f"{source} has two columns called {twice[0]!r}. Rename one, or give --columns numbers.")
    missing: tuple[str, ...] = ()
    if {"sourcename", "targetname", "eventtext"} <= set(keys):  # ICEWS
        missing = ("NA", "NULL")
    elif {"actorname", "recipientname", "eventtype"} <= set(keys):  # POLECAT
        missing = ("None",)
    width = max(i for i, cell in enumerate(header) if cell.strip()) + 1
    labels = tuple(header[i].strip() for i in found)
    return Layout(tuple(found), labels, row + 1, width, missing, keys[found[1]] in ("eventcode", "cameocode"))


def _unnamed(head: Sequence[Row], columns: tuple[int, ...]) -> Layout:
    def is_time(text: str) -> bool:
        return any(parse_times([text], order)[0][0] != UNREADABLE for order in ("dmy", "mdy"))

    first = next((number for number, row in enumerate(head) if is_time(row[columns[3]])), len(head))
    widths = [max(i + 1 for i, cell in enumerate(row) if cell) for row in head if any(row)]
    width = len(head[0]) if columns != (0, 1, 2, 3) else max(4, sorted(widths)[len(widths) // 2])
    return Layout(columns, tuple(f"column {i + 1}" for i in columns), first, width)
