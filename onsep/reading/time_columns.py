"""A time that is spread over several columns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from ..data.dates import YEARS
from ..errors import InputError
from . import headers
from .choosing import Profile, mostly
from .headers import NAMES
from .text_table import Column, Values

_GDELT_DAILY = "20130401"  # everything earlier was added in one go, so its DATEADDED says nothing
_WEEKS_A_YEAR, _PARTS_OF_A_DATE = 53, 3


class TimeSource(NamedTuple):
    """The columns of a time, and how to join the text so far with the next column's."""

    columns: tuple[int, ...]
    join: Callable[[str, str], str] = "{} {}".format
    note: str | None = None
    of_day: int | None = None  # the column with the time of day, if it has its own

    @property
    def all_columns(self) -> tuple[int, ...]:
        return self.columns if self.of_day is None else (*self.columns, self.of_day)

    def read(self, columns: dict[int, Column]) -> Values:
        return Values.of(reduce(lambda text, part: text.combine(part, self.join), (columns[i] for i in self.columns)))


def completed(columns: Sequence[Profile], time: int, chosen: bool) -> TimeSource:
    """The column `time`, with those that complete it. `chosen` says that the user named it."""
    keys = [column.key for column in columns]
    if keys[time] in ("sqldate", "day") and "dateadded" in keys:
        if chosen:
            note = (
                f"{columns[time].name} can be a year before an event was reported. For a fair backtest, use DATEADDED."
            )
            return TimeSource((time,), note=note)
        note = "Times are from DATEADDED, when an event was reported, so that no forecast sees a back-dated row early."
        return TimeSource((time, keys.index("dateadded")), _when_reported, note)
    hours = (keys[time].replace("date", "time"), keys[time].replace("date", "hour"), *NAMES["time of day"])
    candidates = (keys.index(name) for name in hours if name in keys and name != keys[time])
    of_day = next((i for i in candidates if _are_times_of_day(columns[i])), None)

    year = headers.first_of(NAMES["year"], keys)
    found = {part: headers.first_of(NAMES[part], keys) for part in ("quarter", "month", "week", "day")}
    at = {part: i for part, i in found.items() if i is not None and _are_parts(columns[i])}
    at = {"month": time} if chosen and time == at.get("month") else at
    parts = None
    if year is not None and "month" in at and "day" in at and columns[at["day"]].figures:
        parts = TimeSource((year, at["month"], at["day"]), _next_part, of_day=of_day)
    elif year is not None and (finest := next((part for part in _JOINS if part in at), None)):
        parts = TimeSource((year, at[finest]), _JOINS[finest])
    if parts:
        # A column of dates gives way to parts that tell more times apart.
        finer = len({*zip(*(columns[i].cells for i in parts.columns), strict=True)}) > len(set(columns[time].cells))
        if time in parts.columns[1:] or (not chosen and (time == year or time in at.values() or finer)):
            return parts
    return TimeSource((time,), of_day=None if time == year else of_day)


def joined_by_user(columns: Sequence[Profile], parts: Sequence[int]) -> TimeSource:
    """A date and its time of day; a year and a week; or a year, a month, a day and a time of day."""
    is_year = mostly([cell.isdecimal() and int(cell) in YEARS for cell in map(_part, columns[parts[0]].filled)])
    in_date = _PARTS_OF_A_DATE if is_year else 1
    date, rest = parts[:in_date], parts[in_date:]
    if len(rest) > 1:
        raise InputError(
            "A time can be joined from DATE+TIME, YEAR+WEEK, or YEAR+MONTH+DAY+TIME or the first of those."
        )
    second = columns[parts[1]]
    part = next((part for part in _JOINS if second.key in NAMES[part]), "month")
    part = "week" if any(cell.isdecimal() and int(cell) > 12 for cell in second.distinct) else part
    return TimeSource(tuple(date), _JOINS[part], of_day=rest[0] if rest else None)


def _are_times_of_day(column: Profile) -> bool:
    if column.key.endswith(("hour", "hr")) and all(cell.isdecimal() and int(cell) < 24 for cell in column.filled):
        return bool(column.filled)
    return mostly([":" in cell[:3] for cell in column.filled])


def _are_parts(column: Profile) -> bool:
    """Whether it holds small numbers or names of months, and not whole dates."""
    cells = (_part(cell.removeprefix("Q")) for cell in column.filled)
    return mostly([cell.isalpha() or (cell.isdecimal() and int(cell) <= _WEEKS_A_YEAR) for cell in cells])


def _part(text: str) -> str:
    """A year, month or day without the decimals or the exponent that a program gave it."""
    with suppress(ValueError):
        if float(text).is_integer():
            return str(int(float(text)))
    return text.strip()


def _next_part(date: str, part: str) -> str:
    date, part = _part(date), _part(part)
    return f"{date}-{part:0>2}" if date and part else date and f"{date}-##"


def _next_week(year: str, week: str) -> str:
    return f"{_part(year)}-W{_part(week):0>2}"


def _next_quarter(year: str, quarter: str) -> str:
    return f"{_part(year)}-Q{_part(quarter).lstrip('Q')}"


_JOINS = {"week": _next_week, "month": _next_part, "quarter": _next_quarter}  # to a year, the finest first


def _when_reported(date: str, added: str) -> str:
    added = added.strip()
    return date if not added or (added.isdecimal() and added < _GDELT_DAILY) else added
