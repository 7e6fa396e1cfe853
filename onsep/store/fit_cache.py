"""Where a forecaster finds and keeps its fits: in the store that its events came from, and in a cache folder."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..learning.fits import FitName, State, Timeline, pack_fit, unpack_fit
from ..reading.rows import Events
from . import tables
from .contents import StoredEvents, opened

MAX_CACHE_BYTES = 2**29
# Only files with such a name are ever replaced or removed. A number at the end marks one that is being written.
_FIT_FILE = re.compile(r"(?P<name>[\w-]+\.\d+\.\d+\.[0-9a-f]{32})\.onsep-fit(?P<draft>\.\d+)?")
_CHECKPOINT_AGES = (
    32,
    8,
    2,
    1,
    0,
)  # snapshots back from a store's end at which it keeps a fit, from which late rows are replayed
_OLDEST_CHECKPOINT = 128  # snapshots
_WAIT_TO_KEEP = 1  # seconds, for another user of the store


class FitCache:
    """A place that is missing, damaged, busy or read-only costs time and nothing else.

    Unless it is `writing`, no fit is kept.
    """

    def __init__(self, folder: str | Path | None, writing: bool = True) -> None:
        self.folder, self.writing = Path(folder) if folder else None, writing
        self._store: Path | None = None
        self._stored = 0  # rows

    def look_in_store_of(self, events: Events) -> None:
        if isinstance(events, StoredEvents) and events.stored:
            self._store, self._stored = events.store, events.stored

    def find(self, kind: str, history: Timeline, steps: range) -> State | None:
        in_store = self._names_in_store()
        files = {FitName.parse(found["name"]): path for path, found in self._files() if not found["draft"]}
        names = [name for name in {*in_store, *files} if name and name.kind == kind and name.steps in steps]
        for name in sorted(names, reverse=True):
            if not name.fits(history):
                continue
            if name in in_store and (state := self._read_from_store(name)):
                return state
            if name in files and (state := _read_file(name, files[name])):
                return state
        return None

    def checkpoints(self, history: Timeline, until: int) -> list[int]:
        return [until - age for age in _CHECKPOINT_AGES if age < until] if self._store_for(history) else [until]

    def keep(self, kind: str, history: Timeline, steps: int, state: State) -> None:
        store = self._store_for(history)
        if not store and not self.folder:
            return
        name = FitName.of(kind, history, steps)
        content = pack_fit(name, state)
        if store:
            with suppress(InputError), opened(store, write=True, wait=_WAIT_TO_KEEP) as contents:
                held = tables.read_fit_names(contents.db)
                tables.write_fits(contents.db, _still_wanted(held, name, history), {name: content})
        if self.folder:
            self._write_file(self.folder / f"{name}.onsep-fit", content)

    def _store_for(self, history: Timeline) -> Path | None:
        """A store takes only the fits for all of its events, so a backtest or a look at the past leaves it alone."""
        return self._store if self.writing and history.observed == self._stored else None

    def _names_in_store(self) -> list[FitName]:
        if self._store:
            with suppress(InputError), opened(self._store) as contents:
                return tables.read_fit_names(contents.db)
        return []

    def _read_from_store(self, name: FitName) -> State | None:
        assert self._store
        with suppress(InputError), opened(self._store) as contents:
            return unpack_fit(name, tables.read_fit(contents.db, name))
        return None

    def _write_file(self, path: Path, content: bytes) -> None:
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            self._prune()

    def _files(self) -> list[tuple[Path, re.Match[str]]]:
        with suppress(OSError):
            paths = list(self.folder.iterdir()) if self.folder else []
            return [(path, found) for path in paths if (found := _FIT_FILE.fullmatch(path.name))]
        return []

    def _prune(self) -> None:
        """Past MAX_CACHE_BYTES, the least recently used fits go. The latest always stays."""
        sizes = sorted(((path.stat(), path) for path, _ in self._files()), key=lambda pair: -pair[0].st_mtime_ns)
        total = 0
        for place, (status, path) in enumerate(sizes):
            total += status.st_size
            if place and total > MAX_CACHE_BYTES:
                path.unlink()


def _read_file(name: FitName, path: Path) -> State | None:
    with suppress(OSError):
        state = unpack_fit(name, path.read_bytes())
        with suppress(OSError):
            os.utime(path)  # marks it as used
        return state
    return None


def _still_wanted(held: list[FitName], new: FitName, history: Timeline) -> list[FitName]:
    """Other models' fits, and of the `new` one's kind the latest two and one of each age class.

    A class is four times as long as the one before. Its oldest stays, so that it can grow into the next.
    """
    own = sorted({new, *(name for name in held if name.kind == new.kind and name.fits(history))})
    by_class: dict[int, FitName] = {}
    for name in own:
        if (age := history.steps - name.steps) < _OLDEST_CHECKPOINT:
            by_class.setdefault((age.bit_length() + 1) // 2, name)
    return [*(name for name in held if name.family != new.family), *by_class.values(), *own[-2:]]
