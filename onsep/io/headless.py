"""The layout of a table whose columns are known by their place."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from attrs import evolve

from ..data.cameo import Codes
from ..data.numerals import NUMBER, YEARS
from ..data.rows import Dialect
from ..data.times import NO_TIME, is_date, is_time
from .delimited import COMMENT
from .headed import under_header
from .layout import Layout, Roles, codes_beside_roots, roles_of, usual_width, width_of
from .sheets import Row
from .time_columns import TimeSource, gdelt_time

_GDELT_ADDED = {57: 56, 58: 56, 61: 59}  # the place of DATEADDED in an export of each width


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
