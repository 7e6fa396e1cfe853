"""Where a table keeps the parts of its events. A time may be spread over several columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from statistics import median_high
from typing import NamedTuple

from attrs import frozen

from ..data.cameo import ROOT_DIGITS, Codes, cameo_words
from ..data.dates import YEARS
from ..data.fields import ROLES
from ..errors import InputError
from . import headers
from .rows import Dialect
from .text_table import Column, Row, Values

_GDELT_DAILY = "20130401"  # everything earlier was added in one go, so its DATEADDED says nothing
_DAYS_A_MONTH, _PARTS_OF_A_DATE = 31, 3


class TimeSource(NamedTuple):
    """The columns of a time, and how to join the text so far with the next column's."""

    columns: tuple[int, ...]
    join: Callable[[str, str], str] = "{} {}".format
    note: str | None = None
    of_day: int | None = None  # the column with the time of day, if it has its own

    def read(self, columns: dict[int, Column]) -> Values:
        return Values.of(reduce(lambda text, part: text.combine(part, self.join), (columns[i] for i in self.columns)))


def gdelt_time(date: int, added: int) -> TimeSource:
    note = "Times are from DATEADDED, when an event was reported, so that no forecast sees a back-dated row early."
    return TimeSource((date, added), _when_reported, note)


def named_time(header: Row, body: Sequence[Row], time: int, chosen: bool) -> TimeSource:
    """The column `time`, with those that complete it. `chosen` says that the user named it."""
    keys = [headers.key(cell) for cell in header]
    hours = (keys[time].replace("date", "time"), keys[time].replace("date", "hour"), *headers.TIME_OF_DAY)
    candidates = (keys.index(name) for name in hours if name in keys and name != keys[time])
    of_day = next((column for column in candidates if _are_times_of_day(keys[column], body, column)), None)
    if keys[time] in ("sqldate", "day") and "dateadded" in keys:
        if not chosen:
            return gdelt_time(time, keys.index("dateadded"))
        note = f"{header[time]} can be a year before an event was reported. For a fair backtest, use DATEADDED."
        return TimeSource((time,), note=note)
    year, month, day = (headers.first_of(names, keys) for names in (headers.YEAR, headers.MONTH, headers.DAY))
    if year is not None and month is not None and _are_parts(body, month):
        if time == month and chosen:
            return TimeSource((year, month), _next_part)
        if time in (month, day) or (time == year and not chosen):
            if day is None:
                return TimeSource((year, month), _next_part)
            if _are_parts(body, day) and any(row[day].strip()[:1].isdecimal() for row in body):
                return TimeSource((year, month, day), _next_part, of_day=of_day)
    return TimeSource((time,), of_day=of_day)


def time_in_parts(columns: Sequence[int], body: Sequence[Row]) -> TimeSource:
    """As the user joined them: a date and its time of day, or a year, a month, a day and a time of day."""
    years = [cell for row in body if (cell := _part(row[columns[0]]))]
    is_year = 2 * sum(cell.isdecimal() and int(cell) in YEARS for cell in years) > len(years)
    in_date = _PARTS_OF_A_DATE if is_year else 1
    date, rest = columns[:in_date], columns[in_date:]
    if len(rest) > 1:
        raise InputError("A time can be joined from DATE+TIME, or from YEAR+MONTH+DAY+TIME or the first of those.")
    return TimeSource(tuple(date), _next_part, of_day=rest[0] if rest else None)


def _are_times_of_day(key: str, body: Sequence[Row], column: int) -> bool:
    cells = [cell for row in body if (cell := row[column].strip())]
    if key.endswith(("hour", "hr")) and all(cell.isdecimal() and int(cell) < 24 for cell in cells):
        return bool(cells)
    return 2 * sum(":" in cell[:3] for cell in cells) > len(cells)


def _are_parts(body: Sequence[Row], column: int) -> bool:
    """Whether a column holds small numbers or names of months, and not whole dates."""
    cells = [_part(row[column]) for row in body]
    parts = sum(cell.isalpha() or not cell or (cell.isdecimal() and int(cell) <= _DAYS_A_MONTH) for cell in cells)
    return 2 * parts >= len(cells)


def _part(text: str) -> str:
    """A year, month or day without the decimals or the exponent that a program gave it."""
    with suppress(ValueError):
        if float(text).is_integer():
            return str(int(float(text)))
    return text.strip()


def _next_part(date: str, part: str) -> str:
    date, part = _part(date), _part(part)
    if not date or not part:
        return date and f"{date}-##"
    return f"{date}-{part:0>2}"


def _when_reported(date: str, added: str) -> str:
    added = added.strip()
    return date if not added or (added.isdecimal() and added < _GDELT_DAILY) else added


class Roles(NamedTuple):
    """Column indices, in the order of ROLES."""

    subject: int | None
    relation: int | None
    object: int | None
    time: int
    count_: int | None = None  # a tuple has a method `count`
    amount: int | None = None
    id: int | None = None

    @classmethod
    def of(cls, columns: Mapping[str, int | None]) -> "Roles":
        return cls._make(columns.get(role) for role in ROLES)

    @property
    def by_role(self) -> dict[str, int]:
        return {role: column for role, column in zip(ROLES, self, strict=True) if column is not None}

    @property
    def given(self) -> list[int]:
        return list(self.by_role.values())


@frozen
class Layout:
    roles: Roles
    time: TimeSource
    header: Row | None
    first_row: int  # the rows above it are titles and the header
    width: int
    dialect: Dialect
    guessed: bool = False  # the roles come from nothing but the order of the columns

    def label(self, column: int) -> str:
        """A column as the user would call it."""
        return (self.header[column].strip() if self.header else "") or f"column {column + 1}"

    @property
    def labels(self) -> dict[str, str]:
        """By role."""
        parts = [*self.time.columns, *([] if self.time.of_day is None else [self.time.of_day])]
        labels = {role: self.label(column) for role, column in self.roles.by_role.items()}
        return labels | {"time": "+".join(map(self.label, parts))}


def width_of(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def usual_width(rows: Sequence[Row]) -> int:
    return median_high(map(width_of, rows)) if rows else 0


def first_full(head: Sequence[Row]) -> int:
    """The first row that is about as wide as the table: its header, if it has one."""
    usual = usual_width(head)
    return next(
        number for number, row in enumerate(head) if 2 * width_of(row) > usual or width_of(row) >= 5 or not usual
    )


def codes_beside_roots(body: Sequence[Row], column: int | None) -> Codes:
    """GDELT and Phoenix have no header, but put each CAMEO code's root in a column after it."""

    def root_follows(code: int, root: int) -> bool:
        if not body or code < 0 or root >= len(body[0]):
            return False
        return all(
            len(row[code]) > ROOT_DIGITS and row[code][:ROOT_DIGITS] == row[root] and row[code] in cameo_words()
            for row in body[:20]
        )

    if column is not None and (root_follows(column, column + 1) or root_follows(column, column + 2)):
        return Codes.EVENTS
    return Codes.ROOTS if column is not None and root_follows(column - 1, column) else Codes.UNKNOWN
