"""A table of text cells, whatever holds it. Each distinct text is read once, however often it stands."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import compress, count
from operator import itemgetter
from typing import NamedTuple, Protocol

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from ..base.arrays import Array
from ..data.events import TEXT_TYPE
from ..errors import InputError

_MAX_REMEMBERED = 2**17  # distinct values, past which a dictionary would take more memory than it saves
HEAD = 200  # rows from which a table's layout is told
Row = list[str]


class Column(NamedTuple):
    """Row `i` holds `texts[codes[i]]`."""

    texts: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Column:
        builder = ColumnBuilder()
        builder.add(cells)
        return builder.finish()

    @classmethod
    def stack(cls, columns: Sequence[Column]) -> Column:
        """One column below another."""
        if len(columns) == 1:
            return columns[0]
        builder = ColumnBuilder()
        for column in columns:
            builder.add(column.texts, order=column.codes)
        return builder.finish()

    def combine(self, other: Column, join: Callable[[str, str], str]) -> Column:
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

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, cells: Iterable[str], order: NDArray[np.int32] | None = None) -> None:
        codes = np.fromiter(map(self._codes.__getitem__, cells), dtype=np.int32)
        self._batches.append(codes if order is None else codes[order])

    def finish(self) -> Column:
        return Column(list(self._codes), np.concatenate(self._batches))


class Values(NamedTuple):
    """A column of times, numbers or ids, which may all differ. Row `i` holds `values[codes[i]]`."""

    values: Array  # texts without surrounding spaces, or the dates or numbers of a typed source
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, column: Column) -> Values:
        return cls(_packed(column.texts), column.codes)

    @classmethod
    def stack(cls, columns: Sequence[Values]) -> Values:
        starts = np.cumsum([0, *(len(column.values) for column in columns)], dtype=np.int32)
        codes = [column.codes + start for column, start in zip(columns, starts, strict=False)]
        return cls(np.concatenate([column.values for column in columns]), np.concatenate(codes))

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes, minlength=len(self.values))

    def at(self, row: int) -> str:
        return str(self.values[self.codes[row]])


class ValuesBuilder:
    def __init__(self) -> None:
        self._done, self._current = list[Values](), ColumnBuilder()

    def add(self, cells: Iterable[str]) -> None:
        self._current.add(cells)
        if len(self._current) > _MAX_REMEMBERED:
            self._done.append(Values.of(self._current.finish()))
            self._current = ColumnBuilder()

    def finish(self) -> Values:
        done, self._done = self._done, []
        return Values.stack([*done, Values.of(self._current.finish())])


def _packed(texts: list[str]) -> Array:
    return np.array(list(map(str.strip, texts)), TEXT_TYPE)


class Part(NamedTuple):
    """One sheet of a workbook, or one file of a folder."""

    name: str
    first_row: int


@frozen
class Cells:
    """The cells of every data row of a source, by role."""

    names: Mapping[str, Column]  # the fields that it has
    values: Mapping[str, Values]  # the time, and any time of day, count, amount and id
    lines: NDArray[np.int32]
    overlong: NDArray[np.bool_]  # rows that run past the last column, whose cells may have shifted
    parts: tuple[Part, ...] = ()
    kept: Mapping[str, Column] = field(factory=dict)  # further columns, to cite the rows by

    @classmethod
    def stack(cls, parts: dict[str, Cells]) -> Cells:
        tables = list(parts.values())
        if len(tables) == 1:
            return tables[0]
        starts = np.cumsum([0, *(len(table.lines) for table in tables)]).tolist()
        if len({(*table.names, *table.values) for table in tables}) > 1:
            raise InputError(f"The columns of {' and '.join(parts)} do not read alike. Name them with --columns.")
        return cls(
            {role: Column.stack([table.names[role] for table in tables]) for role in tables[0].names},
            {role: Values.stack([table.values[role] for table in tables]) for role in tables[0].values},
            np.concatenate([table.lines for table in tables]),
            np.concatenate([table.overlong for table in tables]),
            tuple(map(Part, parts, starts[:-1], strict=True)),
            {name: Column.stack([table.kept[name] for table in tables]) for name in tables[0].kept},
        )

    def repeated(self, times: int) -> Cells:
        names, kept = (
            {k: Column(c.texts, np.tile(c.codes, times)) for k, c in own.items()} for own in (self.names, self.kept)
        )
        values = {role: Values(column.values, np.tile(column.codes, times)) for role, column in self.values.items()}
        return Cells(names, values, np.tile(self.lines, times), np.tile(self.overlong, times), kept=kept)

    def within(self, row: int) -> str:
        """The words that say which part a row's line belongs to, if there are several."""
        return next((f" in {part.name}" for part in reversed(self.parts) if part.first_row <= row), "")

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}{self.within(row)}"


class Batch(NamedTuple):
    """Some rows, and the line on which each starts."""

    lines: Sequence[int]
    rows: list[Row]


class Selection(NamedTuple):
    """Some columns of the rows that hold anything."""

    columns: dict[int, Column]
    values: dict[int, Values]
    lines: NDArray[np.int32]
    overlong: NDArray[np.bool_]


class Sheet(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def head(self) -> list[Row]:
        """The first rows, made equally long."""

    @property
    def decimal(self) -> str | None:
        """The decimal mark that such a source uses, if its kind tells."""

    def select(self, columns: Collection[int], values: Collection[int], first_row: int, width: int) -> Selection:
        """The rows from `head[first_row]` on. One with text past `width` cells is overlong."""

    def zone(self, column: int) -> tzinfo | None:
        """The zone in which the source shows a column that it holds in UTC."""


@frozen
class RowSheet:
    """A sheet that comes row by row: delimited text, or a sheet of a workbook."""

    name: str
    head: list[Row]
    batches: Callable[[], Iterator[Batch]]
    decimal: str | None

    @classmethod
    def of(cls, name: str, batches: Callable[[], Iterator[Batch]], decimal: str | None = ".") -> RowSheet:
        head: list[Row] = []
        for batch in batches():
            head += _filled(batch).rows
            if len(head) >= HEAD:
                break
        width = max(map(len, head[:HEAD]), default=0)
        return cls(name, [_padded(row, width) for row in head[:HEAD]], batches, decimal)

    @classmethod
    def of_rows(cls, name: str, rows: list[Row], first_line: int = 1) -> RowSheet:
        return cls.of(name, lambda: iter([Batch(range(first_line, first_line + len(rows)), rows)]))

    def select(self, columns: Collection[int], values: Collection[int], first_row: int, width: int) -> Selection:
        names = {column: ColumnBuilder() for column in columns}
        others = {column: ValuesBuilder() for column in values}
        adders = [(itemgetter(column), each[column].add) for each in (names, others) for column in each]
        all_lines = [np.zeros(0, dtype=np.int32)]
        overlong = [np.zeros(0, dtype=np.bool_)]
        needed, to_skip = max([*columns, *values]) + 1, first_row
        for batch in self.batches():
            lines, rows = _filled(batch)
            skipped = min(to_skip, len(rows))
            lines, rows, to_skip = lines[skipped:], rows[skipped:], to_skip - skipped
            widths = set(map(len, rows))
            if min(widths, default=needed) < needed:
                rows = [_padded(row, needed) for row in rows]
            for cell_of, add in adders:
                add(map(cell_of, rows))
            all_lines.append(np.fromiter(lines, dtype=np.int32))
            if max(widths, default=0) > width:
                overlong.append(np.array([_has_text(row[width:]) for row in rows]))
            else:
                overlong.append(np.zeros(len(rows), dtype=np.bool_))
        return Selection(
            {column: builder.finish() for column, builder in names.items()},
            {column: builder.finish() for column, builder in others.items()},
            np.concatenate(all_lines),
            np.concatenate(overlong),
        )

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
