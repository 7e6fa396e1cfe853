"""The one door for events, whatever holds them: files, frames or stores."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..data.clock import Clock, Time
from ..errors import InputError
from ..reading.files import EXAMPLE, locate, read_source
from ..reading.rows import Events
from ..reading.strays import refuse_stray_end
from ..reading.table import IDS, ReadOptions
from ..reading.times import TimeOptions
from .contents import is_store, read_store


def read_events(
    *sources: Any,
    columns: Sequence[str | int | None] | str | None = None,
    date_order: str | None = None,
    snapshot: str | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
    until: Time | None = None,
    ids: str | None = None,
    keep: Sequence[str | int] | str | None = None,
    like: Clock | None = None,
) -> Events:
    """Read and merge files, stores, benchmarks (a folder or a name) and pandas or polars frames.

    `columns` gives the names or 1-based numbers of the subject, relation, object and time columns, with an empty place
    if there is no relation. `date_order` ("dmy", "mdy" or "ymd") settles dates such as 01/02/2024. `snapshot` groups
    times by "second", "minute", "hour", "day", "week" or "month", and "number" keeps numbers as they are. `timezone`
    converts times that name a zone, and Unix time. `until` is the last time to keep. `ids` ("shared" or "separate")
    says whether subject 1 and object 1 are the same. `keep` names further
    columns, such as an id or an address, by which evidence cites an event. `like` is the clock of a store that the
    events will join, and gives the unit and the zone. The result's `intake` accounts for every row.
    """
    if not sources:
        raise InputError("Name at least one file, folder or data frame to read.")
    if ids not in (None, *IDS):
        raise InputError(f"ids must be shared or separate, not {ids!r}.")
    located = [locate(Path(source)) if isinstance(source, str | os.PathLike) else _frame(source) for source in sources]
    stores = {i: read_store(path) for i, path in enumerate(located) if isinstance(path, Path) and is_store(path)}
    filled = [events for events in stores.values() if len(events)]
    joining = like is not None  # a batch for a store may be empty
    like = like or next((events.clock for events in filled), None)
    times = TimeOptions(date_order, snapshot, timezone, until, like)
    kept = [str(name).strip() for name in (keep.split(",") if isinstance(keep, str) else keep or ())]
    options = ReadOptions(_columns(columns), _encoding(encoding), ids, times, kept)

    parts = [
        _cut(stores[i], times) if i in stores else read_source(source, options) for i, source in enumerate(located)
    ]
    events = parts[0] if len(parts) == 1 else Events.merge(parts)
    if until is not None and not len(events) and not joining:
        raise InputError(f"There are no events until {until}. Give a later --until.")
    if until is None and (latest := [row for intake in events.intake for row in intake.latest]):
        # What a store holds was accepted when it went in.
        accepted = max((int(stored.time[-1]) for stored in filled), default=None)
        refuse_stray_end(events.time, events.clock, accepted, latest)
    return events


def _columns(columns: Sequence[str | int | None] | str | None) -> list[str] | None:
    if columns is None:
        return None
    given = columns.split(",") if isinstance(columns, str) else columns
    names = ["" if name is None else str(name).strip() for name in given] if isinstance(given, Iterable) else []
    if len(names) != 4 or not all([names[0], *names[2:]]):
        raise InputError(
            "--columns takes four names or numbers: SUBJECT,RELATION,OBJECT,TIME. If the log has no relation, "
            "leave its place empty: SUBJECT,,OBJECT,TIME."
        )
    return names


def _encoding(name: str | None) -> str | None:
    try:
        if name is not None:
            "".encode(name)
    except (LookupError, TypeError):
        raise InputError(f"There is no encoding {name!r}. Name one such as utf-8, cp1252 or utf-16.") from None
    return name


def _frame(source: Any) -> Any:
    if not hasattr(source, "columns"):
        raise InputError(
            f"Cannot read events from this {type(source).__name__}. Give each path or data frame as an argument of its "
            "own, or give tuples to Events.from_rows."
        )
    return source


def _cut(stored: Events, times: TimeOptions) -> Events:
    if times.until is None or not len(stored):
        return stored
    return stored.until(times.until, times.date_order)


def example_events() -> Events:
    """Invented events with planted rules, written by `examples/invent_events.py`."""
    return read_events(EXAMPLE)


def to_events(given: Any, like: Clock | None) -> Events:
    """`Events` as they are, and anything else through `read_events`, to join a log with the clock `like`."""
    if isinstance(given, Events):
        return given
    return read_events(given, like=like)
