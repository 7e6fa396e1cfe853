"""Benchmark folders of train.txt, valid.txt and test.txt, with their tables of ids."""

import json
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from ..data.clock import WITHIN_A_DAY, Clock, Unit
from ..data.fields import COLUMNS
from ..data.intake import Fault
from ..errors import InputError
from .delimited import TextFile, open_delimited
from .formats import Dialect
from .layout import find_layout
from .rows import Events, Origin, build_events
from .table import ReadOptions, select_cells
from .text_table import Cells, Column, Values
from .times import TimeColumn, TimeOptions, parse_times

TRAIN, TEST = "train.txt", "test.txt"
_ENDS_OF_A_ROW = ("subject", "object")
_VALID_FILES = ("valid.txt", "val.txt", "dev.txt")
ENTITY_TABLES = ("entity2id.txt", "entity2id.json")
RELATION_TABLES = ("relation2id.txt", "relation2id.json")
TIME_TABLES = ("time2id.txt", "time2id.json", "ts2id.txt", "ts2id.json")
FOLDER_FILES = (TRAIN, *_VALID_FILES, TEST, *ENTITY_TABLES, *RELATION_TABLES, *TIME_TABLES)


class _Span(NamedTuple):
    file: str
    first: int
    last: int


def is_benchmark(files: Iterable[str]) -> bool:
    return {TRAIN, TEST} <= set(files)


def read_benchmark(folder: Path, name: str, options: ReadOptions) -> Events:
    valid = _first_present(folder, _VALID_FILES)
    files = [folder / TRAIN, *([valid] if valid else []), folder / TEST]
    cells = Cells.stack({path.name: _read_split(path, options.encoding) for path in files})
    of_ids = all(text.isdecimal() for end in _ENDS_OF_A_ROW for text in cells.names[end].texts)
    if of_ids:
        cells = _with_names(cells, folder, options.encoding)
    cells, times = _read_times(cells, folder, options)
    splits, notes = _splits(cells, times, name)
    times = evolve(times, notes=(*notes, *times.notes))
    labels = {role: role for role in COLUMNS}
    events = build_events(cells, times, options.times, Origin(name, labels, Dialect(verbatim=of_ids)))
    (intake,), tested = events.intake, events[events.row_of(splits[-1]) :]
    if len(tested.facts()) < len(tested):
        note = "A backtest scores a repeated test row once. Other programs score every copy, so figures can differ."
        intake = evolve(intake, notes=(*intake.notes, note))
    # `until` may have cut off the test split.
    return evolve(events, splits=splits if len(tested) else None, intake=(evolve(intake, latest=()),))


def _first_present(folder: Path, names: Iterable[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file() and (folder / name).stat().st_size), None)


def _read_split(path: Path, encoding: str | None) -> Cells:
    file = TextFile(path, str(path), encoding)
    file.check_size()
    # numpy reads a file of nothing but integers several times faster. An empty file only warns.
    with suppress(ValueError, UserWarning), warnings.catch_warnings(action="error"):
        ids = np.loadtxt(path, dtype=np.int64, usecols=range(4), ndmin=2, encoding=encoding or "utf-8-sig")
        names = dict(zip(COLUMNS, map(_id_column, ids.T), strict=True))
        time = Values.of(names.pop("time"))
        lines = np.arange(1, len(ids) + 1, dtype=np.int32)
        return Cells(names, {"time": time}, lines, np.zeros(len(ids), dtype=np.bool_))
    sheet = open_delimited(file)
    if not sheet.head or len(sheet.head[0]) < len(COLUMNS):
        raise InputError(
            f"Cannot read {path}. Each line needs a subject, a relation, an object and a time, as four integers or "
            "as names with tabs between them."
        )
    return select_cells(sheet, find_layout(sheet.head, dict(zip(COLUMNS, "1234", strict=True)), str(path)))


def _id_column(ids: NDArray[np.int64]) -> Column:
    if ids.min() >= 0 and ids.max() < 10 * len(ids):  # small ids need no sorting
        used = np.bincount(ids) > 0
        distinct, codes = np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[ids]
    else:
        distinct, inverse = np.unique(ids, return_inverse=True)
        codes = inverse.astype(np.int32)
    return Column(list(map(str, distinct.tolist())), codes)


def _with_names(cells: Cells, folder: Path, encoding: str | None) -> Cells:
    """Ids that have no table stay as they are."""
    columns = dict(cells.names)
    if path := _first_present(folder, ENTITY_TABLES):
        names = read_id_table(path, encoding)
        columns |= {end: _look_up(columns[end], names, path) for end in _ENDS_OF_A_ROW}
    if (path := _first_present(folder, RELATION_TABLES)) and all(map(str.isdecimal, columns["relation"].texts)):
        columns["relation"] = _look_up(columns["relation"], read_id_table(path, encoding), path)
    return evolve(cells, names=columns)


def _look_up(column: Column, names: dict[int, str], path: Path) -> Column:
    try:
        return Column([names[int(text)] for text in column.texts], column.codes)
    except KeyError as error:
        raise InputError(f"The events use the id {error}, which {path} does not list. Add it there.") from None


def _read_times(cells: Cells, folder: Path, options: ReadOptions) -> tuple[Cells, TimeColumn]:
    """A benchmark's own snapshots stay apart, unless the user asks for longer ones."""
    asked, time = options.times, cells.values["time"]
    if all(text.lstrip("-").isdecimal() for text in time.values):
        path = _first_present(folder, TIME_TABLES) if asked.unit is not Unit.NUMBER else None
        dates = read_id_table(path, options.encoding) if path else {}
        if path and all(int(text) in dates for text in time.values):
            time = Values.of(_look_up(Column(time.values.tolist(), time.codes), dates, path))
            cells = evolve(cells, values={"time": time})
        else:
            times = parse_times(time, asked if asked.unit else evolve(asked, snapshot=Unit.NUMBER))
            unused = [f"{path.name} lacks some of the times, so they all stay numbers."] if path else []
            return cells, evolve(times, notes=(*times.notes, *unused))
    return cells, _in_longest_unit(time, asked)


def _in_longest_unit(column: Values, asked: TimeOptions) -> TimeColumn:
    times = parse_times(column, asked)
    if asked.unit or times.clock.unit is not Unit.DAY:
        return times
    seconds = np.unique(times.exact)
    units = (Unit.DAY, *reversed(WITHIN_A_DAY))
    unit = next(unit for unit in units if len(np.unique(Clock(unit).from_seconds(seconds))) == len(seconds))
    return parse_times(column, evolve(asked, snapshot=unit))


def _spans(cells: Cells, times: TimeColumn, name: str) -> list[_Span]:
    read = times.faults == Fault.NONE
    spans = []
    for part, codes in zip(
        cells.parts, np.split(cells.values["time"].codes, [p.first_row for p in cells.parts[1:]]), strict=True
    ):
        found = times.times[read & (np.bincount(codes, minlength=len(read)) > 0)]
        if not len(found):
            raise InputError(f"In {name}, {part.name} has no readable time. The time is each line's fourth cell.")
        spans.append(_Span(part.name, int(found.min()), int(found.max())))
    return spans


def _splits(cells: Cells, times: TimeColumn, name: str) -> tuple[tuple[int, int], list[str]]:
    """The first validation time and the first test time, and notes on how they were settled."""
    spans, show, notes = _spans(cells, times, name), times.clock.show, []
    for early, late in pairwise(spans):
        if early.last > late.first or early.first == late.first:
            raise InputError(
                f"In {name}, {early.file} runs to time {show(early.last)} but {late.file} starts at "
                f"{show(late.first)}. Splits that overlap in time leak the answers. Put all events in one file, "
                "which is split by time."
            )
        if early.last == late.first:
            notes.append(f"{early.file} and {late.file} share the time {show(late.first)}. It goes to {late.file}.")
    test = spans[-1].first
    if len(spans) == 3:
        return (spans[1].first, test), notes
    all_times = np.unique(times.times[times.faults == Fault.NONE])
    trained = int(np.searchsorted(all_times, test))
    valid = int(all_times[max(trained - (len(all_times) - trained), (trained + 1) // 2)])
    return (valid, test), [*notes, f"There is no valid.txt, so validation takes {TRAIN} from time {show(valid)} on."]


def read_id_table(path: Path, encoding: str | None) -> dict[int, str]:
    text = path.read_text(encoding=encoding or "utf-8-sig")
    return _from_json(text, path) if path.suffix == ".json" else _from_lines(text, path)


def _from_json(text: str, path: Path) -> dict[int, str]:
    try:
        ids = json.loads(text)
        names = {int(id_): name for name, id_ in ids.items()}
    except ValueError, TypeError, AttributeError:
        names, ids = {}, None
    if ids is None or len(names) < len(ids):
        raise InputError(f'{path} should give each name an id of its own, as in {{"Avaria": 0, "Brelia": 1}}.')
    return names


def _from_lines(text: str, path: Path) -> dict[int, str]:
    """A name and an id a line, in either order. The first line may be a header or the number of names."""
    rows = {number: _cells(line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if len(rows) > 1 and (not rows[min(rows)][1] or not any(cell.isdecimal() for cell in rows[min(rows)])):
        del rows[min(rows)]
    id_first = all(row[0].isdecimal() for row in rows.values()) and not all(row[1].isdecimal() for row in rows.values())
    names: dict[int, str] = {}
    for number, row in rows.items():
        name, id_ = reversed(row) if id_first else row
        if not id_.isdecimal() or names.setdefault(int(id_), name) != name:
            raise InputError(f"Line {number} of {path} should be a name, a tab and an id of its own.")
    return names


def _cells(line: str) -> tuple[str, str]:
    if "\t" in line:
        first, second, *_ = line.split("\t")
        return first, second.strip()
    line = line.strip()
    if line.partition(",")[0].isdecimal():
        first, _, second = line.partition(",")
    else:  # the name may itself have spaces and commas
        cut = max(line.rfind(","), line.rfind(" "))
        first, second = (line[:cut].rstrip(","), line[cut + 1 :]) if cut > 0 else (line, "")
    return first.strip(), second.strip()
