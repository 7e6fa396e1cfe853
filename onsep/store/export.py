"""A log and its records in the forms that `observe` takes back without loss."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..data.citations import sources_of
from ..data.clock import Unit
from ..data.dates import SECONDS_A_DAY
from ..data.events import UNKNOWN
from ..data.fields import FIELDS, MEASURES
from ..errors import InputError
from ..reading.rows import SOURCES, Events
from .tables import Document

RECORDS_FORMAT = 1
_MARK = "onsep_records"  # the first key of the document, whose value is its format
_RECORD_KEYS = {"kind": str, "recorded": str, "start": int | str, "end": int | str, "rows": list, "replayed": bool}
_EXPORTED_AT_ONCE = 2**16  # rows


def table_of(events: Events) -> tuple[list[str], Iterator[Sequence[object]]]:
    """A header and its rows. Columns that say how time is counted follow only where a reader could not tell."""
    clock = events.clock
    about = {"timezone": clock.zone, "object_kind": events.reading.object_kind}
    about = {name: value for name, value in about.items() if value}
    if clock.unit is not Unit.DAY or events.id is not None:
        about = {"snapshot": clock.unit.value} | about
    values = [name for name in (*MEASURES, "id") if getattr(events, name) is not None]
    header = [*events.fields, "time", *values, *about]
    if events.citations:
        header.append(SOURCES)
    names = {
        name: np.array([*(events.relations if name == "relation" else events.entities), ""], object) for name in FIELDS
    }
    precision = _precision(events)

    def rows() -> Iterator[Sequence[object]]:
        for start in range(0, len(events), _EXPORTED_AT_ONCE):
            part = events[start : start + _EXPORTED_AT_ONCE]
            columns = [names[name][getattr(part, name)].tolist() for name in events.fields]
            columns.append(_shown(part.exact, precision))
            columns += [
                [cell if cell == cell and cell != UNKNOWN else "" for cell in getattr(part, name).tolist()]
                for name in values
            ]
            columns += [[value] * len(part) for value in about.values()]
            if events.citations:
                columns.append(list(_sources(part)))
            yield from zip(*columns, strict=True)

    return header, rows()


def _precision(events: Events) -> str | None:
    """numpy's code for the coarsest form that writes every exact time."""
    if events.clock.unit is Unit.NUMBER:
        return None
    if events.clock.unit is Unit.MONTH and (events.clock.first_second(events.time) == events.exact).all():
        return "M"
    return "D" if not (events.exact % SECONDS_A_DAY).any() else "s" if (events.exact % 60).any() else "m"


def _shown(exact: Array, precision: str | None) -> list[Any]:
    return list(
        (exact.astype("datetime64[s]").astype(f"datetime64[{precision}]").astype(str) if precision else exact).tolist()
    )


def _sources(events: Events) -> Iterator[str]:
    """An event's kept cells stand in the first of its rows."""
    seen = set()
    for (*names, _), exact in zip(events, events.exact.tolist(), strict=True):
        event = (*(name or "" for name in names), exact)
        sources = [] if event in seen else sources_of(events.citations, event[:-1], exact, exact + 1)
        seen.add(event)
        yield json.dumps(sources, ensure_ascii=False) if sources else ""


def records_document(records: Sequence[tuple[int, Document]]) -> Document:
    return {_MARK: RECORDS_FORMAT, "records": [said for _, said in records]}


def read_records_file(path: Path) -> Document | None:
    """None if the file is something else than an export of records."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if _MARK.encode() not in file.read(100).replace(b"\0", b""):
            return None
    try:
        document: Document = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"Cannot read the records in {path}: {error}. Export them again.") from None
    return document


def checked_records(document: Any) -> list[Document]:
    if not isinstance(document, dict) or document.get(_MARK) != RECORDS_FORMAT:
        raise InputError("These are not records that this onsep can read. Export them again, or upgrade onsep.")
    records = document.get("records")
    whole = isinstance(records, list) and all(
        isinstance(said, dict) and all(isinstance(said.get(key), kind) for key, kind in _RECORD_KEYS.items())
        for said in records
    )
    if not whole:
        raise InputError("Some of these records lack a part. Export them again.")
    return list(records or ())
