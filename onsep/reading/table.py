"""From a file or a data frame to events."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from ..data.clock import WITHIN_A_DAY
from ..data.dates import NUMBER
from ..data.events import ONLY_RELATION
from ..data.intake import Fault
from ..data.names import whole_ids
from ..errors import InputError
from . import headers
from .cells import Cells, Column, Sheet
from .delimited import TextFile, open_delimited, refuse_large
from .layout import Layout
from .recognise import find_column, find_layout
from .rows import Events, build_events
from .strays import first_plausible
from .times import TimeColumn, TimeOptions, parse_times

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
IDS = ("shared", "separate")
_ENOUGH_ROWS = 10
_RATING_STEPS = 21  # -10 to 10


@frozen
class ReadOptions:
    columns: Sequence[str] | None  # an empty place for no relation
    encoding: str | None
    ids: str | None
    times: TimeOptions
    keep: Sequence[str] = ()  # columns to cite the rows by


class _Table(NamedTuple):
    """The rows of a sheet."""

    layout: Layout
    cells: Cells
    zone: tzinfo | None


def read_table(source: Any, name: str, options: ReadOptions) -> Events:
    """`source` is a path, or a pandas or polars frame."""
    with _open(source, name, options.encoding) as sheets:
        if not any(sheet.head for sheet in sheets):
            raise InputError(f"{name} is empty. It needs rows of subject, relation, object and time.")
        tables = _alike(_tables(sheets, name, options))
        skipped = [sheet.name for sheet in sheets if sheet.name not in tables]
    layout, _, zone = next(iter(tables.values()))
    cells = Cells.stack({sheet: table.cells for sheet, table in tables.items()})
    if not len(cells.lines) and options.times.like is None:
        raise InputError(f"{name} has no rows under its header. Add events to it.")
    if layout.guessed and layout.roles.relation is not None:
        refuse_other_order(cells, name)
    kind = object_kind(cells, layout, options.ids, name)

    notes = _notes(layout, kind, list(tables), skipped)
    try:
        times = parse_times(cells.time, options.times, layout.labels[-1], zone)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    times = _without_stray_start(times, cells.time)
    return build_events(cells, times, evolve(layout.dialect, object_kind=kind), name, layout.labels, notes)


def _notes(layout: Layout, kind: str | None, sheets: list[str], skipped: list[str]) -> list[str]:
    notes = [layout.time.note] if layout.time.note else []
    if (titles := layout.first_row - bool(layout.header)) > 0:
        notes.append(f"Skipped a title of {titles:,} {'row' if titles == 1 else 'rows'} above the table.")
    if kind:
        notes.append(
            f"Objects are numbered apart from subjects, so the object 1 is called '{kind} 1'. If both columns number "
            "the same things, add --ids shared."
        )
    if len(sheets) > 1:
        notes.append(f"Read {', '.join(sheets)}.")
    if skipped:
        notes.append(f"Skipped {', '.join(skipped)}, whose columns differ.")
    return notes


def select_cells(sheet: Sheet, layout: Layout, kept: Sequence[int] = ()) -> Cells:
    subject, relation, object_, _ = layout.roles
    found = sheet.select([*{*layout.roles.given, *layout.time.columns, *kept}], layout.first_row, layout.width)
    only_relation = Column([ONLY_RELATION], np.zeros(len(found.lines), dtype=np.int32))
    relations = only_relation if relation is None else found.columns[relation]
    time = layout.time.read(found.columns)
    cells = Cells(found.columns[subject], relations, found.columns[object_], time, found.lines, found.overlong)
    return evolve(cells, kept={layout.label(column): found.columns[column] for column in kept})


@contextmanager
def explaining_errors(name: str, encoding: str | None) -> Iterator[None]:
    """Turns the errors of decoding and unpacking into messages."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, such as --encoding "
            "cp1252 (Excel's CSV on Windows), --encoding utf-16 (its Unicode text) or --encoding latin-1 (POLECAT)."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {name}: {error}. Check that the file is whole, and that you may read it."
        ) from None


@contextmanager
def _open(source: Any, name: str, encoding: str | None) -> Iterator[Sequence[Sheet]]:
    suffix = None
    if isinstance(source, Path):
        refuse_large(source.stat().st_size, name)
        suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOKS:
        from .workbook import open_workbook

        yield open_workbook(source, name)
    elif suffix in (None, *_PARQUET, *_JSON):
        from . import typed  # DuckDB takes a tenth of a second to import

        with TemporaryDirectory() as scratch, typed.connect(name, Path(scratch)) as db:
            if suffix in _PARQUET:
                yield [typed.open_parquet(db, source, name, Path(scratch))]
            elif suffix in _JSON:
                yield [typed.open_json(db, TextFile(source, name, encoding), Path(scratch))]
            else:
                yield [typed.open_frame(db, source, name)]
    else:
        yield [open_delimited(TextFile(source, name, encoding))]


def _tables(sheets: Sequence[Sheet], name: str, options: ReadOptions) -> dict[str, _Table]:
    """The sheets that have the wanted columns. If none has, the error is about the fullest."""

    def table(sheet: Sheet) -> _Table:
        layout = find_layout(sheet.head, options.columns, name, options.times.unit in WITHIN_A_DAY)
        kept = [find_column(layout, column, name) for column in options.keep]
        return _Table(layout, select_cells(sheet, layout, kept), sheet.zone(layout.roles.time))

    tables = {}
    for sheet in sheets if len(sheets) > 1 else ():
        with suppress(InputError):
            tables[sheet.name] = table(sheet)
    fullest = max(sheets, key=lambda sheet: len(sheet.head) * len(sheet.head[0]))
    return tables or {fullest.name: table(fullest)}


def _alike(tables: dict[str, _Table]) -> dict[str, _Table]:
    """The longest table, and all that have its header."""

    def header(table: _Table) -> tuple[int, frozenset[str]]:
        return table.layout.width, frozenset(map(headers.key, table.layout.header or ())) - {""}

    longest = max(tables.values(), key=lambda table: (not table.layout.guessed, len(table.cells.lines)))
    return {name: table for name, table in tables.items() if header(table) == header(longest)}


def _without_stray_start(times: TimeColumn, column: Column) -> TimeColumn:
    read = times.faults == Fault.NONE
    start = first_plausible(times.times[read], column.counts()[read], times.clock)
    return times if start is None else times.without(times.times < start, Fault.EARLY)


def refuse_other_order(cells: Cells, source: str) -> None:
    """Without a header, `source, target, rating, time` has the shape of `subject, relation, object, time`."""
    if len(cells.lines) < _ENOUGH_ROWS:
        return
    first, second, third = map(_names, (cells.subject, cells.relation, cells.object))
    second_is_alike = _likeness(first, second) > max(0.3, 2 * _likeness(first, third))
    third_is_rating = len(third) <= _RATING_STEPS and all(map(NUMBER.fullmatch, third))
    second_has_more = len(second) > 2 * len(third) and all(map(NUMBER.fullmatch, second))
    if (second_is_alike and (third_is_rating or len(second) > len(third))) or (third_is_rating and second_has_more):
        raise InputError(
            f"{source} has no header, and its second column looks more like the objects than its third does. "
            "If the columns are source, target, rating and time, add --columns 1,3,2,4, or --columns 1,,2,4 to "
            "leave out the third. If they are subject, relation, object and time, add --columns 1,2,3,4."
        )


def object_kind(cells: Cells, layout: Layout, ids: str | None, source: str) -> str | None:
    """The word for the objects, if their ids are numbered apart from the subjects', as users and items are."""
    subject, object_ = layout.label(layout.roles.subject), layout.label(layout.roles.object)
    if ids == "shared" or not (ids or layout.header):
        return None
    one_kind = False if ids else headers.one_kind(subject, object_)
    if one_kind or not (object_ids := _ids(cells.object)) or not (subject_ids := _ids(cells.subject)):
        return None
    if one_kind is None:
        if not (common := subject_ids & object_ids):
            return None
        raise InputError(
            f"In {source}, the id {min(common)} stands under both {subject} and {object_}. Add --ids shared if it "
            "means the same in both, or --ids separate if the two columns number different things."
        )
    return (headers.stem(object_) if layout.header else "") or "object"


def _names(column: Column) -> set[str]:
    return set(whole_ids([text.strip() for text in column.texts])) - {""}


def _ids(column: Column) -> set[str]:
    """The column's names, if they are mostly whole numbers."""
    names = _names(column)
    ids = {name for name in names if name.isdecimal()}
    return ids if 2 * len(ids) > len(names) else set()


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
