"""The history index: everything observed so far, arranged so that a chain is one slice."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import with_room
from ..errors import InputError
from .cadence import RECENT_SNAPSHOTS, Cadence
from .clock import Clock
from .events import EventTable, Ids, Times
from .index import Groups
from .links import SIDES, link_of, role_of, side_of
from .names import Vocabulary

ENTITY, LINK, OTHER, STEP = range(4)  # the columns of a fact
Chain = NDArray[np.int32]  # rows of `History.facts`, oldest first
_SIDE_ARRAY = np.array(SIDES, np.int32)
_FEW_NAMES = 16  # names that are quicker to look up one by one than as arrays


class Key(NamedTuple):
    """A query in the history's own numbers: whom does `entity` reach by `link` at `time`?

    An entity or a relation that was never observed has the next free id.
    """

    entity: int
    link: int
    time: int
    name: str = ""  # the entity's, which is all that is known of a new one


class PairKey(NamedTuple):
    """What does `subject` do to `object` at `time`?"""

    subject: int
    object: int
    time: int


class History:
    """Each event gives two facts: its subject's view of it, then its object's.

    A fact is (entity, link, other, step). `links.py` defines links, and a step numbers a snapshot.

    Names are numbered by first appearance, then alphabetically. So ids say nothing about the future, and
    neither the input's ids nor its row order can reach a forecast.
    """

    def __init__(self) -> None:
        self.entities = Vocabulary()
        self.relations = Vocabulary()
        self.clock = Clock()
        self.by_role = Groups()  # row numbers of the facts
        self.steps = 0
        self.observed = 0  # rows, of which some repeat a fact or give none
        self._times: Times = np.zeros(0, dtype=np.int64)
        self._starts: Times = np.zeros(1, dtype=np.int64)
        self._facts: Ids = np.zeros((0, 4), dtype=np.int32)

    @property
    def facts(self) -> Ids:
        return self._facts[: self._starts[self.steps]]

    @property
    def times(self) -> Times:
        """The time of each step."""
        return self._times[: self.steps]

    @property
    def starts(self) -> Times:
        """Each step's first row of `facts`, then their total."""
        return self._starts[: self.steps + 1]

    def append(self, events: EventTable) -> range:
        """Add the facts of whole snapshots that are later than all before, and return their steps."""
        first = self.steps
        size = len(self.facts)
        rows = len(events)
        events = events.facts()
        if not len(events):
            self.observed += rows
            return range(first, first)
        self._check(events)
        last_events = np.concatenate([(events.time[1:] != events.time[:-1]).nonzero()[0], [len(events) - 1]])
        times = events.time[last_events]
        step = times.searchsorted(events.time)
        ends = _number(self.entities, events.entities, np.array([events.subject, events.object]).T, step)
        relation = _number(self.relations, events.relations, events.relation[:, None], step)[:, 0]
        triple = (ends[:, 0].astype(np.int64) * len(self.relations) + relation) * len(self.entities) + ends[:, 1]
        order = np.lexsort((triple, step))

        stop = first + len(times)
        self._times, self._starts = with_room(self._times, stop), with_room(self._starts, stop + 1)
        self._times[first:stop] = times
        self._starts[first + 1 : stop + 1] = size + len(SIDES) * (last_events + 1)
        self._facts = with_room(self._facts, self._starts[stop])
        new = self._facts[size : self._starts[stop]]
        views, ends = new.reshape(len(events), len(SIDES), -1), ends[order]
        views[:, :, ENTITY], views[:, :, OTHER] = ends, ends[:, ::-1]
        views[:, :, LINK], views[:, :, STEP] = link_of(relation[order, None], _SIDE_ARRAY), first + step[:, None]
        # Nothing above shows until these lines, so an interrupted call can be made again.
        self.by_role.extend(role_of(new[:, ENTITY], side_of(new[:, LINK])), np.arange(size, size + len(new)))
        self.clock = self.clock if first else events.clock
        self.steps = stop
        self.observed = self.observed + rows
        return range(first, stop)

    def _check(self, events: EventTable) -> None:
        if (events.time[1:] < events.time[:-1]).any():  # compiled code relies on this
            raise InputError("These events are not in time order. Make them with `Events.from_rows`, which sorts.")
        if self.steps:
            require_later(events, self.clock, int(self.times[-1]))

    def between(self, start: int, stop: int) -> Chain:
        """The facts of the steps from `start` up to `stop`."""
        return self._facts[self._starts[start] : self._starts[stop]]

    def step_of(self, time: int) -> int:
        """The number of snapshots before `time`."""
        return int(self.times.searchsorted(time))

    def known_at(self, time: int) -> int:
        """The number of facts before `time`."""
        return int(self._starts[self.step_of(time)])

    def rows(self, key: Key) -> Ids:
        """H_n(S_q), as row numbers: the entity's facts on the query's side, strictly before its time."""
        rows = self.by_role[role_of(key.entity, side_of(key.link))]
        return rows[: rows.searchsorted(np.int32(self.known_at(key.time)))]

    def ages(self, facts: Chain, time: int) -> Times:
        """How long before `time` each fact was."""
        ages: Times = time - self._times[facts[:, STEP]]
        return ages

    def cadence(self, steps: int | None = None) -> Cadence:
        """Of the first `steps` snapshots, or of all."""
        times = self.times[:steps]
        starts = self._starts[max(0, len(times) - RECENT_SNAPSHOTS) : len(times) + 1]
        return Cadence.of(times, (starts[1:] - starts[:-1]) // len(SIDES))

    def digest(self, steps: int) -> str:
        """A hash of the first `steps` snapshots, which later ones do not change."""
        facts = self.between(0, steps)
        entities = self.entities.names[: facts[:, ENTITY].max(initial=-1) + 1]
        relations = self.relations.names[: (facts[:, LINK].max(initial=-1) + 1) // len(SIDES)]
        digest = hashlib.sha256(json.dumps([self.clock.unit, entities, relations]).encode())
        digest.update(self.times[:steps].data)
        digest.update(facts.data)
        return digest.hexdigest()


def require_later(events: EventTable, clock: Clock, last: int) -> None:
    """They must follow a log that has this clock, and whose latest snapshot is `last`."""
    if events.clock.unit != clock.unit:
        raise InputError(
            f"These events count time by {events.clock.unit}, but earlier ones by {clock.unit}. "
            "Read them all with the same snapshot."
        )
    if events.time[0] <= last:
        raise InputError(
            f"These events start at {clock.show(events.time[0])}, but the forecaster has already "
            f"observed {clock.show(last)}. Observe whole snapshots in time order."
        )


def subject_views(facts: Chain) -> Chain:
    """Of whole snapshots' facts, each event once, as its subject sees it."""
    return facts[:: len(SIDES)]


def mirrored(rows: Ids) -> Ids:
    """The rows of the same events, seen from the other end."""
    return rows ^ 1


def _number(vocabulary: Vocabulary, names: Sequence[str], ids: Ids, step: Times) -> Ids:
    """Translate the input's ids, a row an event, into the vocabulary's."""
    if ids.size <= _FEW_NAMES:
        known = [vocabulary.ids.get(names[i]) for i in ids.ravel().tolist()]
        if None not in known:
            return np.array(known, np.int32).reshape(ids.shape)
    # Only the entries in use are ever written or read, so one snapshot does not pay for all names.
    first_step, own = np.empty(len(names), dtype=np.int64), np.empty(len(names), dtype=np.int32)
    first_step[ids[::-1].ravel()] = step[::-1].repeat(ids.shape[1])  # the last write wins
    used = np.unique(ids).tolist()
    arrivals = sorted(zip(first_step[used].tolist(), [names[i] for i in used], used, strict=True))
    own[[i for _, _, i in arrivals]] = vocabulary.add(name for _, name, _ in arrivals)
    return own[ids]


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
