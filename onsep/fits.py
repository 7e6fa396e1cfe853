"""Saved fits, as a method sees them: what was learned from the start of a history, kept for a later run."""

from typing import Any, Protocol

from numpy.typing import NDArray

from .data.history import History

State = dict[str, NDArray[Any]]


class Fits(Protocol):
    """A `kind` names everything but the events that a state depends on, in letters, digits and hyphens."""

    def find(self, kind: str, history: History, until: int) -> State | None:
        """The state that was learned from the most of this history's first `until` snapshots."""

    def keep(self, kind: str, history: History, steps: int, state: State) -> None:
        """Offer a state that was learned from the first `steps` snapshots."""
