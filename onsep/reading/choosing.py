"""Giving a table's columns their roles, by the rules in docs/data.md. What those leave open is a doubt."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..data.fields import COLUMNS, MEASURES
from . import headers
from .amounts import has_currency, is_figure
from .headers import NAMES
from .text_table import HEAD, Row
from .times import NO_TIME, is_date, is_time

Roles = dict[str, int]  # columns by role
_TELLING_ROWS = 8  # with fewer, a column may be constant or all different by chance
_CELLS_TRIED = 12
_MAX_KINDS = 50  # of event among the first rows
_OF_A_TIME = {
    name for part in ("time", "year", "quarter", "month", "week", "day", "time of day") for name in NAMES[part]
}


class Profile:
    """A column of the table's first rows."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self.name, self.key, self.cells = name.strip(), headers.key(name), cells
        self.filled = [cell for cell in cells if cell.lower() not in NO_TIME]
        self.distinct = list(dict.fromkeys(self.filled))
        self.is_id, self.is_kind = headers.is_id(name), bool(headers.KIND.search(self.key))
        self.is_document = not self.key or not {self.key, headers.stem(name)}.isdisjoint(NAMES["document"])

    @cached_property
    def dated(self) -> bool:
        return mostly([is_date(cell) for cell in self.distinct[:_CELLS_TRIED]])

    @cached_property
    def figures(self) -> bool:
        return mostly([is_figure(cell) or cell.lower() in ("true", "false") for cell in self.filled])

    @property
    def whole(self) -> bool:
        return self.figures and all(cell.removesuffix(".0").lstrip("-").isdecimal() for cell in self.filled)

    @property
    def measures(self) -> bool:
        """Whether it holds numbers that its header gives no other meaning."""
        other = self.is_id or self.is_kind or self.is_document or self.key in _OF_A_TIME or self.key in NAMES["remark"]
        return self.figures and not other

    @property
    def names(self) -> bool:
        """Whether it could name an actor or a kind of event. Numbers do so only under a header that says so."""
        constant = len(self.distinct) == 1 and _TELLING_ROWS <= len(self.cells) < HEAD - 1  # else it may be sorted
        if self.is_document or constant or self.key in NAMES["remark"] or self.key in NAMES["time"] or not self.filled:
            return False
        if self.figures:
            return (self.is_id or self.is_kind) and mostly([c.removesuffix(".0").isdecimal() for c in self.filled])
        return not self.dated and not mostly([":" in cell[1:3] and cell[0].isdecimal() for cell in self.filled])

    def describes(self, other: Profile) -> bool:
        """Whether it only says more about the other's names, as a country does about a customer."""
        if headers.stem(self.name) == headers.stem(other.name):
            return True
        telling = len(self.distinct) > 1 and _TELLING_ROWS <= 2 * len(other.distinct) <= len(self.cells)
        return telling and len(set(zip(other.cells, self.cells, strict=True))) == len(set(other.cells))


def mostly(tests: Sequence[bool]) -> bool:
    return 2 * sum(tests) > len(tests)


def profiles_of(header: Row, body: Sequence[Row]) -> list[Profile]:
    return [Profile(name, [row[i].strip() for row in body]) for i, name in enumerate(header)]


class Choice(NamedTuple):
    roles: Roles
    sure: bool  # no column that it leaves out could as well have a role


def choose(columns: Sequence[Profile], given: Mapping[str, int | None], kept: Collection[int] = ()) -> Choice:
    """The roles that are not `given`. The columns that are `kept` for other uses get one only by their headers."""
    free = ["" if i in given.values() else column.name for i, column in enumerate(columns)]
    roles = _by_headers(columns, free) | {role: column for role, column in given.items() if column is not None}
    roles = {role: column for role, column in roles.items() if given.get(role, column) is not None}
    time, sure = _time(columns, roles.get("time"))
    if time is None or (time == roles.get("time") and set(COLUMNS) <= set(roles)):
        return Choice(roles, sure)
    roles["time"] = time

    staff, client = (headers.first_of(NAMES[side], [*map(headers.stem, free)]) for side in ("staff", "client"))
    if staff is not None and client is not None and "relation" in roles and not {"subject", "object"} & set(given):
        roles |= {"subject": staff, "object": client} if roles.get("subject") == client else {}  # staff serve a client
    ends = [columns[roles[end]] for end in ("subject", "object") if end in roles]
    spare = [
        i
        for i, column in enumerate(columns)
        if i not in roles.values() and i not in kept and not any(map(column.describes, ends))
        if column.names or (column.measures and is_network(columns))
    ]
    return Choice(roles, _fill_in(roles, spare, columns, given) and sure)


def is_network(columns: Sequence[Profile]) -> bool:
    """Two columns of whole numbers beside a time are ids, unless a header speaks of a measure."""
    named = [column for column in columns if column.name]
    ids = [c for c in named if c.whole and c.key not in _OF_A_TIME and not c.dated and not c.is_document]
    return len(named) == 3 and len(ids) == 2 and not likely_measures(ids, range(2))


def _by_headers(columns: Sequence[Profile], free: Row) -> Roles:
    roles, keys = headers.find_roles(free), [*map(headers.key, free)]
    roles |= {role: keys.index(role) for role in MEASURES if role in keys}
    roles = {role: i for role, i in roles.items() if role not in MEASURES or columns[i].figures or not columns[i].cells}
    subject, client = roles.get("subject"), headers.first_of(NAMES["client"], [*map(headers.stem, free)])
    if subject is not None and client is not None and keys[subject] == "source" and len(columns[subject].distinct) == 1:
        roles["subject"] = client  # the source is a sales channel
    return roles


def _time(columns: Sequence[Profile], named: int | None) -> tuple[int | None, bool]:
    """The column that is headed as a time and holds one, or else the one of dates. Then whether there is no other."""
    if named is not None:
        column = columns[named]
        if not column.cells or column.key in NAMES["month"] or any(map(is_time, column.distinct[:_CELLS_TRIED])):
            return named, True
    dated = [i for i, column in enumerate(columns) if column.dated]
    # An id can look like Unix time.
    dated = [i for i in dated if not columns[i].figures] or [i for i in dated if not columns[i].is_id]
    likeliest = [i for i in dated if headers.START.search(columns[i].key)] or dated
    return (likeliest[0], len(likeliest) == 1) if likeliest else (named, True)


def _fill_in(roles: Roles, spare: list[int], columns: Sequence[Profile], given: Collection[str]) -> bool:
    """Spare columns with the most names become the open ends, and a last one the relation. False if more remain."""
    is_pair = sum(bool(column.name) for column in columns) == 3
    recurring = [i for i in spare if is_pair or not len(columns[i].distinct) == len(columns[i].filled) >= _TELLING_ROWS]
    open_ends = [end for end in ("subject", "object") if end not in roles and end not in given]
    ends = sorted(sorted(recurring, key=lambda i: (columns[i].is_kind, -len(columns[i].distinct)))[: len(open_ends)])
    roles |= dict(zip(open_ends, ends, strict=False))
    if "object" in roles and "subject" not in roles and not {"subject", "object"} & set(given):
        roles["subject"] = roles.pop("object")  # a single actor

    left = [i for i in recurring if i not in ends and (ends or not columns[i].is_id)]
    kinds = [i for i in left if not columns[i].is_id and len(columns[i].distinct) <= _MAX_KINDS]
    if "relation" not in roles and "relation" not in given:
        if len(left) == len(kinds) == 1 and len(columns[left[0]].filled) == len(columns[left[0]].cells):
            roles["relation"] = left.pop()
        elif headed := [i for i in kinds if columns[i].is_kind]:
            roles["relation"] = headed[0]
    # A column whose first cells all differ may still name actors who come again.
    return not left and ("subject" in roles or not spare)


def likely_measures(columns: Sequence[Profile], unused: Sequence[int]) -> Roles:
    """Of some columns of numbers, those whose headers or currency signs speak of a count and of an amount."""
    found: Roles = {}
    for role in MEASURES:
        ranks = {}
        for i in set(unused) - set(found.values()):
            priced = role == "amount" and has_currency(columns[i].filled[0])
            rank = 0 if priced else headers.measure_rank(columns[i].name, role)
            if rank is not None and (role == "amount" or columns[i].whole):
                ranks[i] = rank
        if ranks:
            found[role] = min(sorted(ranks), key=ranks.__getitem__)
    return found
