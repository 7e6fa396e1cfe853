"""Finding a table's header, the roles of its columns, and the row on which the data start."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from attrs import evolve

from ..data.cameo import Codes
from ..data.dates import NUMBER, YEARS
from ..data.fields import COLUMNS, ROLES
from ..errors import InputError
from . import headers
from .choosing import ColumnChoice, choice_error, choose
from .delimited import COMMENT
from .layout import (
    Layout,
    Roles,
    TimeSource,
    codes_beside_roots,
    first_full,
    gdelt_time,
    named_time,
    time_in_parts,
    usual_width,
    width_of,
)
from .rows import Dialect
from .text_table import Row
from .times import NO_TIME, is_date, is_time

Named = Mapping[str, str]  # the user's column for each role: a name, a number from 1, or nothing
EXPORT_EXTRAS = ("snapshot", "timezone", "object_kind", "sources")  # the further columns of onsep's own CSV
_GDELT_ADDED = {57: 56, 58: 56, 61: 59}  # the place of DATEADDED in an export of each width
_MOST_TITLES = 30  # rows above a header that has no well-known names


def find_layout(head: Sequence[Row], columns: Named, source: str, kept: Sequence[str] = ()) -> Layout:
    """`head` is the table's first rows. Unless the user's `columns` have the time, the other roles are sought too.

    The columns that are `kept` to cite events get a role only by their headers.
    """
    further: list[str] = []  # columns of the time
    if "+" in columns.get("time", "") and not any(columns["time"] in map(str.strip, row) for row in head):
        first, *further = columns["time"].split("+")
        columns = {**columns, "time": first.strip()}
    if "time" not in columns:
        found = by_header(head, columns, source, kept) or _without_header(head, columns, source)
    elif all(column.isdecimal() for column in columns.values() if column):
        found = by_numbers(head, columns)
    else:
        found = by_given_names(head, columns, source)
    if found is None:
        raise _not_found(head, columns, source)
    if further:
        parts = [found.roles.time, *(find_column(found, name, source) for name in further)]
        return evolve(found, time=time_in_parts(parts, head[found.first_row :]))
    if found.header and len(found.time.columns) == 1:
        time = named_time(found.header, head[found.first_row :], found.roles.time, chosen="time" in columns)
        found = evolve(found, time=time._replace(of_day=None) if time.of_day in found.roles.given else time)
    return found


def _not_found(head: Sequence[Row], columns: Named, source: str) -> ColumnChoice:
    top = first_full(head)
    headed = not any(is_time(cell) for cell in head[top])
    header, body = (head[top], head[top + 1 :]) if headed else (None, head[top:])
    unknown = [name for name in columns.values() if name and _place(name, header or [""] * len(head[0])) is None]
    cause = f"{source} has no column {unknown[0]!r}." if unknown else f"Cannot tell how to read {source}."
    return choice_error(cause, header, body, choose(header or [""] * len(head[0]), body, {}).columns)


def by_header(head: Sequence[Row], columns: Named, source: str, kept: Sequence[str] = ()) -> Layout | None:
    if (number := _header_row(head)) is None:
        return None
    header, body = head[number], head[number + 1 :]
    if _is_export(header):
        given = {role: header.index(role) if role in header else None for role in ROLES}
        given["id"] = given["id"] if "snapshot" in header else None  # another program's may be mere row numbers
    else:
        given = {}
    places = {role: _place(name, header) if name else None for role, name in columns.items()}
    if any(name and places[role] is None for role, name in columns.items()):
        return None
    if given:
        return under_header(head, number, Roles.of(given | places), source)
    # R numbers its rows in a first column that has no place in the header.
    cells = [[*row[1:], ""] for row in body] if _is_numbered(header, body) else body
    chosen, sure = choose(header, cells, places, [_place(name, header) for name in kept])
    if chosen["time"] is None:
        return None
    if not sure:
        raise choice_error(f"{source} can be read in more than one way.", header, body, chosen)
    return under_header(head, number, Roles.of(chosen), source)


def _header_row(head: Sequence[Row]) -> int | None:
    """The first row with the names of both ends and a time, or else the row of words right above the first time."""
    usual, plain = usual_width(head), None
    for number, row in enumerate(head):
        subject, _, object_, time = known = headers.find_roles(row)
        # Single letters are common in data, so they make a header only in the first row.
        telling = not number or any(len(headers.key(row[column])) > 1 for column in known if column is not None)
        if telling and None not in (subject, object_, time):
            return number
        if plain is None and number < _MOST_TITLES and 2 * width_of(row) > usual and not any(map(is_time, row)):
            below = head[number + 1 : number + 2]
            named = telling and time is not None
            dated = any(
                is_date(cell) and name.strip() for other in below for name, cell in zip(row, other, strict=True)
            )
            if (named or dated) and not _recurs(row, head[number + 1 :], range(len(row))):
                plain = number
        if number and _is_data(row, usual) and _is_data(head[number - 1], usual):
            break  # the data have begun, and a header further down would hide them
    return plain


def _is_data(row: Row, usual: int) -> bool:
    return width_of(row) >= usual and any(map(is_date, row))


def _is_export(header: Row) -> bool:
    names = header[: width_of(header)]
    return "time" in names and names == [name for name in (*ROLES, *EXPORT_EXTRAS) if name in names]


def _is_numbered(header: Row, body: Sequence[Row]) -> bool:
    width = width_of(header) + 1
    return bool(body) and all(width_of(row) == width and row[0] == str(i) for i, row in enumerate(body, start=1))


def _without_header(head: Sequence[Row], columns: Named, source: str) -> Layout | None:
    found = gdelt(head) or by_order(head)
    if found is None or not all(name.isdecimal() for name in columns.values() if name):
        return None
    given = {role: find_column(found, name, source) if name else None for role, name in columns.items()}
    guessed = {role: column for role, column in found.roles.by_role.items() if column not in given.values()}
    return evolve(found, roles=Roles.of({**guessed, **given})) if "time" in guessed else None


def by_given_names(head: Sequence[Row], columns: Named, source: str) -> Layout | None:
    for number, row in enumerate(head):
        found = {role: _place(name, row) for role, name in columns.items() if name}
        if None not in found.values():
            return under_header(head, number, Roles.of(found), source)
    return None


def find_column(layout: Layout, name: str, source: str) -> int:
    """By its name or its number from 1."""
    found = _place(name.strip(), layout.header or [""] * layout.width)
    if found is None:
        known = f"Its columns are {layout.header}." if layout.header else "It has no header, so give a number."
        raise InputError(f"{source} has no column {name!r}. {known}")
    return found


def _place(name: str, header: Row) -> int | None:
    exact = [cell.strip() for cell in header]
    keys = [headers.key(cell) for cell in header]
    if name in exact:
        return exact.index(name)
    if name.isdecimal():
        return int(name) - 1 if 1 <= int(name) <= len(keys) else None
    return keys.index(headers.key(name)) if headers.key(name) and headers.key(name) in keys else None


def under_header(head: Sequence[Row], number: int, roles: Roles, source: str | None) -> Layout:
    """`source` is None if the columns were given by number, so that their names need not be unique."""
    header, body = head[number], head[number + 1 :]
    keys = [headers.key(cell) for cell in header]
    if source and (twice := [header[i] for i in roles.given if keys[i] and keys.count(keys[i]) > 1]):
        raise InputError(f"{source} has two columns called {twice[0]!r}. Rename one, or give --columns numbers.")
    width = max(width_of(header), *(column + 1 for column in roles.given))
    if source and _is_numbered(header, body):
        header, width = ["", *header[:-1]], width + 1
        roles = Roles._make(None if column is None else column + 1 for column in roles)
    elif "feature" in keys[width - 1] and width - 1 not in roles:
        width = len(header)  # JODIE's last name stands for any number of columns
    return Layout(roles, TimeSource((roles.time,)), header, number + 1, width, _dialect(header, body, roles))


def _dialect(header: Row, body: Sequence[Row], roles: Roles) -> Dialect:
    keys = [headers.key(cell) for cell in header]
    codes = codes_beside_roots(body, roles.relation)
    if roles.relation is not None and keys[roles.relation] in headers.EVENT_CODES:
        codes = Codes.EVENTS
    elif roles.relation is not None and keys[roles.relation] in headers.ROOT_CODES:
        codes = Codes.ROOTS
    if {"sourcename", "targetname", "eventtext"} <= set(keys):  # ICEWS
        return Dialect(missing=("NA", "NULL"), codes=codes, reports=True)
    if {"actorname", "recipientname", "eventtype"} <= set(keys):  # POLECAT
        return Dialect(missing=("None",), lists=True, codes=codes, reports=True)
    return Dialect(guarded=tuple(keys) == COLUMNS or _is_export(header), codes=codes)


def gdelt(head: Sequence[Row]) -> Layout | None:
    width = len(head[0])
    if width not in _GDELT_ADDED or not re.fullmatch(r"\d{8}", head[0][1]):
        return None
    roles, added = Roles(6, 26, 16, 1), _GDELT_ADDED[width]
    names = {6: "Actor1Name", 26: "EventCode", 16: "Actor2Name", 1: "SQLDATE", added: "DATEADDED"}
    header = [names.get(column, "") for column in range(width)]
    return Layout(roles, gdelt_time(roles.time, added), header, 0, width, Dialect(codes=Codes.EVENTS, reports=True))


def by_numbers(head: Sequence[Row], columns: Named) -> Layout | None:
    roles = Roles.of({role: int(column) - 1 for role, column in columns.items() if column})
    if not all(0 <= column < len(head[0]) for column in roles.given):
        return None
    first = _first_row(head, roles)
    if first < len(head) and _is_header(head[first], head[first + 1 :], roles):
        return under_header(head, first, roles, None)
    # Where all columns are in use, one cell more means that the cells have shifted.
    usual = usual_width(head[first:])
    width = max(usual, len(roles.given)) if max(roles.given) < len(roles.given) else len(head[0])
    dialect = Dialect(codes=codes_beside_roots(head[first:], roles.relation))
    return Layout(roles, TimeSource((roles.time,)), None, first, width, dialect)


def by_order(head: Sequence[Row]) -> Layout | None:
    """No header: subject, relation, object and time. Three columns have no relation, and two no object either."""
    rows = [row for row in head if not COMMENT.match(row[0])]
    dated = [column for column in range(min(len(head[0]), 4)) if _mostly(rows, column, is_date)]
    three = usual_width(rows) == 3
    if usual_width(rows) < 3 and len(dated) == 1:
        columns = [str(2 - dated[0]) * (usual_width(rows) == 2), "", "", str(dated[0] + 1)]
    elif three and 2 in dated:
        columns = ["1", "", "2", "3"]
    elif three and dated == [0]:
        columns = ["2", "", "3", "1"]
    elif three and not dated and _count_time(rows, 2) and max(map(width_of, rows)) == 3:
        columns = ["1", "", "2", "3"]
    elif len(head[0]) >= 4 and (3 in dated or not dated):
        columns = ["1", "2", "3", "4"]
    else:
        return None
    layout = by_numbers(head, dict(zip(COLUMNS, columns, strict=True)))
    # Words above the first time may be a header in another order, so they are not guessed at.
    if layout is None or layout.header:
        return None
    first_timed = next((row for row in head[layout.first_row :] if is_time(row[layout.roles.time])), None)
    if first_timed is None or not all(re.fullmatch(r"\s*-?\d*\s*", cell) for cell in first_timed[4:]):
        return None
    return evolve(layout, guessed=True)


def _mostly(rows: Sequence[Row], column: int, test: Callable[[str], bool]) -> bool:
    cells = [row[column] for row in rows if row[column].strip().lower() not in NO_TIME]
    return 2 * sum(map(test, cells)) > len(cells)


def _count_time(rows: Sequence[Row], column: int) -> bool:
    """Whether plain numbers are years or mostly in order, as times are and the ids of undated triples are not."""
    numbers = [int(found[1]) for row in rows if (found := NUMBER.fullmatch(row[column].strip()))]
    if 2 * len(numbers) <= len(rows):
        return False
    rises = sum(a < b for a, b in pairwise(numbers))
    falls = sum(a > b for a, b in pairwise(numbers))
    return all(number in YEARS for number in numbers) or 10 * min(rises, falls) <= max(rises, falls)


def _first_row(head: Sequence[Row], roles: Roles) -> int:
    """The first row that is no title or comment. A row that only lacks its time is a row to account for."""
    for number, row in enumerate(head):
        below = head[number + 1 :]
        if COMMENT.match(row[0]) and not _is_header(row, below, roles):
            continue
        filled = [column for column in roles.given if row[column].strip()]
        if len(filled) == len(roles.given) or _recurs(row, below, filled):
            return number
        # A title with commas in it has several cells too, but stands above a header.
        if filled and len(filled) == len(roles.given) - 1 and not (below and _is_header(below[0], below[1:], roles)):
            return number
    return len(head)


def _is_header(row: Row, below: Sequence[Row], roles: Roles) -> bool:
    time = row[roles.time].strip()
    worded = any(map(str.isalpha, time)) and time.lower() not in NO_TIME and not is_time(time)
    return worded and not _recurs(row, below, [column for column in roles.given if column != roles.time])


def _recurs(row: Row, below: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether a name stands again in its column, other than in a repeat of the whole row."""
    return any(row[column] and other[column] == row[column] for other in below if other != row for column in columns)
