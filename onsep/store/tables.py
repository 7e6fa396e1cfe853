"""The tables of a store. docs/store.md describes the format."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..learning.fits import FitName, seal, unseal

FORMAT = 4
APPLICATION = int.from_bytes(b"OSEP")
_TABLES = (
    "CREATE TABLE IF NOT EXISTS catalogue (content BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS fits (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS records (number INTEGER PRIMARY KEY, content BLOB NOT NULL)",
)
Document = dict[str, Any]


class Damaged(Exception):
    """What the store holds is not what was written."""


class Pieces:
    """Compressed contents under their SHA-256."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __getitem__(self, digest: str) -> bytes:
        stored = _blob(self._db, "SELECT CAST(content AS BLOB) FROM pieces WHERE digest = ?", [digest])
        try:
            content = zlib.decompress(stored)
        except zlib.error:
            raise Damaged from None
        if hashlib.sha256(content).hexdigest() != digest:
            raise Damaged
        return content

    def add(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not self._db.execute("SELECT 1 FROM pieces WHERE digest = ?", [digest]).fetchone():
            self._db.execute("INSERT INTO pieces VALUES (?, ?)", [digest, zlib.compress(content, 1)])
        return digest

    def keep_only(self, needed: Collection[str]) -> None:
        held = self._db.execute("SELECT digest FROM pieces").fetchall()
        self._db.executemany("DELETE FROM pieces WHERE digest = ?", [row for row in held if row[0] not in needed])


def create_tables(db: sqlite3.Connection) -> None:
    for statement in (f"PRAGMA application_id = {APPLICATION}", *_TABLES):
        db.execute(statement)


def read_catalogue(db: sqlite3.Connection) -> Document:
    return _document(_blob(db, "SELECT CAST(content AS BLOB) FROM catalogue"))


def write_catalogue(db: sqlite3.Connection, catalogue: Document) -> None:
    db.execute(f"PRAGMA user_version = {FORMAT}")
    db.execute("DELETE FROM catalogue")
    db.execute("INSERT INTO catalogue VALUES (?)", [seal(json.dumps(catalogue).encode())])


def read_records(db: sqlite3.Connection) -> list[tuple[int, Document]]:
    rows = db.execute("SELECT number, CAST(content AS BLOB) FROM records ORDER BY number")
    return [(number, _document(sealed or b"")) for number, sealed in rows]


def write_record(db: sqlite3.Connection, number: int, record: Document) -> None:
    """Its number is sealed in with it."""
    sealed = seal(json.dumps(record | {"number": number}).encode())
    db.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", [number, sealed])


def read_fit_names(db: sqlite3.Connection) -> list[FitName]:
    names = (FitName.parse(name) for (name,) in db.execute("SELECT name FROM fits") if isinstance(name, str))
    return [name for name in names if name]


def read_fit(db: sqlite3.Connection, name: FitName) -> bytes:
    return _blob(db, "SELECT CAST(content AS BLOB) FROM fits WHERE name = ?", [str(name)])


def write_fits(db: sqlite3.Connection, kept: Sequence[FitName], new: dict[FitName, bytes]) -> None:
    """All others go."""
    db.execute(f"DELETE FROM fits WHERE name NOT IN ({', '.join('?' * len(kept))})", list(map(str, kept)))
    db.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?)", [(str(name), fit) for name, fit in new.items()])


def _document(sealed: bytes) -> Document:
    if (content := unseal(sealed)) is None:
        raise Damaged
    document: Document = json.loads(content)
    return document


def _blob(db: sqlite3.Connection, query: str, parameters: Iterable[str] = ()) -> bytes:
    row = db.execute(query, tuple(parameters)).fetchone()
    return row[0] if row and row[0] else b""
