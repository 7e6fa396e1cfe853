"""A whole column of times. What one cell means can depend on the others."""

import re
from collections.abc import Iterable
from datetime import tzinfo
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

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
    read_date,
    read_digits,
    starts_with_year,
    ticks_a_second,
)
from ..data.intake import Fault
from ..errors import InputError
from .cells import Column

NO_TIME = frozenset(("", "na", "n/a", "nan", "nat", "null", "none", "unknown", "-", "?", "####", "####-##-##"))
_SPREADSHEET_DAYS = range(20_001, 60_000)  # 1954 to 2064
_SPREADSHEET_1970 = 25_569
_DATED_SHARE = 0.9  # of numbers that must be valid dates for the column to be dates
_WIDE_SPAN = 1000  # numbers that span more than this lose little with their fractions
_SECONDS_HEADER = re.compile(r"^ts$|stamp|sec", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


@frozen
class TimeOptions:
    """The user's choices about times. `like` is the clock of the store that the events will join."""

    date_order: str | None = None
    snapshot: str | None = None
    timezone: str | None = None
    until: Time | None = None
    like: Clock | None = None

    def __attrs_post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"date_order must be dmy, mdy or ymd, not {self.date_order!r}.")
        if self.snapshot not in (None, *Unit):
            raise InputError(f"snapshot must be one of {', '.join(Unit)}, not {self.snapshot!r}.")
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
    """What each distinct text of a column means."""

    clock: Clock
    times: NDArray[np.int64]
    faults: NDArray[np.uint8]
    seconds: NDArray[np.int64] | None = None  # the exact times, where the default snapshot may have hidden them
    notes: tuple[str, ...] = ()

    def without(self, texts: NDArray[np.bool_], fault: Fault) -> "TimeColumn":
        """The same, with `fault` for those of the chosen texts that had none."""
        return evolve(self, faults=np.where(texts & (self.faults == Fault.NONE), np.uint8(fault), self.faults))


class _Moments(NamedTuple):
    """Each text's `Moment`, as arrays."""

    seconds: NDArray[np.int64]
    precisions: NDArray[np.int64]  # -1 where there is no moment

    @classmethod
    def of(cls, moments: Iterable[Moment | None]) -> "_Moments":
        flat = np.fromiter(chain.from_iterable(moment or (0, -1) for moment in moments), dtype=np.int64)
        return cls(flat[0::2], flat[1::2])

    @classmethod
    def exact(cls, seconds: NDArray[np.int64], valid: NDArray[np.bool_]) -> "_Moments":
        valid = valid & (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND)
        return cls(np.where(valid, seconds, 0), np.where(valid, Precision.SECOND, -1))

    def years(self) -> NDArray[np.int64]:
        return self.seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970


class _Numbers(NamedTuple):
    """Each text's whole part and fraction, where it is a number."""

    values: NDArray[np.int64]
    valid: NDArray[np.bool_]
    fractions: NDArray[np.float64]

    @classmethod
    def of(cls, texts: list[str]) -> "_Numbers":
        values, fractions = [LARGEST] * len(texts), np.zeros(len(texts))
        for i, found in enumerate(map(NUMBER.fullmatch, texts)):
            if found and abs(whole := int(found[1])) < LARGEST:
                values[i] = whole
                if found[2]:
                    fractions[i] = float(found[2])
        array = np.array(values, dtype=np.int64)
        return cls(np.where(array < LARGEST, array, 0), array < LARGEST, fractions)

    def are_years(self) -> bool:
        known = self.values[self.valid]
        return int(known.min()) in YEARS and int(known.max()) in YEARS


def parse_times(column: Column, options: TimeOptions, header: str = "", home: tzinfo | None = None) -> TimeColumn:
    """`header` is the column's name. `home` is the zone in which a data frame shows times that it holds in UTC."""
    texts = [text.strip() for text in column.texts]
    numbers = _Numbers.of(texts)
    zone = options.zone or home
    if _are_mostly_numbers(texts, numbers):
        parsed = _from_numbers(texts, numbers, options, header, zone)
    else:
        parsed = _from_moments(_read_dates(texts, options, zone), column.counts(), options)
    faults = parsed.faults.copy()
    faults[[i for i in np.flatnonzero(faults).tolist() if texts[i].lower() in NO_TIME]] = Fault.NO_TIME
    parsed = evolve(parsed, faults=faults)
    if options.until is None or faults.all():
        return parsed
    return parsed.without(parsed.times > parsed.clock.parse_end(options.until, options.date_order), Fault.LATE)


def is_time(text: str) -> bool:
    """Whether some column could read this text as a time."""
    return bool(NUMBER.fullmatch(text.strip())) or is_date(text)


def is_date(text: str) -> bool:
    """Whether this text is a date or Unix time, and no mere number."""
    text = text.strip()
    if found := NUMBER.fullmatch(text):
        number = int(found[1])
        return bool(ticks_a_second(number) or (len(found[1]) > 6 and starts_with_year(number) and read_digits(text)))
    return any(read_date(text, find_style([text], order), None) for order in DATE_ORDERS)


def _are_mostly_numbers(texts: list[str], numbers: _Numbers) -> bool:
    """Words such as "unknown" do not count against them."""
    count = int(numbers.valid.sum())
    return count > 0 and count > sum(1 for text in compress(texts, (~numbers.valid).tolist()) if _DIGIT.search(text))


def _read_dates(texts: list[str], options: TimeOptions, zone: tzinfo | None) -> _Moments:
    style = find_style(texts, options.date_order)
    return _Moments.of(read_date(text, style, zone) for text in texts)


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
    hidden = options.unit is None and (moments.precisions == Precision.SECOND).any()
    parsed = TimeColumn(clock, clock.from_seconds(moments.seconds), _faults(valid), moments.seconds if hidden else None)
    needed = Precision.MONTH if clock.unit is Unit.MONTH else Precision.DAY
    return parsed.without(moments.precisions < needed, Fault.INEXACT)


def _from_numbers(
    texts: list[str], numbers: _Numbers, options: TimeOptions, header: str, zone: tzinfo | None
) -> TimeColumn:
    each_once = np.ones(len(texts), dtype=np.int64)
    if options.unit is not Unit.NUMBER and (moments := _dates_in_numbers(numbers, header, zone)):
        return _from_moments(moments, each_once, options)
    in_seconds = options.unit in WITHIN_A_DAY or (options.snapshot and _SECONDS_HEADER.search(header))
    if in_seconds and options.unit is not Unit.NUMBER and not numbers.are_years():
        parsed = _from_moments(_Moments.exact(numbers.values, numbers.valid), each_once, options)
        return evolve(parsed, notes=("Its times are taken as seconds from a start, which is shown as 1970-01-01.",))
    times, valid = numbers.values, numbers.valid
    if np.ptp(times[valid]) <= _WIDE_SPAN and not _SECONDS_HEADER.search(header):
        valid = valid & (numbers.fractions == 0)
    if numbers.are_years():  # a few of them may be given to the day
        dates = _read_dates(texts, evolve(options, date_order=options.date_order or "dmy"), zone)
        times, valid = np.where(valid, times, dates.years()), valid | (dates.precisions >= 0)
    return TimeColumn(options.clock(Unit.NUMBER), times, _faults(valid))


def _dates_in_numbers(numbers: _Numbers, header: str, zone: tzinfo | None) -> _Moments | None:
    """A spreadsheet's day numbers, the digits of dates, or Unix time. None for step counts and years."""
    values, valid = numbers.values, numbers.valid
    sizes = np.sort(np.abs(values[valid]))
    typical = int(sizes[len(sizes) // 2])
    if "date" in header.lower() and typical in _SPREADSHEET_DAYS:
        days = values.clip(-(10**7), 10**7) - _SPREADSHEET_1970
        time_of_day = (numbers.fractions * SECONDS_A_DAY).round().clip(max=SECONDS_A_DAY - 1).astype(np.int64)
        return _Moments.exact(days * SECONDS_A_DAY + time_of_day, valid)
    digits = len(str(typical))
    # Six digits could as well be a count of seconds, or a year and its week.
    months = digits == 6 and "week" not in header.lower() and not _SECONDS_HEADER.search(header)
    if starts_with_year(typical) and (months or digits in (8, 12, 14)):
        moments = _Moments.of(read_digits(str(value)) for value in values.tolist())
        if (moments.precisions >= 0).sum() >= _DATED_SHARE * len(sizes):
            return moments
    if ticks := ticks_a_second(typical):
        # Programs write 0 for a time that they do not know.
        valid = valid & (values != 0) & (np.abs(values) // ticks < 10**10)
        return _Moments.exact(on_the_wall(np.where(valid, values // ticks, 0), zone), valid)
    return None
