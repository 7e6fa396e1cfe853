"""Dividing a log into the history and the period to forecast."""

import math
from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve

from ..data.clock import Time
from ..data.events import Events
from ..errors import InputError

Split = Literal["test", "valid"]


class Period(NamedTuple):
    """What to forecast: a split, unless `start` or `end` (which is inside the period) moves its ends."""

    split: Split = "test"
    start: Time | None = None
    end: Time | None = None
    max_events: int | None = None  # end with the snapshot that reaches so many


def split_events(events: Events, period: Period) -> tuple[Events, Events]:
    """The history and the events to forecast."""
    if period.max_events is not None and period.max_events < 1:
        raise InputError("max_events must be 1 or more.")
    start, stop = _ends(events, period.split)
    if period.start is not None:
        start = events.clock.parse(period.start)
    if period.end is not None:
        stop = events.clock.parse_end(period.end) + 1
    past, coming = events[: events.row_of(start)], events[events.row_of(start) : events.row_of(stop)]
    if not len(past) or not len(coming):
        first, last, *asked = map(events.clock.show, (*events.time[[0, -1]], start, stop - 1))
        raise InputError(
            f"A backtest from {asked[0]} to {asked[1]} needs events before that period and in it, and these run from "
            f"{first} to {last}. Choose another --from or --to."
        )
    return past, coming[: coming.row_of(coming.time[: period.max_events][-1] + 1)]


def with_tgb_splits(events: Events) -> Events:
    """The Temporal Graph Benchmark trains on the times up to the 70% quantile, and tests on those after the 85%."""
    if len(np.unique(events.time)) < 3:
        return events
    valid, test = (math.floor(time) + 1 for time in np.quantile(events.time, [0.7, 0.85]))
    return evolve(events, splits=(valid, test))


def _ends(events: Events, split: Split) -> tuple[int, int]:
    """A plain log is cut between snapshots at 80% and 90% of its events."""
    if split not in ("test", "valid"):
        raise InputError(f"split must be 'test' or 'valid', not {split!r}.")
    times = np.unique(events.time)
    if len(times) < 3:
        raise InputError(f"A backtest needs events at 3 or more times, and these have {len(times)}. Add more history.")
    if events.splits:
        valid, test = events.splits
    else:
        eighth, ninth = times.searchsorted(events.time[[len(events) * 8 // 10, len(events) * 9 // 10]])
        valid, test = times[max(1, min(eighth, ninth - 1))], times[max(2, ninth)]
    return (test, times[-1] + 1) if split == "test" else (valid, test)
