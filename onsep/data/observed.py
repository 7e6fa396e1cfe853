"""What a forecaster has been shown. The history of its facts is built only when a ranking needs it."""

from ..errors import InputError
from .citations import Page
from .events import EventTable
from .frames import FrameStyle
from .history import History, require_later
from .intake import Precedent
from .merging import joined

NO_EARLIER_EVENTS = "There are no earlier events to forecast from. Observe some, or ask about a later time."


class Observed[Table: EventTable]:
    def __init__(self) -> None:
        self._parts: list[Table] = []
        self._not_in_history: list[Table] = []
        self._history = History()
        self._citations: dict[int, Page] = {}  # by identity, since the parts of a log share its pages
        self._rows = 0
        self.style = FrameStyle()

    def __len__(self) -> int:
        return self._rows

    def append(self, events: Table) -> None:
        """Add whole snapshots that are later than all before."""
        if not len(events):
            return
        if self.latest is not None:
            require_later(events, self.latest.clock, int(self.latest.time[-1]))
        self._parts.append(events)
        self._not_in_history.append(events)
        self._citations |= {id(page): page for page in events.citations}
        self._rows += len(events)
        if len(self._parts) == 1:
            self.style = FrameStyle(events.clock, events.reading.object_kind, self._names_of)

    @property
    def latest(self) -> Table | None:
        return self._parts[-1] if self._parts else None

    @property
    def precedent(self) -> Precedent | None:
        return self._parts[0].precedent if self._parts else None

    @property
    def citations(self) -> list[Page]:
        return list(self._citations.values())

    @property
    def events(self) -> Table:
        if not self._parts:
            raise InputError(NO_EARLIER_EVENTS)
        self._parts = [joined(self._parts)]
        return self._parts[0]

    @property
    def history(self) -> History:
        while self._not_in_history:
            self._history.append(self._not_in_history[0])
            del self._not_in_history[0]
        return self._history

    def _names_of(self, role: str) -> list[str]:
        return self.events.names_in_use(role)
