"""Parquet, JSON and data frames, whose typed cells DuckDB turns into text."""

import base64
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..data.dates import find_zone
from ..errors import InputError
from .cells import HEAD, Column, Row, Selection
from .delimited import TextFile
from .rows import refuse_many_rows

_ZONED = "TIMESTAMP WITH TIME ZONE"
# Parquet itself holds times in UTC. pandas and polars note the zone in an Arrow schema, as a string after its length.
_ZONE_IN_SCHEMA = re.compile(rb"\0\0\0([A-Z][A-Za-z]+/[\w/+-]+|[+-]\d\d:\d\d)\0")


@frozen
class TypedSheet:
    """The table `cells` of `db`, in the source's order. The source's own column names never reach a statement."""

    name: str
    head: list[Row]
    db: duckdb.DuckDBPyConnection
    zones: dict[int, tzinfo | None]

    def select(self, columns: Sequence[int], first_row: int, width: int) -> Selection:
        any_text = " OR ".join(f"trim(c{i}) <> ''" for i in range(len(self.head[0])))
        rows = np.flatnonzero(self.db.execute(f"SELECT {any_text} AS used FROM cells").fetchnumpy()["used"])
        rows = rows[rows >= first_row - 1]  # the header is in `head`, but is no record
        found = {column: self._column(column, rows) for column in columns}
        return Selection(found, (rows + 1).astype(np.int32), np.zeros(len(rows), dtype=np.bool_))

    def zone(self, column: int) -> tzinfo | None:
        return self.zones.get(column)

    def _column(self, column: int, rows: NDArray[np.intp]) -> Column:
        self.db.execute(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT c{column} AS text FROM cells")
        texts = self.db.execute("SELECT text FROM texts ORDER BY rowid").fetchall()
        found = self.db.execute(
            "SELECT cells.rowid::INTEGER AS row, texts.rowid::INTEGER AS code "
            f"FROM cells JOIN texts ON c{column} = text"
        ).fetchnumpy()
        codes = np.empty(len(found["row"]), dtype=np.int32)
        codes[found["row"]] = found["code"]
        used = np.bincount(codes[rows], minlength=len(texts)) > 0
        return Column([texts[i][0] for i in np.flatnonzero(used)], (np.cumsum(used, dtype=np.int32) - 1)[codes[rows]])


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
        types = [getattr(dtype, "pyarrow_dtype", dtype) for dtype in frame.dtypes]
    else:  # polars, or an Arrow table
        types = getattr(frame, "dtypes", None) or getattr(getattr(frame, "schema", None), "types", [])
    db.register("frame", frame)
    return _load(db, name, "frame", [], dict(enumerate(map(_zone_of, types))))


def _zone_of(dtype: object) -> tzinfo | None:
    zone: str | tzinfo | None = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    return find_zone(zone) if isinstance(zone, str) else zone


def _for_duckdb(frame: Any) -> Any:
    """A pandas frame whose columns every supported DuckDB reads as they were written."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, position]
        if str(dtype) == "str":  # DuckDB 1.3 does not know this type of pandas 3
            frame.isetitem(position, column.astype(object).where(column.notna(), None))
        elif str(dtype) == "object" and any(isinstance(value, datetime) for value in column.dropna().head(HEAD)):
            # pandas keeps times of mixed zones as objects, which DuckDB would convert to UTC.
            frame.isetitem(position, column.map(str, na_action="ignore").astype(object))
    return frame


def open_parquet(db: duckdb.DuckDBPyConnection, path: Path, name: str, scratch: Path) -> TypedSheet:
    copy = [str(shutil.copyfile(path, scratch / "cells"))]  # DuckDB would read `[`, `*` and `?` in a name as a pattern
    schemas = db.execute("SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'", copy).fetchall()
    named = set()
    for (schema,) in schemas:
        with suppress(ValueError):
            named |= {find_zone(zone.decode()) for zone in _ZONE_IN_SCHEMA.findall(base64.b64decode(schema))}
    types = [column[1] for column in db.execute("DESCRIBE FROM read_parquet(?)", copy).fetchall()]
    zone = named.pop() if len(named) == 1 else None
    return _load(db, name, "read_parquet(?)", copy, {i: zone for i, kind in enumerate(types) if kind == _ZONED})


def open_json(db: duckdb.DuckDBPyConnection, file: TextFile, scratch: Path) -> TypedSheet:
    file.check_size()
    copy = scratch / "cells"
    with file.open() as text, copy.open("w", encoding="utf-8", newline="") as out:
        shutil.copyfileobj(text, out)
    if not copy.stat().st_size:
        return TypedSheet(file.name, [], db, {})
    keys = db.execute("DESCRIBE SELECT * FROM read_json(?, sample_size = -1)", [str(copy)]).fetchall()
    return _load(db, file.name, "read_json(?, columns = ?)", [str(copy), {key[0]: "VARCHAR" for key in keys}], {})


def _load(
    db: duckdb.DuckDBPyConnection, name: str, table: str, parameters: list[Any], zones: dict[int, tzinfo | None]
) -> TypedSheet:
    refuse_many_rows(db.execute(f"SELECT count(*) FROM {table}", parameters).fetchall()[0][0], name)
    described = db.execute(f"DESCRIBE FROM {table}", parameters).fetchall()
    cells = ", ".join(f"coalesce({_as_text(i, column[1])}, '') AS c{i}" for i, column in enumerate(described))
    db.execute(f"CREATE TABLE cells AS SELECT {cells} FROM {table}", parameters)
    rows = db.execute(f"SELECT * FROM cells LIMIT {HEAD}").fetchall()
    return TypedSheet(name, [[column[0] for column in described], *map(list, rows)], db, zones)


def _as_text(column: int, kind: str) -> str:
    text = f"#{column + 1}::VARCHAR"
    return f"CASE WHEN isnan(#{column + 1}) THEN NULL ELSE {text} END" if kind in ("FLOAT", "DOUBLE") else text
