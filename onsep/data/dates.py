"""One time as people write it: a date, or a number such as a year or Unix time."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from enum import IntEnum
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
SECONDS_A_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_EPOCH_DAY = _EPOCH.toordinal()
FIRST_SECOND = (date.min.toordinal() + 1 - _EPOCH_DAY) * SECONDS_A_DAY
LAST_SECOND = (date.max.toordinal() - _EPOCH_DAY) * SECONDS_A_DAY
# Without other evidence, two-digit years fall in the hundred years from this one.
_USUAL_CENTURY = 1950
_LONGEST_DATE = 80

_NUMERIC_DATE = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b(.*)")
_YEAR_FIRST = re.compile(r"\d{4}[-/.](\d\d?)[-/.]\d\d?(\D.*)?")
_SHORT_YEAR_AFTER_WORD = re.compile(
    r"((?:[A-Za-z]+,? )?(?:\d\d?[-/ ]?[A-Za-z]{3,9}\.?|[A-Za-z]{3,9}\.?[-/ ]\d\d?,?(?=[-/ ]))[-/ ]?)(\d\d)( .*|)"
)
# Knowledge graphs write the unknown parts of a date as ## or 00.
_UNKNOWN_PART = r"(?:##|00|XX|xx|\?\?)"
_YEAR_ONLY = re.compile(rf"(\d{{4}})|(\d{{3,4}})-{_UNKNOWN_PART}(?:-{_UNKNOWN_PART}(?:T.*)?)?")
_MONTH_ONLY = re.compile(rf"(\d{{4}})[-/M](\d\d?)(?:-{_UNKNOWN_PART}(?:T.*)?)?")
_MONTH_THEN_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_QUARTER = re.compile(r"(?P<year>\d{4})[- /]?Q(?P<quarter>[1-4])|Q(?P<first>[1-4])[- /]?(?P<then>\d{4})", re.IGNORECASE)
_ZONE_IN_BRACKETS = re.compile(r"\[[\w/+-]+\]$")  # which Java writes after the offset
# Spellings that neither ISO 8601 nor dateutil reads, in strptime's codes. Each is tried on texts of its shape.
_SPELLINGS = [
    (re.compile(shape), code)
    for shape, code in (
        (r"\d+/\w{3}/\d{4}:[\d:]+ [+-]\d+", "%d/%b/%Y:%H:%M:%S %z"),  # web servers
        (r"\d+/\w{3}/\d{4}:[\d:]+", "%d/%b/%Y:%H:%M:%S"),
        (r"\d+\w{3}\d{4}:[\d:]+", "%d%b%Y:%H:%M:%S"),  # SAS
        (r"\d+\w{3}\d{4}:[\d:]+\.\d+", "%d%b%Y:%H:%M:%S.%f"),
        (r"[\d-]{11}\d+\.\d+\.\d+", "%Y-%m-%d-%H.%M.%S"),  # Db2
        (r"[\d-]{11}\d+\.\d+\.\d+\.\d+", "%Y-%m-%d-%H.%M.%S.%f"),
        (r"\d{4}:\d\d:\d\d .*", "%Y:%m:%d %H:%M:%S"),  # cameras
        (r"\d+年\d+月", "%Y年%m月"),
        (r"\d+年\d+月\d+日", "%Y年%m月%d日"),
        (r"\d+年\d+月\d+日 \d+:\d+", "%Y年%m月%d日 %H:%M"),
        (r"\d+年\d+月\d+日 \d+:\d+:\d+", "%Y年%m月%d日 %H:%M:%S"),
        (r"\d+년 \d+월 \d+일", "%Y년 %m월 %d일"),
    )
]
_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")
NUMBER = re.compile(r"(-?\d{1,19})(?:\.0*|(\.\d+))?")  # the whole part, and a fraction other than zero
LARGEST = 2**62  # so that the gap between two times fits 64 bits
YEARS = range(1000, 2201)
_DATE_YEARS = range(1500, 2201)
_UNIX_SECONDS = range(10**8, 10**10)  # 1973 to 2286
_QUARTER_HOUR = 900  # zones change their offset only at multiples of this


class Precision(IntEnum):
    """The smallest part that a time gives."""

    YEAR = 0
    MONTH = 1
    DAY = 2
    SECOND = 3


class Moment(NamedTuple):
    """A time's start, as the seconds from 1970 to what a wall clock shows."""

    second: int
    precision: Precision

    @property
    def day(self) -> date:
        return date.fromordinal(_EPOCH_DAY + self.second // SECONDS_A_DAY)

    @property
    def last_second(self) -> int:
        if self.precision is Precision.SECOND:
            return self.second
        last = self.day
        if self.precision is Precision.YEAR:
            last = last.replace(month=12, day=31)
        elif self.precision is Precision.MONTH:
            last = last.replace(day=monthrange(last.year, last.month)[1])
        return (last.toordinal() + 1 - _EPOCH_DAY) * SECONDS_A_DAY - 1


class DateStyle(NamedTuple):
    """What a column as a whole says about a date such as 01/02/24."""

    order: str = ""
    century: int = _USUAL_CENTURY

    def full_year(self, year: str) -> int:
        return self.century + (int(year) - self.century) % 100 if len(year) == 2 else int(year)


@cache
def find_zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    if found := _OFFSET.fullmatch(name.removeprefix("UTC")):
        sign, hours, minutes = found.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise InputError(f"There is no time zone {name!r}. Write one such as UTC, Asia/Tokyo or +09:00.") from None


def read_date(text: str, style: DateStyle, zone: tzinfo | None) -> Moment | None:
    """None if the text is no date. A time that names its zone is converted to `zone`, if there is one."""
    try:
        return _iso(text, zone) or _other_form(text, style, zone)
    except ValueError, OverflowError:
        return None


def read_coded(text: str, code: str, zone: tzinfo | None) -> Moment | None:
    """By strptime's codes. A week is its Monday, unless the codes have a day."""
    if re.search("%[VWU]", code) and not re.search("%[uwaAdj]", code):
        text, code = f"{text} 1", f"{code.replace('%Y', '%G') if '%V' in code else code} %u"
    try:
        return _moment(datetime.strptime(text, code), _precision_of(code), zone)
    except ValueError, OverflowError, re.error:
        return None


@cache
def _precision_of(code: str) -> Precision:
    parts = {Precision.SECOND: "HIcX", Precision.DAY: "djxuwaA", Precision.MONTH: "mbB"}
    return next((precision for precision, own in parts.items() if re.search(f"%[{own}]", code)), Precision.YEAR)


def read_digits(digits: str) -> Moment | None:
    """YYYYMM or YYYYMMDD, which hh, hhmm or hhmmss may follow."""
    with suppress(ValueError):
        if len(digits) == 6:
            return _moment(datetime(int(digits[:4]), int(digits[4:]), 1), Precision.MONTH)
        if len(digits) == 8:
            return _moment(datetime.fromisoformat(digits), Precision.DAY)
        if len(digits) in (10, 12, 14):
            return _moment(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}"), Precision.SECOND)
    return None


def _moment(time: datetime, precision: Precision, zone: tzinfo | None = None) -> Moment:
    if zone and time.tzinfo:
        time = time.astimezone(zone)
    day = time.toordinal() - _EPOCH_DAY
    return Moment(day * SECONDS_A_DAY + time.hour * 3600 + time.minute * 60 + time.second, precision)


def _iso(text: str, zone: tzinfo | None) -> Moment | None:
    if text[10:11] == "-" and text[13:14] == ".":  # fromisoformat would take Db2's hour for the whole time
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    if text.isdecimal():  # fromisoformat takes any digit for the T
        return read_digits(text)
    return _moment(time, Precision.SECOND if len(text) > len("2024-01-31") else Precision.DAY, zone)


def _other_form(text: str, style: DateStyle, zone: tzinfo | None) -> Moment | None:
    text = _ZONE_IN_BRACKETS.sub("", text.removeprefix("+"))  # Wikidata signs its years
    if found := _NUMERIC_DATE.fullmatch(text):
        text = _in_iso_order(found, style)
    elif found := _YEAR_ONLY.fullmatch(text):
        return _moment(datetime(int(found[1] or found[2]), 1, 1), Precision.YEAR)
    elif found := _MONTH_ONLY.fullmatch(text):
        return _moment(datetime(int(found[1]), int(found[2]), 1), Precision.MONTH)
    elif found := _MONTH_THEN_YEAR.fullmatch(text):
        return _moment(datetime(int(found[2]), int(found[1]), 1), Precision.MONTH)
    elif found := _SHORT_YEAR_AFTER_WORD.fullmatch(text):
        text = f"{found[1]}{style.full_year(found[2])}{found[3]}"
    elif found := _QUARTER.fullmatch(text):
        year = int(found["year"] or found["then"])
        quarter = int(found["quarter"] or found["first"])
        return _moment(datetime(year, 3 * quarter - 2, 1), Precision.MONTH)
    elif code := next((code for shape, code in _SPELLINGS if shape.fullmatch(text)), None):
        return read_coded(text, code, zone)
    return _iso(text, zone) or _in_words(text, zone)


def _in_iso_order(found: re.Match[str], style: DateStyle) -> str:
    part = dict(zip(style.order or DATE_ORDERS[0], found.groups(), strict=False))
    if len(part["y"]) == 1:
        return ""
    return f"{style.full_year(part['y']):04}-{part['m']:0>2}-{part['d']:0>2}{found[4]}"


def _in_words(text: str, zone: tzinfo | None) -> Moment | None:
    if year_first := _YEAR_FIRST.fullmatch(text):
        if int(year_first[1]) > 12:  # dateutil would swap it with the day
            return None
    elif len(text) > _LONGEST_DATE or not re.search(r"[A-Za-z]{3}", text) or not re.search(r"\d", text):
        return None
    from dateutil import parser

    def offset_of(name: str | None, offset: int | None) -> int | None:
        if zone and name and offset is None:
            raise ValueError("An abbreviation such as CST names several zones.")
        return offset

    # dateutil reads GMT+0100 as an hour behind, and does not expect the zone's name in brackets.
    text = re.sub(r"(GMT|UTC)(?=[+-]\d)| \(.*\)$", "", text)
    # It also fills in missing parts from a default, so only the parts on which two defaults agree were written.
    first, second = (parser.parse(text, default=datetime(2000 + 4 * n, n, n), tzinfos=offset_of) for n in (1, 3))
    if first == second:
        return _moment(first, Precision.SECOND if ":" in text else Precision.DAY, zone)
    if (first.year, first.month) == (second.year, second.month) and f"{first.year}" in text:
        return _moment(first, Precision.MONTH)
    return None


def find_style(texts: Iterable[str], order: str | None, usual: str | None = None) -> DateStyle:
    """The order of day and month, unless it is given, and the century that gives the dates the shortest span.

    The `usual` order holds where several fit. The order is empty if no date shows it.
    """
    # A year-first date is its own evidence, and a column can have millions of them.
    unsure = [text for text in texts if text[4:5] != "-" or not text[:4].isdecimal()]
    numeric = {found.group(1, 2, 3) for text in unsure if (found := _NUMERIC_DATE.fullmatch(text))}
    order = order or _only_order(sorted("/".join(parts) for parts in numeric), usual)
    years = {parts[(order or DATE_ORDERS[0]).index("y")] for parts in numeric}
    years |= {found[2] for text in unsure if (found := _SHORT_YEAR_AFTER_WORD.fullmatch(text))}
    years = {year for year in years if len(year) > 1}
    if not any(len(year) == 2 for year in years):
        return DateStyle(order)

    def span(style: DateStyle) -> int:
        full = [style.full_year(year) for year in years]
        return max(full) - min(full)

    return min((DateStyle(order, start) for start in range(_USUAL_CENTURY, _USUAL_CENTURY - 100, -1)), key=span)


def _only_order(dates: list[str], usual: str | None) -> str:
    """The one order of day, month and year that reads every date that any order reads."""
    if not dates:
        return ""
    matches = [found for text in dates if (found := _NUMERIC_DATE.fullmatch(text))]
    readings = {
        order: [_iso(_in_iso_order(found, DateStyle(order)), None) for found in matches] for order in DATE_ORDERS
    }
    readable = [any(days) for days in zip(*readings.values(), strict=True)]
    fitting = [order for order, days in readings.items() if [day is not None for day in days] == readable]
    if usual in fitting:
        return str(usual)
    if len({tuple(readings[order]) for order in fitting}) == 1:
        return fitting[0] if len(fitting) == 1 or DATE_ORDERS[0] not in fitting else ""
    if not fitting:
        raise InputError(
            "Some dates put the day first and others the month. Write them one way, or name the right way "
            "with --date-order dmy or mdy, which drops the others."
        )
    example = next(text for i, text in enumerate(dates) if len({readings[order][i] for order in fitting}) > 1)
    raise InputError(
        f"Day and month are ambiguous in dates such as {example!r}. Add --date-order {' or '.join(fitting)}."
    )


def ticks_a_second(number: int) -> int | None:
    """1 if the number has the size of Unix seconds, 1,000 for milliseconds, and so on. None for any other size."""
    return next((ticks for ticks in (1, 10**3, 10**6, 10**9) if abs(number) // ticks in _UNIX_SECONDS), None)


def starts_with_year(number: int) -> bool:
    return number > 0 and int(str(number)[:4]) in _DATE_YEARS


def on_the_wall(seconds: NDArray[np.int64], zone: tzinfo | None) -> NDArray[np.int64]:
    """Unix seconds as the clocks of `zone` show them."""
    if zone is None or zone is UTC:
        return seconds
    quarters, quarter_of = np.unique(seconds.clip(FIRST_SECOND, LAST_SECOND - 1) // _QUARTER_HOUR, return_inverse=True)
    starts = (quarters * _QUARTER_HOUR).astype("datetime64[s]").tolist()
    return seconds + np.array([_offset(start, zone) for start in starts], dtype=np.int64)[quarter_of]


def _offset(utc: datetime, zone: tzinfo) -> int:
    local = utc.replace(tzinfo=UTC).astimezone(zone)
    return int((local.replace(tzinfo=None) - utc).total_seconds())
