"""What a store holds, as one transaction sees and changes it."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from ..data.citations import Cited, paginate
from ..data.clock import Clock
from ..data.events import Events
from . import store_fits, store_format
from .store_fits import Progress
from .store_format import FORMAT, Batch, Catalogue


class Contents:
    """Format 1 appears as one batch, and becomes that when it is written."""

    def __init__(self, db: sqlite3.Connection, version: int | None) -> None:
        self.db, self._version = db, version
        self._unwritten: dict[str, bytes] = {}  # pieces
        self._format_1: Events | None = None
        self.catalogue = Catalogue([], [], next_number=1)
        if version == 1:
            self._format_1 = events = compact(store_format.read_format_1(db))
            if len(events):
                batch = self.batch(1, None, [], events, [])
                self.catalogue = Catalogue(batch.pieces, [batch], next_number=2)
        elif version is not None:
            self.catalogue = store_format.read_catalogue(db)

    def events(self, pieces: Sequence[str]) -> Events:
        return self._format_1 or store_format.from_pieces(self.db, pieces)

    def log(self) -> Events:
        return self.events(self.catalogue.log) if self.catalogue.log else merged([])

    def clock(self) -> Clock | None:
        return self.events(self.catalogue.log[:1]).clock if self.catalogue.log else None

    def batch(self, number: int, observed: str | None, sources: list[str], events: Events, cited: list[Cited]) -> Batch:
        first, last = (events.clock.show(time) for time in events.time[[0, -1]])
        pieces = store_format.to_pieces(events, self._unwritten)
        pages = paginate(row for row in cited if events.time[0] <= row.time <= events.time[-1])
        citations = [store_format.page_to_piece(page, self._unwritten) for page in pages]
        return Batch(number, observed, sources, len(events), first, last, pieces, citations)

    def cut(self, batch: Batch, events: Events) -> Batch:
        """The batch with only these of its events."""
        cited = [row for _, _, digest in batch.citations for row in store_format.page_from_piece(self.db, digest)]
        return self.batch(batch.number, batch.observed, batch.sources, events, cited)

    def records(self) -> list[tuple[int, dict[str, Any]]]:
        return store_format.read_records(self.db) if self._version == FORMAT else []

    def migrate(self, on_progress: Progress) -> None:
        if self._version != FORMAT:
            self.write(self.catalogue, self.log(), on_progress)

    def write(self, catalogue: Catalogue, log: Events, on_progress: Progress) -> None:
        catalogue = evolve(catalogue, log=store_format.to_pieces(log, self._unwritten) if len(log) else [])
        fits = store_fits.refit(self.db, log, on_progress)
        # Writing comes last, so that readers wait for the commit only.
        if self._version == 1:
            store_format.drop_format_1(self.db)
        if self._version != FORMAT:
            store_format.create_tables(self.db)
        if self._version != FORMAT or catalogue != self.catalogue:
            store_format.write_catalogue(self.db, catalogue, self._unwritten)
        store_fits.write_fits(self.db, fits)


def merged(parts: Sequence[Events]) -> Events:
    parts = [part for part in parts if len(part)]
    return Events.merge(parts) if parts else Events.from_arrays([np.zeros(0)] * 4, [], [], Clock())


def compact(events: Events) -> Events:
    """With only the names in use, in alphabetical order, so that the same events are always the same bytes."""

    def renumber(names: Sequence[str], *columns: Any) -> tuple[list[str], Any]:
        used = sorted(np.flatnonzero(np.bincount(np.concatenate(columns))).tolist(), key=names.__getitem__)
        new_id = np.zeros(len(names), np.int32)
        new_id[used] = np.arange(len(used))
        return [names[i] for i in used], new_id

    entities, entity_id = renumber(events.entities, events.subject, events.object)
    relations, relation_id = renumber(events.relations, events.relation)
    columns = [entity_id[events.subject], relation_id[events.relation], entity_id[events.object], events.time]
    return evolve(
        Events.from_arrays(columns, entities, relations, events.clock), intake=events.intake, citations=events.citations
    )
