"""The history index: everything observed so far, arranged so that a chain is one slice."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .clock import Clock
from .events import Events, Ids, Times
from .index import Groups, with_room
from .names import Vocabulary

Direction = Literal["object", "subject"]
DIRECTIONS: tuple[Direction, Direction] = ("object", "subject")  # what is asked for, by side
ENTITY, LINK, OTHER, STEP = range(4)
Chain = NDArray[np.int32]  # rows of `History.facts`, oldest first


class Key(NamedTuple):
    """A query in the history's own numbers."""

    entity: int
    link: int
    time: int


class History:
    """Each event gives two facts: its subject's view of it, then its object's.

    A fact is (entity, link, other, step). A link is 2 * relation + side, where side 0 looks from the
    subject and side 1 from the object. A step numbers a snapshot.

    Names are numbered by first appearance, then alphabetically. So ids say nothing about the future, and
    neither the input's ids nor its row order can reach a forecast.
    """

    def __init__(self) -> None:
        self.entities = Vocabulary()
        self.relations = Vocabulary()
        self.clock = Clock()
        self.by_entity = Groups()  # keyed by 2 * entity + side
        self.times: Times = np.zeros(0, dtype=np.int64)  # of each step
        self.starts: Times = np.zeros(1, dtype=np.int64)  # each step's first fact, then the total
        self._facts: Ids = np.zeros((0, 4), dtype=np.int32)

    @property
    def facts(self) -> Ids:
        return self._facts[: self.starts[-1]]

    def append(self, events: Events) -> range:
        """Add whole snapshots that are later than all before, and return their steps."""
        first, size = len(self.times), len(self.facts)
        if not len(events):
            return range(first, first)
        self._check(events)
        self.clock = events.clock
        times, step, counts = np.unique(events.time, return_inverse=True, return_counts=True)
        ends = _number(self.entities, events.entities, np.stack([events.subject, events.object], 1), step)
        relation = _number(self.relations, events.relations, events.relation[:, None], step)[:, 0]
        triple = (ends[:, 0].astype(np.int64) * len(self.relations) + relation) * len(self.entities) + ends[:, 1]
        order = np.lexsort((triple, step))
        self._facts = with_room(self._facts, size + 2 * len(events))
        new = self._facts[size : size + 2 * len(events)]
        for side in (0, 1):
            new[side::2, ENTITY], new[side::2, OTHER] = ends[order, side], ends[order, 1 - side]
            new[side::2, LINK], new[side::2, STEP] = 2 * relation[order] + side, first + step
        self.by_entity.extend(2 * new[:, ENTITY] + new[:, LINK] % 2, np.arange(size, size + len(new)))
        self.times = np.concatenate([self.times, times])
        self.starts = np.concatenate([self.starts, size + 2 * np.cumsum(counts)])
        return range(first, len(self.times))

    def _check(self, events: Events) -> None:
        if not len(self.times):
            return
        if events.clock.unit != self.clock.unit:
            raise InputError(f"These events count time by {events.clock.unit}, but earlier ones by {self.clock.unit}.")
        if events.time[0] <= self.times[-1]:
            raise InputError(
                f"These events start at {self.clock.show(events.time[0])}, but the forecaster has already "
                f"observed {self.clock.show(self.times[-1])}. Observe whole snapshots in time order."
            )

    def snapshot(self, step: int) -> Chain:
        return self.facts[self.starts[step] : self.starts[step + 1]]

    def step_of(self, time: int) -> int:
        """The number of snapshots before `time`."""
        return int(self.times.searchsorted(time))

    def rows(self, key: Key) -> Ids:
        """H_n(S_q), as row numbers: the entity's facts on the query's side, strictly before its time."""
        rows = self.by_entity[2 * key.entity + key.link % 2]
        return rows[: rows.searchsorted(np.int32(self.starts[self.step_of(key.time)]))]

    def gap(self, steps: int | None = None) -> int:
        """The usual time between the latest of the first `steps` snapshots."""
        gaps = np.sort(np.diff(self.times[:steps][-257:]))
        return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 1


def _number(vocabulary: Vocabulary, names: Sequence[str], ids: Ids, step: Times) -> Ids:
    """Translate the input's ids, a row an event, into the vocabulary's."""
    first_step = np.full(len(names), -1)
    first_step[ids[::-1].ravel()] = step[::-1].repeat(ids.shape[1])  # the last write wins
    used = np.flatnonzero(first_step >= 0).tolist()
    arrivals = sorted(zip(first_step[used].tolist(), [names[i] for i in used], used, strict=True))
    own = np.zeros(len(names), dtype=np.int32)
    own[[i for _, _, i in arrivals]] = vocabulary.add(name for _, name, _ in arrivals)
    return own[ids]
