"""Times as people write them."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from ..errors import InputError
from .clock import Clock, Unit

DATE_ORDERS = ("dmy", "mdy", "ymd")
UNREADABLE = np.iinfo(np.int64).min
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_1970 = 25_569
_INTEGER = re.compile(r"-?\d{1,18}(\.0*)?")
_NUMERIC_DATE = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b(.*)")
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")


def parse_times(
    texts: Sequence[str], date_order: str | None = None, snapshot: str | None = None, called_date: bool = False
) -> tuple[NDArray[np.int64], Clock]:
    """Integer times for a column's distinct texts, with `UNREADABLE` for those that are not times."""
    if date_order not in (None, *DATE_ORDERS) or snapshot not in (None, "day", "week", "month"):
        raise InputError("date_order must be dmy, mdy or ymd, and snapshot must be day, week or month.")
    texts = [text.strip() for text in texts]
    fraction = r"\d{9,10}\.\d+" + r"|[2-5]\d{4}\.\d+" * called_date  # of Unix seconds, or of a spreadsheet's day
    numbers = [int(t.split(".")[0]) if _INTEGER.fullmatch(t) or re.fullmatch(fraction, t) else None for t in texts]
    written = sum(any(map(str.isdecimal, text)) for text in texts)
    clock = Clock(Unit(snapshot or "day"))
    if 2 * sum(number is not None for number in numbers) > written:
        days = _days_of_numbers(numbers, called_date)
        if days is None:
            return _array(numbers), Clock()
    elif 2 * sum(bool(_MONTH.fullmatch(text)) for text in texts) > written:
        days, clock = [_day(text + "-01") for text in texts], Clock(Unit.MONTH)
    else:
        order = date_order or _only_order(texts)
        days = [_day(_reordered(text, order)) for text in texts]
    times = _array(days)
    readable = times != UNREADABLE
    times[readable] = clock.from_days(times[readable])
    return times, clock


def _array(values: Sequence[int | None]) -> NDArray[np.int64]:
    return np.array([UNREADABLE if value is None else value for value in values], dtype=np.int64)


def _days_of_numbers(numbers: list[int | None], called_date: bool) -> list[int | None] | None:
    """Days for YYYYMMDD[HHMMSS], Unix time and a spreadsheet's day numbers. None for step counts and years."""
    known = sorted(abs(number) for number in numbers if number is not None)
    typical = known[len(known) // 2]
    if called_date and 20_000 < typical < 60_000:  # 1954 to 2064
        return [None if number is None else number - _SPREADSHEET_1970 for number in numbers]
    if len(str(typical)) in (8, 12, 14) and 1500 <= int(str(typical)[:4]) <= 2200:
        days = [_day(str(number)[:8]) for number in numbers]
        if 10 * sum(day is not None for day in days) >= 9 * len(known):
            return days
    for low, high, per_day in ((10**8, 10**10, 86_400), (10**11, 10**13, 86_400_000)):
        if low <= typical < high:
            return [number // per_day if number is not None and abs(number) < high else None for number in numbers]
    return None


def _reordered(text: str, order: str) -> str:
    """A date such as 31/01/24 in ISO order. Any other text stays as it is."""
    if not (found := _NUMERIC_DATE.fullmatch(text)):
        return text
    part = dict(zip(order, found.groups(), strict=False))
    if len(part["y"]) == 1:
        return ""
    year = datetime.strptime(part["y"], "%y").year if len(part["y"]) == 2 else part["y"]
    return f"{year}-{part['m']:0>2}-{part['d']:0>2}{found[4]}"


def _only_order(texts: list[str]) -> str:
    """The one order of day, month and year that reads every date that any order reads."""
    numeric = sorted({found[0].removesuffix(found[4]) for text in texts if (found := _NUMERIC_DATE.fullmatch(text))})
    readings = {order: [_iso_day(_reordered(text, order)) for text in numeric] for order in DATE_ORDERS}
    readable = [any(day is not None for day in days) for days in zip(*readings.values(), strict=True)]
    fitting = [order for order, days in readings.items() if [day is not None for day in days] == readable]
    if len({tuple(readings[order]) for order in fitting}) == 1:
        return fitting[0]
    if not fitting:
        raise InputError(
            "Some dates put the day first and others the month. Write them one way, or name the right way "
            "with --date-order dmy or mdy, which drops the others."
        )
    example = next(text for i, text in enumerate(numeric) if len({readings[order][i] for order in fitting}) > 1)
    raise InputError(
        f"Day and month are ambiguous in dates such as {example!r}. Add --date-order {' or '.join(fitting)}."
    )


def _utc_day(moment: datetime) -> int:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).toordinal() - _EPOCH


def _iso_day(text: str) -> int | None:
    with suppress(ValueError, OverflowError):
        return _utc_day(datetime.fromisoformat(text))
    return None


def _day(text: str) -> int | None:
    if (day := _iso_day(text)) is not None:
        return day
    if year_first := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(\D.*)?", text):
        if int(year_first[2]) > 12:  # dateutil would swap it with the day
            return None
    elif not re.search(r"[A-Za-z]{3}", text) or len(text) > 64:
        return None
    # dateutil fills in missing parts from a default, so two defaults must agree. It warns of unknown zones.
    with suppress(ValueError, OverflowError, Warning), warnings.catch_warnings(action="error"):
        first, second = (parser.parse(text, default=datetime(2000 + 4 * n, n, n)) for n in (1, 3))
        return _utc_day(first) if first == second else None
    return None
