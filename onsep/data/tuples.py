"""Events from Python tuples."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np

from ..errors import InputError
from .clock import Unit
from .columns import Cells, Column
from .events import Events
from .intake import Fault
from .names import text_of
from .rows import Dialect, build_events
from .times import TimeOptions, parse_times

ROLES = ("subject", "relation", "object", "time")


def read_tuples(
    rows: Iterable[Sequence[object]], date_order: str | None, snapshot: str | None, timezone: str | None
) -> Events:
    if not isinstance(rows, Iterable) or isinstance(rows, str) or hasattr(rows, "columns"):
        raise InputError("Events.from_rows takes tuples. Read a file or a data frame with `read_events`.")
    table = [_four_values(row, number) for number, row in enumerate(rows, start=1)]
    subject, relation, object_, time = (Column.of(text_of(row[role]) for row in table) for role in range(len(ROLES)))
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
    return build_events(cells, times, Dialect(), "the tuples", ROLES)


def _four_values(row: object, number: int) -> tuple[object, ...]:
    values = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping | set) else ()
    if len(values) != len(ROLES):
        raise InputError(f"Row {number} is {str(row)[:80]}. Each row must be (subject, relation, object, time).")
    return values
