"""One SQLite file that holds a growing log of events and what was learned from it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from ..data.citations import Cited
from ..data.clock import Clock, Time
from ..data.events import Events
from ..data.strays import refuse_stray_end
from ..errors import InputError
from ..fits import State
from . import store_fits, store_format
from .given import to_events
from .sealed import FitName
from .store_contents import Contents, compact, merged
from .store_fits import Progress
from .store_format import APPLICATION, FORMAT, Batch, Damaged

_WAIT = 60  # seconds, for another writer
_RESTORE = "Restore it from a backup, or observe its files into a new store."
_REMEDIES = {
    "SQLITE_BUSY": "Another process is writing to it; try again when that has ended.",
    "SQLITE_NOTADB": "It is not a store: the store's name comes first, then the event files.",
    "SQLITE_CORRUPT": _RESTORE,
    "SQLITE_CORRUPT_INDEX": _RESTORE,
    "SQLITE_ERROR": _RESTORE,  # our statements are sound, so the tables are not
    "": _RESTORE,  # text that is not UTF-8
}


def is_store(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@frozen(eq=False, repr=False)
class StoredEvents(Events):
    """Events that know their store, where a forecaster can look for a fit."""

    store: Path = field(kw_only=True)


class Store:
    """Batches of events, and the ranker fitted on all of them. Every change is one transaction."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def read(self, allow_empty: bool = False) -> Events:
        with self._open() as contents:
            log, batches = contents.log(), contents.catalogue.batches
        if not len(log) and not allow_empty:
            raise InputError(f"The store {self.path} is empty. Add events with `onsep observe`.")
        columns = (log.subject, log.relation, log.object, log.time)
        path = self.path.resolve()
        pages = tuple(_StoredPage(Store(path), *page) for batch in batches for page in batch.citations)
        return StoredEvents(*columns, log.entities, log.relations, log.clock, citations=pages, store=path)

    def clock(self) -> Clock | None:
        """Its unit and zone. Until it holds an event, it has none."""
        if not self.path.exists():
            return None
        with self._open() as contents:
            return contents.clock()

    def batches(self) -> list[Batch]:
        with self._open() as contents:
            return contents.catalogue.batches

    def observe(self, events: Any, on_progress: Progress = None, *, until: Time | None = None) -> int:
        """Add a batch of events of any time, and return how many were new. The order of arrival leaves no trace.

        `events` is `Events`, or anything that `read_events` takes. A few events far after all others are
        refused, unless `until` is given: those up to it are then accepted, and later ones left out.
        """
        events = to_events(events, like=self.clock())
        events = compact(events.until(until) if until is not None and len(events) else events)
        cited = [row for page in events.citations for row in page.rows]
        with self._open(write=True, create=True) as contents:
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
            contents.write(catalogue, log, on_progress)
        return len(log) - len(old)

    def forget(self, *, batch: int | None = None, since: Time | None = None, on_progress: Progress = None) -> int:
        """Take back one batch, or all events at or after a time. Returns how many events are gone.

        What is left is what the store would hold if it had never been given them.
        """
        if (batch is None) == (since is None):
            raise InputError("Say what to forget: either one batch (--batch N) or all since a time (--since TIME).")
        with self._open(write=True) as contents:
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
            contents.write(evolve(catalogue, batches=batches), log, on_progress)
        return size - len(log)

    def records(self) -> list[tuple[int, dict[str, Any]]]:
        """What was recorded, by number. `onsep.score` gives it meaning."""
        with self._open() as contents:
            return contents.records()

    def add_record(self, said: dict[str, Any], stamp: dict[str, Any]) -> int:
        """Keep what was `said` for good, and return its number. Saying the same again keeps the first `stamp`."""
        said = json.loads(json.dumps(said))
        with self._open(write=True) as contents:
            for number, earlier in contents.records():
                if earlier.items() >= said.items():
                    return number
            contents.migrate(None)
            return store_format.write_record(contents.db, said | stamp)

    def cited(self, digest: str) -> list[Cited]:
        with self._open() as contents:
            return store_format.page_from_piece(contents.db, digest)

    def fit_names(self) -> list[str]:
        with suppress(InputError), self._open() as contents:
            return store_fits.fit_names(contents.db)
        return []

    def fit(self, name: FitName) -> State | None:
        with suppress(InputError), self._open() as contents:
            return store_fits.read_fit(contents.db, name)
        return None

    def _in_zone(self, events: Events, clock: Clock) -> Events:
        if events.clock.tzinfo not in (None, clock.tzinfo):
            raise InputError(
                f"These events were converted to {events.clock.zone}, but {self.path} keeps times "
                f"{f'in {clock.zone}' if clock.zone else 'as written'}. Read them without a time zone."
            )
        return evolve(events, clock=evolve(events.clock, zone=clock.zone))

    @contextmanager
    def _open(self, write: bool = False, create: bool = False) -> Iterator[Contents]:
        if not create and not self.path.is_file():
            raise InputError(f"There is no store {self.path}. Make one with `onsep observe`.")
        # SQLite would take a file of one byte for an empty database.
        if self.path.is_file() and 0 < self.path.stat().st_size < 100:
            raise InputError(f"Cannot use the store {self.path}. Nothing was changed. {_REMEDIES['SQLITE_NOTADB']}")
        try:
            with closing(sqlite3.connect(self.path, timeout=_WAIT, isolation_level=None)) as db, db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield Contents(db, self._format(db))
        except (Damaged, UnicodeDecodeError):
            raise InputError(f"The store {self.path} is damaged: what it holds fails its check. {_RESTORE}") from None
        except sqlite3.Error as error:
            remedy = _REMEDIES.get(
                getattr(error, "sqlite_errorname", ""), "Check its folder, its permissions and the free disk space."
            )
            raise InputError(f"Cannot use the store {self.path}: {error}. Nothing was changed. {remedy}") from None

    def _format(self, db: sqlite3.Connection) -> int | None:
        """None for a new file."""
        about = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = db.execute(about).fetchone()
        if not tables and not application:
            return None
        if application != APPLICATION:
            raise InputError(f"{self.path} is a database, but not an onsep store. Choose another name.")
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}, and this onsep reads up to {FORMAT}. Upgrade onsep.")
        return int(version)


@frozen(eq=False)
class _StoredPage:
    store: Store
    first: int
    last: int
    digest: str

    @cached_property
    def rows(self) -> list[Cited]:
        return self.store.cited(self.digest)
