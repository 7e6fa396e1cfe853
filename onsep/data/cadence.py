"""A log's step: the times at which it can have events. Everything that needs "the next time" asks here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import starts_of_runs

RECENT_SNAPSHOTS = 257  # that say what is usual
_COMMON_GAP = 0.1  # the share of all gaps that one must have, to be tried as the step
_OFF_STEP = 0.1  # the share of the events that may fall between the steps, as late rows do
_BULK = 0.75  # the quantile of size above which a snapshot counts no more, so that one import decides nothing


class Cadence(NamedTuple):
    """Nearly all recent events fall a whole number of `interval`s from `anchor`, and no longer interval does that.

    It is 7 for a log of Mondays, and 24 for a benchmark that counts days in hours.
    """

    interval: int = 1
    anchor: int = 0  # the latest snapshot that keeps to it
    # Between such snapshots. These are longer than the interval only in a log that skips some.
    shortest_gap: int = 1
    usual_gap: int = 1

    @classmethod
    def of(cls, times: NDArray[np.int64], sizes: NDArray[np.int64]) -> Cadence:
        """From each snapshot's time and number of events."""
        times, sizes = times[-RECENT_SNAPSHOTS:], sizes[-RECENT_SNAPSHOTS:]
        gaps = _sorted_gaps(times)
        if not len(gaps):
            return cls(anchor=int(times[-1]))
        interval = int(np.gcd.reduce(gaps))
        run = max(1, int(_COMMON_GAP * len(gaps)))
        common = gaps[run:][gaps[run:] == gaps[:-run]]
        for longer in sorted(set(common[common > interval].tolist()), reverse=True):
            if (regular := _keeping_to(longer, times, sizes)) is not None:
                interval, times, gaps = longer, regular, _sorted_gaps(regular)
                break
        return cls(interval, int(times[-1]), int(gaps[0]), int(gaps[(len(gaps) - 1) // 2]))

    @classmethod
    def of_events(cls, time: NDArray[np.int64]) -> Cadence:
        """From each event's time, in order."""
        firsts = np.flatnonzero(starts_of_runs(time))
        return cls.of(time[firsts], np.diff(firsts, append=len(time)))

    def next_snapshot(self, last: int) -> int:
        """The soonest that one is to be expected, where the latest event was at `last`."""
        return max(self.after(last), self.anchor + self.shortest_gap)

    def at_or_after(self, time: int) -> int:
        return int(time) + (self.anchor - int(time)) % self.interval

    def after(self, time: int) -> int:
        return self.at_or_after(int(time) + 1)


def _sorted_gaps(times: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.sort(times[1:] - times[:-1])


def _keeping_to(interval: int, times: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """The times that are whole `interval`s apart, if they hold nearly all of the events."""
    weights = np.minimum(sizes, np.sort(sizes)[int(_BULK * (len(sizes) - 1))])
    phases = times % interval
    # A phase with most of the weight is the weighted median.
    order = phases.argsort()
    regular = phases == phases[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]]
    return times[regular] if weights[~regular].sum() <= _OFF_STEP * weights.sum() and regular.sum() > 1 else None
