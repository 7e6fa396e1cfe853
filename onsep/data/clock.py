"""What a time number means, and how it is written."""

from datetime import date
from enum import StrEnum

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..errors import InputError

Time = int | str | date


class Unit(StrEnum):
    """What times count: the input's own numbers, or days, weeks (from Monday) or months since 1970."""

    NUMBER = "number"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


@frozen
class Clock:
    """How a log counts time. With a `zone`, times that name another zone are converted to it."""

    unit: Unit = Unit.NUMBER
    zone: str | None = None

    def from_days(self, days: NDArray[np.int64]) -> NDArray[np.int64]:
        if self.unit is Unit.MONTH:
            return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        return (days + 3) // 7 if self.unit is Unit.WEEK else days  # 1970 began on a Thursday

    def parse(self, time: Time) -> int:
        try:
            if self.unit is Unit.NUMBER:
                return int(np.int64(str(time)))
            text = str(time) + ("-01" if self.unit is Unit.MONTH and len(str(time)) == 7 else "")
            day = time if isinstance(time, date) else date.fromisoformat(text)
        except (ValueError, OverflowError):
            form = "a whole number, as in the events" if self.unit is Unit.NUMBER else "a date such as 2024-01-31"
            raise InputError(f"Cannot read the time {time!r}. Write {form}.") from None
        return int(self.from_days(np.array([day.toordinal() - date(1970, 1, 1).toordinal()]))[0])

    def show(self, time: int) -> int | str:
        if self.unit is Unit.NUMBER:
            return int(time)
        if self.unit is Unit.MONTH:
            return str(np.datetime64(int(time), "M"))
        return str(np.datetime64(int(time) * 7 - 3 if self.unit is Unit.WEEK else int(time), "D"))
