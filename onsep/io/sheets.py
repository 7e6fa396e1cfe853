"""Any supported file or data frame, as a DuckDB table of text cells."""

import csv
import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
from attrs import frozen

from ..errors import InputError

MAX_BYTES = 16 * 2**30
MAX_LINE = 2_000_000
_HEAD = 50
_END = "\x03end of table"
_SPARE = 8  # columns that catch the cells of overlong rows
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")


@frozen
class Sheet:
    """The table `cells` of `db`, in the source's order. `header` holds column names that are no row of it."""

    db: duckdb.DuckDBPyConnection
    width: int
    header: list[str] | None = None
    text: Path | None = None
    delimiter: str = ","
    quoted: bool = True

    @property
    def columns(self) -> list[str]:
        """Names that are safe in SQL: the source's own never reach a statement."""
        return [f"#{i + 1}" for i in range(len(self.db.table("cells").columns))]

    def head(self) -> list[list[str]]:
        rows = self.db.execute(f"SELECT * FROM cells LIMIT {_HEAD}").fetchall()
        return ([self.header] if self.header else []) + [[cell or "" for cell in row[: self.width]] for row in rows]

    def lines(self, rows: list[int]) -> list[int]:
        """The line on which each 0-based row starts. DuckDB does not count blank lines or breaks in cells."""
        if self.text is None or not rows:
            return [row + 1 for row in rows]
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        with self.text.open(encoding="utf-8", newline="") as file:
            quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
            reader = csv.reader(file, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True)
            starts, line = [], 1
            for record in reader:
                if record:
                    starts.append(line)
                line = reader.line_num + 1
        return [starts[min(row, len(starts) - 1)] for row in rows]


@contextmanager
def open_sheet(source: Any, encoding: str | None) -> Iterator[Sheet]:
    """`source` is a path, or a pandas or polars frame."""
    with tempfile.TemporaryDirectory() as folder:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": folder}
        with duckdb.connect(config=config) as db:
            db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            name = source if isinstance(source, Path) else f"this {type(source).__name__}"
            try:
                sheet = _load(db, source, encoding, Path(folder) / "cells")
            except UnicodeError:
                raise InputError(
                    f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, such as "
                    "--encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16 (its Unicode text)."
                ) from None
            except (duckdb.Error, OSError, EOFError, LookupError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(
                    f"Cannot read {name}: {' '.join(str(error).splitlines()[:1])[:300].rstrip('.')}. Check that it "
                    "is a whole CSV, TSV, Parquet, JSON Lines or xlsx table, with closed quotes, equally long rows "
                    f"and lines under {MAX_LINE:,} bytes."
                ) from None
            yield sheet


def _load(db: duckdb.DuckDBPyConnection, source: Any, encoding: str | None, copy: Path) -> Sheet:
    if not isinstance(source, Path):
        db.register("frame", source)
        return _typed(db, "frame", [])
    if source.stat().st_size > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES // 2**30} GiB. Keep only its four columns, or fewer years.")
    suffix = Path(source.name.lower().removesuffix(".gz").removesuffix(".zip")).suffix
    if suffix in (".parquet", ".pq"):
        shutil.copyfile(source, copy)  # DuckDB would read `[`, `*` and `?` in a name as a pattern
        return _typed(db, "read_parquet(?)", [str(copy)])
    if suffix in _WORKBOOKS:
        _copy_workbook(source, copy)
    else:
        _copy_text(source, copy, encoding)
    if not copy.stat().st_size:
        raise InputError(f"{source} is empty. It needs rows of subject, relation, object and time.")
    if suffix in _JSON:
        keys = db.execute("DESCRIBE SELECT * FROM read_json(?, sample_size = -1)", [str(copy)]).fetchall()
        return _typed(db, "read_json(?, columns = ?)", [str(copy), {key[0]: "VARCHAR" for key in keys}])
    delimiter, width = _shape(copy)
    # Nothing is left to the sniffer, which silently skips ragged rows at the top and lines that start with #.
    read = (
        "CREATE OR REPLACE TABLE cells AS FROM read_csv($1, delim = $2, quote = $3, escape = $3, columns = $4, "
        f"header = false, auto_detect = false, null_padding = true, parallel = false, "
        f"max_line_size = {MAX_LINE})"
    )
    columns = {f"c{i}": "VARCHAR" for i in range(width + _SPARE)}
    # DuckDB drops whatever follows a quote that is never closed, so a last line shows that it read to the end.
    with copy.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n{_END}\n")

    def attempt(quote: str) -> Sheet:
        db.execute(read, [str(copy), delimiter, quote, columns])
        if not db.execute("DELETE FROM cells WHERE c0 = ? RETURNING c0", [_END]).fetchall():
            raise EOFError("a quote is opened and never closed")
        return Sheet(db, width, None, copy, delimiter, bool(quote))

    if delimiter == "\t":
        with suppress(duckdb.InvalidInputException, EOFError):
            return attempt('"')
        return attempt("")  # in plain TSV, a quote is just a character
    return attempt('"')


def _shape(path: Path) -> tuple[str, int]:
    """The delimiter that cuts the most lines into equally many cells (four or more), and the widest line."""
    with path.open(encoding="utf-8") as file:
        lines = [line[:50_000] for line in islice(file, _HEAD)]
    widths = {d: Counter(len(next(csv.reader([line], delimiter=d))) for line in lines) for d in ",\t;|"}
    delimiter = max(widths, key=lambda d: max(((n, w) for w, n in widths[d].items() if w >= 4), default=(0, 0)))
    return delimiter, max(1, *widths[delimiter])


def _typed(db: duckdb.DuckDBPyConnection, table: str, parameters: list[Any]) -> Sheet:
    header = [column[0] for column in db.execute(f"DESCRIBE FROM {table}", parameters).fetchall()]
    cells = ", ".join(f"#{i + 1}::VARCHAR AS c{i}" for i in range(len(header)))
    db.execute(f"CREATE TABLE cells AS SELECT {cells} FROM {table}", parameters)
    return Sheet(db, len(header), header)


def _copy_text(source: Path, copy: Path, encoding: str | None) -> None:
    """Unpack to UTF-8 with one kind of line end, which is all that DuckDB reads."""
    with ExitStack() as stack:
        raw: IO[bytes] | gzip.GzipFile
        if source.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(source))
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise InputError(f"{source} holds {len(names)} files. Unpack it and name the ones to read.")
            raw = archive.open(names[0])
        else:
            raw = gzip.open(source) if source.suffix.lower() == ".gz" else source.open("rb")  # noqa: SIM115
        text = stack.enter_context(io.TextIOWrapper(raw, encoding=encoding or "utf-8-sig"))
        out = stack.enter_context(copy.open("w", encoding="utf-8", newline=""))
        while chunk := text.read(2 * MAX_LINE):
            if out.write(chunk) == 2 * MAX_LINE and ("\n" not in chunk or out.tell() > MAX_BYTES):
                raise InputError(
                    f"{source} has a line over {MAX_LINE:,} bytes, or unpacks to over {MAX_BYTES // 2**30} GiB. "
                    "Save it with one event a line, and only the columns and years that you need."
                )


def _copy_workbook(source: Path, copy: Path) -> None:
    """The sheet with the most cells, as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(source)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
        rows = max(sheets, key=lambda sheet: sheet.height * sheet.width).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {source}: {error}. Save it again as xlsx or CSV.") from None
    with copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows([int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows)
