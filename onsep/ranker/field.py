"""How the ranker answers a narrowed question: who is invited, and what is left for someone else."""

import numpy as np

from ..data.among import Among
from ..data.history import History, Key
from ..data.links import inverse_of, role_of, side_of
from .records import NOBODY, ROWS, WIDE_ROWS, Array, Lists

_TINY = 1e-9


class Field:
    """The entities that may answer one query."""

    def __init__(self, history: History, key: Key, among: Among) -> None:
        count = len(history.entities)
        self.open_ended = among.listed is None  # so that an entity never observed may be the answer
        self.allowed = among.allowed(history, key)
        roles = role_of(np.arange(count), side_of(inverse_of(key.link)))
        # What is known of an entity that no scan meets: busy ones are likelier, but far less than in proportion.
        self._weights = np.sqrt(history.by_role.counts_below(roles, history.known_at(key.time)))
        if not self.open_ended:
            self._weights += _TINY  # a list overrules the roles

    def narrow(self, question: Array) -> Lists:
        """Invite all who may answer if they are few, and otherwise the busiest, to fill any empty rows."""
        weights = self._weights * self.allowed
        invited = np.flatnonzero(weights)
        whole = len(invited) < WIDE_ROWS
        if not whole:
            invited = invited[np.argsort(-weights[invited], kind="stable")[:ROWS]]
        question["invited_start"], question["invited_stop"], question["invited_first"] = 0, len(invited), whole
        question["room"] = (WIDE_ROWS if whole and len(invited) >= ROWS else ROWS) - 1
        question["role_needed"] &= self.open_ended
        return Lists(np.zeros(0, np.int32), invited.astype(np.int32), self.allowed)

    def share_left(self, usual: Array, narrowed: Array, newcomers: float) -> float:
        """How much of the usual "someone else" may still be the answer, and is not among the narrowed candidates.

        `newcomers` is the part of it that goes to entities never observed.
        """
        outside_usual, outside_narrowed = self._weights.copy(), self._weights * self.allowed
        outside_usual[usual[usual != NOBODY]] = 0
        outside_narrowed[narrowed[narrowed != NOBODY]] = 0
        observed = min(1.0, float(outside_narrowed.sum() / (outside_usual.sum() + _TINY)))
        return max(_TINY, (1 - newcomers) * observed + newcomers * self.open_ended)
