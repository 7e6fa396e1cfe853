"""A table of text cells, whatever holds it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from itertools import compress
from operator import itemgetter
from typing import NamedTuple, Protocol

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..data.columns import Column, ColumnBuilder

HEAD = 200  # rows from which a table's layout is told
Row = list[str]


class Batch(NamedTuple):
    """Some rows, and the line on which each starts."""

    lines: Sequence[int]
    rows: list[Row]


class Selection(NamedTuple):
    """Some columns of the rows that hold anything."""

    columns: dict[int, Column]
    lines: NDArray[np.int32]
    overlong: NDArray[np.bool_]


class Sheet(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def head(self) -> list[Row]:
        """The first rows, made equally long."""

    def select(self, columns: Sequence[int], first_row: int, width: int) -> Selection:
        """The rows from `head[first_row]` on. One with text past `width` cells is overlong."""

    def zone(self, column: int) -> tzinfo | None:
        """The zone in which the source shows a column that it holds in UTC."""


@frozen
class RowSheet:
    """A sheet that comes row by row: delimited text, or a sheet of a workbook."""

    name: str
    head: list[Row]
    batches: Callable[[], Iterator[Batch]]

    @classmethod
    def of(cls, name: str, batches: Callable[[], Iterator[Batch]]) -> "RowSheet":
        head: list[Row] = []
        for batch in batches():
            head += _filled(batch).rows
            if len(head) >= HEAD:
                break
        width = max(map(len, head[:HEAD]), default=0)
        return cls(name, [_padded(row, width) for row in head[:HEAD]], batches)

    def select(self, columns: Sequence[int], first_row: int, width: int) -> Selection:
        builders = {column: ColumnBuilder() for column in columns}
        all_lines, overlong = [np.zeros(0, dtype=np.int32)], [np.zeros(0, dtype=np.bool_)]
        needed, to_skip = max(columns) + 1, first_row
        for batch in self.batches():
            lines, rows = _filled(batch)
            skipped = min(to_skip, len(rows))
            lines, rows, to_skip = lines[skipped:], rows[skipped:], to_skip - skipped
            widths = set(map(len, rows))
            if min(widths, default=needed) < needed:
                rows = [_padded(row, needed) for row in rows]
            for column, builder in builders.items():
                builder.add(map(itemgetter(column), rows))
            all_lines.append(np.fromiter(lines, dtype=np.int32))
            if max(widths, default=0) > width:
                overlong.append(np.array([_has_text(row[width:]) for row in rows]))
            else:
                overlong.append(np.zeros(len(rows), dtype=np.bool_))
        found = {column: builder.finish() for column, builder in builders.items()}
        return Selection(found, np.concatenate(all_lines), np.concatenate(overlong))

    def zone(self, column: int) -> None:
        return None


def _has_text(row: Row) -> bool:
    return any(map(str.strip, row))


def _padded(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))


def _filled(batch: Batch) -> Batch:
    """Without its blank rows."""
    if all(batch.rows) and all(map(str.strip, map(itemgetter(0), batch.rows))):  # the usual case, told quickly
        return batch
    filled = list(map(_has_text, batch.rows))
    return Batch(list(compress(batch.lines, filled)), list(compress(batch.rows, filled)))
