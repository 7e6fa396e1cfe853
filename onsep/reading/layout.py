"""Where a table keeps the parts of its events: its header, its first row of data, and the roles of its columns."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from statistics import median_high

from attrs import evolve, frozen

from ..data.cameo import ROOT_DIGITS, Codes, cameo_words
from ..data.dates import NUMBER, YEARS
from ..data.fields import FIELDS, MEASURES, ROLES
from ..errors import InputError
from . import headers
from .choosing import Profile, Roles, choose, profiles_of
from .delimited import COMMENT
from .formats import STAGE, VALUE, Dialect, find_format, gdelt_header
from .text_table import Row
from .time_columns import TimeSource, completed, joined_by_user
from .times import NO_TIME, is_date, is_time

Named = Mapping[str, str]  # the user's column for each role: a name, a number from 1, or nothing
_MAX_TITLES = 30  # rows above a header that has no well-known names
_LISTED_COLUMNS, _SAMPLE_WIDTH = 30, 40


class ColumnChoice(InputError):
    """It shows each column with a sample. `options` are the likeliest reading, as the command line takes it."""

    def __init__(self, cause: str, columns: Sequence[Profile], options: Sequence[str] = ()) -> None:
        lines = [f"{cause} The columns are:"]
        for number, column in enumerate(columns[:_LISTED_COLUMNS], start=1):
            if column.name or column.filled:
                sample = repr(column.filled[0][:_SAMPLE_WIDTH]) if column.filled else "(empty)"
                lines.append(f"  {number:>2}  {repr(column.name[:_SAMPLE_WIDTH])[1:-1]:<24}  {sample}")
        if len(columns) > _LISTED_COLUMNS:
            lines.append(f"  and {len(columns) - _LISTED_COLUMNS:,} more")
        lines.append(f"The roles that --columns gives are {', '.join(ROLES)}, and only time is needed.")
        lines += [f"The likeliest reading is {shlex.join(options)}"] if options else []
        super().__init__("\n".join(lines))
        self.options = options


@frozen
class Layout:
    columns: Sequence[Profile]
    roles: Roles
    time: TimeSource
    first_row: int  # the rows above it are titles and the header
    width: int
    dialect: Dialect
    headed: bool
    sure: bool = True  # no other reading is as likely
    guessed: bool = False  # the roles come from nothing but the order of the columns
    unheaded: tuple[int, ...] = ()  # columns of names that neither the user nor a header vouches for
    wide: tuple[int, ...] = ()  # columns of figures, whose headers are times or names
    wide_role: str = ""  # of those headers

    def label(self, column: int) -> str:
        """A column as the user would call it."""
        return self.columns[column].name or f"column {column + 1}"

    @property
    def labels(self) -> dict[str, str]:
        """By role."""
        labels = {role: self.label(column) for role, column in self.roles.items()}
        labels["time"] = "+".join(map(self.label, self.time.all_columns))
        labels |= {self.wide_role: "headers", VALUE: "cells"} if self.wide else {}
        return {role: labels[role] for role in (*ROLES, VALUE) if role in labels}

    @property
    def unused_numbers(self) -> list[int]:
        """Numbers that were taken for names by no more than their place are among them."""
        used = {*self.time.all_columns, *self.wide, *self.roles.values()}.difference(self.unheaded)
        numbers = (
            i for i, column in enumerate(self.columns) if column.measures or (column.figures and not self.headed)
        )
        return [i for i in numbers if i not in used and len(self.columns[i].distinct) > 1]

    def option(self, roles: Mapping[str, int | None]) -> list[str]:
        """These roles and the time, as the command line takes them."""
        spelled = {role: "" if i is None else self._spelled(i) for role, i in roles.items()}
        spelled["time"] = "+".join(map(self._spelled, self.time.all_columns))
        if self.wide_role == "time":  # the other roles are then sought unless they are ruled out
            spelled = {field: spelled.get(field, "") for field in FIELDS}
        return ["--columns", ",".join(f"{role}={spelled[role]}" for role in ROLES if role in spelled)]

    def _spelled(self, column: int) -> str:
        name, key = self.columns[column].name, self.columns[column].key
        plain = name.isprintable() and not set(name) & set(",='+") and not name.isdecimal()
        return name if key and plain and sum(other.key == key for other in self.columns) == 1 else str(column + 1)


def find_layout(head: Sequence[Row], asked: Named, source: str, kept: Sequence[str] = (), wide: bool = False) -> Layout:
    """`head` is the table's first rows. Unless the user has `asked` for the time, the other roles are sought too."""
    further: list[str] = []  # columns of the time
    if "+" in asked.get("time", "") and not any(asked["time"] in map(str.strip, row) for row in head):
        first, *further = map(str.strip, asked["time"].split("+"))
        asked = {**asked, "time": first}
    header, first_row, by_order = _find_header(head, asked, source, wide)
    body = head[first_row:]
    if header and _is_numbered(header, body):  # R numbers its rows in a first column that has no place in the header
        header = ["", *header[:-1]]
    known, columns = find_format(header or []), profiles_of(header or [""] * len(head[0]), body)
    exactly = "time" in asked or not header
    # A format's measure gives way to the user's.
    by_format = {r: n for r, n in known.columns.items() if r != VALUE or not {*asked} & {*MEASURES}}
    named = ({STAGE: by_format.get(STAGE, "")} if exactly else by_format) | dict(asked)
    given = {role: find_column(columns, name, source) if name else None for role, name in named.items()}
    by_order = {role: column for role, column in by_order.items() if column not in given.values()}
    exactly = exactly or "time" in given
    across = _across(columns, given) if wide else []
    by_date = bool(across) and _heads_times(columns, across)
    if exactly:
        roles, sure = {role: i for role, i in {**by_order, **given}.items() if i is not None}, True
    else:
        taken = [*across, *(find_column(columns, name, source) for name in kept)]
        # With a column for each date, a name stands in one row, but in many events.
        shown = [Profile(c.name or "names", c.cells * 2) for c in columns] if by_date else columns
        shown = [Profile("", []) if i in across else column for i, column in enumerate(shown)]
        roles, sure = choose(shown, given | ({"time": across[0]} if by_date else {}), taken)
    if "time" not in roles:
        raise _not_understood(columns, source)

    if further:
        time = joined_by_user(columns, [roles["time"], *(find_column(columns, name, source) for name in further)])
    else:
        time = completed(columns, roles["time"], chosen="time" in asked)
        time = time._replace(of_day=None) if time.of_day in roles.values() else time
    # The parts of a time name nothing, and the user may want an activity's stages apart.
    roles = {role: i for role, i in roles.items() if role == "time" or role in asked or i not in time.all_columns}
    roles = {role: i for role, i in roles.items() if role != STAGE or list(roles.values()).count(i) == 1}
    _refuse_namesakes(columns, [i for role, i in roles.items() if not asked.get(role, "").isdecimal()], source)
    dialect = evolve(known.dialect, codes=_codes(columns, roles.get("relation")))
    width = _width(header, body, len(head[0]), roles.values())
    vouched = {*given.values(), *headers.find_roles(header or []).values()}
    unheaded = tuple(i for role, i in roles.items() if role in FIELDS and i not in vouched)
    layout = Layout(columns, roles, time, first_row, width, dialect, bool(header), sure, bool(by_order), unheaded)
    return _widened(layout, [i for i in across if by_date or i not in time.all_columns], source) if wide else layout


def find_column(columns: Sequence[Profile], name: str, source: str) -> int:
    """By its name or its number from 1."""
    if (found := _place(name, [column.name for column in columns])) is None:
        raise ColumnChoice(f"{source} has no column {name!r}.", columns)
    return found


def _place(name: str, header: Row) -> int | None:
    exact, keys = [cell.strip() for cell in header], [headers.key(cell) for cell in header]
    if name in exact:
        return exact.index(name)
    if name.isdecimal():
        return int(name) - 1 if 1 <= int(name) <= len(keys) else None
    return keys.index(headers.key(name)) if headers.key(name) and headers.key(name) in keys else None


def _find_header(head: Sequence[Row], asked: Named, source: str, wide: bool) -> tuple[Row | None, int, Roles]:
    """The header, the first row of data, and the roles that a table without a header has by its order."""
    if header := gdelt_header(head[0]):
        return header, 0, {}
    names = [name for name in asked.values() if name and not name.isdecimal()]
    if "time" in asked and not names and not wide:
        places = {role: int(number) - 1 for role, number in asked.items() if number}
        if all(0 <= column < len(head[0]) for column in places.values()):
            return *_above_data(head, places), {}
    elif "time" in asked and names:
        for number, row in enumerate(head):
            if all(_place(name, row) is not None for name in names):
                return row, number + 1, {}
    elif (found := _header_row(head)) is not None:
        return head[found], found + 1, {}
    elif not wide and (order := _roles_by_order(head)):
        header, first_row = _above_data(head, order)
        timed = next((row for row in head[first_row:] if is_time(row[order["time"]])), None)
        # Words above the first time may be a header in another order, so they are not guessed at.
        if not header and timed and all(re.fullmatch(r"\s*-?\d*\s*", cell) for cell in timed[4:]):
            return None, first_row, order
    usual = _usual_width(head)
    top = next(number for number, row in enumerate(head) if 2 * _width_of(row) > usual or not usual)
    times = sum(map(is_time, head[top]))
    if wide or not times or times > max(2, sum(is_date(cell) or cell[:4].isalpha() for cell in head[-1])):
        return head[top], top + 1, {}
    raise _not_understood(profiles_of([""] * len(head[0]), head[top:]), source)


def _not_understood(columns: Sequence[Profile], source: str) -> ColumnChoice:
    if sum(_is_a_date_or_year(column.name) for column in columns) > 2:
        return ColumnChoice(f"{source} has a column for each date.", columns[:4], ["--wide"])
    return ColumnChoice(
        f"Cannot tell how to read {source}. Name its columns, as in --columns subject=1,time=2.", columns
    )


def _header_row(head: Sequence[Row]) -> int | None:
    """The first row with the names of both ends and a time, or else the row of words right above the first time."""
    usual, plain = _usual_width(head), None
    for number, row in enumerate(head):
        known, below = headers.find_roles(row), head[number + 1 :]
        # Single letters are common in data, so they make a header only in the first row.
        telling = not number or any(len(headers.key(row[column])) > 1 for column in known.values())
        if telling and {"subject", "object", "time"} <= set(known):
            return number
        if plain is None and number < _MAX_TITLES and 2 * _width_of(row) > usual and not any(map(is_time, row)):
            dated = bool(below) and any(
                is_date(cell) and name.strip() for name, cell in zip(row, below[0], strict=True)
            )
            if (dated or (telling and "time" in known)) and not _recurs(row, below, range(len(row))):
                plain = number
        if number and all(_width_of(data) >= usual and any(map(is_date, data)) for data in (row, head[number - 1])):
            break  # the data have begun, and a header further down would hide them
    return plain


def _roles_by_order(head: Sequence[Row]) -> Roles | None:
    """No header: subject, relation, object and time. Three columns have no relation, and two no object either."""
    rows = [row for row in head if not COMMENT.match(row[0])]
    width, columns = _usual_width(rows), profiles_of([""] * min(len(head[0]), 4), rows)
    dated = [i for i, column in enumerate(columns) if column.dated]
    if width < 3 and len(dated) == 1:
        return {"time": dated[0]} | ({"subject": 1 - dated[0]} if width == 2 else {})
    if width == 3 and (2 in dated or (not dated and _counts_time(columns[2]) and max(map(_width_of, rows)) == 3)):
        return {"subject": 0, "object": 1, "time": 2}
    if width == 3 and dated == [0]:
        return {"subject": 1, "object": 2, "time": 0}
    return {"subject": 0, "relation": 1, "object": 2, "time": 3} if columns[3:] and (3 in dated or not dated) else None


def _counts_time(column: Profile) -> bool:
    """Whether plain numbers are years or mostly in order, as times are and the ids of undated triples are not."""
    numbers = [int(found[1]) for cell in column.cells if (found := NUMBER.fullmatch(cell))]
    rises, falls = sum(a < b for a, b in pairwise(numbers)), sum(a > b for a, b in pairwise(numbers))
    in_order = all(number in YEARS for number in numbers) or 10 * min(rises, falls) <= max(rises, falls)
    return 2 * len(numbers) > len(column.cells) and in_order


def _above_data(head: Sequence[Row], roles: Roles) -> tuple[Row | None, int]:
    """Any header, and the first row of data. A row that only lacks its time is data, to be accounted for."""

    def is_header(number: int) -> bool:
        time = head[number][roles["time"]].strip() if number < len(head) else ""
        worded = any(map(str.isalpha, time)) and time.lower() not in NO_TIME and not is_time(time)
        return worded and not _recurs(head[number], head[number + 1 :], set(roles.values()) - {roles["time"]})

    for number, row in enumerate(head):
        filled = [column for column in roles.values() if row[column].strip()]
        # A title with commas in it has several cells too, but stands above a header.
        nearly = bool(filled) and len(filled) == len(roles) - 1 and not is_header(number + 1)
        if len(filled) == len(roles) or nearly or _recurs(row, head[number + 1 :], filled):
            if is_header(number):
                return row, number + 1
            if not COMMENT.match(row[0]):
                return None, number
    return None, len(head)


def _recurs(row: Row, below: Sequence[Row], columns: Collection[int]) -> bool:
    """Whether a name stands again in its column, other than in a repeat of the whole row."""
    return any(row[column] and other[column] == row[column] for other in below if other != row for column in columns)


def _is_numbered(header: Row, body: Sequence[Row]) -> bool:
    width = _width_of(header) + 1
    return bool(body) and all(_width_of(row) == width and row[0] == str(i) for i, row in enumerate(body, start=1))


def _width_of(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _usual_width(rows: Sequence[Row]) -> int:
    return median_high(map(_width_of, rows)) if rows else 0


def _width(header: Row | None, body: Sequence[Row], longest: int, used: Collection[int]) -> int:
    """A row with text past so many cells has shifted."""
    if not header:
        return max(_usual_width(body), len(used)) if max(used) < len(used) else longest
    width = max(_width_of(header), max(used) + 1)
    is_open = "feature" in headers.key(header[width - 1]) and width - 1 not in used  # as JODIE's last name is
    return longest if is_open or not header[0] + header[-1] else width


def _refuse_namesakes(columns: Sequence[Profile], used: Sequence[int], source: str) -> None:
    keys = [column.key for column in columns]
    if twice := [columns[i].name for i in used if keys[i] and keys.count(keys[i]) > 1]:
        raise InputError(f"{source} has two columns called {twice[0]!r}. Rename one, or give --columns numbers.")


def _codes(columns: Sequence[Profile], relation: int | None) -> Codes:
    """Whether the relations are CAMEO's codes. Files without a header put each code's root in a column after it."""

    def root_follows(code: int, root: int) -> bool:
        pairs = [*zip(columns[code].cells, columns[root].cells, strict=True)] if code >= 0 and columns[root:] else []
        return bool(pairs) and all(c[:ROOT_DIGITS] == r != c and c in cameo_words() for c, r in pairs[:20])

    if relation is None:
        return Codes.UNKNOWN
    if columns[relation].key in headers.NAMES["root code"]:
        return Codes.ROOTS
    if columns[relation].key in headers.NAMES["event code"] or any(
        root_follows(relation, relation + n) for n in (1, 2)
    ):
        return Codes.EVENTS
    return Codes.ROOTS if root_follows(relation - 1, relation) else Codes.UNKNOWN


def _is_a_date_or_year(name: str) -> bool:
    return is_date(name) or (name.isdecimal() and (int(name) in YEARS or (len(name) == 6 and int(name[:4]) in YEARS)))


def _heads_times(columns: Sequence[Profile], across: Sequence[int]) -> bool:
    return all(_is_a_date_or_year(columns[i].name) for i in across)


def _across(columns: Sequence[Profile], given: Mapping[str, int | None]) -> list[int]:
    """The columns of a wide table's figures: those headed by dates, or else all that hold numbers and no time."""
    free = [i for i, column in enumerate(columns) if column.key and i not in given.values()]
    dated = [i for i in free if _is_a_date_or_year(columns[i].name)]
    if dated and "time" not in given and not any(column.dated and not column.figures for column in columns):
        return dated
    time = choose(columns, given).roles.get("time")
    return [i for i in free if i != time and columns[i].key != "id" and (columns[i].figures or not columns[i].filled)]


def _widened(layout: Layout, across: Sequence[int], source: str) -> Layout:
    by_date = layout.roles["time"] in across
    open_fields = [field for field in ("subject", "object", "relation") if field not in layout.roles]
    if not across or not (by_date or open_fields) or {*layout.roles} & {*MEASURES, VALUE, "id"}:
        raise InputError(
            f"With --wide, {source} needs columns of numbers that are headed by names or by dates, and --columns can "
            "name only its time and its names."
        )
    subject = layout.columns[layout.roles["subject"]] if by_date and "subject" in layout.roles else None
    if subject and len(subject.distinct) == len(subject.cells):  # each series has its own name, which says all
        roles = {role: i for role, i in layout.roles.items() if role == "subject" or i not in layout.unheaded}
        layout = evolve(layout, roles=roles, sure=True)
    return evolve(layout, wide=tuple(across), wide_role="time" if by_date else open_fields[0])
