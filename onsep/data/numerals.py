"""Times that are written as numbers: steps, years, Unix time, or the digits of a date."""

import re
from datetime import UTC, datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from .dates import FIRST_SECOND, LAST_SECOND

NUMBER = re.compile(r"(-?\d{1,19})(?:\.0*|(\.\d+))?")  # the whole part, and a fraction other than zero
LARGEST = 2**62  # so that the gap between two times fits 64 bits
YEARS = range(1000, 2201)
_DATE_YEARS = range(1500, 2201)
_UNIX_SECONDS = range(10**8, 10**10)  # 1973 to 2286
_QUARTER_HOUR = 900  # zones change their offset only at multiples of this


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
