"""One SQLite file that holds a growing log of events and what was learned from it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen

from ..data.clock import Clock, Unit
from ..data.events import Events
from ..data.history import History
from ..errors import InputError
from ..plus.checkpoint import Fit
from ..settings import Settings

FORMAT = 1
_APPLICATION = int.from_bytes(b"OSEP")
_WAIT = 60  # seconds, for another writer
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE clock (unit TEXT NOT NULL)",
    "CREATE TABLE entities (id INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    "CREATE TABLE relations (id INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    # Each event is three little-endian 32-bit ids: subject, relation, object.
    "CREATE TABLE snapshots (time INTEGER PRIMARY KEY, events BLOB NOT NULL)",
    "CREATE TABLE fits (events INTEGER PRIMARY KEY, kind TEXT NOT NULL, state BLOB NOT NULL)",
)
_FIT_AGES = (32, 8, 2, 1, 0)  # snapshots back from the end; a late row is replayed from the fit before it


def is_store(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@frozen(eq=False, repr=False)
class StoredEvents(Events):
    fits: tuple[Fit, ...] = ()

    def __getitem__(self, rows: slice) -> "StoredEvents":
        start, stop, step = rows.indices(len(self))
        fits = tuple(fit for fit in self.fits if (start, step) == (0, 1) and fit.events <= stop)
        return evolve(Events.__getitem__(self, rows), fits=fits)


class Store:
    """Events, measured rules and the fitted ranker. Every change is one transaction."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def read(self) -> Events:
        """The events, carrying the fits that spare a forecaster from learning them again."""
        if not self.path.is_file():
            raise InputError(f"There is no store {self.path}. Make one with `onsep observe`.")
        with self._transaction("DEFERRED") as db:
            events = self._load(db)
        if events is None:
            raise InputError(f"The store {self.path} is empty. Add events with `onsep observe`.")
        return events

    def observe(self, events: Events, on_progress: Callable[[int, int], None] | None = None) -> int:
        """Add events of any time, and return how many were new. The order of arrival leaves no trace."""
        with self._transaction("IMMEDIATE") as db:
            old = self._load(db)
            if old is None:
                old = StoredEvents.from_arrays([np.zeros(0)] * 4, [], [], events.clock)
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO clock VALUES (?)", (events.clock.unit.value,))
            untouched = old.row_of(events.time[0]) if len(events) else len(old)
            tail = StoredEvents.merge(
                [old[untouched:], events]
            )  # the store's ids come first, so they keep their meaning
            changed = [s for s in tail.snapshots() if len(s) > old.row_of(s.time[0] + 1) - old.row_of(s.time[0])]
            if not changed:
                return 0
            columns: dict[str, Any] = {
                name: np.concatenate([getattr(old, name)[:untouched], getattr(tail, name)])
                for name in ("subject", "relation", "object", "time")
            }
            whole = evolve(tail, **columns)
            fits = _refit(evolve(whole, fits=old[: old.row_of(changed[0].time[0])].fits), on_progress)
            # Writing comes last, so that readers wait for the commit only.
            for table in ("entities", "relations"):
                known = len(getattr(old, table))
                db.executemany(f"INSERT INTO {table} VALUES (?, ?)", enumerate(getattr(whole, table)[known:], known))
            for snapshot in changed:
                ids = np.stack([snapshot.subject, snapshot.relation, snapshot.object], axis=1).astype("<i4")
                db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", (int(snapshot.time[0]), ids.tobytes()))
            db.executemany("DELETE FROM fits WHERE events = ?", [(fit.events,) for fit in old.fits if fit not in fits])
            db.executemany("INSERT INTO fits VALUES (?, ?, ?)", [fit for fit in fits if fit not in old.fits])
            return len(whole) - len(old)

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_WAIT, isolation_level=None)) as db, db:
                db.execute(f"BEGIN {mode}")
                yield db
        except sqlite3.Error as error:
            remedy = {
                "SQLITE_BUSY": "Another process is writing to it; try again when that has ended.",
                "SQLITE_NOTADB": "It is not a store: the store's name comes first, then the event files.",
                "SQLITE_CORRUPT": "Restore it from a backup, or observe its files into a new store.",
            }.get(getattr(error, "sqlite_errorname", ""), "Check its folder, its permissions and the free disk space.")
            raise InputError(f"Cannot use the store {self.path}: {error}. Nothing was changed. {remedy}") from None

    def _load(self, db: sqlite3.Connection) -> Events | None:
        about = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = db.execute(about).fetchone()
        if not tables:
            return None
        if application != _APPLICATION:
            raise InputError(f"{self.path} is a database, but not an onsep store. Choose another name.")
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}, and this onsep reads up to {FORMAT}. Upgrade onsep.")
        entities, relations = (
            [name for (name,) in db.execute(f"SELECT name FROM {t} ORDER BY id")] for t in ("entities", "relations")
        )
        snapshots = dict(db.execute("SELECT time, events FROM snapshots ORDER BY time"))
        subject, relation, object_ = np.frombuffer(b"".join(snapshots.values()), dtype="<i4").reshape(-1, 3).T
        time = np.repeat(np.array(list(snapshots), dtype=np.int64), [len(blob) // 12 for blob in snapshots.values()])
        fits = tuple(map(Fit._make, db.execute("SELECT events, kind, state FROM fits ORDER BY events")))
        clock = Clock(Unit(db.execute("SELECT unit FROM clock").fetchone()[0]))
        return StoredEvents(subject, relation, object_, time, entities, relations, clock, fits=fits)


def _refit(events: Events, on_progress: Callable[[int, int], None] | None) -> list[Fit]:
    """Learn on from the latest fit that still holds, and keep a few, further apart the older they are."""
    from ..plus.checkpoint import dump, kind_of, resume
    from ..plus.ranker import Ranker

    history = History()
    ranker = Ranker(history, Settings().ranker_seed)
    ranker.on_progress = on_progress
    end = history.append(events).stop
    resume(ranker, events.fits)
    fits = [fit for fit in events.fits if fit.kind == kind_of(ranker)]
    for age in _FIT_AGES:
        before = ranker.steps
        ranker.learn(until=end - age)
        if ranker.steps > before:
            fits.append(Fit(int(history.starts[ranker.steps]) // 2, kind_of(ranker), dump(ranker)))
    # The oldest of each age class stays, so that it can grow into the next class.
    ages = [end - int(history.starts.searchsorted(2 * fit.events)) for fit in fits]
    by_class = {
        (age.bit_length() + 1) // 2: fit for age, fit in reversed(list(zip(ages, fits, strict=True))) if age < 128
    }
    return [fit for fit in fits if fit in by_class.values() or fit in fits[-2:]]
