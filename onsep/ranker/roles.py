"""Who can be an answer: by the roles that the log shows, and by what a narrowed question allows."""

import numpy as np

from ..base.arrays import Array
from ..data.history import ENTITY, LINK, OTHER, STEP, Among, Chain, History, Key
from ..data.links import SIDES, inverse_of, role_of, side_of
from .kernels.choice import TINY
from .kernels.structures import NOBODY, ROWS, WIDE_ROWS, Lists

# What is counted of each link's answers: all, those that had only been on the other side, and those never seen.
ANSWERS, CROSSINGS, NEWCOMERS = range(3)
ARRIVALS = 3
_RARE = 1 / 300  # a link whose answers cross sides less often than this takes only those that know the role
_SIDE_TRIES = 300  # answers' worth of its side's rate, toward which a link's rate is drawn
_NEVER = np.iinfo(np.int64).max


def count_arrivals(arrivals: Array, history: History, facts: Chain) -> None:
    links, known_facts = facts[:, LINK], history.starts[facts[:, STEP]]
    in_role, in_other_role = (
        history.by_role.firsts(role_of(facts[:, OTHER], side_of(seen_by)), _NEVER) < known_facts
        for seen_by in (inverse_of(links), links)
    )
    for column, counted in (
        (ANSWERS, links),
        (CROSSINGS, links[~in_role & in_other_role]),
        (NEWCOMERS, links[~in_role & ~in_other_role]),
    ):
        arrivals[:, column] += np.bincount(counted, minlength=len(arrivals))


def closed_links(arrivals: Array) -> Array:
    """For each link, whether its answers hardly ever come from the other side."""
    sides = side_of(np.arange(len(arrivals)))
    answers, crossings = arrivals[:, ANSWERS], arrivals[:, CROSSINGS]
    by_side = (np.bincount(sides, crossings) + 1) / (np.bincount(sides, answers) + 1)
    closed: Array = crossings + _SIDE_TRIES * by_side[sides] < _RARE * (answers + _SIDE_TRIES)
    return closed


class Pools:
    """The first entities to appear on each side. While a side has few, a forecast ranks them all."""

    def __init__(self) -> None:
        self.entities: Array = np.zeros((len(SIDES), WIDE_ROWS), np.int32)
        self._first_rows: Array = np.full(self.entities.shape, _NEVER)
        self._sizes = [0 for _ in SIDES]

    def extend(self, history: History, start: int, stop: int) -> None:
        """Take in the facts of these rows."""
        if min(self._sizes) == WIDE_ROWS:
            return
        facts, rows = history.facts[start:stop], np.arange(start, stop)
        sides = side_of(facts[:, LINK])
        is_first = history.by_role.firsts(role_of(facts[:, ENTITY], sides), _NEVER) == rows
        for side, size in enumerate(self._sizes):
            new = np.flatnonzero(is_first & (sides == side))[: WIDE_ROWS - size]
            self._sizes[side] += len(new)
            self.entities[side, size : size + len(new)] = facts[new, ENTITY]
            self._first_rows[side, size : size + len(new)] = rows[new]

    def invite(self, questions: Array) -> None:
        """Give each question its room, and its slice of the flattened `entities` if they are all there are."""
        sides = side_of(inverse_of(questions["link"]))
        sizes = (self._first_rows[sides] < questions["known_facts"][:, None]).sum(axis=1)
        sizes[sizes == WIDE_ROWS] = 0
        questions["invited_start"] = starts = sides * WIDE_ROWS
        questions["invited_stop"], questions["invited_first"] = starts + sizes, True
        questions["room"] = np.where(sizes < ROWS, ROWS - 1, WIDE_ROWS - 1)


class AllowedAnswers:
    """The entities that may answer one query."""

    def __init__(self, history: History, key: Key, among: Among) -> None:
        count = len(history.entities)
        self.open_ended = among.listed is None  # so that an entity never observed may be the answer
        self.allowed = among.allowed(history, key)
        roles = role_of(np.arange(count), side_of(inverse_of(key.link)))
        # What is known of an entity that no scan meets: busy ones are likelier, but far less than in proportion.
        self._weights = np.sqrt(history.by_role.counts_below(roles, history.known_at(key.time)))
        if not self.open_ended:
            self._weights += TINY  # a list overrules the roles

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
        observed = min(1.0, float(outside_narrowed.sum() / (outside_usual.sum() + TINY)))
        return max(TINY, (1 - newcomers) * observed + newcomers * self.open_ended)
