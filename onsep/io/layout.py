"""Where a table keeps the parts of its events."""

from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

from attrs import frozen

from ..data.cameo import ROOT_DIGITS, Codes, cameo_words
from ..data.rows import Dialect
from .sheets import Row
from .time_columns import TimeSource

_LISTED = 200  # columns that a message lists


class Roles(NamedTuple):
    """Column indices."""

    subject: int
    relation: int | None
    object: int
    time: int

    @property
    def given(self) -> list[int]:
        return [column for column in self if column is not None]


@frozen
class Layout:
    roles: Roles
    time: TimeSource
    header: Row | None
    first_row: int  # the rows above it are titles and the header
    width: int
    dialect: Dialect
    guessed: bool = False  # the roles come from nothing but the order of the columns

    def label(self, column: int | None) -> str:
        """A column as the user would call it."""
        if column is None:
            return "no relation"
        return (self.header[column].strip() if self.header else "") or f"column {column + 1}"

    @property
    def labels(self) -> tuple[str, ...]:
        return (*map(self.label, self.roles[:3]), "+".join(map(self.label, self.time.columns)))


def roles_of(columns: Sequence[int | None]) -> Roles | None:
    subject, relation, object_, time = columns
    return None if subject is None or object_ is None or time is None else Roles(subject, relation, object_, time)


def width_of(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def usual_width(rows: Sequence[Row]) -> int:
    return median_high(map(width_of, rows)) if rows else 0


def first_full(head: Sequence[Row]) -> int:
    """The first row that is about as wide as the table: its header, if it has one."""
    usual = usual_width(head)
    return next(
        number for number, row in enumerate(head) if 2 * width_of(row) > usual or width_of(row) >= 5 or not usual
    )


def listed(header: Row) -> str:
    names = [cell[:40] for cell in header[: width_of(header)]]
    return f"{names[:_LISTED]}" + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def codes_beside_roots(body: Sequence[Row], column: int | None) -> Codes:
    """GDELT and Phoenix have no header, but put each CAMEO code's root in a column after it."""

    def root_follows(code: int, root: int) -> bool:
        if not body or code < 0 or root >= len(body[0]):
            return False
        return all(
            len(row[code]) > ROOT_DIGITS and row[code][:ROOT_DIGITS] == row[root] and row[code] in cameo_words()
            for row in body[:20]
        )

    if column is not None and (root_follows(column, column + 1) or root_follows(column, column + 2)):
        return Codes.EVENTS
    return Codes.ROOTS if column is not None and root_follows(column - 1, column) else Codes.UNKNOWN
