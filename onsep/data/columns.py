"""A table's cells as distinct texts and codes, so that each text is read once however often it stands."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray


class Column(NamedTuple):
    """Row `i` holds `texts[codes[i]]`."""

    texts: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Column":
        builder = ColumnBuilder()
        builder.add(cells)
        return builder.finish()

    @classmethod
    def stack(cls, columns: Sequence["Column"]) -> "Column":
        """One column below another."""
        if len(columns) == 1:
            return columns[0]
        builder = ColumnBuilder()
        for column in columns:
            builder.add(column.texts, order=column.codes)
        return builder.finish()

    def combine(self, other: "Column", join: Callable[[str, str], str]) -> "Column":
        """The column of `join(this cell, the other's cell)`."""
        size = max(len(other.texts), 1)
        pairs, codes = np.unique(self.codes.astype(np.int64) * size + other.codes, return_inverse=True)
        joined = Column.of(join(self.texts[pair // size], other.texts[pair % size]) for pair in pairs.tolist())
        return Column(joined.texts, joined.codes[codes])

    def counts(self) -> NDArray[np.int64]:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))


class ColumnBuilder:
    """Makes a column from batches of cells, which need not fit in memory together."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = defaultdict(count().__next__)  # a new text takes the next code
        self._batches = [np.zeros(0, dtype=np.int32)]

    def add(self, cells: Iterable[str], order: NDArray[np.int32] | None = None) -> None:
        codes = np.fromiter(map(self._codes.__getitem__, cells), dtype=np.int32)
        self._batches.append(codes if order is None else codes[order])

    def finish(self) -> Column:
        return Column(list(self._codes), np.concatenate(self._batches))


class Part(NamedTuple):
    """One sheet of a workbook, or one file of a folder."""

    name: str
    first_row: int


@frozen
class Cells:
    """The four cells of every data row of a source."""

    subject: Column
    relation: Column
    object: Column
    time: Column
    lines: NDArray[np.int32]
    overlong: NDArray[np.bool_]  # rows that run past the last column, whose cells may have shifted
    parts: tuple[Part, ...] = ()
    kept: Mapping[str, Column] = field(factory=dict)  # further columns, to cite the rows by

    @classmethod
    def stack(cls, parts: dict[str, "Cells"]) -> "Cells":
        tables = list(parts.values())
        if len(tables) == 1:
            return tables[0]
        starts = np.cumsum([0, *(len(table.lines) for table in tables)]).tolist()
        return cls(
            Column.stack([table.subject for table in tables]),
            Column.stack([table.relation for table in tables]),
            Column.stack([table.object for table in tables]),
            Column.stack([table.time for table in tables]),
            np.concatenate([table.lines for table in tables]),
            np.concatenate([table.overlong for table in tables]),
            tuple(map(Part, parts, starts)),
            {name: Column.stack([table.kept[name] for table in tables]) for name in tables[0].kept},
        )

    def within(self, row: int) -> str:
        """The words that say which part a row's line belongs to, if there are several."""
        return next((f" in {part.name}" for part in reversed(self.parts) if part.first_row <= row), "")

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}{self.within(row)}"
