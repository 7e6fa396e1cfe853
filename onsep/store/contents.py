"""What a store holds, as one transaction sees and changes it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, field, frozen

from ..data.citations import Cited, paginate
from ..data.history import History
from ..data.log import Log
from ..data.merging import merge, stacked
from ..errors import InputError
from ..learning.fits import Timeline
from ..reading.rows import Events
from . import tables
from .migrations import OldStore, catalogue_of_format_3, take_old_store
from .old_rows import outlasting
from .pages import PagedLog, RowPage
from .tables import APPLICATION, FORMAT, Damaged, Document, Pieces

_PAGED_FORMAT = 3  # the first with pages of rows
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
    # How many rows the store held, of which these may be a slice. None if it is to keep no fit of theirs.
    stored: int | None = field(kw_only=True)
    has_old_rows: bool = field(kw_only=True)  # those of `old_rows.py`

    def plain(self) -> Events:
        own = asdict(self, recurse=False)
        return Events(**{name: value for name, value in own.items() if name not in ("store", "stored", "has_old_rows")})


@frozen
class Batch:
    """One `observe`."""

    number: int
    observed: str | None  # when, in UTC
    sources: list[str]
    events: int  # rows
    first: int | str
    last: int | str
    rows: PagedLog = field(repr=False)
    citations: list[list[Any]] = field(repr=False)  # for each page of kept columns: its first time, last, and piece
    overlap: str | None = None  # how it joined the batches before it
    is_old: bool = False  # it is from a store of format 1 or 2


@frozen
class Catalogue:
    log: PagedLog | None = None  # the batches, merged, except the old ones
    old: PagedLog | None = None  # the rows of those that no other batch has given again
    batches: list[Batch] = field(factory=list)
    next_number: int = 1  # a forgotten batch's number is never given again
    records: int = 0

    @classmethod
    def from_json(cls, fields: Document) -> Catalogue:
        batches = [Batch(**batch | {"rows": PagedLog.from_json(batch["rows"])}) for batch in fields["batches"]]
        log, old = (fields[name] and PagedLog.from_json(fields[name]) for name in ("log", "old"))
        return cls(log, old, batches, fields["next_number"], fields["records"])

    @property
    def logs(self) -> list[PagedLog]:
        return [log for log in (self.old, self.log) if log]


class Contents:
    """A store of today's format. One of an earlier `version` is migrated first, and a new file gets its tables."""

    def __init__(self, db: sqlite3.Connection, version: int | None) -> None:
        self.db, self.version = db, version
        self.pieces = Pieces(db)
        self.catalogue = Catalogue()
        self.is_copy = False  # of a store that has an earlier format
        if version and version >= _PAGED_FORMAT:
            self.catalogue = _read_catalogue(db, version)
            if not _reads_in_place(db, version):
                self.rebuild(self.catalogue)
            return
        old = take_old_store(db, version) if version else OldStore([], 1, [])
        tables.create_tables(db)
        for number, said in old.records:
            tables.write_record(db, number, said)
        batches = [evolve(self.batch(*batch[:3], batch.events.compact()), is_old=True) for batch in old.batches]
        self.rebuild(Catalogue(None, None, batches, old.next_number, len(old.records)))

    def log(self, pages: Sequence[RowPage] | None = None) -> Events:
        """With no `pages`, its names alone."""
        parts = [log.read(self.pieces, pages) for log in self.catalogue.logs] or [Events.from_rows([])]
        return parts[0] if len(parts) == 1 else stacked(parts).sorted()

    def batch(self, number: int, observed: str | None, sources: list[str], events: Events) -> Batch:
        first, last = (events.clock.show(time) for time in events.time[[0, -1]])
        cited = (row for page in events.citations for row in page.rows)
        pages = paginate(row for row in cited if events.exact[0] <= row.time <= events.exact[-1])
        citations = [[page.first, page.last, self.pieces.add(json.dumps(page.rows).encode())] for page in pages]
        return Batch(number, observed, sources, len(events), first, last, PagedLog.of(events, self.pieces), citations)

    def cut(self, batch: Batch, stop: int) -> Batch | None:
        """The batch without its rows from the exact time `stop` on."""
        if batch.rows.pages[-1].last < stop:
            return batch
        events = batch.rows.read(self.pieces).earlier_than(stop)
        cited = paginate(row for _, _, digest in batch.citations for row in _cited(self.pieces, digest))
        events = evolve(events.compact(), citations=cited)
        if not len(events):
            return None
        return evolve(
            self.batch(batch.number, batch.observed, batch.sources, events), overlap=batch.overlap, is_old=batch.is_old
        )

    def rebuild(self, catalogue: Catalogue) -> None:
        """Write it, with a log that is merged anew from its batches."""
        read = [(batch, batch.rows.read(self.pieces)) for batch in catalogue.batches]
        log, old = (self._merged([pair for pair in read if pair[0].is_old == is_old]) for is_old in (False, True))
        for batch, events in read:
            old = outlasting(old, events, batch.overlap) if old and not batch.is_old else old
        self.write(evolve(catalogue, log=self.paged(log), old=self.paged(old)))

    def paged(self, events: Events | None) -> PagedLog | None:
        return PagedLog.of(events.sorted(), self.pieces) if events else None

    @staticmethod
    def _merged(read: Sequence[tuple[Batch, Events]]) -> Events | None:
        """Each batch was accepted when it went in."""
        if not read:
            return None
        return merge([events for _, events in read], [batch.overlap for batch, _ in read], strict=False).events

    def write(self, catalogue: Catalogue) -> None:
        logs = [*catalogue.logs, *(batch.rows for batch in catalogue.batches)]
        cited = (digest for batch in catalogue.batches for _, _, digest in batch.citations)
        self.pieces.keep_only({*cited, *(digest for log in logs for digest in log.digests)})
        tables.write_catalogue(self.db, asdict(catalogue))
        self.catalogue = catalogue

    def records(self) -> list[tuple[int, Document]]:
        records = tables.read_records(self.db)
        if len(records) != self.catalogue.records or any(said.pop("number") != number for number, said in records):
            raise Damaged
        return records

    def add_records(self, records: Sequence[Document]) -> list[int]:
        last = max((number for number, _ in self.records()), default=0)
        for number, record in enumerate(records, start=last + 1):
            tables.write_record(self.db, number, record)
        self.write(evolve(self.catalogue, records=self.catalogue.records + len(records)))
        return list(range(last + 1, last + 1 + len(records)))

    def drop_unusable_fits(self, events: Events) -> None:
        """So that nothing that was learned from forgotten events stays behind."""
        if names := tables.read_fit_names(self.db):
            history = History()
            history.append(events)
            pasts: list[Timeline] = [history, Log.of(events)] if len(events) else []
            tables.write_fits(self.db, [name for name in names if any(map(name.fits, pasts))], {})


@contextmanager
def opened(path: Path, write: bool = False, create: bool = False, wait: float | None = None) -> Iterator[Contents]:
    """One transaction. A store of an earlier format is migrated in it, or in a copy if nothing is to be written."""
    if not create and not path.is_file():
        raise InputError(f"There is no store {path}. Make one with `onsep observe`.")
    # SQLite would take a file of one byte for an empty database.
    if path.is_file() and 0 < path.stat().st_size < 100:
        raise InputError(f"Cannot use the store {path}. Nothing was changed. {_REMEDIES['SQLITE_NOTADB']}")
    try:
        with closing(sqlite3.connect(path, timeout=wait or _WAIT, isolation_level=None)) as db, db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            version = _format(db, path)
            if write or _reads_in_place(db, version):
                yield Contents(db, version)
                return
            with closing(sqlite3.connect(":memory:")) as copy:
                copy.deserialize(_migrated(db.serialize() if version else b"", version))
                contents = Contents(copy, FORMAT)
                contents.is_copy = True
                yield contents
    except Damaged, UnicodeDecodeError:
        raise InputError(f"The store {path} is damaged: what it holds fails its check. {_RESTORE}") from None
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(
            getattr(error, "sqlite_errorname", ""), "Check its folder, its permissions and the free disk space."
        )
        raise InputError(f"Cannot use the store {path}: {error}. Nothing was changed. {remedy}") from None


def _read_catalogue(db: sqlite3.Connection, version: int) -> Catalogue:
    document = tables.read_catalogue(db)
    return Catalogue.from_json(document if version == FORMAT else catalogue_of_format_3(document))


def _reads_in_place(db: sqlite3.Connection, version: int | None) -> bool:
    """Format 3 does, unless its log holds old rows among the others."""
    if version == _PAGED_FORMAT:
        return not any(batch.is_old for batch in _read_catalogue(db, version).batches)
    return version == FORMAT


@lru_cache(1)  # one command opens its store several times
def _migrated(image: bytes, version: int | None) -> bytes:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        if image:
            db.deserialize(image)
        Contents(db, version)
        return db.serialize()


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
    if version < 1:
        raise Damaged
    return int(version)


def read_store(path: Path, allow_empty: bool = False) -> StoredEvents:
    with opened(path) as contents:
        log, batches = contents.log(), contents.catalogue.batches
        stored, has_old_rows = None if contents.is_copy else len(log), bool(contents.catalogue.old)
    if not len(log) and not allow_empty:
        raise InputError(f"The store {path} is empty. Add events with `onsep observe`.")
    path = path.resolve()
    pages = tuple(_StoredPage(path, *page) for batch in batches for page in batch.citations)
    own = asdict(evolve(log, citations=pages), recurse=False)
    return StoredEvents(**own, store=path, stored=stored, has_old_rows=has_old_rows)


@frozen(eq=False)
class _StoredPage:
    store: Path
    first: int
    last: int
    digest: str

    @cached_property
    def rows(self) -> list[Cited]:
        with opened(self.store) as contents:
            return _cited(contents.pieces, self.digest)


def _cited(pieces: Pieces, digest: str) -> list[Cited]:
    return list(map(Cited._make, json.loads(pieces[digest])))
