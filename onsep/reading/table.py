"""From a file or a data frame to events."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from ..data.clock import Unit
from ..data.dates import NUMBER, find_zone
from ..data.fields import FIELDS, ROLES
from ..data.intake import Fault, Reading
from ..data.names import id_stem, whole_ids
from ..errors import InputError
from . import headers
from .amounts import Marks
from .delimited import TextFile, open_delimited, refuse_large
from .doubts import check_reading
from .formats import VALUE
from .layout import Layout, Named, find_column, find_layout
from .rows import OF_DAY, SOURCES, Events, Origin, Unreadable, build_events, refuse_many_rows
from .strays import first_plausible
from .text_table import Cells, Column, Sheet, Values
from .times import TimeColumn, TimeOptions, offsets_of, parse_times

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
    wide: bool = False
    earlier: Reading = field(factory=Reading)  # of the log that the events will join
    another_source: bool = False  # than that log's, so its zone may be another too


class _Table(NamedTuple):
    """The rows of a sheet."""

    layout: Layout
    cells: Cells
    sheet: Sheet
    zone: tzinfo | None

    @classmethod
    def of(cls, sheet: Sheet, layout: Layout, keep: Sequence[str], name: str) -> _Table:
        exported = [SOURCES] if layout.dialect.guarded and layout.columns[-1].name == SOURCES else []
        kept = [find_column(layout.columns, column, name) for column in keep or exported]
        return cls(layout, select_cells(sheet, layout, kept), sheet, sheet.zone(layout.roles["time"]))


def read_table(source: Any, name: str, options: ReadOptions) -> Events:
    """`source` is a path, or a pandas or polars frame."""
    with _open(source, name, options.encoding) as (sheets, hidden):
        if not any(sheet.head for sheet in sheets):
            raise InputError(f"{name} is empty. It needs a row for each event, with its time.")
        tables, events = _read_sheets(sheets, name, options)
        layout, _, sheet, _ = next(iter(tables.values()))

        def read_as(roles: dict[str, int]) -> Events:
            return _events({"": _Table.of(sheet, evolve(layout, roles=roles), (), name)}, name, options)

        asked = options.earlier.columns | dict(options.columns)
        are_events = options.earlier.once or "count" in asked or layout.dialect.reports
        notes = check_reading(events, layout, name, read_as, are_events)
    notes += [f"Read {', '.join(tables)}."] if len(tables) > 1 else []
    if skipped := [sheet.name for sheet in sheets if sheet.name not in tables]:
        notes.append(f"Skipped {', '.join(skipped)}, whose columns differ.")
    notes += [f"Skipped the hidden sheet {sheet}." for sheet in hidden]
    return evolve(events, intake=tuple(evolve(intake, notes=(*intake.notes, *notes)) for intake in events.intake))


def _read_sheets(sheets: Sequence[Sheet], name: str, options: ReadOptions) -> tuple[dict[str, _Table], Events]:
    """The longest table that can be read, with all that have its header. If none can, the error is the longest's."""
    tables, errors = {}, []
    for sheet in sorted(sheets, key=lambda sheet: -len(sheet.head) * len(sheet.head[0])):
        within = name if len(sheets) == 1 else f"{sheet.name} of {name}"
        try:
            tables[sheet.name] = _Table.of(sheet, _layout(sheet, within, options), options.keep, within)
        except InputError as error:
            errors.append(error)
    kinds: dict[object, dict[str, _Table]] = {}
    for sheet in sheets:
        if table := tables.get(sheet.name):
            header = frozenset(column.key for column in table.layout.columns) - {""}
            kinds.setdefault((table.layout.width, header), {})[sheet.name] = table
    sizes = {
        kind: max((not t.layout.guessed, len(t.cells.lines)) for t in alike.values()) for kind, alike in kinds.items()
    }
    for kind in sorted(kinds, key=sizes.__getitem__, reverse=True):
        try:
            return kinds[kind], _events(kinds[kind], name, options)
        except Unreadable as error:  # then it was no table of events
            errors.append(error)
    raise errors[-1] if kinds else errors[0]


def _layout(sheet: Sheet, name: str, options: ReadOptions) -> Layout:
    """The choices of the log that the events will join are tried first."""
    earlier = options.earlier
    if (earlier.columns or earlier.wide) and "time" not in options.columns:
        with suppress(InputError):
            columns = {**earlier.columns, **options.columns}
            return find_layout(sheet.head, columns, name, options.keep, earlier.wide or options.wide)
    return find_layout(sheet.head, options.columns, name, options.keep, options.wide)


def _events(tables: Mapping[str, _Table], name: str, options: ReadOptions) -> Events:
    layout, _, sheet, zone = next(iter(tables.values()))
    cells = Cells.stack({sheet: table.cells for sheet, table in tables.items()})
    if not len(cells.lines) and options.times.like is None:
        raise InputError(f"{name} has no rows under its header. Add events to it.")
    if layout.guessed and len(cells.names) == len(FIELDS):
        refuse_other_order(cells, name)
    kind = object_kind(cells, layout, options.ids, name)
    exported = {column.name: column.cells[0] for column in layout.columns if layout.dialect.guarded and column.cells}
    asked = _as_exported(options.times, exported)
    try:
        times, spelling = _times(cells.values["time"], asked, layout.labels["time"], zone, options)
    except InputError as error:
        raise InputError(f"{name}: {error.for_commands}") from None
    times = evolve(_without_stray_start(times, cells), notes=(*_notes(layout, kind), *times.notes))
    reading = evolve(spelling, object_kind=kind, values=options.earlier.values, totals=options.earlier.totals)
    named = {role: layout.columns[column].name for role, column in layout.roles.items() if role != "time"}
    headings = {
        role: headers.in_plain_words(name) for role, name in named.items() if name and name.lower() not in ROLES
    }
    reading = evolve(reading, headings=headings)
    marks = Marks(options.decimal, options.earlier.decimal, sheet.decimal)
    events = build_events(cells, times, asked, Origin(name, layout.labels, layout.dialect, marks, reading))
    return evolve(events, reading=evolve(events.reading, object_kind=kind or exported.get("object_kind") or None))


def _times(
    column: Values, asked: TimeOptions, header: str, home: tzinfo | None, options: ReadOptions
) -> tuple[TimeColumn, Reading]:
    """They are read as the earlier files' were, if they can be. With them comes how they are spelled."""
    earlier = options.earlier
    asked, times = evolve(asked, usual_order=earlier.date_order), None
    if earlier.time_format and not asked.time_format:
        times = parse_times(column, evolve(asked, time_format=earlier.time_format), header, home)
    if times is None or times.faults.all():
        times = parse_times(column, asked, header, home)
    offsets, zone = {} if options.another_source else offsets_of(column, times, home), earlier.zone
    # Summer time begins where winter time ends. So a new offset at the same times is another zone.
    new = [span for offset, span in offsets.items() if offset not in earlier.offsets]
    if not zone and any(a <= d and c <= b for a, b in new for c, d in earlier.offsets.values()):
        if len(earlier.offsets) == 1:
            (zone,) = earlier.offsets
        elif len(earlier.offsets) == 2 and len(offsets) == 1:
            raise InputError(
                f"Its times are in {min(offsets)}, and earlier ones in {' and '.join(earlier.offsets)}, so a row in "
                "both would count twice. Read all the files with one --timezone, or if this is another source, add "
                "--overlap add."
            )
    if zone and set(offsets) - {zone}:
        note = f"Its times are converted to {zone}, in which the earlier ones were written."
        times, offsets = evolve(parse_times(column, asked, header, find_zone(zone)), notes=(note,)), {}
    return times, Reading(date_order=times.date_order, time_format=asked.time_format, offsets=offsets, zone=zone)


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


def _notes(layout: Layout, kind: str | None) -> list[str]:
    notes = [layout.time.note] if layout.time.note else []
    if (titles := layout.first_row - layout.headed) > 0:
        notes.append(f"Skipped a title of {titles:,} {'row' if titles == 1 else 'rows'} above the table.")
    if kind:
        notes.append(
            f"Objects are numbered apart from subjects, so their ids have '{kind}' before them. If both columns number "
            "the same things, add --ids shared."
        )
    if layout.dialect.reports:
        notes.append("Several rows may report one event. An outlook counts each, unless you add --once.")
    return notes


def select_cells(sheet: Sheet, layout: Layout, kept: Sequence[int] = ()) -> Cells:
    """A wide table gives a row for each of its figures."""
    time, roles, wide = layout.time, dict(layout.roles), layout.wide
    names = {role: roles.pop(role) for role in FIELDS if role in roles}
    parts = time.columns if len(time.columns) > 1 else ()
    places = {role: column for role, column in roles.items() if role != "time" or not parts}
    places |= {} if time.of_day is None else {OF_DAY: time.of_day}
    found = sheet.select({*names.values(), *parts, *kept, *wide}, set(places.values()), layout.first_row, layout.width)
    columns = {role: found.columns[column] for role, column in names.items()}
    values = {role: found.values[column] for role, column in places.items()}
    values |= {"time": time.read(found.columns)} if parts else {}
    cells = Cells(columns, values, found.lines, found.overlong, kept={layout.label(i): found.columns[i] for i in kept})
    if not wide:
        return cells
    refuse_many_rows(len(wide) * len(found.lines), f"{sheet.name}, with a row for each of its figures,")
    cells = cells.repeated(len(wide))
    heads = Column([*map(layout.label, wide)], np.arange(len(wide), dtype=np.int32).repeat(len(found.lines)))
    values = {**cells.values, VALUE: Values.of(Column.stack([found.columns[column] for column in wide]))}
    if layout.wide_role == "time":
        return evolve(cells, values=values | {"time": Values.of(heads)})
    return evolve(cells, names={**cells.names, layout.wide_role: heads}, values=values)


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
def _open(source: Any, name: str, encoding: str | None) -> Iterator[tuple[Sequence[Sheet], list[str]]]:
    """Its sheets, and the names of those that are hidden."""
    suffix = None
    if isinstance(source, Path):
        refuse_large(source.stat().st_size, name)
        suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOKS:
        from .workbook import open_workbook

        yield open_workbook(source, name)
    elif suffix == ".xes":
        from .xes import open_xes

        yield [open_xes(TextFile(source, name, encoding))], []
    elif suffix in (None, *_PARQUET, *_JSON):
        from . import typed  # DuckDB takes a tenth of a second to import

        with TemporaryDirectory() as scratch, typed.connect(name, Path(scratch)) as db:
            if suffix in _PARQUET:
                yield [typed.open_parquet(db, source, name, Path(scratch))], []
            elif suffix in _JSON:
                yield [typed.open_json(db, TextFile(source, name, encoding), Path(scratch))], []
            else:
                yield [typed.open_frame(db, source, name)], []
    else:
        yield [open_delimited(TextFile(source, name, encoding))], []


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
    if ids == "shared" or not (ids or layout.headed) or not {"subject", "object"} <= set(cells.names):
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
    return headers.stem(layout.columns[layout.roles["object"]].name if "object" in layout.roles else "") or "object"


def _names(column: Column) -> set[str]:
    return set(whole_ids([text.strip() for text in column.texts])) - {""}


def _ids(column: Column) -> set[str]:
    """The column's names, if they mostly end in a number."""
    names = _names(column)
    ids = {name for name in names if name[-1].isdecimal()}
    return ids if 2 * len(ids) > len(names) else set()


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
