"""From a file or a data frame to events."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from attrs import evolve, field, frozen

from ..data.clock import Unit
from ..data.dates import NUMBER
from ..data.fields import FIELDS
from ..data.intake import Fault, Reading
from ..data.names import id_stem, whole_ids
from ..errors import InputError
from . import headers
from .choosing import ColumnChoice, unused_measures
from .delimited import TextFile, open_delimited, refuse_large
from .layout import Layout
from .recognise import Named, find_column, find_layout
from .rows import OF_DAY, SOURCES, Events, build_events
from .strays import first_plausible
from .text_table import Cells, Column, Sheet
from .times import TimeColumn, TimeOptions, parse_times

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
IDS = ("shared", "separate")
_ENOUGH_ROWS = 10
_RATING_STEPS = 21  # -10 to 10


@frozen
class ReadOptions:
    columns: Named
    encoding: str | None
    ids: str | None
    times: TimeOptions
    keep: Sequence[str] = ()  # columns to cite the rows by
    decimal: str | None = None
    earlier_columns: Named = field(factory=dict)  # of the log that the events will join, which are tried first


class _Table(NamedTuple):
    """The rows of a sheet."""

    layout: Layout
    cells: Cells
    sheet: Sheet
    zone: tzinfo | None


def read_table(source: Any, name: str, options: ReadOptions) -> Events:
    """`source` is a path, or a pandas or polars frame."""
    with _open(source, name, options.encoding) as sheets:
        if not any(sheet.head for sheet in sheets):
            raise InputError(f"{name} is empty. It needs a row for each event, with its time.")
        tables = _alike(_tables(sheets, name, options))
        skipped = [sheet.name for sheet in sheets if sheet.name not in tables]
    layout, _, sheet, zone = next(iter(tables.values()))
    cells = Cells.stack({sheet: table.cells for sheet, table in tables.items()})
    body = sheet.head[layout.first_row :]
    if not len(cells.lines) and options.times.like is None:
        raise InputError(f"{name} has no rows under its header. Add events to it.")
    if layout.guessed and len(cells.names) == len(FIELDS):
        refuse_other_order(cells, name)
    kind = object_kind(cells, layout, options.ids, name)
    dialect = evolve(layout.dialect, object_kind=kind, decimal=options.decimal, usual_decimal=sheet.decimal)
    exported = dict(zip(layout.header or (), body[0], strict=False)) if dialect.guarded and body else {}

    try:
        asked = _as_exported(options.times, exported)
        times = _without_stray_start(
            parse_times(cells.values["time"], asked, layout.label(layout.roles.time), zone), cells
        )
    except InputError as error:
        raise InputError(f"{name}: {error.for_commands}") from None
    notes = [*_notes(layout, kind, list(tables), skipped), *times.notes]
    notes += unused_measures(layout.header, body, layout.roles.by_role) if layout.header else []
    events = build_events(cells, evolve(times, notes=tuple(notes)), asked, dialect, name, layout.labels)
    return evolve(events, reading=Reading(object_kind=kind or exported.get("object_kind") or None))


def _as_exported(asked: TimeOptions, first_row: Mapping[str, str]) -> TimeOptions:
    """An export says how its log counts time, which holds unless the user or a store says otherwise."""
    if asked.like:
        return asked
    snapshot = first_row["snapshot"] if first_row.get("snapshot") in tuple(Unit) else None
    return evolve(
        asked,
        snapshot=asked.snapshot or snapshot,
        timezone=asked.timezone or first_row.get("timezone", "").lstrip("'") or None,
    )


def _notes(layout: Layout, kind: str | None, sheets: list[str], skipped: list[str]) -> list[str]:
    notes = [layout.time.note] if layout.time.note else []
    if (titles := layout.first_row - bool(layout.header)) > 0:
        notes.append(f"Skipped a title of {titles:,} {'row' if titles == 1 else 'rows'} above the table.")
    if kind:
        notes.append(
            f"Objects are numbered apart from subjects, so their ids have '{kind}' before them. If both columns number "
            "the same things, add --ids shared."
        )
    if layout.dialect.reports:
        notes.append("Several rows may report one event. An outlook counts each, unless you add --once.")
    if len(sheets) > 1:
        notes.append(f"Read {', '.join(sheets)}.")
    if skipped:
        notes.append(f"Skipped {', '.join(skipped)}, whose columns differ.")
    return notes


def select_cells(sheet: Sheet, layout: Layout, kept: Sequence[int] = ()) -> Cells:
    time, roles = layout.time, layout.roles.by_role
    names = {role: roles.pop(role) for role in FIELDS if role in roles}
    parts = time.columns if len(time.columns) > 1 else ()
    values = {role: column for role, column in roles.items() if role != "time" or not parts}
    values |= {} if time.of_day is None else {OF_DAY: time.of_day}
    found = sheet.select({*names.values(), *parts, *kept}, set(values.values()), layout.first_row, layout.width)
    return Cells(
        {role: found.columns[column] for role, column in names.items()},
        {role: found.values[column] for role, column in values.items()}
        | ({"time": time.read(found.columns)} if parts else {}),
        found.lines,
        found.overlong,
        kept={layout.label(column): found.columns[column] for column in kept},
    )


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
    elif suffix == ".xes":
        from .xes import open_xes

        yield [open_xes(TextFile(source, name, encoding))]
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
        layout = _layout(sheet, name, options)
        exported = [SOURCES] if layout.dialect.guarded and SOURCES in (layout.header or ()) else []
        kept = [find_column(layout, column, name) for column in options.keep or exported]
        return _Table(layout, select_cells(sheet, layout, kept), sheet, sheet.zone(layout.roles.time))

    tables = {}
    for sheet in sheets if len(sheets) > 1 else ():
        with suppress(InputError):
            tables[sheet.name] = table(sheet)
    fullest = max(sheets, key=lambda sheet: len(sheet.head) * len(sheet.head[0]))
    return tables or {fullest.name: table(fullest)}


def _layout(sheet: Sheet, name: str, options: ReadOptions) -> Layout:
    if options.earlier_columns and "time" not in options.columns:
        with suppress(ColumnChoice):
            return find_layout(sheet.head, {**options.earlier_columns, **options.columns}, name, options.keep)
    return find_layout(sheet.head, options.columns, name, options.keep)


def _alike(tables: dict[str, _Table]) -> dict[str, _Table]:
    """The longest table, and all that have its header."""

    def header(table: _Table) -> tuple[int, frozenset[str]]:
        return table.layout.width, frozenset(map(headers.key, table.layout.header or ())) - {""}

    longest = max(tables.values(), key=lambda table: (not table.layout.guessed, len(table.cells.lines)))
    return {name: table for name, table in tables.items() if header(table) == header(longest)}


def _without_stray_start(times: TimeColumn, cells: Cells) -> TimeColumn:
    read, snapshots = times.faults == Fault.NONE, times.times
    start = first_plausible(snapshots[read], cells.values["time"].counts()[read], times.clock)
    return times if start is None else times.without(snapshots < start, Fault.EARLY)


def refuse_other_order(cells: Cells, source: str) -> None:
    """Without a header, `source, target, rating, time` has the shape of `subject, relation, object, time`."""
    if len(cells.lines) < _ENOUGH_ROWS:
        return
    first, second, third = (_names(cells.names[role]) for role in FIELDS)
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
    if ids == "shared" or not (ids or layout.header) or not {"subject", "object"} <= set(cells.names):
        return None
    subject, object_ = layout.labels["subject"], layout.labels["object"]
    if one_kind := False if ids else headers.one_kind(subject, object_):
        return None
    subjects, objects = (_names(cells.names[end]) if ids else _ids(cells.names[end]) for end in ("subject", "object"))
    if not set(map(id_stem, subjects)) & set(map(id_stem, objects)):
        return None
    if one_kind is None:
        if not (common := [name for name in subjects & objects if name.isdecimal()]):
            return None
        raise InputError(
            f"In {source}, the id {min(common)} stands under both {subject} and {object_}. Add --ids shared if it "
            "means the same in both, or --ids separate if the two columns number different things."
        )
    return (
        headers.stem(object_) if layout.header and layout.header[layout.roles.by_role["object"]] else ""
    ) or "object"


def _names(column: Column) -> set[str]:
    return set(whole_ids([text.strip() for text in column.texts])) - {""}


def _ids(column: Column) -> set[str]:
    """The column's names, if they mostly end in a number."""
    names = _names(column)
    ids = {name for name in names if name[-1].isdecimal()}
    return ids if 2 * len(ids) > len(names) else set()


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
