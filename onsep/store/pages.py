"""A log as checksummed pieces: its names, and its rows in pages by time. A new day rewrites only its own pages."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import Array, distinct
from ..data.clock import Clock
from ..data.events import TEXT_TYPE
from ..data.fields import FIELDS
from ..data.intake import Precedent, Reading
from ..reading.rows import Events
from .tables import Pieces

PAGE_ROWS = 2**16
_COLUMN_TYPES = dict.fromkeys(FIELDS, "<i4") | {"exact": "<i8", "count": "<i8", "amount": "<f8"}
_LACKING = {"count": 1, "amount": np.nan}  # in a page without that column


@frozen
class RowPage:
    first: int  # exact times
    last: int
    rows: int
    columns: list[str]
    piece: str
    ids: str | None = None  # their piece
    id_range: list[str] | None = None  # the lowest and the highest, where a shorter one is lower


@frozen
class PagedLog:
    unit: str
    zone: str | None
    fields: list[str]
    reading: Reading
    names: list[str]  # pieces, each of which adds entities and relations
    pages: list[RowPage]

    @classmethod
    def of(cls, events: Events, pieces: Pieces) -> PagedLog:
        empty = cls(events.clock.unit.value, events.clock.zone, [], events.reading, [], [])
        return empty.replacing([], None, events, pieces)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> PagedLog:
        parts: dict[str, Any] = {
            "reading": Reading(**fields["reading"]),
            "pages": [RowPage(**page) for page in fields["pages"]],
        }
        return cls(**fields | parts)

    @property
    def precedent(self) -> Precedent:
        return Precedent(Clock(self.unit, self.zone), self.reading)

    @property
    def digests(self) -> list[str]:
        return [*self.names, *(digest for page in self.pages for digest in (page.piece, page.ids) if digest)]

    def read(self, pieces: Pieces, pages: Sequence[RowPage] | None = None) -> Events:
        """All its names, and the rows of `pages` or of all."""
        pages = self.pages if pages is None else pages
        added = [json.loads(pieces[digest]) for digest in self.names]
        entities, relations = ([name for part in added for name in part[kind]] for kind in ("entities", "relations"))
        size, start = sum(page.rows for page in pages), 0
        columns: dict[str, Any] = {
            name: np.full(size, _LACKING.get(name, 0), kind)
            for name, kind in _COLUMN_TYPES.items()
            if name not in _LACKING or any(name in page.columns for page in pages)
        }
        if any(page.ids for page in pages):
            columns["id"] = np.zeros(size, TEXT_TYPE)
        for page in pages:
            content, rows, offset = pieces[page.piece], slice(start, start + page.rows), 0
            for name in filter(_COLUMN_TYPES.__contains__, page.columns):
                columns[name][rows] = cells = np.frombuffer(content, _COLUMN_TYPES[name], page.rows, offset)
                offset += cells.nbytes
            if page.ids:
                columns["id"][rows] = json.loads(pieces[page.ids])
            start = rows.stop
        arrays = [columns.pop(name) for name in (*FIELDS, "exact")]
        clock = self.precedent.clock
        more = {"fields": tuple(self.fields), "reading": self.reading, **columns}
        return Events.from_arrays(arrays, entities, relations, clock, **more)

    def bearing_on(self, events: Events, whole_span: bool) -> list[RowPage]:
        """The pages that share a snapshot with these events, or their `whole_span`, or maybe an id. And the last."""
        times, ids = distinct(events.time), _id_range(events.id)

        def bears(page: RowPage) -> bool:
            first, last = (events.clock.from_seconds(exact) for exact in (page.first, page.last))
            if ids and page.id_range:
                low, high = map(_id_order, ids)
                own_low, own_high = map(_id_order, page.id_range)
                if low <= own_high and own_low <= high:
                    return True
            if whole_span:
                return bool(first <= times[-1] and times[0] <= last)
            return bool(times.searchsorted(first) < times.searchsorted(last, "right"))

        return [*filter(bears, self.pages[:-1]), *self.pages[-1:]]

    def replacing(self, pages: Sequence[RowPage], old: Events | None, new: Events, pieces: Pieces) -> PagedLog:
        """With the sorted rows `new` in place of `pages`, which hold `old`. Its names must start with the old ones."""
        known = (len(old.entities), len(old.relations)) if old is not None else (0, 0)
        added = {"entities": list(new.entities[known[0] :]), "relations": list(new.relations[known[1] :])}
        names = [*self.names, pieces.add(json.dumps(added).encode())] if any(added.values()) else self.names
        gone = set(map(id, pages))
        stay = [page for page in self.pages if id(page) not in gone]
        written = []
        start = 0
        for page in [*stay, None]:
            stop = len(new) if page is None else max(start, int(new.exact.searchsorted(page.first, "right")))
            written += [_page(new[at : min(at + PAGE_ROWS, stop)], pieces) for at in range(start, stop, PAGE_ROWS)]
            written += [page] if page else []
            start = stop
        return evolve(self, fields=list(new.fields), reading=new.reading, names=names, pages=written)


def _page(events: Events, pieces: Pieces) -> RowPage:
    columns = {name: column for name in _COLUMN_TYPES if (column := getattr(events, name)) is not None}
    content = b"".join(column.astype(_COLUMN_TYPES[name]).tobytes() for name, column in columns.items())
    ids = None if events.id is None else pieces.add(json.dumps(events.id.tolist()).encode())
    first, last = events.exact[[0, -1]].tolist()
    return RowPage(first, last, len(events), list(columns), pieces.add(content), ids, _id_range(events.id))


def _id_range(ids: Array | None) -> list[str] | None:
    given = [] if ids is None else list(filter(None, ids.tolist()))
    return [min(given, key=_id_order), max(given, key=_id_order)] if given else None


def _id_order(id_: str) -> tuple[int, str]:
    return len(id_), id_
