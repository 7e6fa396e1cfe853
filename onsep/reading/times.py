"""A whole column of times. What one cell means can depend on the others."""

import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from ..base.arrays import Array
from ..data.clock import WITHIN_A_DAY, Clock, Time, Unit
from ..data.dates import (
    DATE_ORDERS,
    FIRST_SECOND,
    LARGEST,
    LAST_SECOND,
    NUMBER,
    SECONDS_A_DAY,
    YEARS,
    Moment,
    Precision,
    find_style,
    find_zone,
    on_the_wall,
    read_coded,
    read_date,
    read_digits,
    starts_with_year,
    ticks_a_second,
)
from ..data.events import TEXT_TYPE
from ..data.intake import Fault
from ..errors import InputError
from .text_table import Values

NO_TIME = frozenset(("", "na", "n/a", "nan", "nat", "null", "none", "unknown", "-", "?", "####", "####-##-##"))
_SPREADSHEET_DAYS = range(20_001, 60_000)  # 1954 to 2064
_SPREADSHEET_1970 = 25_569
_DATED_SHARE = 0.9  # of numbers that must be valid dates for the column to be dates
_WIDE_SPAN = 1000  # numbers that span more than this lose little with their fractions
_SECONDS_HEADER = re.compile(r"^ts$|stamp|sec", re.IGNORECASE)
_WEEK_HEADER = re.compile(r"week|woche|^wk$|^kw$", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_DATE_HEADER = re.compile(r"date|datum|fecha|^day$|^dt$|yy", re.IGNORECASE)
# What else the digits of a date may spell, by their number.
_DIGIT_CODES = {
    6: ("%y%m%d", "%d%m%y", "%m%d%y"),
    7: ("%Y%j",),
    8: ("%d%m%Y", "%m%d%Y"),
    10: ("%y%m%d%H%M",),
    12: ("%y%m%d%H%M%S", "%d%m%Y%H%M"),
}
_DIGITS_TRIED, _TELLING_DIGITS = 200, 3  # distinct values; fewer could be dates by chance
_OFFSETS_TRIED = 24  # times
_TEXTS_AT_ONCE = 2**14
_LONGEST_ISO = len("2024-01-31T23:59:59.999999")
_SOME_DAY = "2000-01-01"


@frozen
class TimeOptions:
    """The user's choices about times. `like` is the clock of the store that the events will join."""

    date_order: str | None = None
    snapshot: str | None = None
    timezone: str | None = None
    until: Time | None = None
    like: Clock | None = None
    time_format: str | None = None
    usual_order: str | None = None  # of the files that came before

    def __attrs_post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"date_order must be dmy, mdy or ymd, not {self.date_order!r}.")
        if self.snapshot not in (None, *Unit):
            raise InputError(f"snapshot must be one of {', '.join(Unit)}, not {self.snapshot!r}.")
        if self.time_format is not None and not re.search("%[YyGcxs]", str(self.time_format)):
            raise InputError("--time-format takes strptime's codes with a year among them, such as %d.%m.%Y %H:%M.")
        zone = None if self.timezone is None else find_zone(str(self.timezone))
        if self.like and self.snapshot not in (None, self.like.unit):
            raise InputError(
                f"The store counts time by {self.like.unit}, and cannot be grouped by {self.snapshot}. "
                "Leave out --snapshot, or make a new store."
            )
        if self.like and self.like.unit is not Unit.NUMBER and zone not in (None, self.like.tzinfo):
            kept = f"in {self.like.zone}" if self.like.zone else "as they are written"
            raise InputError(
                f"The store keeps times {kept}, not in {self.timezone}. Leave out --timezone, or make a new store."
            )

    @property
    def unit(self) -> Unit | None:
        """The unit that is asked for, if any."""
        if self.like:
            return self.like.unit
        return Unit(self.snapshot) if self.snapshot else None

    @property
    def zone(self) -> tzinfo | None:
        """The zone that is asked for, if any."""
        if self.like:
            return self.like.tzinfo
        return None if self.timezone is None else find_zone(str(self.timezone))

    def clock(self, usual: Unit) -> Clock:
        """The clock for times whose own unit is `usual`."""
        unit = self.unit or usual
        if unit is not usual and (usual is not Unit.DAY or unit is Unit.NUMBER):
            if self.like:
                raise InputError(
                    f"These events and the store count time in different units ({usual} and {unit}). "
                    "Write their times as the store's were written, or make a new store."
                )
            raise InputError(
                f"These events count time by {usual}, and cannot be grouped by {unit}. Leave out --snapshot."
            )
        if self.like:
            return self.like
        return Clock(unit, None if unit is Unit.NUMBER or self.timezone is None else str(self.timezone))


@frozen
class TimeColumn:
    """What each value of a column means."""

    clock: Clock
    exact: NDArray[np.int64]
    faults: NDArray[np.uint8]
    notes: tuple[str, ...] = ()
    date_order: str | None = None  # if its dates have one

    @property
    def times(self) -> NDArray[np.int64]:
        return self.clock.from_seconds(self.exact)

    def without(self, values: NDArray[np.bool_], fault: Fault) -> TimeColumn:
        """The same, with `fault` for those of the chosen values that had none."""
        return evolve(self, faults=np.where(values & (self.faults == Fault.NONE), np.uint8(fault), self.faults))


class _Moments(NamedTuple):
    """Each text's `Moment`, as arrays."""

    seconds: NDArray[np.int64]
    precisions: NDArray[np.int8]  # -1 where there is no moment

    @classmethod
    def of(cls, moments: Iterable[Moment | None]) -> _Moments:
        flat = np.fromiter(chain.from_iterable(moment or (0, -1) for moment in moments), dtype=np.int64)
        return cls(flat[0::2], flat[1::2].astype(np.int8))

    @classmethod
    def exact(cls, seconds: NDArray[np.int64], valid: NDArray[np.bool_]) -> _Moments:
        valid = valid & (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND)
        return cls(np.where(valid, seconds, 0), np.where(valid, np.int8(Precision.SECOND), np.int8(-1)))

    def years(self) -> NDArray[np.int64]:
        return self.seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970


class _Numbers(NamedTuple):
    """Each text's whole part and fraction, where it is a number."""

    values: NDArray[np.int64]
    valid: NDArray[np.bool_]
    fractions: NDArray[np.float64]

    @classmethod
    def of(cls, texts: Array) -> _Numbers:
        values, fractions = np.zeros(len(texts), np.int64), np.zeros(len(texts))
        valid = np.strings.isdecimal(texts) & (np.strings.str_len(texts) < len(str(LARGEST)))
        values[valid] = texts[valid].astype(np.int64)
        others = np.flatnonzero(~valid & (np.strings.rfind(texts, "-") < 1))
        for i, found in zip(others.tolist(), map(NUMBER.fullmatch, texts[others]), strict=True):
            if found and abs(whole := int(found[1])) < LARGEST:
                values[i], valid[i], fractions[i] = whole, True, float(found[2] or 0)
        return cls(values, valid, fractions)

    def are_years(self) -> bool:
        known = self.values[self.valid]
        return int(known.min()) in YEARS and int(known.max()) in YEARS


def parse_times(column: Values, options: TimeOptions, header: str = "", home: tzinfo | None = None) -> TimeColumn:
    """`header` is the column's name. `home` is the zone in which a data frame shows times that it holds in UTC."""
    zone, values = options.zone or home, column.values
    if values.dtype.kind == "M":
        seconds = values.astype("datetime64[s]").astype(np.int64)
        known = ~np.isnat(values)
        moments = _Moments.exact(on_the_wall(seconds * known, zone) if home else seconds, known)
        parsed = _from_moments(moments, column.counts(), options)
        return evolve(parsed, faults=np.where(known, parsed.faults, np.uint8(Fault.NO_TIME)))
    texts = values.astype(TEXT_TYPE, copy=False)
    if options.time_format == "%s":  # Unix time, which Python's strptime does not know
        parsed = _from_moments(_unix(_Numbers.of(texts), 1, zone), column.counts(), options)
    elif code := options.time_format:
        parsed = _from_moments(_Moments.of(read_coded(text, code, zone) for text in texts), column.counts(), options)
    elif numbers := _if_mostly_numbers(texts):
        parsed = _from_numbers(texts, numbers, options, header, zone)
    else:
        moments, order = _read_dates(texts, options, zone)
        parsed = evolve(_from_moments(moments, column.counts(), options), date_order=order or None)
    parsed.faults[[i for i in np.flatnonzero(parsed.faults).tolist() if texts[i].lower() in NO_TIME]] = Fault.NO_TIME
    return parsed


def with_times_of_day(days: NDArray[np.int64], column: Values, zone: tzinfo | None) -> tuple[Array, Array]:
    """By row: the exact time, from its date's and a column of times of day. Then whether that cell is unreadable."""
    texts = [
        f"{text.removesuffix('.0'):0>2}:00" if NUMBER.fullmatch(text) else text for text in map(str, column.values)
    ]
    texts = [f"{_SOME_DAY} {'00:00' if text.lower() in NO_TIME else text}" for text in texts]
    written, _ = _read_dates(np.array(texts, TEXT_TYPE), TimeOptions(), None)
    exact = np.where(days % SECONDS_A_DAY, days, days + (written.seconds % SECONDS_A_DAY)[column.codes])
    if zone:
        utc, is_zoned = _in_utc(np.array(texts, TEXT_TYPE), TimeOptions())
        converted = on_the_wall(exact + (utc - written.seconds)[column.codes], zone)
        exact = np.where(is_zoned[column.codes], converted, exact)
    return exact, (written.precisions < 0)[column.codes]


def _in_utc(texts: Array, options: TimeOptions) -> tuple[Array, Array]:
    """Each time's seconds there, and whether it names its zone. Only then does it read differently in two zones."""
    utc, other = (_read_dates(texts, options, find_zone(zone))[0].seconds for zone in ("UTC", "+01:00"))
    return utc, utc != other


def offsets_of(column: Values, times: TimeColumn, home: tzinfo | None) -> dict[str, list[int]]:
    """The offsets from UTC that a sample of its times were written in, each with its first and last time in UTC."""
    read = np.flatnonzero(times.faults == Fault.NONE)
    if times.clock.zone or times.clock.unit is Unit.NUMBER or not len(read):
        return {}
    ends = [times.exact[read].argmin(), times.exact[read].argmax()]
    sample = np.append(read[:: len(read) // _OFFSETS_TRIED + 1], read[ends])
    if (values := column.values[sample]).dtype.kind == "M":
        utc, is_zoned = values.astype("datetime64[s]").astype(np.int64), np.full(len(sample), home is not None)
    else:
        utc, is_zoned = _in_utc(values.astype(TEXT_TYPE), TimeOptions(times.date_order or "dmy"))
    utc, minutes = utc[is_zoned], (times.exact[sample] - utc)[is_zoned] // 60
    return {
        f"{'-' if own < 0 else '+'}{abs(own) // 60:02}:{abs(own) % 60:02}": [
            int(end(utc[minutes == own])) for end in (min, max)
        ]
        for own in set(minutes.tolist())
    }


def is_time(text: str) -> bool:
    """Whether some column could read this text as a time."""
    return bool(NUMBER.fullmatch(text.strip())) or is_date(text)


def is_date(text: str) -> bool:
    """Whether this text is a date or Unix time, and no mere number."""
    text = text.strip()
    if found := NUMBER.fullmatch(text):
        number = int(found[1])
        return bool(
            ticks_a_second(number)
            or (len(found[1]) > 6 and starts_with_year(number) and len(found[1]) != 10 and read_digits(text))
        )
    return any(read_date(text, find_style([text], order), None) for order in DATE_ORDERS)


def _if_mostly_numbers(texts: Array) -> _Numbers | None:
    """Words such as "unknown" do not count against them."""
    numbers = _Numbers.of(texts)
    count = int(numbers.valid.sum())
    return numbers if count and count > sum(1 for text in texts[~numbers.valid] if _DIGIT.search(text)) else None


def _read_dates(texts: Array, options: TimeOptions, zone: tzinfo | None) -> tuple[_Moments, str]:
    """With the order of their days and months, if they have one."""
    moments = _Moments(np.zeros(len(texts), np.int64), np.full(len(texts), -1, np.int8))
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        rows, found = _in_iso_form(texts[start : start + _TEXTS_AT_ONCE], zone)
        moments.seconds[start + rows], moments.precisions[start + rows] = found
    rest = np.flatnonzero(moments.precisions < 0)
    others = texts[rest]
    style = find_style(others, options.date_order, options.usual_order)
    moments.seconds[rest], moments.precisions[rest] = _Moments.of(read_date(text, style, zone) for text in others)
    return moments, style.order


def _in_iso_form(texts: Array, zone: tzinfo | None) -> tuple[Array, _Moments]:
    """The rows that numpy reads, which is thirty times as fast, and their moments."""
    texts = np.strings.rstrip(texts, "Z") if zone in (None, UTC) else texts
    length = np.strings.str_len(texts)
    rows = np.flatnonzero((np.strings.rfind(texts, "-") == len("2024-01")) & (length <= _LONGEST_ISO))
    with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):  # it warns of a zone
        seconds = texts[rows].astype("datetime64[us]").astype("datetime64[s]").astype(np.int64)
        return rows, _Moments.exact(seconds, np.ones(len(rows), np.bool_))
    return rows[:0], _Moments.of([])


def _faults(valid: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.where(valid, Fault.NONE, Fault.UNREADABLE).astype(np.uint8)


def _from_moments(moments: _Moments, rows: NDArray[np.int64], options: TimeOptions) -> TimeColumn:
    """Days, months or years: the finest that half of the rows give. A less exact date cannot be placed among them."""
    valid = moments.precisions >= 0
    if not valid.any():
        return TimeColumn(options.clock(options.unit or Unit.NUMBER), moments.seconds, _faults(valid))
    precision = next(
        precision
        for precision in (Precision.DAY, Precision.MONTH, Precision.YEAR)
        if 2 * rows[moments.precisions >= precision].sum() >= rows[valid].sum()
    )
    if precision is Precision.YEAR:
        return TimeColumn(options.clock(Unit.NUMBER), moments.years(), _faults(valid))
    clock = options.clock(Unit.DAY if precision is Precision.DAY else Unit.MONTH)
    exact = moments.seconds if precision is Precision.DAY else clock.first_second(clock.from_seconds(moments.seconds))
    parsed = TimeColumn(clock, exact, _faults(valid))
    needed = Precision.MONTH if clock.unit is Unit.MONTH else Precision.DAY
    return parsed.without(moments.precisions < needed, Fault.INEXACT)


def _from_numbers(
    texts: Array, numbers: _Numbers, options: TimeOptions, header: str, zone: tzinfo | None
) -> TimeColumn:
    each_once = np.ones(len(texts), dtype=np.int64)
    if options.unit is not Unit.NUMBER and (moments := _dates_in_numbers(texts, numbers, header, zone)):
        return _from_moments(moments, each_once, options)
    in_seconds = options.unit in WITHIN_A_DAY or (options.snapshot and _SECONDS_HEADER.search(header))
    if in_seconds and options.unit is not Unit.NUMBER and not numbers.are_years():
        parsed = _from_moments(_Moments.exact(numbers.values, numbers.valid), each_once, options)
        return evolve(parsed, notes=("Its times are taken as seconds from a start, which is shown as 1970-01-01.",))
    times, valid = numbers.values, numbers.valid
    if np.ptp(times[valid]) <= _WIDE_SPAN and not _SECONDS_HEADER.search(header):
        valid = valid & (numbers.fractions == 0)
        if 2 * valid.sum() < numbers.valid.sum():
            raise InputError(
                f"Times such as {texts[numbers.fractions > 0][0]} have fractions, which would be lost. Multiply them "
                "so that they are whole numbers, or add --snapshot second if they are seconds."
            )
    if numbers.are_years():  # a few of them may be given to the day
        dates, _ = _read_dates(texts, evolve(options, date_order=options.date_order or "dmy"), zone)
        times, valid = np.where(valid, times, dates.years()), valid | (dates.precisions >= 0)
    return TimeColumn(options.clock(Unit.NUMBER), times, _faults(valid))


def _dates_in_numbers(texts: Array, numbers: _Numbers, header: str, zone: tzinfo | None) -> _Moments | None:
    """A spreadsheet's day numbers, the digits of dates, or Unix time. None for step counts and years."""
    values, valid = numbers.values, numbers.valid
    sizes = np.sort(np.abs(values[valid]))
    typical = int(sizes[len(sizes) // 2])
    if "date" in header.lower() and typical in _SPREADSHEET_DAYS:
        days = values.clip(-(10**7), 10**7) - _SPREADSHEET_1970
        time_of_day = (numbers.fractions * SECONDS_A_DAY).round().clip(max=SECONDS_A_DAY - 1).astype(np.int64)
        return _Moments.exact(days * SECONDS_A_DAY + time_of_day, valid)
    digits = len(str(typical))
    if digits == 6 and starts_with_year(typical) and _WEEK_HEADER.search(header):
        return _Moments.of(read_coded(str(value), "%G%V", None) for value in values.tolist())
    # Six digits could as well be a count of seconds.
    months = digits == 6 and not _SECONDS_HEADER.search(header)
    dated, ticks = bool(_DATE_HEADER.search(header)), ticks_a_second(typical)
    tried = [text for text in texts[valid][:: len(sizes) // _DIGITS_TRIED + 1] if text != "0"] or ["0"]
    tried = [text.partition(".")[0] for text in tried]
    # Ten digits could as well be Unix time.
    hours = digits == 10 and typical >= 19 * 10**8 and (dated or len(sizes) >= _TELLING_DIGITS)
    if starts_with_year(typical) and (months or hours or digits in (8, 12, 14)) and _nearly_all(tried, read_digits):
        return _Moments.of(read_digits(str(value)) for value in values.tolist())
    if dated and len(tried[len(tried) // 2]) >= min(_DIGIT_CODES):
        _refuse_other_digits(tried, header, is_unix=bool(ticks))
    return _unix(numbers, ticks, zone) if ticks else None


def _unix(numbers: _Numbers, ticks: int, zone: tzinfo | None) -> _Moments:
    values = numbers.values
    # Programs write 0 for a time that they do not know.
    valid = numbers.valid & (values != 0) & (np.abs(values) // ticks < 10**10)
    return _Moments.exact(on_the_wall(np.where(valid, values // ticks, 0), zone), valid)


def _nearly_all(texts: list[str], read: Callable[[str], Moment | None]) -> bool:
    return sum(read(text) is not None for text in texts) >= _DATED_SHARE * len(texts)


def _refuse_other_digits(tried: list[str], header: str, is_unix: bool) -> None:
    """Under a date's header, long numbers are no count of steps, and Unix time only if they spell no date."""
    example = tried[len(tried) // 2]
    codes = _DIGIT_CODES.get(len(example), ())
    fitting = [code for code in codes if _nearly_all(tried, partial(read_coded, code=code, zone=None))]
    if is_unix and not (fitting and len(tried) >= _TELLING_DIGITS):
        return
    formats = " or ".join(f"--time-format '{code}'" for code in fitting or ["%y%m%d"])
    other = "--time-format '%s' if they are Unix time" if is_unix else "--snapshot number if they only count steps"
    raise InputError(
        f"Under {header}, digits such as {example} can be read in several ways. Add {formats}, or {other}."
    )
