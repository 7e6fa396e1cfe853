"""Finding the subject, relation, object and time among a table's columns, and the row on which the data start."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from attrs import evolve

from ..data.cameo import Codes
from ..data.dates import NUMBER, YEARS
from ..data.fields import COLUMNS
from ..errors import InputError
from . import headers
from .cells import Row
from .delimited import COMMENT
from .layout import (
    Layout,
    Roles,
    TimeSource,
    codes_beside_roots,
    first_full,
    gdelt_time,
    listed,
    named_time,
    roles_of,
    usual_width,
    width_of,
)
from .rows import Dialect
from .times import NO_TIME, is_date, is_time

_REMEDY = "Give their names or numbers with --columns SUBJECT,RELATION,OBJECT,TIME, or SUBJECT,,OBJECT,TIME."
_FIGURE = re.compile(r"\s*([-+$€£]?[\d.,]*(e[-+]?\d+)?%?|true|false|na|nan)\s*", re.IGNORECASE)
_GDELT_ADDED = {57: 56, 58: 56, 61: 59}  # the place of DATEADDED in an export of each width


def find_layout(head: Sequence[Row], columns: Sequence[str] | None, source: str, within_a_day: bool) -> Layout:
    """`head` is the table's first rows. `columns` are the user's names or 1-based numbers for the roles."""
    if columns is None:
        found = by_common_names(head, source) or gdelt(head) or by_order(head)
    elif all(column.isdecimal() for column in columns if column):
        found = by_numbers(head, columns)
    else:
        found = by_given_names(head, columns, source)
    if found is None:
        raise _not_found(head, columns, source)
    if found.header and len(found.time.columns) == 1:
        body = head[found.first_row :]
        found = evolve(found, time=named_time(found.header, body, found.roles.time, bool(columns), within_a_day))
    return found


def _not_found(head: Sequence[Row], columns: Sequence[str] | None, source: str) -> InputError:
    wanted = ", ".join(filter(None, columns)) if columns else "subject, relation, object and time"
    return InputError(
        f"Cannot find {wanted} among the columns of {source}: {listed(head[first_full(head)])}. {_REMEDY}"
    )


def by_common_names(head: Sequence[Row], source: str) -> Layout | None:
    top, usual = first_full(head), usual_width(head)
    for number, row in enumerate(head):
        columns = headers.find_roles(row)
        roles = roles_of(columns) or (_only_three(row, columns) if number == top else None)
        # Single letters are common in data, so they make a header only in the first row.
        if roles and (not number or any(len(headers.key(row[column])) > 1 for column in roles.given)):
            layout = under_header(head, number, roles, source)
            if layout.roles.relation is None:
                _refuse_unnamed_relation(layout, head[number + 1 :], source)
            return layout
        if number and _is_data(row, usual) and _is_data(head[number - 1], usual):
            return None  # the data have begun, and a header further down would hide them
    return None


def _is_data(row: Row, usual: int) -> bool:
    return width_of(row) >= usual and any(map(is_date, row))


def _only_three(header: Row, columns: Sequence[int | None]) -> Roles | None:
    """Beside a time, two columns of unknown names are the subject and the object."""
    subject, relation, object_, time = columns
    others = [i for i, cell in enumerate(header) if cell.strip() and i != time]
    if time is None or relation is not None or len(others) != 2:
        return None
    if subject == others[1] or object_ == others[0]:
        others.reverse()
    return Roles(others[0], None, others[1], time)


def _refuse_unnamed_relation(layout: Layout, body: Sequence[Row], source: str) -> None:
    """Another column of words may be the relation under a name that is not known."""
    used = {headers.stem(layout.label(column)) for column in (*layout.roles.given, *layout.time.columns)}
    for column, name in enumerate(layout.header or ()):
        if not name.strip() or headers.stem(name) in used or headers.is_no_relation(name):
            continue
        cells = [row[column] for row in body if row[column].strip()]
        words = sum(not _FIGURE.fullmatch(cell) and not is_date(cell) for cell in cells)
        if 2 * words > len(cells) or headers.may_be_relation(name):
            subject, _, object_, time = map(layout.label, layout.roles)
            raise InputError(
                f"Cannot tell which column of {source} is the relation, if any: {listed(layout.header or [])}. "
                f'Name it, as in --columns "{subject},{name.strip()},{object_},{time}", or read the log without '
                f'one by --columns "{subject},,{object_},{time}".'
            )


def by_given_names(head: Sequence[Row], columns: Sequence[str], source: str) -> Layout | None:
    wanted = [column for column in columns if column]
    for number, row in enumerate(head):
        exact, keys = [cell.strip() for cell in row], [headers.key(cell) for cell in row]
        found = {name: _find_given(name, exact, keys) for name in wanted}
        if None not in found.values() and (roles := roles_of([found.get(column) for column in columns])):
            return under_header(head, number, roles, source)
    return None


def find_column(layout: Layout, name: str, source: str) -> int:
    """By its name or its number from 1."""
    header = layout.header or [""] * layout.width
    found = _find_given(name, [cell.strip() for cell in header], [headers.key(cell) for cell in header])
    if found is None:
        known = f"Its columns are {listed(header)}." if layout.header else "It has no header, so give a number."
        raise InputError(f"{source} has no column {name!r} to keep. {known}")
    return found


def _find_given(name: str, exact: list[str], keys: list[str]) -> int | None:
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
    if source and body and all(width_of(row) == width + 1 and row[0] == str(i) for i, row in enumerate(body, start=1)):
        # R numbers its rows in a first column that has no place in the header.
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
        return Dialect(missing=("NA", "NULL"), codes=codes)
    if {"actorname", "recipientname", "eventtype"} <= set(keys):  # POLECAT
        return Dialect(missing=("None",), lists=True, codes=codes)
    return Dialect(guarded=tuple(keys) == COLUMNS, codes=codes)


def gdelt(head: Sequence[Row]) -> Layout | None:
    width = len(head[0])
    if width not in _GDELT_ADDED or not re.fullmatch(r"\d{8}", head[0][1]):
        return None
    roles, added = Roles(6, 26, 16, 1), _GDELT_ADDED[width]
    names = {6: "Actor1Name", 26: "EventCode", 16: "Actor2Name", 1: "SQLDATE", added: "DATEADDED"}
    header = [names.get(column, "") for column in range(width)]
    return Layout(roles, gdelt_time(roles.time, added), header, 0, width, Dialect(codes=Codes.EVENTS))


def by_numbers(head: Sequence[Row], columns: Sequence[str]) -> Layout | None:
    roles = roles_of([int(column) - 1 if column else None for column in columns])
    if roles is None or not all(0 <= column < len(head[0]) for column in roles.given):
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
    """No header: subject, relation, object and time, or only three columns with no relation."""
    rows = [row for row in head if not COMMENT.match(row[0])]
    dated = [column for column in range(min(len(head[0]), 4)) if _mostly(rows, column, is_date)]
    three = usual_width(rows) == 3
    if three and 2 in dated:
        columns = ["1", "", "2", "3"]
    elif three and dated == [0]:
        columns = ["2", "", "3", "1"]
    elif three and not dated and _count_time(rows, 2) and max(map(width_of, rows)) == 3:
        columns = ["1", "", "2", "3"]
    elif len(head[0]) >= 4 and (3 in dated or not dated):
        columns = ["1", "2", "3", "4"]
    else:
        return None
    layout = by_numbers(head, columns)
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
        if len(filled) == len(roles.given) - 1 and not (below and _is_header(below[0], below[1:], roles)):
            return number
    return len(head)


def _is_header(row: Row, below: Sequence[Row], roles: Roles) -> bool:
    time = row[roles.time].strip()
    worded = any(map(str.isalpha, time)) and time.lower() not in NO_TIME and not is_time(time)
    return worded and not _recurs(row, below, [column for column in roles.given if column != roles.time])


def _recurs(row: Row, below: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether a name stands again in its column, other than in a repeat of the whole row."""
    return any(row[column] and other[column] == row[column] for other in below if other != row for column in columns)
