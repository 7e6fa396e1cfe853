"""Giving a table's columns their roles, by their headers and by what their cells hold."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..data.fields import COLUMNS, MEASURES, ROLES
from ..errors import InputError
from . import headers
from .amounts import has_currency, is_figure
from .layout import named_time
from .text_table import HEAD, Row
from .times import NO_TIME, is_date, is_time

Chosen = dict[str, int | None]  # columns by role
_TELLING_ROWS = 8  # with fewer, a column may be constant or all different by chance
_CELLS_TRIED = 12
_MOST_KINDS = 50  # of event among the first rows
_LISTED_COLUMNS, _SAMPLE_WIDTH = 80, 40
_SERIES = {"subject": "uniqueid", "time": "ds", "count": "y"}  # as forecasting libraries head their tables


class ColumnChoice(InputError):
    """The columns could be read in several ways. `suggestion` is the likeliest, as `--columns` takes it."""

    def __init__(self, message: str, suggestion: str | None = None) -> None:
        super().__init__(message)
        self.suggestion = suggestion


class _Profile:
    """A column of the table's first rows."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self.name, self.cells = name.strip(), cells
        self.filled = [cell for cell in cells if cell.lower() not in NO_TIME]
        self.distinct = list(dict.fromkeys(self.filled))

    @cached_property
    def dated(self) -> bool:
        return self._mostly([is_date(cell) for cell in self.distinct[:_CELLS_TRIED]])

    @cached_property
    def timed(self) -> bool:
        return any(map(is_time, self.distinct[:_CELLS_TRIED]))

    @cached_property
    def figures(self) -> bool:
        return self._mostly([is_figure(cell) or cell.lower() in ("true", "false") for cell in self.filled])

    @property
    def whole(self) -> bool:
        return self._mostly([cell.removesuffix(".0").isdecimal() for cell in self.filled])

    @property
    def words(self) -> bool:
        clock_times = self._mostly([":" in cell[1:3] and cell[0].isdecimal() for cell in self.filled])
        return bool(self.filled) and not self.figures and not clock_times and not self.dated

    @property
    def all_different(self) -> bool:
        return len(self.distinct) == len(self.filled) >= _TELLING_ROWS

    @property
    def constant(self) -> bool:
        """A longer table may only be sorted by it."""
        return len(self.distinct) == 1 and _TELLING_ROWS <= len(self.cells) < HEAD - 1

    @property
    def is_measure(self) -> bool:
        named = any(headers.measure_rank(self.name, role) is not None for role in MEASURES)
        return self.figures and named and not headers.is_id(self.name)

    def describes(self, other: "_Profile") -> bool:
        """Whether it only says more about the other's names, as a country does about a customer."""
        if headers.stem(self.name) == headers.stem(other.name):
            return True
        telling = len(self.distinct) > 1 and _TELLING_ROWS <= 2 * len(other.distinct) <= len(self.cells)
        return telling and len(set(zip(other.cells, self.cells, strict=True))) == len(set(other.cells))

    @staticmethod
    def _mostly(tests: list[bool]) -> bool:
        return 2 * sum(tests) > len(tests)


class Choice(NamedTuple):
    columns: Chosen
    sure: bool


def choose(
    header: Row, body: Sequence[Row], given: Mapping[str, int | None], kept: Sequence[int | None] = ()
) -> Choice:
    """The roles that are not `given`. It is sure unless a column that it leaves out could as well have one."""
    profiles = _profiles(header, body)
    keys = [headers.key(cell) for cell in header]
    if set(_SERIES.values()) <= set(keys) and not given:
        return Choice({role: keys.index(name) for role, name in _SERIES.items()}, sure=True)
    free = ["" if i in given.values() else cell for i, cell in enumerate(header)]
    chosen: Chosen = dict(zip(COLUMNS, headers.find_roles(free), strict=True))
    chosen |= {role: keys.index(role) for role in MEASURES if role in keys and free[keys.index(role)]}
    chosen = {
        role: i for role, i in chosen.items() if role not in MEASURES or i is None or profiles[i].figures or not body
    }
    if (
        (subject := chosen["subject"]) is not None
        and keys[subject] == "source"
        and len(profiles[subject].distinct) == 1
    ):
        chosen["subject"] = client if (client := headers.client(free)) is not None else subject  # a sales channel
    chosen |= given
    named, sure = None not in (chosen[role] for role in COLUMNS), True
    if (time := chosen["time"]) is None or (body and not profiles[time].timed and keys[time] not in headers.MONTH):
        chosen["time"], sure = _time_by_cells(profiles, time)
        named = named and chosen["time"] == time
    if named or chosen["time"] is None:
        return Choice(chosen, named)

    staff, client = headers.staff_and_client(free)
    is_process = chosen["relation"] is not None and None not in (staff, client)  # staff do something for a client
    if is_process and not {"subject", "object"} & set(given) and chosen["subject"] == client:
        chosen |= {"subject": staff, "object": client}
    spare = [i for i in _spare(profiles, chosen) if i not in kept]
    return Choice(chosen, _fill_in(chosen, spare, profiles, given) and sure)


def _profiles(header: Row, body: Sequence[Row]) -> list[_Profile]:
    return [_Profile(name, [row[i].strip() for row in body]) for i, name in enumerate(header)]


def _time_by_cells(profiles: list[_Profile], named: int | None) -> tuple[int | None, bool]:
    """The column of dates, and whether there is no other to choose."""
    dated = [i for i, column in enumerate(profiles) if column.dated]
    # An id can look like Unix time.
    dated = [i for i in dated if not profiles[i].figures] or [i for i in dated if not headers.is_id(profiles[i].name)]
    likeliest = [i for i in dated if headers.is_start(profiles[i].name)] or dated
    return (likeliest[0], len(likeliest) == 1) if likeliest else (named, True)


def _spare(profiles: list[_Profile], chosen: Chosen) -> list[int]:
    """The columns without a role that could name an actor or a kind of event."""
    ends = [profiles[i] for role in ("subject", "object") if (i := chosen[role]) is not None]
    others = [i for i, column in enumerate(profiles) if column.name and i != chosen["time"]]
    spare = []
    for i in others:
        column = profiles[i]
        if i in chosen.values() or headers.is_document(column.name) or column.is_measure or column.constant:
            continue
        # Whole numbers beside a time and one more column are a network's ids.
        numbered = headers.is_id(column.name) or headers.may_be_relation(column.name) or len(others) == 2
        free_text = headers.is_no_relation(column.name) and not headers.is_id(column.name)
        if not free_text and (column.words or (numbered and column.whole)) and not any(map(column.describes, ends)):
            spare.append(i)
    return spare


def _fill_in(chosen: Chosen, spare: list[int], profiles: list[_Profile], given: Mapping[str, int | None]) -> bool:
    """Give spare columns the roles that are still open. Returns whether that left no choice."""
    is_pair = sum(bool(column.name) for column in profiles) == 3
    usable = [i for i in spare if is_pair or not profiles[i].all_different]
    kinds = [i for i in usable if not headers.is_id(profiles[i].name) and len(profiles[i].distinct) <= _MOST_KINDS]
    relation_is_open = chosen["relation"] is None and "relation" not in given
    open_ends = [role for role in ("subject", "object") if chosen[role] is None and role not in given]
    by_variety = sorted(usable, key=lambda i: (headers.may_be_relation(profiles[i].name), -len(profiles[i].distinct)))
    ends = sorted(by_variety[: len(open_ends)])
    chosen |= dict(zip(open_ends, ends, strict=False))
    if chosen["subject"] is None and not {"subject", "object"} & set(given):
        chosen["subject"], chosen["object"] = chosen["object"], None  # a single actor

    left = [i for i in usable if i not in ends and (ends or not headers.is_id(profiles[i].name))]
    kinds = [i for i in kinds if i in left and relation_is_open]
    if (
        len(left) == len(kinds) == 1
        and profiles[kinds[0]].filled
        and len(profiles[kinds[0]].filled) == len(profiles[0].cells)
    ):
        chosen["relation"] = kinds[0]
        return True
    if relation_is_open:
        chosen["relation"] = next((i for i in kinds if headers.may_be_relation(profiles[i].name)), None)
    # A column whose first cells all differ may still name actors who come again.
    return not left and (chosen["subject"] is not None or not spare)


def choice_error(cause: str, header: Row | None, body: Sequence[Row], chosen: Chosen | None) -> ColumnChoice:
    """It shows each column with a sample value, and the likeliest reading."""
    header = header or [""] * len(body[0])
    lines = [f"{cause} The columns are:"]
    for number, column in enumerate(_profiles(header, body)[:_LISTED_COLUMNS], start=1):
        if column.name or column.filled:
            sample = repr(column.filled[0][:_SAMPLE_WIDTH]) if column.filled else "(empty)"
            lines.append(f"  {number:>2}  {repr(column.name[:_SAMPLE_WIDTH])[1:-1]:<24}  {sample}")
    if len(header) > _LISTED_COLUMNS:
        lines.append(f"  and {len(header) - _LISTED_COLUMNS:,} more")
    lines.append(f"Give them roles, by name or by number. The roles are {', '.join(ROLES)}, and only time is needed.")
    if not chosen or chosen.get("time") is None:
        return ColumnChoice("\n".join([*lines, "For example: --columns subject=1,time=2"]))
    columns = {role: [i] for role in ROLES if (i := chosen.get(role)) is not None}
    if len(parts := named_time(header, body, columns["time"][0], chosen=True).columns) > 1:
        columns["time"] = list(parts)
    suggestion = ",".join(f"{role}={'+'.join(spelled(header, i) for i in own)}" for role, own in columns.items())
    return ColumnChoice(
        "\n".join([*lines, f"The likeliest reading is --columns {shlex.quote(suggestion)}"]), suggestion
    )


def spelled(header: Row, column: int) -> str:
    """A column as `--columns` takes it."""
    name = header[column].strip()
    plain = name.isprintable() and not set(name) & set(",='") and not name.isdecimal()
    return name if name and plain and header.count(header[column]) == 1 else str(column + 1)


def unused_measures(header: Row, body: Sequence[Row], used: Mapping[str, int]) -> list[str]:
    """Notes on the columns that look like a count or an amount, where the log has none."""
    notes, taken = [], set(used.values())
    effects = {"count": "each row counts as one event", "amount": "no amounts are forecast"}
    for role in (role for role in MEASURES if role not in used):
        ranks: dict[int, int] = {}
        for i, name in enumerate(header):
            rank = headers.measure_rank(name, role)
            if rank is None and role == "amount" and body and has_currency(body[0][i].strip()):
                rank = 0
            if rank is not None and i not in taken and not headers.is_id(name):
                column = _Profile(name, [row[i].strip() for row in body])
                ranks |= {i: rank} if column.figures and (role == "amount" or column.whole) else {}
        if not ranks and role == "count":
            ranks = dict.fromkeys(_only_whole_numbers(header, body, taken), 0)
        if ranks:
            taken.add(best := min(ranks, key=ranks.__getitem__))
            notes.append(
                f"{header[best].strip()} looks like {'a count' if role == 'count' else 'an amount'}, but is not used, "
                f"so {effects[role]}. To use it, give --columns {shlex.quote(f'{role}={spelled(header, best)}')}"
                ", beside any other roles."
            )
    return notes


def _only_whole_numbers(header: Row, body: Sequence[Row], taken: set[int]) -> list[int]:
    """A table's one spare column of figures may be a count under any name, such as "births"."""
    of_time = (*headers.YEAR, *headers.MONTH, *headers.DAY, *headers.TIME_OF_DAY)
    spare = {
        i: column
        for i, column in enumerate(_profiles(header, body))
        if i not in taken and column.figures and headers.key(column.name) not in of_time
        if not headers.is_id(column.name) and not headers.is_document(column.name)
    }
    if len(spare) > 1:
        return []
    return [
        i
        for i, column in spare.items()
        if column.whole and len(column.distinct) >= _TELLING_ROWS and not column.dated
        if headers.measure_rank(column.name, "amount") is None
    ]
