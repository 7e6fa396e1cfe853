"""An outlook, in names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import field, frozen

from ..data.clock import Clock
from ..data.fields import FIELDS
from ..data.frames import FrameStyle
from ..data.names import text_of
from ..data.spans import Span, Window
from ..errors import InputError
from .forecasts import Mention
from .plain import INNER, as_json

OUTLOOK_MEANING = (
    "The chance is of at least one such event in the window. The range should hold the count 4 times in 5."
)
POOLED = {"subject": "anyone", "relation": "anything", "object": "anyone"}


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(text_of, given if several else [given]))


def _fields(given: Any) -> tuple[str, ...]:
    names = {name.strip().lower() for text in _texts(given) for name in text.split(",")}
    if not names or names - set(FIELDS):
        raise InputError(f"--by takes one or more of subject, relation and object, with commas, not {given!r}.")
    return tuple(name for name in FIELDS if name in names)


@frozen(kw_only=True)
class Focus:
    """Each pattern is a name, a group, or a name with `*` and `?`. An event must match one of each field's."""

    subject: tuple[str, ...] = field(default=(), converter=_texts)
    relation: tuple[str, ...] = field(default=(), converter=_texts)
    object: tuple[str, ...] = field(default=(), converter=_texts)
    involving: tuple[str, ...] = field(default=(), converter=_texts)  # the subject or the object
    by: tuple[str, ...] = field(default=FIELDS, converter=_fields)
    built_in_groups: tuple[str, ...] = field(default=(), converter=_texts)
    own_groups: Mapping[str, str] = field(factory=dict)  # from a name to its group

    def __str__(self) -> str:
        chosen = {name: " or ".join(getattr(self, name)) for name in (*FIELDS, "involving")}
        return ", ".join(f"{name} {patterns}" for name, patterns in chosen.items() if patterns) or "all events"


@frozen
class Cause(Mention):
    """A recent event, and how often its like was followed by the effect within the outlook's span."""

    effect: str | None
    pattern: str  # "direct", or "inverse" if the effect goes from its object to its subject
    followed: int
    cases: int
    usual: float  # how often the effect followed any event of a pair

    @property
    def is_repeat(self) -> bool:
        return (self.effect, self.pattern) == (self.relation, "direct")


@frozen
class Cell:
    """A field that is pooled, or that the log lacks, is None."""

    subject: str | None
    relation: str | None
    object: str | None
    fields: tuple[str, ...] = field(metadata=INNER, default=FIELDS, kw_only=True, repr=False)  # those that the log has

    def __str__(self) -> str:
        parts = {name: getattr(self, name) or f"({pooled})" for name, pooled in POOLED.items()}
        return " | ".join(parts[name] for name in self.fields) or "any event"


@frozen
class Prospect(Cell):
    """One row of an outlook."""

    probability: float  # of at least one
    expected: float
    low: int
    high: int
    usual: float  # the share of past windows in which it happened
    last: int | str | None  # when it last did
    evidence: Sequence[Cause] = field(factory=list)


@frozen
class Outlook:
    start: int | str
    end: int | str  # the last time inside the window
    events: Sequence[Prospect]  # the likeliest first
    total: Prospect  # any event of the pattern
    windows: int  # how many past ones `usual` is a share of
    learned: bool  # false if the log was too short, and the figures are smoothed rates
    notes: Sequence[str]
    focus: Focus = field(metadata=INNER)
    window: Window = field(metadata=INNER)
    clock: Clock = field(metadata=INNER)
    span: Span = field(metadata=INNER)
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    def past_of(self, row: Prospect) -> str:
        """A row's own record, in words."""
        if row.last is None:
            return "It has never happened before."
        busy, when = round(row.usual * self.windows), self.clock.phrase(self.clock.parse(row.last))
        return f"It happened in {busy:,} of the {self.windows:,} past windows, most recently {when}."

    def to_dict(self) -> dict[str, Any]:
        fields = as_json(self)
        return {"from": fields.pop("start"), "to": fields.pop("end"), **fields, "meaning": OUTLOOK_MEANING}

    def to_frame(self) -> Any:
        """The rows as a pandas data frame, with the evidence as text."""
        window = {"from": self.start, "to": self.end}
        columns = [*as_json(self.total), *window]
        plain = [name for name in columns if name not in ("evidence", *window)]
        rows = (
            {name: getattr(row, name) for name in plain} | {"evidence": " ".join(map(str, row.evidence))} | window
            for row in self.events
        )
        return self.style.frame(rows, columns)
