"""The tables of a store, and how logs are laid out in them. docs/store.md describes the format."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import asdict, frozen

from ..data.citations import Cited, Page
from ..data.clock import Clock, Unit
from ..data.fields import COLUMNS
from ..learning.fits import FitName, seal, unseal
from ..reading.rows import Events

FORMAT = 2
APPLICATION = int.from_bytes(b"OSEP")
_TABLES = (
    "CREATE TABLE catalogue (content BLOB NOT NULL)",
    "CREATE TABLE pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE fits (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE records (number INTEGER PRIMARY KEY, content BLOB NOT NULL)",
)
_FORMAT_1_TABLES = ("clock", "entities", "relations", "snapshots", "fits")
_EVENT = np.dtype([("subject", "<i4"), ("relation", "<i4"), ("object", "<i4"), ("time", "<i8")])
_PIECE = 2**17  # events; adding a week rewrites the last piece only


class Damaged(Exception):
    """What the store holds is not what was written."""


@frozen
class Batch:
    """One `observe`."""

    number: int
    observed: str | None  # when, in UTC
    sources: list[str]
    events: int
    first: int | str
    last: int | str
    pieces: list[str]
    citations: list[list[Any]]  # for each page of kept columns: its first time, its last, and its piece


@frozen
class Catalogue:
    log: list[str]  # the pieces of all the batches, merged
    batches: list[Batch]
    next_number: int  # a forgotten batch's number is never given again


def create_tables(db: sqlite3.Connection) -> None:
    for statement in (f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {FORMAT}", *_TABLES):
        db.execute(statement)


def read_catalogue(db: sqlite3.Connection) -> Catalogue:
    content = unseal(_blob(db, "SELECT CAST(content AS BLOB) FROM catalogue"))
    if content is None:
        raise Damaged
    fields = json.loads(content)
    return Catalogue(**fields | {"batches": [Batch(**batch) for batch in fields["batches"]]})


def write_catalogue(db: sqlite3.Connection, catalogue: Catalogue, new_pieces: dict[str, bytes]) -> None:
    """Write the pieces that it needs, and remove those that it does not."""
    needed = {*catalogue.log, *(digest for batch in catalogue.batches for digest in batch.pieces)}
    needed |= {digest for batch in catalogue.batches for _, _, digest in batch.citations}
    held = {digest for (digest,) in db.execute("SELECT digest FROM pieces")}
    db.executemany("DELETE FROM pieces WHERE digest = ?", [(digest,) for digest in held - needed])
    added = sorted(needed & new_pieces.keys() - held)
    db.executemany("INSERT INTO pieces VALUES (?, ?)", ((d, zlib.compress(new_pieces[d], 1)) for d in added))
    db.execute("DELETE FROM catalogue")
    db.execute("INSERT INTO catalogue VALUES (?)", (seal(json.dumps(asdict(catalogue)).encode()),))


def to_pieces(events: Events, pieces: dict[str, bytes]) -> list[str]:
    """Put a log's pieces into `pieces`, under their digests, and list those: its names first, then its events."""
    return [_add_piece(content, pieces) for content in _contents(events)]


def page_to_piece(page: Page, pieces: dict[str, bytes]) -> list[Any]:
    return [page.first, page.last, _add_piece(json.dumps(page.rows).encode(), pieces)]


def page_from_piece(db: sqlite3.Connection, digest: str) -> list[Cited]:
    return list(map(Cited._make, json.loads(_piece(db, digest))))


def _add_piece(content: bytes, pieces: dict[str, bytes]) -> str:
    digest = hashlib.sha256(content).hexdigest()
    pieces[digest] = content
    return digest


def read_records(db: sqlite3.Connection) -> list[tuple[int, dict[str, Any]]]:
    records = []
    for number, sealed in db.execute("SELECT number, CAST(content AS BLOB) FROM records ORDER BY number"):
        if (content := unseal(sealed or b"")) is None:
            raise Damaged
        records.append((number, json.loads(content)))
    return records


def write_record(db: sqlite3.Connection, record: dict[str, Any]) -> int:
    return db.execute("INSERT INTO records (content) VALUES (?)", (seal(json.dumps(record).encode()),)).lastrowid or 0


def read_fit_names(db: sqlite3.Connection) -> list[FitName]:
    names = (FitName.parse(name) for (name,) in db.execute("SELECT name FROM fits") if isinstance(name, str))
    return [name for name in names if name]


def read_fit(db: sqlite3.Connection, name: FitName) -> bytes:
    return _blob(db, "SELECT CAST(content AS BLOB) FROM fits WHERE name = ?", [str(name)])


def write_fits(db: sqlite3.Connection, kept: Sequence[FitName], new: dict[FitName, bytes]) -> None:
    db.execute(f"DELETE FROM fits WHERE name NOT IN ({', '.join('?' * len(kept))})", list(map(str, kept)))
    db.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?)", [(str(name), fit) for name, fit in new.items()])


def _contents(events: Events) -> Iterator[bytes]:
    clock, names = events.clock, {"entities": list(events.entities), "relations": list(events.relations)}
    yield json.dumps({"unit": clock.unit, "zone": clock.zone} | names).encode()
    for start in range(0, len(events), _PIECE):
        part = events[start : start + _PIECE]
        yield np.rec.fromarrays(part.arrays, dtype=_EVENT).tobytes()


def from_pieces(db: sqlite3.Connection, digests: Sequence[str]) -> Events:
    head = json.loads(_piece(db, digests[0]))
    rows = np.frombuffer(b"".join(_piece(db, digest) for digest in digests[1:]), _EVENT)
    subject, relation, object_, time = (rows[name].copy() for name in COLUMNS)
    clock = Clock(Unit(head["unit"]), head["zone"])
    return Events(subject, relation, object_, time, head["entities"], head["relations"], clock)


def _piece(db: sqlite3.Connection, digest: str) -> bytes:
    try:
        content = zlib.decompress(_blob(db, "SELECT CAST(content AS BLOB) FROM pieces WHERE digest = ?", [digest]))
    except zlib.error:
        raise Damaged from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise Damaged
    return content


def _blob(db: sqlite3.Connection, query: str, parameters: Iterable[str] = ()) -> bytes:
    row = db.execute(query, tuple(parameters)).fetchone()
    return row[0] if row and row[0] else b""


def read_format_1(db: sqlite3.Connection) -> Events:
    """Format 1 has a row for each name and each snapshot. Its dates are days in UTC."""
    entities, relations = (
        [name for (name,) in db.execute(f"SELECT name FROM {table} ORDER BY id")] for table in ("entities", "relations")
    )
    snapshots = dict(db.execute("SELECT time, CAST(events AS BLOB) FROM snapshots ORDER BY time"))
    try:
        unit = Unit(db.execute("SELECT unit FROM clock").fetchone()[0])
        triples = [np.frombuffer(blob, "<i4").reshape(-1, 3) for blob in snapshots.values()]
        time = np.repeat(np.array(list(snapshots), dtype=np.int64), [len(part) for part in triples])
    except (TypeError, ValueError):
        raise Damaged from None
    ids = np.concatenate([np.zeros((0, 3), np.int32), *triples])
    if (ids < 0).any() or (ids >= [len(entities), len(relations), len(entities)]).any():
        raise Damaged
    subject, relation, object_ = ids.T
    clock = Clock(unit, None if unit is Unit.NUMBER else "UTC")
    return Events(subject, relation, object_, time, entities, relations, clock)


def drop_format_1(db: sqlite3.Connection) -> None:
    for table in _FORMAT_1_TABLES:
        db.execute(f"DROP TABLE {table}")
