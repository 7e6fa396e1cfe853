"""The one door for events, whatever holds them."""

import os
from collections.abc import Sequence
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

from ..data.events import Events
from ..errors import InputError
from .benchmark import read_benchmark
from .download import checksums, folder_of
from .store import Store, is_store


def read_events(
    *sources: Any,
    columns: Sequence[str] | str | None = None,
    date_order: str | None = None,
    snapshot: str | None = None,
    encoding: str | None = None,
) -> Events:
    """Read and merge files, stores, benchmarks (a folder or a name) and pandas or polars frames.

    `columns` gives the names or 1-based numbers of the subject, relation, object and time columns.
    `date_order` ("dmy", "mdy" or "ymd") settles dates such as 01/02/2024. `snapshot` groups dates by
    "day", "week" or "month". The result's `intake` accounts for every row.
    """
    if not sources:
        raise InputError("Name at least one file, folder or data frame to read.")
    if columns is not None:
        columns = columns.split(",") if isinstance(columns, str) else [str(column) for column in columns]
    parts = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            source = _locate(Path(source))
            if is_store(source):
                parts.append(Store(source).read())
                continue
            if source.is_dir():
                parts.append(read_benchmark(source))
                continue
        from .table import read_table  # DuckDB takes a tenth of a second to import

        parts.append(read_table(source, columns, date_order, snapshot, encoding))
    if other := next((part.clock.unit for part in parts if snapshot not in (None, part.clock.unit)), None):
        raise InputError(
            f"These events count time by {other}, and cannot be grouped by {snapshot}. Leave out --snapshot."
        )
    return parts[0] if len(parts) == 1 else Events.merge(parts)


def _locate(path: Path) -> Path:
    if path.exists():
        return path
    if (name := str(path).upper()) not in checksums():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    if not all((folder_of(name) / file).exists() for file in checksums()[name]):
        raise InputError(f"The benchmark {name} is not downloaded. Run: onsep fetch {name}")
    return folder_of(name)


def example_events() -> Events:
    """Invented events with planted rules, written by `examples/invent_events.py`."""
    with as_file(files("onsep.io") / "example.csv") as path:
        return read_events(path)
