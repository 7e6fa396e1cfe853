"""The account of what became of a source's rows."""

from enum import IntEnum
from typing import NamedTuple

from attrs import field, frozen


class Fault(IntEnum):
    """Why a row is dropped."""

    NONE = 0
    OVERLONG = 1
    NO_SUBJECT = 2
    NO_RELATION = 3
    NO_OBJECT = 4
    NO_TIME = 5
    UNREADABLE = 6
    INEXACT = 7
    EARLY = 8
    LATE = 9


REASONS = {
    Fault.OVERLONG: "more cells than the header",
    Fault.NO_SUBJECT: "no subject",
    Fault.NO_RELATION: "no relation",
    Fault.NO_OBJECT: "no object",
    Fault.NO_TIME: "no time",
    Fault.UNREADABLE: "unreadable time",
    Fault.INEXACT: "a less exact date than the others",
    Fault.EARLY: "a year far before all others",
    Fault.LATE: "a time after --until",
}


class Dropped(NamedTuple):
    line: int
    reason: str


class LateRow(NamedTuple):
    time: int
    place: str


@frozen
class Intake:
    """What became of one source's rows: `kept + duplicates + len(dropped)` is their number."""

    source: str
    columns: tuple[str, ...]
    kept: int
    duplicates: int
    dropped: list[Dropped] = field(repr=False)
    events: int  # more than `kept` where a row lists several actors
    notes: tuple[str, ...] = ()  # the choices made in reading, which the user should know of
    latest: tuple[LateRow, ...] = field(default=(), repr=False)  # so that a mistyped year can be pointed to
