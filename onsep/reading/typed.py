"""Parquet, JSON and data frames, whose typed cells DuckDB reads."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..data.dates import find_zone
from ..errors import InputError
from .delimited import TextFile
from .rows import refuse_many_rows
from .text_table import HEAD, Column, Row, Selection, Values

_ZONED = "timestamp with time zone"


class _Leaf(NamedTuple):
    """A column, or a field inside one."""

    name: str  # such as actor.login
    expression: str
    kind: str

    @property
    def text(self) -> str:
        cell = self.expression
        if self.kind in ("float", "double"):  # nullif is a macro, in which DuckDB 1.4 cannot bind a column's number
            cell = f"(CASE WHEN NOT isnan({cell}) THEN {cell} END)"
        elif self.kind == "blob":  # some writers do not mark their text as text
            cell = f"coalesce(TRY(decode({cell})), {cell}::VARCHAR)"
        return f"coalesce({cell}::VARCHAR, '')"


@frozen
class TypedSheet:
    """The rows of `table`, in its order. The source's own column names never reach a statement."""

    name: str
    head: list[Row]
    db: duckdb.DuckDBPyConnection
    table: str
    parameters: list[Any]
    leaves: list[_Leaf]
    zones: dict[str, tzinfo | None]  # by column
    decimal: str | None = "."

    def select(self, columns: Collection[int], values: Collection[int], first_row: int, width: int) -> Selection:
        typed = {column: self._typed(column) for column in values}
        cells = [f"{self.leaves[i].text} AS c{i}" for i in {*columns, *(i for i in values if not typed[i])}]
        cells += [f"{expression} AS v{i}" for i, expression in typed.items() if expression]
        any_text = " ".join(f"WHEN trim({leaf.text}) <> '' THEN true" for leaf in self.leaves)
        cells.append(f"CASE {any_text} ELSE false END AS used")
        self.db.execute(
            f"CREATE OR REPLACE TABLE cells AS SELECT {', '.join(cells)} FROM {self.table}", self.parameters
        )
        rows = np.flatnonzero(self.db.execute("SELECT used FROM cells").fetchnumpy()["used"])
        rows = rows[rows >= first_row - 1]  # the header is in `head`, but is no record
        return Selection(
            {column: self._column(column, rows) for column in columns},
            {i: self._values(i, rows) if typed[i] else Values.of(self._column(i, rows)) for i in values},
            (rows + 1).astype(np.int32),
            np.zeros(len(rows), dtype=np.bool_),
        )

    def zone(self, column: int) -> tzinfo | None:
        leaf = self.leaves[column]
        return (self.zones.get(leaf.name) or find_zone("UTC")) if leaf.kind == _ZONED else None

    def _typed(self, column: int) -> str | None:
        """The expression for a column that need not pass through text."""
        leaf = self.leaves[column]
        if leaf.kind.startswith(("timestamp", "date")):
            return f"{leaf.expression}::TIMESTAMP"
        return leaf.expression if leaf.kind == "double" else None

    def _values(self, column: int, rows: NDArray[np.intp]) -> Values:
        found = np.ma.asarray(self.db.execute(f"SELECT v{column} AS cell FROM cells").fetchnumpy()["cell"])
        missing = np.datetime64("NaT", "us") if found.dtype.kind == "M" else np.nan
        return Values(found.filled(missing)[rows], np.arange(len(rows), dtype=np.int32))

    def _column(self, column: int, rows: NDArray[np.intp]) -> Column:
        self.db.execute(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT c{column} AS text FROM cells ORDER BY 1")
        texts = self.db.execute("SELECT text FROM texts").fetchnumpy()["text"]
        found = self.db.execute(
            "SELECT cells.rowid::INTEGER AS row, texts.rowid::INTEGER AS code "
            f"FROM cells JOIN texts ON c{column} = text"
        ).fetchnumpy()
        codes = np.empty(len(found["row"]), dtype=np.int32)
        codes[found["row"]] = found["code"]
        used = np.bincount(codes[rows], minlength=len(texts)) > 0
        return Column(texts[used].tolist(), (np.cumsum(used, dtype=np.int32) - 1)[codes[rows]])


@contextmanager
def connect(name: str, scratch: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(scratch)}
    with duckdb.connect(config=config) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield db
        except duckdb.Error as error:
            raise InputError(
                f"Cannot read {name}: {' '.join(str(error).splitlines()[:1])[:300].rstrip('.')}. Check that it is a "
                "whole Parquet file, JSON Lines file or data frame."
            ) from None


def open_frame(db: duckdb.DuckDBPyConnection, frame: Any, name: str) -> TypedSheet:
    if hasattr(frame, "iloc"):
        frame = _for_duckdb(frame)
        types = {str(column): getattr(dtype, "pyarrow_dtype", dtype) for column, dtype in frame.dtypes.items()}
    else:  # polars, or an Arrow table
        types = dict(frame.schema) if hasattr(frame, "dtypes") else {field.name: field.type for field in frame.schema}
    db.register("frame", _with_narrow_decimals(frame) if hasattr(frame, "column_names") else frame)
    return _load(db, name, "frame", [], {column: _zone_of(dtype) for column, dtype in types.items()})


def _with_narrow_decimals(table: Any) -> Any:
    """DuckDB refuses an Arrow table that has a decimal of 256 bits."""
    for position, column in enumerate(table.schema):
        if str(column.type).startswith("decimal256"):
            table = table.set_column(position, column.name, table[position].cast("string"))
    return table


def _zone_of(dtype: object) -> tzinfo | None:
    zone: str | tzinfo | None = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    return find_zone(zone) if isinstance(zone, str) else zone


def _for_duckdb(frame: Any) -> Any:
    """A pandas frame whose columns every supported DuckDB reads as they were written."""
    indexed = frame.index.dtype.kind == "M" or any(frame.index.names)
    frame = frame.reset_index() if indexed and not {*frame.index.names} & {*frame.columns} else frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, position]
        if str(dtype) == "str":  # DuckDB 1.4 does not know this type of pandas 3
            frame.isetitem(position, column.astype(object).where(column.notna(), None))
        elif str(dtype).startswith("period"):
            frame.isetitem(position, column.map(str, na_action="ignore").astype(object))
        elif str(dtype) == "object" and any(isinstance(value, datetime) for value in column.dropna().head(HEAD)):
            # pandas keeps times of mixed zones as objects, which DuckDB would convert to UTC.
            frame.isetitem(position, column.map(str, na_action="ignore").astype(object))
    return frame


def open_parquet(db: duckdb.DuckDBPyConnection, path: Path, name: str, scratch: Path) -> TypedSheet:
    copy = [str(shutil.copyfile(path, scratch / "cells"))]  # DuckDB would read `[`, `*` and `?` in a name as a pattern
    sheet = _load(db, name, "read_parquet(?)", copy, {})
    if any(leaf.kind == _ZONED for leaf in sheet.leaves):
        # Parquet itself holds times in UTC, and their zone is in the Arrow schema.
        from pyarrow.parquet import read_schema

        sheet.zones.update({field.name: _zone_of(field.type) for field in read_schema(copy[0])})
    return sheet


def open_json(db: duckdb.DuckDBPyConnection, file: TextFile, scratch: Path) -> TypedSheet:
    file.check_size()
    copy = scratch / "cells"
    with file.open() as text, copy.open("w", encoding="utf-8", newline="") as out:
        shutil.copyfileobj(text, out)
    if not copy.stat().st_size:
        return TypedSheet(file.name, [], db, "", [], [], {})
    keys = db.execute("FROM read_json(?, sample_size = -1) LIMIT 0", [str(copy)]).description
    as_written = {key[0]: str(_as_text(key[1])) for key in keys}
    return _load(db, file.name, "read_json(?, columns = ?)", [str(copy), as_written], {})


def _as_text(kind: Any) -> Any:
    """The same nesting, with text in place of every other type."""
    if kind.id == "struct":
        return duckdb.struct_type({name: _as_text(inner) for name, inner in kind.children})
    return duckdb.sqltype("VARCHAR")


def _load(
    db: duckdb.DuckDBPyConnection, name: str, table: str, parameters: list[Any], zones: dict[str, tzinfo | None]
) -> TypedSheet:
    refuse_many_rows(db.execute(f"SELECT count(*) FROM {table}", parameters).fetchall()[0][0], name)
    described = db.execute(f"FROM {table} LIMIT 0", parameters).description
    leaves = [leaf for i, column in enumerate(described, start=1) for leaf in _leaves(column[0], f"#{i}", column[1])]
    texts = ", ".join(leaf.text for leaf in leaves)
    rows = db.execute(f"SELECT {texts} FROM {table} LIMIT {HEAD}", parameters).fetchall()
    return TypedSheet(name, [[leaf.name for leaf in leaves], *map(list, rows)], db, table, parameters, leaves, zones)


def _leaves(name: str, expression: str, kind: Any) -> Iterator[_Leaf]:
    if kind.id != "struct":
        yield _Leaf(name, expression, kind.id)
        return
    for place, (field, inner) in enumerate(kind.children, start=1):
        yield from _leaves(f"{name}.{field}", f"struct_extract_at({expression}, {place})", inner)
