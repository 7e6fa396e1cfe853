"""Data frames that merge with the user's own: times are dates, and whole-number ids are numbers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np
from attrs import field, frozen

from ..base.arrays import Array
from ..errors import InputError
from .clock import Clock, Unit
from .fields import FIELDS

_WHOLE_ID = re.compile(r"0|-?[1-9]\d{0,17}")  # 007 is a name
_ROWS_IN_A_NOTEBOOK = 60
_TIME_COLUMNS = ("time", "from", "to", "last", "query_time")


def pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("Data frames need pandas. Install it with: pip install pandas") from None
    return pandas


class Tabular:
    """A result that a notebook shows as a table."""

    __slots__ = ()

    def to_frame(self) -> Any:
        raise NotImplementedError

    def _shown(self) -> tuple[str, Any]:
        """A caption and a frame."""
        return "", self.to_frame()

    def _repr_html_(self) -> str | None:
        if not find_spec("pandas"):
            return None
        caption, frame = self._shown()
        table = frame.to_html(index=False, max_rows=_ROWS_IN_A_NOTEBOOK, show_dimensions="truncate", na_rep="")
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>{table}</div>'


@frozen
class FrameStyle:
    """How one log's names and times stand in a frame. A column's type follows the whole log, not the rows shown."""

    clock: Clock = field(factory=Clock)
    object_kind: str | None = None
    names_of: Callable[[str], Sequence[str]] | None = None  # all that a field has

    def frame(self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], **roles: str) -> Any:
        """`roles` says which field a column holds, unless it is called after it. Fields that the log lacks go."""
        frame = pandas().DataFrame(list(rows), columns=columns, dtype=object)
        for column in columns:
            cells = [None if cell != cell else cell for cell in frame[column].tolist()]
            if (role := roles.get(column, column)) in FIELDS:
                frame[column] = self.names(role, cells)
                if self.names_of and not self.names_of(role):
                    del frame[column]
            elif column in _TIME_COLUMNS and self.clock.unit is not Unit.NUMBER:
                frame[column] = self.dates(np.array(cells, "datetime64[s]"))
        return frame.infer_objects()

    def names(self, role: str, names: Sequence[str | None]) -> Any:
        """As the user's own column has them."""
        prefix = f"{self.object_kind} " if role == "object" and self.object_kind else ""
        own = [name and name.removeprefix(prefix) for name in names]
        others = self.names_of(role) if self.names_of and role in FIELDS else ()
        everything = [*filter(None, own), *(name.removeprefix(prefix) for name in others)]
        if not everything or not all(map(_WHOLE_ID.fullmatch, everything)):
            return np.array(own, object)
        numbers = [None if name is None else int(name) for name in own]
        return pandas().array(numbers, "Int64") if None in numbers else np.array(numbers, np.int64)

    @staticmethod
    def dates(seconds: Array) -> Array:
        """On the wall clock, with no zone."""
        return seconds.astype("datetime64[s]")
