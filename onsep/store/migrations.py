"""Reading the stores of earlier releases. Format 3 differs from today's only in its catalogue."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, Array
from ..data.citations import Cited, paginate
from ..data.clock import Clock, Unit
from ..data.events import OLD_NAMELESS
from ..data.fields import COLUMNS, FIELDS
from ..data.merging import BY_AMOUNT
from ..reading.rows import Events
from . import tables
from .tables import Damaged, Document, Pieces

_FORMAT_1_TABLES = ("clock", "entities", "relations", "snapshots", "fits")
_FORMAT_2_EVENT = np.dtype([("subject", "<i4"), ("relation", "<i4"), ("object", "<i4"), ("time", "<i8")])


class OldBatch(NamedTuple):
    number: int
    observed: str | None
    sources: list[str]
    events: Events


class OldStore(NamedTuple):
    batches: list[OldBatch]
    next_number: int
    records: list[tuple[int, Document]]


def take_old_store(db: sqlite3.Connection, version: int) -> OldStore:
    """Read it whole, and drop the tables that today's format does not have."""
    return _take_format_1(db) if version == 1 else _take_format_2(db)


def catalogue_of_format_3(catalogue: Document) -> Document:
    """It marked the rows of earlier formats in a last column of their pages, which is no longer read."""

    def is_old(batch: Document) -> bool:
        return any("rough" in page["columns"] for page in batch["rows"]["pages"])

    batches = [batch | {"overlap": BY_AMOUNT, "is_old": is_old(batch)} for batch in catalogue["batches"]]
    return catalogue | {"batches": batches, "old": None}


def _take_format_1(db: sqlite3.Connection) -> OldStore:
    """It has a row for each name and each snapshot. Its dates are days in UTC."""
    entities, relations = (
        [name for (name,) in db.execute(f"SELECT name FROM {table} ORDER BY id")] for table in ("entities", "relations")
    )
    snapshots = dict(db.execute("SELECT time, CAST(events AS BLOB) FROM snapshots ORDER BY time"))
    try:
        unit = Unit(db.execute("SELECT unit FROM clock").fetchone()[0])
        triples = [np.frombuffer(blob, "<i4").reshape(-1, 3) for blob in snapshots.values()]
        time = np.repeat(np.array(list(snapshots), dtype=np.int64), [len(part) for part in triples])
    except TypeError, ValueError:
        raise Damaged from None
    ids = np.concatenate([np.zeros((0, 3), np.int32), *triples])
    named = all(isinstance(name, str) for name in (*entities, *relations))
    if not named or (ids < 0).any() or (ids >= [len(entities), len(relations), len(entities)]).any():
        raise Damaged
    for table in _FORMAT_1_TABLES:
        db.execute(f"DROP TABLE {table}")
    events = _at_starts([*ids.T, time], entities, relations, Clock(unit, None if unit is Unit.NUMBER else "UTC"))
    return OldStore([OldBatch(1, None, [], events)], 2, []) if len(events) else OldStore([], 1, [])


def _take_format_2(db: sqlite3.Connection) -> OldStore:
    """A log's first piece has its clock and its names, and the others its events."""
    catalogue, pieces = tables.read_catalogue(db), Pieces(db)
    nameless = bool(catalogue["log"]) and json.loads(pieces[catalogue["log"][0]])["relations"] == [OLD_NAMELESS]
    batches = []
    for batch in catalogue["batches"]:
        head, *parts = (pieces[digest] for digest in batch["pieces"])
        about = json.loads(head)
        rows = np.frombuffer(b"".join(parts), _FORMAT_2_EVENT)
        clock = Clock(about["unit"], about["zone"])
        events = _at_starts([rows[name] for name in COLUMNS], about["entities"], about["relations"], clock)
        cited = (Cited(*row) for _, _, digest in batch["citations"] for row in json.loads(pieces[digest]))
        cited = (
            row._replace(time=clock.first_second(row.time), relation=row.relation * (not nameless)) for row in cited
        )
        if nameless:
            events = evolve(events, relation=np.full_like(events.relation, NONE), relations=[], fields=FIELDS[::2])
        batches.append(
            OldBatch(batch["number"], batch["observed"], batch["sources"], evolve(events, citations=paginate(cited)))
        )
    records = [(number, _without_relation(said) if nameless else said) for number, said in tables.read_records(db)]
    return OldStore(batches, catalogue["next_number"], records)


def _at_starts(columns: Sequence[Array], entities: list[str], relations: list[str], clock: Clock) -> Events:
    *ids, time = columns
    return Events.from_arrays([*ids, clock.first_second(time)], entities, relations, clock)


def _without_relation(record: dict[str, Any]) -> Document:
    pattern = record["pattern"] and record["pattern"] | {"relation": []}
    return record | {"pattern": pattern, "rows": [row | {"relation": None} for row in record["rows"]]}
