"""The fits that a store keeps: the outlook's, the ranker's, and older ones of it from which late rows are replayed."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

from ..data.events import Events
from ..data.history import History
from ..fits import State
from ..outlook.saved import fit_model, model_kind, steps_to_fit
from .sealed import FitName, pack_fit, unpack_fit, usable

Progress = Callable[[int, int], None] | None
_AGES = (32, 8, 2, 1, 0)  # snapshots back from the end at which a fit is made
_OLDEST = 128


def fit_names(db: sqlite3.Connection) -> list[str]:
    with suppress(sqlite3.DatabaseError):
        return [name for (name,) in db.execute("SELECT name FROM fits") if isinstance(name, str)]
    return []


def read_fit(db: sqlite3.Connection, name: FitName) -> State | None:
    """None if it is damaged, so that it is made again."""
    with suppress(sqlite3.DatabaseError):
        for (content,) in db.execute("SELECT CAST(content AS BLOB) FROM fits WHERE name = ?", (str(name),)):
            return unpack_fit(name, content or b"")
    return None


def refit(db: sqlite3.Connection, events: Events, on_progress: Progress) -> dict[FitName, bytes | None]:
    """The fits that the store should hold for `events`, with None for those that it already does."""
    history = History()
    history.append(events)
    return _ranker_fits(db, history, on_progress) | _outlook_fit(db, history, on_progress)


def _outlook_fit(db: sqlite3.Connection, history: History, on_progress: Progress) -> dict[FitName, bytes | None]:
    if not (steps := steps_to_fit(history)):
        return {}
    name = FitName.of(model_kind(steps), history, steps)
    return {name: None if read_fit(db, name) else pack_fit(name, fit_model(history, steps, on_progress).to_state())}


def _ranker_fits(db: sqlite3.Connection, history: History, on_progress: Progress) -> dict[FitName, bytes | None]:
    # numba takes a third of a second to import, which reading a store need not pay.
    from ..ranker.config import Config
    from ..ranker.ranker import Ranker
    from ..ranker.saved import dump, kind_of, restore
    from ..ranker.training import train

    ranker, fits = Ranker(history, Config()), dict[FitName, bytes | None]()
    for name in usable(fit_names(db), kind_of(ranker), history, history.steps):
        if fits:
            fits[name] = None
        elif state := read_fit(db, name):
            restore(ranker, state)
            fits[name] = None
    for age in _AGES:
        before = ranker.steps
        train(ranker, history.steps - age, on_progress)
        if ranker.steps > before:
            name = FitName.of(kind_of(ranker), history, ranker.steps)
            fits[name] = pack_fit(name, dump(ranker))
    return {name: fits[name] for name in _spaced_out(sorted(fits), history.steps)}


def _spaced_out(oldest_first: list[FitName], steps: int) -> set[FitName]:
    """The latest two, and one of each age class. A class is four times as long as the one before."""
    by_class: dict[int, FitName] = {}
    for name in oldest_first:
        age = steps - name.steps
        if age < _OLDEST:
            # The oldest of a class stays, so that it can grow into the next.
            by_class.setdefault((age.bit_length() + 1) // 2, name)
    return {*by_class.values(), *oldest_first[-2:]}


def write_fits(db: sqlite3.Connection, fits: dict[FitName, bytes | None]) -> None:
    kept = [str(name) for name, content in fits.items() if content is None]
    new = [(str(name), content) for name, content in sorted(fits.items()) if content is not None]
    db.execute(f"DELETE FROM fits WHERE name NOT IN ({', '.join('?' * len(kept))})", kept)
    db.executemany("INSERT INTO fits VALUES (?, ?)", new)
