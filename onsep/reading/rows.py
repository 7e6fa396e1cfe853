"""From the cells of any source to events, with an account of every row."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from ..base.arrays import NONE, Array, ranges_of
from ..base.words import FORMULA, counted
from ..data.cameo import codes_in_words
from ..data.citations import Cited, Source, paginate
from ..data.clock import Unit
from ..data.events import TEXT_TYPE, UNKNOWN, EventTable, Ids
from ..data.fields import COLUMNS, FIELDS, MEASURES, OVERLAPS
from ..data.intake import REASONS, Dropped, Fault, Intake, LateRow, Reading
from ..data.merging import latest_of_each_id, merge
from ..data.names import id_stem, text_of, tidy, whole_ids
from ..errors import InputError
from .amounts import Marks, have_fractions, parse_amounts, parse_counts
from .formats import STAGE, VALUE, Dialect
from .strays import FEW_STRAYS
from .text_table import Cells, Column, Values
from .times import TimeColumn, TimeOptions, parse_times, with_times_of_day
from .totals import are_totals, totals_among

MAX_NAME = 1000
MAX_ROWS = 25_000_000
OF_DAY = "time of day"  # the role of a column that completes a date
SOURCES = "sources"  # the column of an export that has each row's kept cells, as JSON
_REMEDIES_BY_FAULT = {
    Fault.UNREADABLE: ("time", "Write dates such as 2024-01-31, or give their spelling with --time-format."),
    Fault.BAD_COUNT: ("count", "A column with fractions can be the amount instead."),
    Fault.BAD_AMOUNT: ("amount", "Write numbers such as 1234.50, or name their decimal mark with --decimal."),
}


@frozen(eq=False, repr=False)
class Events(EventTable):
    """A log's rows in time order. Each has a time, and may have a subject, a relation, an object and an amount."""

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[Sequence[Any]],
        *,
        date_order: str | None = None,
        snapshot: str | None = None,
        timezone: str | None = None,
    ) -> Events:
        """From (subject, relation, object, time) tuples, whose names and times are read as a file's are.

        Integer times stay as they are, unless `snapshot` is given. None or NaN is a missing field. A row without a
        time is dropped and listed in `intake`.
        """
        return _read_tuples(rows, date_order, snapshot, timezone)

    @classmethod
    def merge(cls, parts: Sequence[Events], overlap: str | None = None) -> Events:
        """Several logs as one, matched by name. They overlap as the files of `read_events` do."""
        if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, Events) for part in parts):
            raise InputError(
                "Events.merge takes a list of one or more Events. Read files or frames with `read_events`."
            )
        return merge([part.plain() for part in parts], [checked_overlap(overlap)] * len(parts)).events

    def plain(self) -> Events:
        """With no tie to a store."""
        return self


def checked_overlap(overlap: str | None) -> str | None:
    if overlap not in (None, *OVERLAPS):
        raise InputError(f"overlap must be add or replace, not {overlap!r}.")
    return overlap


def refuse_many_rows(count: int, source: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{source} has over {MAX_ROWS:,} rows, which is the limit. Keep fewer years or fewer actors.")


class Unreadable(InputError):
    """Most rows cannot be read, so the columns were the wrong ones."""


class Origin(NamedTuple):
    """Where some cells come from, and how they are to be read."""

    name: str
    labels: Mapping[str, str]  # the columns by role, as the user would call them
    dialect: Dialect = Dialect()
    marks: Marks = Marks()
    reading: Reading = Reading()  # as far as it is settled


def build_events(cells: Cells, times: TimeColumn, options: TimeOptions, origin: Origin) -> Events:
    """`times` is the meaning of the time column's values."""
    source, dialect, names = origin.name, origin.dialect, _names(cells, origin)
    columns, faults, reading = _read_values(cells, times, options, origin)
    labels = {reading.values or role if role == VALUE else role: label for role, label in origin.labels.items()}
    _refuse_if_unread(cells, faults, source, labels)
    reading = evolve(reading, totals=_settle_totals(columns, names, faults, reading.totals))
    rows = np.flatnonzero(faults == Fault.NONE).astype(np.int32)
    usable, notes = len(rows), list(times.notes)
    if "id" in columns:
        rows = rows[latest_of_each_id(columns["id"][rows])]
    if replaced := usable - len(rows):
        notes.append(f"{counted(replaced, 'row')} gave way to a later one with the same {labels['id']}.")

    if reading.totals and (faults == Fault.TOTAL).any():
        notes.append(f"{' and '.join(reading.totals)} only adds up the others, so it is left out.")
    if "count" in columns and (blank := int((columns["count"][rows] == UNKNOWN).sum())):
        notes.append(f"{counted(blank, 'row')} with a blank figure will count as unknown, and not as 0.")
    if "count" in columns and (negative := int((columns["count"][rows] < 0).sum()) - blank):
        notes.append(f"{counted(negative, 'negative count')} will correct the latest counts of the same names.")
    for role, column in names.items():
        if not all(column.texts) and (empty := np.array([not name for name in column.texts])[column.codes[rows]].sum()):
            notes.append(f"{counted(empty, 'row')} with no {labels[role]} will count only where the {role} is pooled.")
    names = {role: Column(column.texts, column.codes[rows]) for role, column in names.items()}
    for end in ("subject", "object") if dialect.lists else ():
        which, listed = _each_listed(names[end], source)
        rows = rows[which]
        names = {role: Column(c.texts, c.codes[which]) for role, c in names.items()} | {end: listed}
    columns = {role: column[rows] for role, column in columns.items()}
    if dialect.lists and "id" in columns:  # each listed actor's event needs its own
        place = np.arange(len(rows)) - rows.searchsorted(rows)
        columns["id"] = np.where(
            (place > 0) & (columns["id"] != ""), columns["id"] + "/" + place.astype(TEXT_TYPE), columns["id"]
        )

    absent = Column([""], np.zeros(len(rows), np.int32))
    entities, (subject, object_) = _numbered([names.get("subject", absent), names.get("object", absent)])
    relations, (relation,) = _numbered([names.get("relation", absent)])
    _refuse_long_names([*entities, *relations], source)
    ids, exact = (subject, relation, object_), columns.pop("time")
    latest, dropped = _latest(cells, rows, exact, source), _dropped(cells, faults)
    intake = Intake(
        source,
        tuple(name if name == role else f"{role}={name}" for role, name in labels.items()),
        usable - replaced,
        replaced,
        dropped,
        len(rows),
        tuple(notes),
        latest,
    )
    tables = [[*table, ""] for table in (entities, relations, entities)]  # the last is for NONE
    named = (
        zip(exact.tolist(), *(np.array(t, object)[i] for t, i in zip(tables, ids, strict=True)), strict=True)
        if cells.kept
        else ()
    )
    cited = (
        Cited._make((*event, each))
        for event, own in zip(named, _sources(cells, rows), strict=False)
        for each in own
        if each
    )
    return Events.from_arrays(
        [*ids, exact],
        entities,
        relations,
        times.clock,
        **columns,
        fields=tuple(names),
        reading=reading,
        intake=(intake,),
        citations=paginate(cited),
    )


def _read_values(
    cells: Cells, times: TimeColumn, options: TimeOptions, origin: Origin
) -> tuple[dict[str, Array], NDArray[np.uint8], Reading]:
    """By row: the exact time, and any count, amount and id. Then its fault, or the first of several."""
    dialect, reading = origin.dialect, origin.reading
    codes = cells.values["time"].codes
    columns: dict[str, Array] = {"time": times.exact[codes]}
    faults = np.where(cells.overlong, np.uint8(Fault.OVERLONG), times.faults[codes])

    def note(more: Array) -> None:
        np.copyto(faults, more, where=faults == Fault.NONE)

    if OF_DAY in cells.values and times.clock.unit is not Unit.NUMBER:
        columns["time"], unreadable = with_times_of_day(columns["time"], cells.values[OF_DAY], options.zone)
        note(unreadable * np.uint8(Fault.UNREADABLE))
    if options.until is not None and not faults.all():
        last = times.clock.parse_end(options.until, options.date_order)
        note((times.clock.from_seconds(columns["time"]) > last) * np.uint8(Fault.LATE))
    for role in (*MEASURES, VALUE):
        if column := cells.values.get(role):
            measure = role if role != VALUE else reading.values or "count"
            parse = parse_counts if measure == "count" else parse_amounts
            figures = parse(column.values, origin.marks, origin.labels[role])
            if role == VALUE:
                measure = "amount" if have_fractions(figures.numbers) else measure
                figures = (
                    parse_amounts(column.values, origin.marks, origin.labels[role]) if measure == "amount" else figures
                )
                reading = evolve(reading, values=measure)
            reading = evolve(reading, decimal=figures.mark or reading.decimal)
            columns[measure] = figures.numbers[column.codes] + 0.0  # which makes -0 plain 0
            note(figures.faults[column.codes])
    if column := cells.values.get(STAGE):
        stages = np.strings.lower(column.values.astype(TEXT_TYPE))
        unfinished = (stages != "complete") & (stages != "") & (stages == "complete").any()
        note(unfinished[column.codes] * np.uint8(Fault.UNFINISHED))
    if column := cells.values.get("id"):
        texts = ["" if text == "nan" else text for text in column.values.astype(TEXT_TYPE, copy=False).tolist()]
        columns["id"] = np.array(_tidied(texts, dialect), TEXT_TYPE)[column.codes]
    return columns, faults, reading


def _settle_totals(
    columns: dict[str, Array], names: Mapping[str, Column], faults: Array, known: list[str]
) -> list[str]:
    """Marks blank figures as unknown, and the rows that add up others as faulty. Returns those rows' names."""
    if (values := columns.get("count", columns.get("amount"))) is None:
        return known
    time, blank = columns["time"], np.isnan(values)
    # In a log of events, a row without an amount is still an event.
    if "count" in columns or (blank.any() and are_totals(time, [column.codes for column in names.values()])):
        given = time[~blank & (faults == Fault.NONE)]
        faults[blank & (faults == Fault.NONE) & (time > given.max(initial=time.min(initial=0)))] = Fault.NO_COUNT
        counts = np.where(faults == Fault.NONE, columns.get("count", 1), 0)
        columns["count"] = np.where(blank, UNKNOWN, counts).astype(np.int64)
    found = set(known)
    for column in names.values() if len(time) else ():
        if totals := totals_among(column, time, np.where(blank | (faults != Fault.NONE), 0, values), known):
            faults[np.isin(column.texts, totals)[column.codes] & (faults == Fault.NONE)] = Fault.TOTAL
            found.update(totals)
    return sorted(found)


def _sources(cells: Cells, rows: Array) -> Iterator[list[Source]]:
    if list(cells.kept) == [SOURCES]:
        exported = list(map(_exported_sources, cells.kept[SOURCES].texts))
        yield from map(exported.__getitem__, cells.kept[SOURCES].codes[rows].tolist())
        return
    texts = {name: [text.strip()[:MAX_NAME] for text in column.texts] for name, column in cells.kept.items()}
    for codes in zip(*(column.codes[rows].tolist() for column in cells.kept.values()), strict=True):
        yield [{name: cell for (name, own), code in zip(texts.items(), codes, strict=True) if (cell := own[code])}]


def _exported_sources(text: str) -> list[Source]:
    with suppress(ValueError, TypeError, AttributeError):
        return [{name: str(cell) for name, cell in source.items()} for source in json.loads(text)]
    return [{SOURCES: text.strip()[:MAX_NAME]}] if text.strip() else []


def _tidied(texts: list[str], dialect: Dialect) -> list[str]:
    if dialect.verbatim:
        return texts
    if dialect.guarded:
        texts = [text[1:] if text.startswith("'") and FORMULA.match(text) else text for text in texts]
    return whole_ids(["" if name in dialect.missing else name for name in map(tidy, texts)])


def _names(cells: Cells, origin: Origin) -> dict[str, Column]:
    """The fields' columns with names in place of their texts. A missing one is empty."""
    dialect, kind = origin.dialect, origin.reading.object_kind
    subjects, relations, objects = (cells.names[role].texts if role in cells.names else [] for role in FIELDS)
    entities = _tidied([*subjects, *objects], dialect)
    if dialect.lists:
        entities = [";".join(filter(None, _tidied(name.split(";"), dialect))) for name in entities]
    subjects, objects = entities[: len(subjects)], entities[len(subjects) :]
    if kind:
        stems = {id_stem(name) for name in subjects if name}
        objects = [f"{kind} {name}" if name and id_stem(name) in stems else name for name in objects]
    texts = dict(
        zip(FIELDS, (subjects, codes_in_words(_tidied(relations, dialect), dialect.codes), objects), strict=True)
    )
    return {role: Column(texts[role], cells.names[role].codes) for role in FIELDS if role in cells.names}


def _each_listed(lists: Column, source: str) -> tuple[NDArray[np.intp], Column]:
    """A row for every name of every cell: the cell's index, and the names."""
    members, codes = [names.split(";") for names in lists.texts], lists.codes
    sizes = np.array([len(names) for names in members], dtype=np.int64)
    starts, repeats = np.cumsum(sizes) - sizes, sizes[codes]
    refuse_many_rows(int(repeats.sum()), f"{source}, with a row for each listed actor,")
    places = ranges_of(starts[codes], repeats).astype(np.int32)
    return np.repeat(np.arange(len(codes)), repeats), Column(list(chain.from_iterable(members)), places)


def _numbered(columns: Sequence[Column]) -> tuple[list[str], list[Ids]]:
    """One table of the names that the columns' rows use, and each row's id in it."""
    table, ids = {"": NONE}, []
    for column in columns:
        used = np.flatnonzero(column.counts())
        id_of = np.zeros(len(column.texts), dtype=np.int32)
        id_of[used] = [table.setdefault(column.texts[code], len(table) - 1) for code in used.tolist()]
        ids.append(id_of[column.codes])
    return list(table)[1:], ids


def _refuse_long_names(names: list[str], source: str) -> None:
    if len(longest := max(names, key=len, default="")) > MAX_NAME:
        raise InputError(
            f"{source} has a name of over {MAX_NAME:,} characters, starting {longest[:40]!r}. "
            "Check for an unclosed quote, or choose another column with --columns."
        )


def _refuse_if_unread(cells: Cells, faults: NDArray[np.uint8], source: str, labels: Mapping[str, str]) -> None:
    """No usable row, or mostly unreadable ones, means that the wrong columns were read."""
    counts = np.bincount(faults, minlength=len(Fault))
    usable = counts[Fault.NONE] + counts[Fault.LATE]
    if not len(faults) or (usable and 2 * counts[list(_REMEDIES_BY_FAULT)].sum() <= len(faults)):
        return
    counts[[Fault.NONE, Fault.LATE]] = 0
    fault = Fault(int(counts.argmax()))
    row = int((faults == fault).argmax())
    role, remedy = _REMEDIES_BY_FAULT.get(fault, (None, ""))
    value = f" ({(cells.values.get(role) or cells.values[VALUE]).at(row)[:40]!r})" if role else ""
    raise Unreadable(
        f"{counts[fault]:,} of the {len(faults):,} rows of {source} have {REASONS[fault]}, from {cells.place(row)} "
        f"on{value}. The columns read were {', '.join(labels.values())}; choose others with --columns. {remedy}".strip()
    )


def _dropped(cells: Cells, faults: NDArray[np.uint8]) -> list[Dropped]:
    rows = np.flatnonzero(faults)
    reasons = [REASONS[fault] for fault in faults[rows].tolist()]
    if cells.parts:
        reasons = [reason + cells.within(row) for reason, row in zip(reasons, rows.tolist(), strict=True)]
    return list(map(Dropped, cells.lines[rows].tolist(), reasons, strict=True))


def _latest(cells: Cells, rows: Array, times: NDArray[np.int64], source: str) -> tuple[LateRow, ...]:
    last = np.argpartition(times, -FEW_STRAYS)[-FEW_STRAYS:] if len(times) > FEW_STRAYS else np.arange(len(times))
    return tuple(LateRow(int(times[i]), f"{cells.place(int(rows[i]))} of {source}") for i in np.sort(last))


def _read_tuples(
    rows: Iterable[Sequence[object]], date_order: str | None, snapshot: str | None, timezone: str | None
) -> Events:
    if not isinstance(rows, Iterable) or isinstance(rows, str) or hasattr(rows, "columns"):
        raise InputError("Events.from_rows takes tuples. Read a file or a data frame with `read_events`.")
    table = [_four_values(row, number) for number, row in enumerate(rows, start=1)]
    columns = {role: Column.of(text_of(row[place]) for row in table) for place, role in enumerate(COLUMNS)}
    time = Values.of(columns.pop("time"))
    lines = np.arange(1, len(table) + 1, dtype=np.int32)
    names = {role: column for role, column in columns.items() if any(column.texts) or not table}
    cells = Cells(names, {"time": time}, lines, np.zeros(len(table), dtype=np.bool_))
    if snapshot is None and all(isinstance(row[-1], Real) or not text_of(row[-1]) for row in table):
        snapshot = Unit.NUMBER
    options = TimeOptions(date_order, snapshot, timezone)
    times = parse_times(time, options)
    if len(unreadable := np.flatnonzero(times.faults[time.codes] == Fault.UNREADABLE)):
        row = int(unreadable[0])
        raise InputError(
            f"Cannot read the time {table[row][-1]!r} of row {row + 1}. Write all times as whole numbers, or all as "
            "dates such as 2024-01-31."
        )
    return build_events(cells, times, options, Origin("the tuples", {role: role for role in (*names, "time")}))


def _four_values(row: object, number: int) -> tuple[object, ...]:
    values = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping | set) else ()
    if len(values) != len(COLUMNS):
        raise InputError(f"Row {number} is {str(row)[:80]}. Each row must be (subject, relation, object, time).")
    return values
