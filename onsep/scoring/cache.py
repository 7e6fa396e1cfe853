"""A persistent store of scores, so that no prompt is paid for twice."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ..errors import InputError
from ..paths import cache_folder
from .scorer import LogitScorer, Request, Scored, Scores, Wrapper

_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS scores (key BLOB NOT NULL UNIQUE, value TEXT NOT NULL, used REAL NOT NULL);
CREATE INDEX IF NOT EXISTS by_use ON scores (used);
"""


class CachedScorer(Wrapper):
    """Saves each score in SQLite as it arrives. Past `max_bytes`, the least recently used ones go.

    Only digests of prompts are kept. Any number of processes may share the file.
    """

    def __init__(self, inner: LogitScorer, path: str | Path | None = None, max_bytes: int = 2**30) -> None:
        super().__init__(inner)
        self.path = Path(path) if path else cache_folder() / "scores-1.sqlite"
        self.max_bytes = max_bytes

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as db:
                db.executescript(_SCHEMA)
                yield from self._score(db, {request: self._key(request) for request in requests})
        except (sqlite3.Error, FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot use the score cache {self.path}: {error}. Delete it, set ONSEP_CACHE to another "
                "folder, or add --no-cache."
            ) from None

    def _score(self, db: sqlite3.Connection, keys: dict[Request, bytes]) -> Iterator[Scored]:
        found = {}
        with db:
            for request, key in keys.items():
                touch = "UPDATE scores SET used = ? WHERE key = ? RETURNING value"
                for (value,) in db.execute(touch, (time.time(), key)).fetchall():
                    found[request] = Scores(**json.loads(value))
        yield from found.items()
        if len(found) == len(keys):
            return
        for request, result in self.inner.score([request for request in keys if request not in found]):
            if isinstance(result, Scores):
                value = json.dumps(
                    {"logprobs": result.logprobs, "prompt_tokens": result.prompt_tokens, "unseen": result.unseen}
                )
                with db:
                    db.execute("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", (keys[request], value, time.time()))
                    self._trim(db)
            yield request, result

    def _key(self, request: Request) -> bytes:
        text = json.dumps([self.identity, request.prompt, request.labels, request.terminator])
        return hashlib.sha256(text.encode()).digest()

    def _trim(self, db: sqlite3.Connection) -> None:
        size = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        if db.execute(size).fetchone()[0] > self.max_bytes:
            db.execute(
                "DELETE FROM scores WHERE rowid IN "
                "(SELECT rowid FROM scores ORDER BY used LIMIT (SELECT count(*) / 4 FROM scores))"
            )
