"""A few rows far from all others in time, as a mistyped year makes them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.clock import Clock, Unit
from ..data.dates import SECONDS_A_DAY, YEARS
from ..data.intake import LateRow
from ..errors import InputError

FEW_STRAYS = 5
_VERY_FEW = 3
_LARGEST_SHARE = 0.1  # of all rows; more than this are a part of the log, wherever they lie
_SECONDS_A_YEAR = 365 * SECONDS_A_DAY
_RECENT_PAUSES = 1000  # snapshots that show how long the log usually pauses
_TIMES_THE_LONGEST_PAUSE = 20
_TIMES_THE_SPAN = 5
_PAUSES_BEFORE_A_TYPO, _GAP_BEFORE_A_TYPO = 3, 1 / 12  # times the longest pause, and in years
# The shortest gaps, in years, after which very few, few, or any small share of the rows are stray.
_GAP_FOR_VERY_FEW, _GAP_FOR_FEW, _GAP_FOR_MANY = 0.8, 5, 50
# An early row does little harm, and is dropped without asking, so it has to be much further out.
_EARLY_GAP, _EARLY_TIMES_THE_SPAN = 90, 5


def refuse_stray_end(
    times: NDArray[np.int64], clock: Clock, accepted: int | None = None, rows: Sequence[LateRow] = ()
) -> None:
    """Raise if a few of the sorted `times` lie far after all others, since they would become the log's "now".

    Times up to `accepted` are known to be right. `rows` says where the latest times were read.
    """
    first = _first_stray(times, clock, accepted)
    if first is None:
        return
    count, last_good = len(times) - first, clock.show(times[first - 1])
    places = ", ".join(row.place for row in rows if clock.from_seconds(row.exact) >= times[first])
    raise InputError(
        f"{count:,} {'event is' if count == 1 else 'events are'} dated {clock.show(times[first])}"
        f"{' or later' if times[-1] > times[first] else ''}{f' ({places})' if places else ''}, far after all others, "
        f"which end at {last_good}. Forecasts would start from there. Correct the time, or leave such rows out with "
        f"--until {last_good}. If it is right, add --until {clock.show(times[-1])}."
    )


def _first_stray(times: NDArray[np.int64], clock: Clock, accepted: int | None) -> int | None:
    earliest = len(times) - int(_LARGEST_SHARE * len(times))
    if accepted is not None:
        earliest = max(earliest, int(np.searchsorted(times, accepted, side="right")))
    if earliest >= len(times):
        return None
    year = _year_length(clock, int(times[len(times) // 2]))
    pauses = np.diff(times[earliest // 2 : earliest])
    longest = int(pauses[pauses > 0][-_RECENT_PAUSES:].max(initial=1))
    gaps = np.diff(times[earliest - 1 :])
    for cut in np.flatnonzero(gaps > _PAUSES_BEFORE_A_TYPO * longest).tolist():
        first, gap = earliest + cut, int(gaps[cut])
        count = len(times) - first
        if year and year > 1 and count <= FEW_STRAYS and gap > year * _GAP_BEFORE_A_TYPO:
            # With a whole number of years taken off, it would belong to the log or come right after it.
            years = np.ceil((gap - longest - year * _GAP_BEFORE_A_TYPO) / year)
            if years >= 1 and times[first] - years * year >= times[0]:
                return first
        if gap <= _TIMES_THE_LONGEST_PAUSE * longest:
            continue
        dwarfs_the_log = gap > _TIMES_THE_SPAN * int(times[first - 1] - times[0])
        if year is None:
            stray = count <= FEW_STRAYS and dwarfs_the_log
        else:
            stray = (
                gap > _GAP_FOR_MANY * year
                or (count <= FEW_STRAYS and gap > _GAP_FOR_FEW * year)
                or (count <= _VERY_FEW and gap > _GAP_FOR_VERY_FEW * year and dwarfs_the_log)
            )
        if stray:
            return first
    return None


def first_plausible(times: NDArray[np.int64], rows: NDArray[np.int64], clock: Clock) -> int | None:
    """The time at which the log really starts, if a few rows lie far before it. `rows` counts each time's rows."""
    if not len(times) or np.ptp(times) <= _EARLY_GAP * (_year_length(clock, YEARS[0]) or 1):
        return None
    order = np.argsort(times)
    times, before = times[order], np.cumsum(rows[order])
    total = int(before[-1])
    year = _year_length(clock, int(times[np.searchsorted(before, total / 2)]))
    if year is None:
        return None
    # The span leaves out the last rows, which may be strays themselves.
    end = times[np.searchsorted(before, (1 - _LARGEST_SHARE) * total)]
    gaps = np.diff(times)
    far = (gaps > _EARLY_GAP * year) & (gaps / _EARLY_TIMES_THE_SPAN > end - times[1:])
    cuts = np.flatnonzero(far & (before[:-1] <= _LARGEST_SHARE * total))
    return int(times[cuts[-1] + 1]) if len(cuts) else None


def _year_length(clock: Clock, typical: int) -> float | None:
    """A year in snapshots. None for step counts, which have no calendar."""
    if clock.unit is Unit.NUMBER:
        return 1 if typical in YEARS else None
    return _SECONDS_A_YEAR / (clock.first_second(1) - clock.first_second(0))
