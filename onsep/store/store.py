"""The store as users change it: adding batches and records, and taking batches back."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, filters

from ..base.arrays import starts_of_runs
from ..data.clock import Clock, Time, Unit
from ..data.intake import Precedent
from ..data.merging import ADD, REPLACE, merge, stacked
from ..errors import InputError
from ..reading.rows import Events, checked_overlap
from ..reading.strays import refuse_stray_end
from .contents import Batch, Contents, StoredEvents, opened, read_store
from .export import checked_records, records_document
from .old_rows import COUNTED_AS_OF_OLD, outlasting
from .pages import PagedLog
from .sources import read_events
from .tables import FORMAT, Document


class Added(int):
    """How many rows a batch added. `notes` say what else became of it."""

    notes: Sequence[str] = ()


class Store:
    """Batches of events, with records and fits. Every change is one transaction, and none waits for a fit."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def read(self, allow_empty: bool = False) -> Events:
        return read_store(self.path, allow_empty)

    def precedent(self) -> Precedent | None:
        """Its clock, and the choices with which its files were read. Until it holds an event, it has none."""
        if not self.path.exists():
            return None
        with opened(self.path) as contents:
            return next((log.precedent for log in reversed(contents.catalogue.logs)), None)

    def clock(self) -> Clock | None:
        """Its unit and zone."""
        return precedent.clock if (precedent := self.precedent()) else None

    def names(self) -> Events:
        """Its name tables, with no rows."""
        with opened(self.path) as contents:
            return contents.log(pages=[])

    def last_time(self) -> int:
        """The exact time of its latest row."""
        with opened(self.path) as contents:
            if not contents.catalogue.logs:
                raise InputError(f"The store {self.path} is empty. Add events with `onsep observe`.")
            return max(log.pages[-1].last for log in contents.catalogue.logs)

    def batches(self) -> list[Batch]:
        with opened(self.path) as contents:
            return contents.catalogue.batches

    def observe(self, events: Any, *, until: Time | None = None, overlap: str | None = None) -> Added:
        """Add a batch of events of any time, and return by how many rows the store grew.

        `events` is `Events`, or anything that `read_events` takes. It must have as much of each stored row that it
        repeats, unless `overlap` is "add", for another source, or "replace", for a corrected export of its times. A few
        events far after all others are refused, unless `until` is given: those up to it are then accepted, and later
        ones left out.
        """
        if not isinstance(events, Events):
            events = read_events(events, like=self.precedent(), overlap=overlap)
        events = (events.until(until) if until is not None and len(events) else events).plain()
        with opened(self.path, write=True, create=True) as contents:
            if not len(events):
                return Added(0)
            catalogue, now = contents.catalogue, datetime.now(UTC).isoformat(timespec="seconds")
            events = (self._as_stored(events, catalogue.logs[-1].precedent) if catalogue.logs else events).compact()
            batch = contents.batch(catalogue.next_number, now, [intake.source for intake in events.intake], events)
            batch = evolve(batch, overlap=checked_overlap(overlap))
            if any(_repeats(batch, earlier) for earlier in catalogue.batches):
                return Added(0)
            log, added, notes = _with_batch(contents, events, overlap, check_strays=until is None)
            old = catalogue.old
            if old and (events.time[0] <= events.clock.from_seconds(old.pages[-1].last) or events.reading.object_kind):
                rows = old.read(contents.pieces)
                left = outlasting(rows, events, overlap)
                old, added = contents.paged(left), added + len(left) - len(rows)
            batches = [*catalogue.batches, batch]
            contents.write(evolve(catalogue, log=log, old=old, batches=batches, next_number=batch.number + 1))
            if contents.version and contents.version < FORMAT:
                notes.append(
                    f"The store was migrated from format {contents.version} to {FORMAT}, which no earlier onsep opens."
                )
        result = Added(max(added, 0))
        result.notes = [*notes, *([COUNTED_AS_OF_OLD] if old else [])]
        return result

    def forget(self, *, batch: int | None = None, since: Time | None = None) -> int:
        """Take back one batch, or all rows at or after an exact time. Returns how many rows are gone.

        What is left is what the store would hold if it had never been given them.
        """
        if (batch is None) == (since is None):
            raise InputError("Say what to forget: give either --batch or --since.")
        with opened(self.path, write=True) as contents:
            catalogue, size = contents.catalogue, len(contents.log())
            batches = [held for held in catalogue.batches if held.number != batch]
            if batch is not None and len(batches) == len(catalogue.batches):
                raise InputError(f"{self.path} has no batch {batch}. `onsep info` lists those that it has.")
            if since is not None and catalogue.logs:
                stop = catalogue.logs[-1].precedent.clock.exact.parse(since)
                batches = [cut for held in batches if (cut := contents.cut(held, stop))]
            contents.rebuild(evolve(catalogue, batches=batches))
            log = contents.log()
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
            return contents.add_records([said | stamp])[0]

    def export_records(self) -> Document:
        """The records as a JSON document, which `import_records` takes."""
        return records_document(self.records())

    def import_records(self, document: Document) -> int:
        """Add those of another store's records that this one lacks, and return how many they were."""
        records = checked_records(document)
        with opened(self.path, write=True, create=True) as contents:
            held = [said for _, said in contents.records()]
            return len(contents.add_records([said for said in records if said not in held]))

    def _as_stored(self, events: Events, precedent: Precedent) -> Events:
        clock = precedent.clock
        if events.clock.tzinfo not in (None, clock.tzinfo):
            raise InputError(
                f"These events were converted to {events.clock.zone}, but {self.path} keeps times "
                f"{f'in {clock.zone}' if clock.zone else 'as written'}. Read them without a time zone."
            )
        if Unit.NUMBER not in (clock.unit, events.clock.unit):
            events = evolve(events.grouped_by(clock.unit), clock=clock)
        return events.once() if precedent.reading.once else events


def _repeats(batch: Batch, earlier: Batch) -> bool:
    """Whether it is the same file again. Another source may have the same rows, and a replacement may undo others."""
    same = [(each.rows.names, each.rows.pages, each.citations, each.is_old) for each in (batch, earlier)]
    return same[0] == same[1] and (
        not batch.overlap or (batch.overlap == ADD and batch.sources == earlier.sources != [])
    )


def _with_batch(
    contents: Contents, events: Events, overlap: str | None, check_strays: bool
) -> tuple[PagedLog, int, list[str]]:
    """The log with these events, by how many rows it grew, and notes. Only the pages that they bear on are read."""
    held, pieces = contents.catalogue.log, contents.pieces
    pages = held.bearing_on(events, whole_span=overlap == REPLACE) if held else []
    old = held.read(pieces, pages) if held else None
    new, notes = merge([old, events], [None, overlap], not events.reading.once) if old else (events, [])
    if check_strays:
        rough = contents.catalogue.old
        known = new if held or not rough else stacked([rough.read(pieces, rough.pages[-1:]), new]).sorted()
        _refuse_strays(held or rough, known)
    log = held.replacing(pages, old, new.sorted(), pieces) if held else PagedLog.of(events, pieces)
    return log, len(new) - len(old or ()), notes


def _refuse_strays(held: PagedLog | None, events: Events) -> None:
    """`events` hold at least the store's last page. What a store holds was accepted when it went in."""
    clock = events.clock
    rows = [row for intake in events.intake for row in intake.latest]
    if held is None:
        refuse_stray_end(events.time, clock, None, rows)
        return
    first, lately, last = map(clock.from_seconds, (held.pages[0].first, held.pages[-1].first, held.pages[-1].last))
    refuse_stray_end(np.append(min(first, events.time[0]), events.time[events.row_of(lately) :]), clock, last, rows)


def info(events: Any) -> dict[str, Any]:
    """The counts and span of `Events`, or of anything that `read_events` takes. A store also lists its batches."""
    events = events.read(allow_empty=True) if isinstance(events, Store) else events
    events = events if isinstance(events, Events) else read_events(events)
    clock, held = events.clock, len(events) > 0
    summary = {
        "events": int(events.counts.sum()),
        "rows": len(events),
        "fields": list(events.fields),
        "amount": None if events.amount is None else round(float(np.nansum(events.amount)), 6),
        "entities": int(np.count_nonzero(np.bincount(np.concatenate([events.subject, events.object]) + 1)[1:])),
        "relations": int(np.count_nonzero(np.bincount(events.relation + 1)[1:])),
        "snapshots": int(starts_of_runs(events.time).sum()),
        "first": clock.show(events.time[0]) if held else None,
        "last": clock.show(events.time[-1]) if held else None,
        "unit": clock.unit.value if held else None,
        "zone": clock.zone,
    }
    if isinstance(events, StoredEvents):
        batches = Store(events.store).batches()
        summary["batches"] = [asdict(batch, filter=filters.exclude("rows", "citations", "is_old")) for batch in batches]
    return summary
