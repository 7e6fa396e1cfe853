"""A persistent store of scores, so that no prompt is paid for twice."""

import hashlib
import json
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

from ..base.paths import cache_folder
from ..errors import InputError
from .scorer import LogitScorer, Request, Scored, Scores, Wrapper

_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS scores (key BLOB NOT NULL UNIQUE, value TEXT NOT NULL, used REAL NOT NULL);
CREATE INDEX IF NOT EXISTS by_use ON scores (used);
"""
_SAVE = (
    "INSERT INTO scores VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value, used = excluded.used"
)
_SIZE = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_DROP_OLDEST = (
    "DELETE FROM scores WHERE rowid IN (SELECT rowid FROM scores ORDER BY used LIMIT (SELECT count(*) / 4 FROM scores))"
)
_PAUSE = 0.05  # seconds between commits, and so about the most work that a killed process loses
_KEYS_AT_ONCE = 500  # SQLite limits a statement's parameters
Record = dict[str, Any]


def digest(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()


class CacheFile:
    """JSON records by key in SQLite. If the file cannot be written, it says so once and keeps nothing."""

    def __init__(self, path: str | Path | None = None, max_bytes: int = 2**30) -> None:
        self.path = Path(path) if path else cache_folder() / "scores-1.sqlite"
        self.max_bytes = max_bytes
        self._writable = True

    def read(self, keys: Sequence[bytes]) -> dict[bytes, Record]:
        found: dict[bytes, Record] = {}
        try:
            with self._connected() as db:
                for some in batched(keys, _KEYS_AT_ONCE, strict=False):
                    rows = db.execute(f"SELECT key, value FROM scores WHERE key IN ({','.join('?' * len(some))})", some)
                    found |= {key: json.loads(value) for key, value in rows.fetchall()}
        except OSError, sqlite3.OperationalError:
            self._give_up_writing()
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the score cache {self.path}: {error}. Delete it, set ONSEP_CACHE to another "
                "folder, or add --no-cache."
            ) from None
        return found

    def write(self, records: Iterable[tuple[bytes, Record]]) -> None:
        """Save records in one commit, as just used. Past `max_bytes`, the least recently used ones go."""
        now = time.time()
        rows = [(key, json.dumps(record), now) for key, record in records]
        if not rows or not self._writable:
            return
        try:
            with self._connected() as db, db:
                db.executemany(_SAVE, rows)
                if db.execute(_SIZE).fetchone()[0] > self.max_bytes:
                    db.execute(_DROP_OLDEST)
        except OSError, sqlite3.Error:
            self._give_up_writing()

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes, Record], None]]:
        """Gives a function that saves a record without waiting for the disk. All are saved by the end."""
        waiting: queue.SimpleQueue[tuple[bytes, Record]] = queue.SimpleQueue()
        ended = threading.Event()

        def commit_until_ended() -> None:
            last = False
            while not last:
                last = ended.wait(_PAUSE)
                self.write([waiting.get() for _ in range(waiting.qsize())])

        # A daemon, or a stream of scores that nobody finishes would keep the process alive.
        writer = threading.Thread(target=commit_until_ended, daemon=True)
        writer.start()
        try:
            yield lambda key, record: waiting.put((key, record))
        finally:
            ended.set()
            writer.join()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as db:
            db.executescript(_SCHEMA)
            yield db

    def _give_up_writing(self) -> None:
        self._writable = False
        _note_once(f"Scores are not being saved, since {self.path} cannot be written. Set ONSEP_CACHE to keep them.")


@cache
def _note_once(text: str) -> None:
    logging.getLogger(__name__).warning(text)


class CachedScorer(Wrapper):
    """Saves scores in SQLite as they arrive. Past `max_bytes`, the least recently used ones go.

    Only digests of prompts are kept. Any number of processes may share the file.
    """

    def __init__(self, inner: LogitScorer, path: str | Path | None = None, max_bytes: int = 2**30) -> None:
        super().__init__(inner)
        self._file = CacheFile(path, max_bytes)
        self.path = self._file.path

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        keys = self._keys(requests)
        if not keys:
            return
        found = self._saved(keys)
        with self._file.writing() as save:
            for request, scores in found.items():
                save(keys[request], _record(scores))  # marks it as used
                yield request, scores
            if missing := [request for request in keys if request not in found]:
                for request, result in self.inner.score(missing):
                    if isinstance(result, Scores):
                        save(keys[request], _record(result))
                    yield request, result

    def known(self, requests: Sequence[Request]) -> dict[Request, Scores]:
        return self._saved(self._keys(requests))

    def _keys(self, requests: Sequence[Request]) -> dict[Request, bytes]:
        return {r: digest(self.identity, r.prompt, r.labels, r.terminator) for r in requests}

    def _saved(self, keys: dict[Request, bytes]) -> dict[Request, Scores]:
        records = self._file.read(list(keys.values()))
        return {request: Scores(**records[key]) for request, key in keys.items() if key in records}


def _record(scores: Scores) -> Record:
    """Without the costs, since a cached score has none."""
    return {"logprobs": scores.logprobs, "prompt_tokens": scores.prompt_tokens, "unseen": scores.unseen}
