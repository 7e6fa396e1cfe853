"""What a store holds, as one transaction sees and changes it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, field, frozen

from ..data.citations import Cited, paginate
from ..data.clock import Clock
from ..data.fields import COLUMNS
from ..data.history import History
from ..errors import InputError
from ..learning.fits import FitName
from ..reading.rows import Events
from . import tables
from .tables import APPLICATION, FORMAT, Batch, Catalogue, Damaged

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
    stored: int = field(kw_only=True)  # how many the store held, of which these may be a slice


class Contents:
    """Format 1 appears as one batch, and becomes that when it is written."""

    def __init__(self, db: sqlite3.Connection, version: int | None) -> None:
        self.db, self._version = db, version
        self._unwritten: dict[str, bytes] = {}  # pieces
        self._format_1: Events | None = None
        self.catalogue = Catalogue([], [], next_number=1)
        if version == 1:
            self._format_1 = events = compact(tables.read_format_1(db))
            if len(events):
                batch = self.batch(1, None, [], events, [])
                self.catalogue = Catalogue(batch.pieces, [batch], next_number=2)
        elif version is not None:
            self.catalogue = tables.read_catalogue(db)

    def events(self, pieces: Sequence[str]) -> Events:
        return self._format_1 or tables.from_pieces(self.db, pieces)

    def log(self) -> Events:
        return self.events(self.catalogue.log) if self.catalogue.log else merged([])

    def clock(self) -> Clock | None:
        return self.events(self.catalogue.log[:1]).clock if self.catalogue.log else None

    def batch(self, number: int, observed: str | None, sources: list[str], events: Events, cited: list[Cited]) -> Batch:
        first, last = (events.clock.show(time) for time in events.time[[0, -1]])
        pieces = tables.to_pieces(events, self._unwritten)
        pages = paginate(row for row in cited if events.time[0] <= row.time <= events.time[-1])
        citations = [tables.page_to_piece(page, self._unwritten) for page in pages]
        return Batch(number, observed, sources, len(events), first, last, pieces, citations)

    def cut(self, batch: Batch, events: Events) -> Batch:
        """The batch with only these of its events."""
        cited = [row for _, _, digest in batch.citations for row in tables.page_from_piece(self.db, digest)]
        return self.batch(batch.number, batch.observed, batch.sources, events, cited)

    def records(self) -> list[tuple[int, dict[str, Any]]]:
        return tables.read_records(self.db) if self._version == FORMAT else []

    def migrate(self) -> None:
        if self._version != FORMAT:
            self.write(self.catalogue, self.log())

    def write(self, catalogue: Catalogue, log: Events) -> None:
        catalogue = evolve(catalogue, log=tables.to_pieces(log, self._unwritten) if len(log) else [])
        if self._version == 1:
            tables.drop_format_1(self.db)
        if self._version != FORMAT:
            tables.create_tables(self.db)
        if self._version != FORMAT or catalogue != self.catalogue:
            tables.write_catalogue(self.db, catalogue, self._unwritten)

    def fit_names(self) -> list[FitName]:
        """Format 1 has none that can be used."""
        return tables.read_fit_names(self.db) if self._version == FORMAT else []

    def keep_fits(self, kept: Sequence[FitName], new: dict[FitName, bytes]) -> None:
        """All others go. Format 1 takes none, since only a change of events or records migrates it."""
        if self._version == FORMAT:
            tables.write_fits(self.db, kept, new)

    def drop_unusable_fits(self, log: Events) -> None:
        """So that nothing that was learned from forgotten events stays behind."""
        if names := self.fit_names():
            history = History()
            history.append(log)
            self.keep_fits([name for name in names if name.fits(history)], {})


@contextmanager
def opened(path: Path, write: bool = False, create: bool = False, wait: float | None = None) -> Iterator[Contents]:
    """One transaction."""
    if not create and not path.is_file():
        raise InputError(f"There is no store {path}. Make one with `onsep observe`.")
    # SQLite would take a file of one byte for an empty database.
    if path.is_file() and 0 < path.stat().st_size < 100:
        raise InputError(f"Cannot use the store {path}. Nothing was changed. {_REMEDIES['SQLITE_NOTADB']}")
    try:
        with closing(sqlite3.connect(path, timeout=wait or _WAIT, isolation_level=None)) as db, db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Contents(db, _format(db, path))
    except (Damaged, UnicodeDecodeError):
        raise InputError(f"The store {path} is damaged: what it holds fails its check. {_RESTORE}") from None
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(
            getattr(error, "sqlite_errorname", ""), "Check its folder, its permissions and the free disk space."
        )
        raise InputError(f"Cannot use the store {path}: {error}. Nothing was changed. {remedy}") from None


def _format(db: sqlite3.Connection, path: Path) -> int | None:
    """None for a new file."""
    about = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, tables = db.execute(about).fetchone()
    if not tables and not application:
        return None
    if application != APPLICATION:
        raise InputError(f"{path} is a database, but not an onsep store. Choose another name.")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this onsep reads up to {FORMAT}. Upgrade onsep.")
    return int(version)


def read_store(path: Path, allow_empty: bool = False) -> StoredEvents:
    with opened(path) as contents:
        log, batches = contents.log(), contents.catalogue.batches
    if not len(log) and not allow_empty:
        raise InputError(f"The store {path} is empty. Add events with `onsep observe`.")
    path = path.resolve()
    pages = tuple(_StoredPage(path, *page) for batch in batches for page in batch.citations)
    return StoredEvents(**asdict(evolve(log, citations=pages), recurse=False), store=path, stored=len(log))


@frozen(eq=False)
class _StoredPage:
    store: Path
    first: int
    last: int
    digest: str

    @cached_property
    def rows(self) -> list[Cited]:
        with opened(self.store) as contents:
            return tables.page_from_piece(contents.db, self.digest)


def merged(parts: Sequence[Events]) -> Events:
    parts = [part for part in parts if len(part)]
    return Events.merge(parts) if parts else Events.from_arrays([np.zeros(0)] * len(COLUMNS), [], [], Clock())


def compact(events: Events) -> Events:
    """With only the names in use, in alphabetical order, so that the same events are always the same bytes."""

    def renumber(names: Sequence[str], *columns: Any) -> tuple[list[str], Any]:
        used = sorted(np.flatnonzero(np.bincount(np.concatenate(columns))).tolist(), key=names.__getitem__)
        new_id = np.zeros(len(names), np.int32)
        new_id[used] = np.arange(len(used))
        return [names[i] for i in used], new_id

    entities, entity_id = renumber(events.entities, events.subject, events.object)
    relations, relation_id = renumber(events.relations, events.relation)
    columns = [entity_id[events.subject], relation_id[events.relation], entity_id[events.object], events.time]
    return evolve(
        Events.from_arrays(columns, entities, relations, events.clock), intake=events.intake, citations=events.citations
    )
