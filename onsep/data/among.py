"""Narrowed questions: whom will the entity reach, given that it is one of these?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .history import OTHER, History, Key
from .links import SIDES


class Among(NamedTuple):
    """Who may be an answer."""

    listed: NDArray[np.bool_] | None = None  # by entity id; one that is past its end is not listed
    only_new: bool = False  # none that has had an event with the query's entity, by any relation or direction

    def allowed(self, history: History, key: Key) -> NDArray[np.bool_]:
        """By entity id."""
        allowed = np.full(len(history.entities), self.listed is None)
        if self.listed is not None:
            allowed[: len(self.listed)] = self.listed[: len(allowed)]
        for side in SIDES if self.only_new else ():
            allowed[history.facts[history.rows(Key(key.entity, side, key.time)), OTHER]] = False
        return allowed
