"""How a source was read, and the account of what became of its rows."""

from enum import IntEnum
from typing import NamedTuple

from attrs import asdict, field, frozen

from .clock import Clock


class Fault(IntEnum):
    """Why a row is dropped."""

    NONE = 0
    OVERLONG = 1
    NO_COUNT = 2
    BAD_COUNT = 3
    BAD_AMOUNT = 4
    NO_TIME = 5
    UNREADABLE = 6
    INEXACT = 7
    EARLY = 8
    LATE = 9
    TOTAL = 10
    UNFINISHED = 11


REASONS = {
    Fault.OVERLONG: "more cells than the header",
    Fault.NO_COUNT: "no count, at a time after all counts",
    Fault.BAD_COUNT: "a count that is not a whole number of up to 15 digits",
    Fault.BAD_AMOUNT: "an unreadable amount",
    Fault.NO_TIME: "no time",
    Fault.UNREADABLE: "unreadable time",
    Fault.INEXACT: "a less exact date than the others",
    Fault.EARLY: "a year far before all others",
    Fault.LATE: "a time after --until",
    Fault.TOTAL: "a total of other rows",
    Fault.UNFINISHED: "a lifecycle transition other than complete",
}


class Dropped(NamedTuple):
    line: int
    reason: str


class LateRow(NamedTuple):
    exact: int
    place: str


@frozen
class Intake:
    """What became of one source's rows: `kept + duplicates + len(dropped)` is their number."""

    source: str
    columns: tuple[str, ...]
    kept: int
    duplicates: int  # replaced by a later row with their id, or left out by `once`
    dropped: list[Dropped] = field(repr=False)
    events: int  # more than `kept` where a row lists several actors
    notes: tuple[str, ...] = ()  # the choices made in reading, which the user should know of
    latest: tuple[LateRow, ...] = field(default=(), repr=False)  # so that a mistyped year can be pointed to


@frozen
class Reading:
    """The choices with which a log was read. Files that join it later are read with them too."""

    columns: dict[str, str] = field(factory=dict)  # by role, if the user named them
    ids: str | None = None
    once: bool = False
    object_kind: str | None = None  # the word before objects' ids, where those are numbered apart from subjects'
    wide: bool = False
    values: str | None = None  # whether cells that may be either were a "count" or an "amount"
    totals: list[str] = field(factory=list)  # names whose rows only add up the others
    headings: dict[str, str] = field(factory=dict, eq=False)  # by role: what its file called that column, in words
    # How its files are spelled. These settle what a later file leaves in doubt.
    decimal: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    offsets: dict[str, list[int]] = field(factory=dict)  # from UTC, each with its first and last time there
    zone: str | None = None  # the offset to which times are converted, once a file has had another

    def then(self, later: Reading) -> Reading:
        chosen = {name: value or getattr(self, name) for name, value in asdict(later, recurse=False).items()}
        offsets = self.offsets | later.offsets
        for offset in self.offsets.keys() & later.offsets.keys():
            times = self.offsets[offset] + later.offsets[offset]
            offsets[offset] = [min(times), max(times)]
        chosen["columns"] = later.columns if "time" in later.columns else self.columns | later.columns
        chosen["headings"] = self.headings | later.headings
        chosen["totals"] = sorted({*self.totals, *later.totals})
        chosen["offsets"], chosen["object_kind"] = offsets, self.object_kind or later.object_kind
        return Reading(**chosen)


class Precedent(NamedTuple):
    """What a log tells the events that join it."""

    clock: Clock
    reading: Reading = Reading()
