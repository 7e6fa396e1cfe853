"""The store as users change it: adding batches and records, and taking batches back."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, filters

from ..data.clock import Clock, Time
from ..errors import InputError
from ..reading.rows import Events
from ..reading.strays import refuse_stray_end
from . import tables
from .contents import StoredEvents, compact, merged, opened, read_store
from .sources import to_events
from .tables import Batch


class Store:
    """Batches of events, with records and fits. Every change is one transaction, and none waits for a fit."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def read(self, allow_empty: bool = False) -> Events:
        return read_store(self.path, allow_empty)

    def clock(self) -> Clock | None:
        """Its unit and zone. Until it holds an event, it has none."""
        if not self.path.exists():
            return None
        with opened(self.path) as contents:
            return contents.clock()

    def batches(self) -> list[Batch]:
        with opened(self.path) as contents:
            return contents.catalogue.batches

    def observe(self, events: Any, *, until: Time | None = None) -> int:
        """Add a batch of events of any time, and return how many were new. The order of arrival leaves no trace.

        `events` is `Events`, or anything that `read_events` takes. A few events far after all others are
        refused, unless `until` is given: those up to it are then accepted, and later ones left out.
        """
        events = to_events(events, like=self.clock())
        events = compact(events.until(until) if until is not None and len(events) else events)
        cited = [row for page in events.citations for row in page.rows]
        with opened(self.path, write=True, create=True) as contents:
            old, catalogue = contents.log(), contents.catalogue
            if len(old) and len(events):
                events = self._in_zone(events, old.clock)
            log = merged([old, events])
            if until is None:
                rows = [row for intake in events.intake for row in intake.latest]
                refuse_stray_end(log.time, log.clock, int(old.time[-1]) if len(old) else None, rows)
            if len(events):
                now, sources = datetime.now(UTC).isoformat(timespec="seconds"), [i.source for i in events.intake]
                batch = contents.batch(catalogue.next_number, now, sources, events, cited)
                if all(
                    (batch.pieces, batch.citations) != (earlier.pieces, earlier.citations)
                    for earlier in catalogue.batches
                ):
                    catalogue = evolve(catalogue, batches=[*catalogue.batches, batch], next_number=batch.number + 1)
            contents.write(catalogue, log)
        return len(log) - len(old)

    def forget(self, *, batch: int | None = None, since: Time | None = None) -> int:
        """Take back one batch, or all events at or after a time. Returns how many events are gone.

        What is left is what the store would hold if it had never been given them.
        """
        if (batch is None) == (since is None):
            raise InputError("Say what to forget: either one batch (--batch N) or all since a time (--since TIME).")
        with opened(self.path, write=True) as contents:
            catalogue, size = contents.catalogue, len(contents.log())
            numbers = [held.number for held in catalogue.batches]
            if batch is not None and batch not in numbers:
                raise InputError(f"{self.path} has no batch {batch}. `onsep info` lists those that it has.")
            batches, parts = [], []
            for held in catalogue.batches:
                if held.number != batch:
                    events = contents.events(held.pieces)
                    events = events if since is None else compact(events.before(since))
                    if len(events):
                        batches.append(contents.cut(held, events) if len(events) < held.events else held)
                        parts.append(events)
            log = merged(parts)
            contents.write(evolve(catalogue, batches=batches), log)
            contents.drop_unusable_fits(log)
        return size - len(log)

    def records(self) -> list[tuple[int, dict[str, Any]]]:
        """What was recorded, by number. `onsep.score` gives it meaning."""
        with opened(self.path) as contents:
            return contents.records()

    def add_record(self, said: dict[str, Any], stamp: dict[str, Any]) -> int:
        """Keep what was `said` for good, and return its number. Saying the same again keeps the first `stamp`."""
        said = json.loads(json.dumps(said))
        with opened(self.path, write=True) as contents:
            for number, earlier in contents.records():
                if earlier.items() >= said.items():
                    return number
            contents.migrate()
            return tables.write_record(contents.db, said | stamp)

    def _in_zone(self, events: Events, clock: Clock) -> Events:
        if events.clock.tzinfo not in (None, clock.tzinfo):
            raise InputError(
                f"These events were converted to {events.clock.zone}, but {self.path} keeps times "
                f"{f'in {clock.zone}' if clock.zone else 'as written'}. Read them without a time zone."
            )
        return evolve(events, clock=evolve(events.clock, zone=clock.zone))


def info(events: Any) -> dict[str, Any]:
    """The counts and span of `Events`, or of anything that `read_events` takes. A store also lists its batches."""
    events = events.read(allow_empty=True) if isinstance(events, Store) else to_events(events, like=None)
    clock, held = events.clock, len(events) > 0
    summary = {
        "events": len(events),
        "entities": int(np.count_nonzero(np.bincount(np.concatenate([events.subject, events.object])))),
        "relations": int(np.count_nonzero(np.bincount(events.relation))),
        "snapshots": len(np.unique(events.time)),
        "first": clock.show(events.time[0]) if held else None,
        "last": clock.show(events.time[-1]) if held else None,
        "unit": clock.unit.value if held else None,
        "zone": clock.zone,
    }
    if isinstance(events, StoredEvents):
        batches = Store(events.store).batches()
        summary["batches"] = [asdict(batch, filter=filters.exclude("pieces", "citations")) for batch in batches]
    return summary
