"""Times that a table spreads over several columns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from ..data.columns import Column
from . import headers
from .sheets import Row

_GDELT_DAILY = "20130401"  # everything earlier was added in one go, so its DATEADDED says nothing
_DAYS_A_MONTH = 31


class TimeSource(NamedTuple):
    """The columns of a time, and how to join the text so far with the next column's."""

    columns: tuple[int, ...]
    join: Callable[[str, str], str] = "{} {}".format
    note: str | None = None

    def read(self, columns: dict[int, Column]) -> Column:
        return reduce(lambda text, part: text.combine(part, self.join), (columns[i] for i in self.columns))


def gdelt_time(date: int, added: int) -> TimeSource:
    note = "Times are from DATEADDED, when an event was reported, so that no forecast sees a back-dated row early."
    return TimeSource((date, added), _when_reported, note)


def named_time(header: Row, body: Sequence[Row], time: int, chosen: bool, within_a_day: bool) -> TimeSource:
    """The column `time`, with those that complete it. `chosen` says that the user named it."""
    keys = [headers.key(cell) for cell in header]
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
                return TimeSource((year, month, day), _next_part)
    hour = headers.first_of(headers.TIME_OF_DAY, keys)
    if within_a_day and hour is not None and hour != time and any(":" in row[hour][:3] for row in body):
        return TimeSource((time, hour))
    return TimeSource((time,))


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
