"""The one door for events, whatever holds them: files, frames or stores."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from ..data.clock import Clock, Time, Unit
from ..data.fields import COLUMNS, ROLES
from ..data.intake import Precedent, Reading
from ..data.merging import ADD, merge
from ..errors import InputError
from ..reading.amounts import DECIMAL_MARKS
from ..reading.files import EXAMPLE, locate, read_source
from ..reading.rows import Events, checked_overlap
from ..reading.strays import refuse_stray_end
from ..reading.table import IDS, ReadOptions
from ..reading.times import TimeOptions
from .contents import StoredEvents, is_store, read_store
from .old_rows import counted_as_of_old, require_coarser

ColumnName = str | int | None


def read_events(
    *sources: Any,
    columns: Mapping[str, ColumnName] | Sequence[ColumnName] | str | None = None,
    wide: bool = False,
    once: bool = False,
    overlap: str | None = None,
    time_format: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    snapshot: str | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
    until: Time | None = None,
    ids: str | None = None,
    keep: Sequence[str | int] | str | None = None,
    like: Clock | Precedent | None = None,
) -> Events:
    """Read and merge files, stores, benchmarks (a folder or a name) and pandas or polars frames.

    `columns` maps the roles subject, relation, object, time, count, amount and id to columns, by name or by number
    from 1. Unless it has the time, the other roles are sought as usual. A list gives the first four by position. A
    `wide` table has a column for each series, or for each date. With `once`, an event counts once in a snapshot. Each
    source is a fuller export of those before it, unless `overlap` is "add", for another source, or "replace".

    `time_format` has strptime's codes. `date_order` ("dmy", "mdy" or "ymd") settles dates such as 01/02/2024, and
    `decimal` ("." or ",") amounts such as 1,234. `snapshot` groups times by "second", "minute", "hour", "day", "week"
    or "month", and "number" keeps numbers as they are. `timezone` converts times that name a zone, and Unix time.
    `until` is the last time to keep. `ids` ("shared" or "separate") says whether subject 1 and object 1 are the same.
    `keep` names further columns, such as an address, by which evidence cites an event. `like` is the clock of a store
    that the events will join, and gives the unit and the zone. The result's `intake` accounts for every row.
    """
    if not sources:
        raise InputError("Name at least one file, folder or data frame to read.")
    if ids not in (None, *IDS):
        raise InputError(f"ids must be shared or separate, not {ids!r}.")
    if decimal not in (None, *DECIMAL_MARKS):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    located = [locate(Path(source)) if isinstance(source, str | os.PathLike) else _frame(source) for source in sources]
    stores = {i: read_store(path) for i, path in enumerate(located) if isinstance(path, Path) and is_store(path)}
    stores = {i: _regrouped(stored, None if like else snapshot) for i, stored in stores.items()}
    joining = like is not None  # a batch for a store may be empty
    earlier = Precedent(like) if isinstance(like, Clock) else like or next((s.precedent for s in stores.values()), None)
    asked = Reading(_columns(columns), ids, bool(once), wide=bool(wide), decimal=decimal)
    reading = earlier.reading.then(asked) if earlier else asked
    times = TimeOptions(date_order, snapshot, timezone, until, earlier.clock if earlier else None, time_format)
    kept = [str(name).strip() for name in (keep.split(",") if isinstance(keep, str) else keep or ())]
    options = ReadOptions(asked.columns, _encoding(encoding), reading.ids, times, kept, decimal, asked.wide)
    options = evolve(options, another_source=checked_overlap(overlap) == ADD)

    parts: list[Events] = []
    for i, source in enumerate(located):
        part = _cut(stores[i], times) if i in stores else read_source(source, evolve(options, earlier=reading))
        reading = reading.then(evolve(part.reading, once=False))
        parts.append(part if i in stores else evolve(part, reading=evolve(reading, once=False)))
    if len(parts) > 1 and any(stored.has_old_rows for stored in stores.values()):
        parts = list(map(counted_as_of_old, parts))
    events = _merged([_once(part) if reading.once and not part.reading.once else part for part in parts], overlap)
    if until is not None and not len(events) and not joining:
        raise InputError(f"There are no events until {until}. Give a later --until.")
    if until is None and (latest := [row for intake in events.intake for row in intake.latest]):
        # What a store holds was accepted when it went in.
        accepted = max((int(stored.time[-1]) for stored in stores.values()), default=None)
        refuse_stray_end(events.time, events.clock, accepted, latest)
    return events


def _columns(columns: Any) -> dict[str, str]:
    """By role. An empty name says that the log has no such field."""
    if columns is None:
        return {}
    given = columns.split(",") if isinstance(columns, str) else columns
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        given = list(given)
        pairs = [str(place).partition("=") for place in given]
        if given and all(equals for _, equals, _ in pairs):
            given = {role.strip().lower(): name for role, _, name in pairs}
            given = given if len(given) == len(pairs) else None
        else:
            given = dict(zip(COLUMNS, given, strict=True)) if len(given) == len(COLUMNS) else None
    names = (
        {role: "" if name is None else str(name).strip() for role, name in given.items()}
        if isinstance(given, Mapping)
        else {}
    )
    if not names or set(names) - set(ROLES) or names.get("time") == "":
        raise InputError(
            f"--columns gives each of some roles one column, as in --columns subject=customer,time=date. The roles are "
            f"{', '.join(ROLES)}. It also takes the first four by position, with an empty place for a field that the "
            "log lacks."
        )
    return names


def _regrouped(stored: StoredEvents, snapshot: str | None) -> StoredEvents:
    if snapshot not in tuple(Unit) or snapshot == stored.clock.unit:
        return stored
    if stored.has_old_rows:
        require_coarser(stored, Unit(str(snapshot)))
    return evolve(stored.grouped_by(Unit(str(snapshot))), stored=None)


def _once(events: Events) -> Events:
    once = events.once()
    if isinstance(once, StoredEvents):
        return evolve(once, stored=None)
    (intake,) = events.intake
    repeats = min(len(events) - len(once), intake.kept)
    intake = evolve(intake, kept=intake.kept - repeats, duplicates=intake.duplicates + repeats, events=len(once))
    return evolve(once, intake=(intake,))


def _merged(parts: Sequence[Events], overlap: str | None) -> Events:
    if len(parts) == 1:
        return parts[0]
    events, notes = merge([part.plain() for part in parts], [overlap] * len(parts), not parts[0].reading.once)
    return evolve(
        events, intake=(*events.intake[:-1], *(evolve(i, notes=(*i.notes, *notes)) for i in events.intake[-1:]))
    )


def _encoding(name: str | None) -> str | None:
    try:
        if name is not None:
            "".encode(name)
    except LookupError, TypeError:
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


def to_events(given: Any, like: Precedent | None = None) -> Events:
    """To forecast from: `Events` as they are, and anything else through `read_events`, to join the log of `like`."""
    events = given if isinstance(given, Events) else read_events(given, like=like)
    if isinstance(events, StoredEvents) and events.has_old_rows:
        once = counted_as_of_old(events)
        return evolve(once, has_old_rows=False, stored=len(once) if events.stored == len(events) else None)
    return events
