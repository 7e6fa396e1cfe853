"""What a time number means, and how it is written."""

from datetime import date, tzinfo
from enum import StrEnum

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from ..errors import InputError
from .dates import (
    LARGEST,
    NUMBER,
    SECONDS_A_DAY,
    DateStyle,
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
from .names import text_of

Time = int | float | str | date | np.integer | np.datetime64


class Unit(StrEnum):
    """What times count: the input's own numbers, or stretches of time since 1970. Weeks start on Monday."""

    NUMBER = "number"
    SECOND = "second"
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


WITHIN_A_DAY = (Unit.SECOND, Unit.MINUTE, Unit.HOUR)
SECONDS_IN: dict[str, int] = {
    Unit.SECOND: 1,
    Unit.MINUTE: 60,
    Unit.HOUR: 3600,
    Unit.DAY: SECONDS_A_DAY,
    Unit.WEEK: 7 * SECONDS_A_DAY,
}
_MONDAY_TO_1970 = 3 * SECONDS_A_DAY  # 1970 began on a Thursday
_PLAIN = DateStyle()


@frozen
class Clock:
    """How a log counts time.

    With a `zone`, Unix time and times that name another zone are converted to it. With none, a time keeps its written
    day and hour, and Unix time is in UTC.
    """

    unit: Unit = field(default=Unit.NUMBER, converter=Unit)
    zone: str | None = None

    @property
    def tzinfo(self) -> tzinfo | None:
        return find_zone(self.zone) if self.zone else None

    def from_seconds[Seconds: (int, NDArray[np.int64])](self, seconds: Seconds) -> Seconds:
        """The snapshot of each exact time: a wall-clock second since 1970, or a log's own number."""
        if self.unit is Unit.NUMBER:
            return seconds
        if self.unit is Unit.MONTH:
            months = np.asarray(seconds).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
            return int(months) if isinstance(seconds, int) else months
        return (seconds + (_MONDAY_TO_1970 if self.unit is Unit.WEEK else 0)) // SECONDS_IN[self.unit]

    def first_second[Seconds: (int, NDArray[np.int64])](self, time: Seconds) -> Seconds:
        """The exact time at which a snapshot starts."""
        time = time if isinstance(time, np.ndarray) else int(time)
        if self.unit is Unit.NUMBER:
            return time
        if self.unit is Unit.MONTH:
            seconds = np.asarray(time).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
            return int(seconds) if isinstance(time, int) else seconds
        return time * SECONDS_IN[self.unit] - (_MONDAY_TO_1970 if self.unit is Unit.WEEK else 0)

    def by(self, unit: Unit) -> Clock:
        return Clock(unit, self.zone)

    @property
    def exact(self) -> Clock:
        """The clock of exact times."""
        return self if self.unit is Unit.NUMBER else self.by(Unit.SECOND)

    def parse(self, time: Time, date_order: str | None = None) -> int:
        """The snapshot in which a time starts. It may be written in any way that a file may write it."""
        if self.unit is Unit.NUMBER:
            return _number(time)
        return self.from_seconds(self._moment(time, date_order).second)

    def parse_end(self, time: Time, date_order: str | None = None) -> int:
        """The snapshot in which a time ends: on a clock of hours, a day ends in its last hour."""
        if self.unit is Unit.NUMBER:
            return _number(time)
        return self.from_seconds(self._moment(time, date_order).last_second)

    def show(self, time: int) -> int | str:
        if self.unit is Unit.NUMBER:
            return int(time)
        if self.unit is Unit.MONTH:
            return str(np.datetime64(int(time), "M"))
        second = self.first_second(time)
        if self.unit is Unit.SECOND:
            return str(np.datetime64(second, "s"))
        if self.unit in WITHIN_A_DAY:
            return str(np.datetime64(second // 60, "m"))
        return str(np.datetime64(second // SECONDS_A_DAY, "D"))

    def show_end(self, time: int) -> int | str:
        """Where a snapshot ends a span. A week is otherwise shown by its Monday."""
        return Clock(Unit.DAY).show(7 * time + 3) if self.unit is Unit.WEEK else self.show(time)

    def period(self, start: int, stop: int) -> str:
        """The snapshots before `stop`, in words. An hour runs to its last minute."""
        end = self.by(Unit.MINUTE).show(60 * stop - 1) if self.unit is Unit.HOUR else self.show_end(stop - 1)
        return str(end) if end == self.show(start) else f"{self.show(start)} to {end}"

    def notes_on_start(self, time: Time | None) -> list[str]:
        """For a window that was asked to start within a snapshot."""
        if (
            time is None
            or self.unit in (Unit.NUMBER, Unit.MONTH)
            or self.first_second(self.parse(time)) == self.exact.parse(time)
        ):
            return []
        return [f"The window starts with the {self.unit} that holds {time}. A finer --snapshot lets it start later."]

    def label(self, shown: object) -> str:
        """A shown time as a heading."""
        return f"week of {shown}" if self.unit is Unit.WEEK else str(shown)

    def phrase(self, time: int) -> str:
        """A time as it stands in a sentence."""
        words = {Unit.NUMBER: "at time", Unit.DAY: "on", Unit.WEEK: "in the week of", Unit.MONTH: "in"}
        return f"{words.get(self.unit, 'at')} {self.show(time)}"

    def _moment(self, time: Time, date_order: str | None) -> Moment:
        text = text_of(time).strip()
        if number := NUMBER.fullmatch(text):
            moment = self._moment_of_number(int(number[1]))
        else:
            try:
                style = _PLAIN if text[:4].isdecimal() else find_style([text], date_order)
            except InputError:
                raise InputError(f"Day and month are ambiguous in {text!r}. Write it as in 2024-01-31.") from None
            moment = read_date(text, style, self.tzinfo)
        if moment is None:
            example = "2024-01-31T14:30" if self.unit in WITHIN_A_DAY else "2024-01-31"
            raise InputError(f"Cannot read the time {time!r}. Write a date such as {example}.")
        return moment

    def _moment_of_number(self, number: int) -> Moment | None:
        """Ten digits by themselves are Unix time."""
        if starts_with_year(number) and len(str(number)) != 10 and (moment := read_digits(str(number))):
            return moment
        if ticks := ticks_a_second(number):
            return Moment(int(on_the_wall(np.array([number // ticks]), self.tzinfo)[0]), Precision.SECOND)
        return None


def _number(time: Time) -> int:
    text = text_of(time).strip()
    if (found := NUMBER.fullmatch(text)) and not found[2] and abs(int(found[1])) < LARGEST:
        return int(found[1])
    if (moment := read_date(text, _PLAIN, None)) and moment.precision is Precision.YEAR:
        return moment.day.year
    raise InputError(f"Cannot read the time {time!r}. Write a whole number, as in the events.")
