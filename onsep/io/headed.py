"""The layout of a table from the names in its header."""

import re
from collections.abc import Sequence

from ..data.cameo import Codes
from ..data.rows import Dialect
from ..data.times import is_date
from ..errors import InputError
from . import headers
from .layout import Layout, Roles, codes_beside_roots, first_full, listed, roles_of, usual_width, width_of
from .sheets import Row
from .time_columns import TimeSource

_FIGURE = re.compile(r"\s*([-+$€£]?[\d.,]*(e[-+]?\d+)?%?|true|false|na|nan)\s*", re.IGNORECASE)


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
    return Dialect(guarded=keys == ["subject", "relation", "object", "time"], codes=codes)
