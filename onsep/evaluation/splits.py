"""Dividing a log into the history and the period to forecast."""

from typing import Literal

import numpy as np

from ..data.events import Events
from ..errors import InputError

Split = Literal["test", "valid"]


def split_events(events: Events, split: Split, max_events: int | None = None) -> tuple[Events, Events]:
    """The history and the period to forecast. A plain log is cut between snapshots at 80% and 90%."""
    if split not in ("test", "valid"):
        raise InputError(f"split must be 'test' or 'valid', not {split!r}.")
    if max_events is not None and max_events < 1:
        raise InputError("max_events must be 1 or more.")
    times = np.unique(events.time)
    if len(times) < 3:
        raise InputError(f"A backtest needs events at 3 or more times, and these have {len(times)}. Add more history.")
    if events.splits:
        valid, test = events.splits
    else:
        eighth, ninth = times.searchsorted(events.time[[len(events) * 8 // 10, len(events) * 9 // 10]])
        valid, test = times[max(1, min(eighth, ninth - 1))], times[max(2, ninth)]
    start, stop = (test, times[-1] + 1) if split == "test" else (valid, test)
    past, period = events[: events.row_of(start)], events[events.row_of(start) : events.row_of(stop)]
    return past, period[: period.row_of(period.time[:max_events][-1] + 1)]
