"""From the cells of any source to events, with an account of every row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from ..base.words import FORMULA
from ..data.cameo import Codes, codes_in_words
from ..data.citations import Cited, Source, paginate
from ..data.clock import Unit
from ..data.events import EventTable, Ids
from ..data.fields import COLUMNS
from ..data.intake import REASONS, Dropped, Fault, Intake, LateRow
from ..data.names import text_of, tidy, whole_ids
from ..errors import InputError
from .cells import Cells, Column
from .strays import FEW_STRAYS
from .times import TimeColumn, TimeOptions, parse_times

MAX_NAME = 1000
MAX_ROWS = 25_000_000
_MANY_MERGED = 0.05  # of the rows


@frozen
class Dialect:
    """How a source writes names."""

    missing: tuple[str, ...] = ()  # its spellings of an empty cell
    lists: bool = False  # a cell may list several entities, with `;` between them
    verbatim: bool = False  # names come from a published table, and stay exactly as it has them
    guarded: bool = False  # onsep's own CSV, where an apostrophe keeps a name from being run as a formula
    codes: Codes = Codes.UNKNOWN
    object_kind: str | None = None  # a word to put before objects' ids, which are numbered apart from subjects'


@frozen(eq=False, repr=False)
class Events(EventTable):
    """A log of distinct (subject, relation, object, time) events, in time order."""

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[Sequence[Any]],
        *,
        date_order: str | None = None,
        snapshot: str | None = None,
        timezone: str | None = None,
    ) -> "Events":
        """From (subject, relation, object, time) tuples, whose names and times are read as a file's are.

        Integer times stay as they are, unless `snapshot` is given. A row with a missing part, such as None or NaN,
        is dropped and listed in `intake`.
        """
        return _read_tuples(rows, date_order, snapshot, timezone)


class _Facts(NamedTuple):
    """Codes in the subject and object columns, and the row that each pair comes from."""

    row: NDArray[np.intp]
    subject: Ids
    object: Ids


def refuse_many_rows(count: int, source: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{source} has over {MAX_ROWS:,} rows, which is the limit. Keep fewer years or fewer actors.")


def build_events(
    cells: Cells, times: TimeColumn, dialect: Dialect, source: str, labels: tuple[str, ...], notes: Sequence[str] = ()
) -> Events:
    """`times` is the meaning of `cells.time`. `labels` are the columns as the user would call them."""
    subjects, objects = _entity_names(cells, dialect)
    relations = codes_in_words(_tidied(cells.relation.texts, dialect), dialect.codes)
    faults = times.faults[cells.time.codes]
    # A row with several faults is dropped for the last one written here.
    for fault, column, names in (
        (Fault.NO_OBJECT, cells.object, objects),
        (Fault.NO_RELATION, cells.relation, relations),
        (Fault.NO_SUBJECT, cells.subject, subjects),
    ):
        if not all(names):
            faults[np.array([not name for name in names])[column.codes]] = fault
    faults[cells.overlong] = Fault.OVERLONG
    _refuse_if_unread(cells, faults, source, labels)

    good = np.flatnonzero(faults == Fault.NONE)
    facts = _Facts(good, cells.subject.codes[good], cells.object.codes[good])
    if dialect.lists:
        subjects, which, codes = _each_listed(subjects, facts.subject, source)
        facts = _Facts(facts.row[which], codes, facts.object[which])
        objects, which, codes = _each_listed(objects, facts.object, source)
        facts = _Facts(facts.row[which], facts.subject[which], codes)
    entities, (subject, object_) = _numbered([Column(subjects, facts.subject), Column(objects, facts.object)])
    relations, (relation,) = _numbered([Column(relations, cells.relation.codes[facts.row])])
    _refuse_long_names([*entities, *relations], source)
    time_codes = cells.time.codes[facts.row]
    columns: list[NDArray[Any]] = [subject, relation, object_, times.times[time_codes]]
    events = Events.from_arrays(columns, entities, relations, times.clock)

    kept = len(events)
    if len(facts.row) > len(good):  # a row is kept if it is the first to give any of its events
        kept = len(np.unique(facts.row[np.unique(np.stack(columns, axis=1), axis=0, return_index=True)[1]]))
    notes = [*notes, *times.notes]
    if times.seconds is not None and len(events) < len(subject):
        exact = Events.from_arrays([*columns[:3], times.seconds[time_codes]], entities, relations, times.clock)
        if (merged := len(exact) - len(events)) >= _MANY_MERGED * len(good):
            notes.append(
                f"{merged:,} of the duplicates repeat an event at another time of the same day. To keep them apart, "
                "add --snapshot hour, minute or second."
            )
    latest = _latest(cells, facts.row, columns[3], source)
    dropped = _dropped(cells, faults)
    intake = Intake(source, labels, kept, len(good) - kept, dropped, len(events), tuple(notes), latest)
    named = zip(*(column.tolist() for column in columns), strict=True) if cells.kept else ()
    cited = (
        Cited(time, entities[s], relations[r], entities[o], source)
        for (s, r, o, time), source in zip(named, _sources(cells, facts.row), strict=False)
        if source
    )
    return evolve(events, intake=(intake,), citations=paginate(cited))


def _sources(cells: Cells, rows: NDArray[np.intp]) -> Iterator[Source]:
    texts = {name: [text.strip()[:MAX_NAME] for text in column.texts] for name, column in cells.kept.items()}
    for codes in zip(*(column.codes[rows].tolist() for column in cells.kept.values()), strict=True):
        yield {name: cell for (name, own), code in zip(texts.items(), codes, strict=True) if (cell := own[code])}


def _tidied(texts: list[str], dialect: Dialect) -> list[str]:
    if dialect.verbatim:
        return texts
    if dialect.guarded:
        texts = [text[1:] if text.startswith("'") and FORMULA.match(text) else text for text in texts]
    return whole_ids(["" if name in dialect.missing else name for name in map(tidy, texts)])


def _entity_names(cells: Cells, dialect: Dialect) -> tuple[list[str], list[str]]:
    """The names for the subject column's texts and the object column's. A missing one is empty."""
    names = _tidied([*cells.subject.texts, *cells.object.texts], dialect)
    if dialect.lists:
        names = [";".join(filter(None, _tidied(name.split(";"), dialect))) for name in names]
    subjects, objects = names[: len(cells.subject.texts)], names[len(cells.subject.texts) :]
    if dialect.object_kind:
        objects = [f"{dialect.object_kind} {name}" if name.isdecimal() else name for name in objects]
    return subjects, objects


def _each_listed(lists: list[str], codes: Ids, source: str) -> tuple[list[str], NDArray[np.intp], Ids]:
    """The names in the lists, and for every name of every cell, the cell's index and the name's."""
    members = [names.split(";") for names in lists]
    sizes = np.array([len(names) for names in members], dtype=np.int64)
    starts, repeats = np.cumsum(sizes) - sizes, sizes[codes]
    refuse_many_rows(int(repeats.sum()), f"{source}, with a row for each listed actor,")
    cell = np.repeat(np.arange(len(codes)), repeats)
    position = np.arange(len(cell)) - (np.cumsum(repeats) - repeats)[cell]
    return list(chain.from_iterable(members)), cell, (starts[codes[cell]] + position).astype(np.int32)


def _numbered(columns: Sequence[Column]) -> tuple[list[str], list[Ids]]:
    """One table of the names that the columns' rows use, and each row's id in it."""
    table: dict[str, int] = {}
    ids = []
    for column in columns:
        used = np.flatnonzero(column.counts())
        id_of = np.zeros(len(column.texts), dtype=np.int32)
        id_of[used] = [table.setdefault(column.texts[code], len(table)) for code in used.tolist()]
        ids.append(id_of[column.codes])
    return list(table), ids


def _refuse_long_names(names: list[str], source: str) -> None:
    if len(longest := max(names, key=len, default="")) > MAX_NAME:
        raise InputError(
            f"{source} has a name of over {MAX_NAME:,} characters, starting {longest[:40]!r}. "
            "Check for an unclosed quote, or choose another column with --columns."
        )


def _refuse_if_unread(cells: Cells, faults: NDArray[np.uint8], source: str, labels: tuple[str, ...]) -> None:
    """No usable row, or mostly unreadable times, means that the wrong columns were read."""
    counts = np.bincount(faults, minlength=len(Fault))
    usable = counts[Fault.NONE] + counts[Fault.LATE]
    if not len(faults) or (usable and 2 * counts[Fault.UNREADABLE] <= len(faults)):
        return
    counts[[Fault.NONE, Fault.LATE]] = 0
    fault = Fault(int(counts.argmax()))
    row = int((faults == fault).argmax())
    value = f" ({cells.time.texts[cells.time.codes[row]][:40]!r})" if fault is Fault.UNREADABLE else ""
    raise InputError(
        f"{counts[fault]:,} of the {len(faults):,} rows of {source} have {REASONS[fault]}, from {cells.place(row)} "
        f"on{value}. The columns read were {', '.join(labels)}; choose others with --columns. "
        "Write dates such as 2024-01-31."
    )


def _dropped(cells: Cells, faults: NDArray[np.uint8]) -> list[Dropped]:
    rows = np.flatnonzero(faults)
    reasons = [REASONS[fault] for fault in faults[rows].tolist()]
    if cells.parts:
        reasons = [reason + cells.within(row) for reason, row in zip(reasons, rows.tolist(), strict=True)]
    return list(map(Dropped, cells.lines[rows].tolist(), reasons))


def _latest(cells: Cells, rows: NDArray[np.intp], times: NDArray[np.int64], source: str) -> tuple[LateRow, ...]:
    last = np.argpartition(times, -FEW_STRAYS)[-FEW_STRAYS:] if len(times) > FEW_STRAYS else np.arange(len(times))
    return tuple(LateRow(int(times[i]), f"{cells.place(int(rows[i]))} of {source}") for i in np.sort(last))


def _read_tuples(
    rows: Iterable[Sequence[object]], date_order: str | None, snapshot: str | None, timezone: str | None
) -> Events:
    if not isinstance(rows, Iterable) or isinstance(rows, str) or hasattr(rows, "columns"):
        raise InputError("Events.from_rows takes tuples. Read a file or a data frame with `read_events`.")
    table = [_four_values(row, number) for number, row in enumerate(rows, start=1)]
    subject, relation, object_, time = (Column.of(text_of(row[role]) for row in table) for role in range(len(COLUMNS)))
    lines = np.arange(1, len(table) + 1, dtype=np.int32)
    cells = Cells(subject, relation, object_, time, lines, np.zeros(len(table), dtype=np.bool_))
    if snapshot is None and all(isinstance(row[-1], Real) or not text_of(row[-1]) for row in table):
        snapshot = Unit.NUMBER
    times = parse_times(time, TimeOptions(date_order, snapshot, timezone))
    if len(unreadable := np.flatnonzero(times.faults[time.codes] == Fault.UNREADABLE)):
        row = int(unreadable[0])
        raise InputError(
            f"Cannot read the time {table[row][-1]!r} of row {row + 1}. Write all times as whole numbers, or all as "
            "dates such as 2024-01-31."
        )
    return build_events(cells, times, Dialect(), "the tuples", COLUMNS)


def _four_values(row: object, number: int) -> tuple[object, ...]:
    values = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping | set) else ()
    if len(values) != len(COLUMNS):
        raise InputError(f"Row {number} is {str(row)[:80]}. Each row must be (subject, relation, object, time).")
    return values
