"""Where a forecaster finds earlier fits: in the store that its events came from, and in a cache folder."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..data.events import Events
from ..data.history import History
from ..fits import State
from .sealed import FitName, pack_fit, unpack_fit, usable
from .store import Store, StoredEvents

MAX_BYTES = 2**29
# Only files with such a name are ever replaced or removed. A number at the end marks one that is being written.
_FILE = re.compile(r"(?P<name>[\w-]+\.\d+\.\d+\.[0-9a-f]{32})\.onsep-fit(?P<draft>\.\d+)?")


class FitCache:
    """A cache that is missing, damaged or read-only costs time and nothing else."""

    def __init__(self, folder: str | Path | None) -> None:
        self.folder = Path(folder) if folder else None
        self._store: Store | None = None

    def look_in_store_of(self, events: Events) -> None:
        self._store = Store(events.store) if isinstance(events, StoredEvents) else None

    def find(self, kind: str, history: History, until: int) -> State | None:
        in_store = self._store.fit_names() if self._store else []
        files = {found["name"]: path for path, found in self._files() if not found["draft"]}
        for name in usable({*in_store, *files}, kind, history, until):
            if self._store and str(name) in in_store and (state := self._store.fit(name)):
                return state
            with suppress(KeyError, OSError):
                if state := unpack_fit(name, files[str(name)].read_bytes()):
                    with suppress(OSError):
                        os.utime(files[str(name)])
                    return state
        return None

    def keep(self, kind: str, history: History, steps: int, state: State) -> None:
        if not self.folder:
            return
        name = FitName.of(kind, history, steps)
        draft = self.folder / f"{name}.onsep-fit.{os.getpid()}"
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(pack_fit(name, state))
                draft.replace(draft.with_suffix(""))
            finally:
                draft.unlink(missing_ok=True)
            self._prune()

    def _files(self) -> list[tuple[Path, re.Match[str]]]:
        with suppress(OSError):
            paths = list(self.folder.iterdir()) if self.folder else []
            return [(path, found) for path in paths if (found := _FILE.fullmatch(path.name))]
        return []

    def _prune(self) -> None:
        """Past MAX_BYTES, the least recently used fits go. The latest always stays."""
        sizes = sorted(((path.stat(), path) for path, _ in self._files()), key=lambda pair: -pair[0].st_mtime_ns)
        total = 0
        for place, (status, path) in enumerate(sizes):
            total += status.st_size
            if place and total > MAX_BYTES:
                path.unlink()
