"""A history as plain columns, and the ways to divide its events into cells, which are an outlook's rows."""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, places
from ..data.cadence import Cadence
from ..data.clock import Clock
from ..data.history import ENTITY, LINK, OTHER, STEP, History, subject_views
from ..data.links import relation_of


class Triples(NamedTuple):
    subject: Array
    relation: Array
    object: Array

    def take(self, rows: Array | slice) -> "Triples":
        return Triples(self.subject[rows], self.relation[rows], self.object[rows])

    def reversed(self) -> "Triples":
        return Triples(self.object, self.relation, self.subject)


class Log(NamedTuple):
    """Events in time order, in a history's numbers."""

    triples: Triples
    time: Array
    entities: int
    relations: int
    clock: Clock
    cadence: Cadence

    @classmethod
    def of(cls, history: History, steps: int) -> "Log":
        """The first `steps` snapshots. Names that come later are not counted."""
        facts = subject_views(history.between(0, steps))
        subject, link, object_ = (facts[:, column].astype(np.int64) for column in (ENTITY, LINK, OTHER))
        triples = Triples(subject, relation_of(link), object_)
        entities = int(max(subject.max(), object_.max())) + 1
        time, relations = history.times[facts[:, STEP]], int(triples.relation.max()) + 1
        return cls(triples, time, entities, relations, history.clock, history.cadence(steps))

    def between(self, start: int | None, stop: int | None) -> "Log":
        rows = slice(*(None if time is None else int(self.time.searchsorted(time)) for time in (start, stop)))
        return self._replace(triples=self.triples.take(rows), time=self.time[rows])

    def event(self, row: int) -> tuple[int, int, int, int]:
        subject, relation, object_ = (int(column[row]) for column in self.triples)
        return subject, relation, object_, int(self.time[row])

    @property
    def end(self) -> int:
        """The first time after its events at which it can have more."""
        return self.cadence.after(self.time[-1])

    @property
    def span(self) -> int:
        return self.end - int(self.time[0])


class Grouping(NamedTuple):
    """How the subjects, the relations or the objects are grouped."""

    group_of: Array  # by id; NONE leaves it out
    groups: int

    @classmethod
    def each(cls, count: int) -> "Grouping":
        return cls(np.arange(count), count)

    @classmethod
    def pooled(cls, count: int) -> "Grouping":
        return cls(np.zeros(count, np.int64), 1)

    def only(self, chosen: Array) -> "Grouping":
        return Grouping(np.where(chosen, self.group_of, NONE), self.groups)

    def totals(self, values: Array) -> Array:
        """By group, the sum of values by id."""
        return np.bincount(self.group_of + 1, values, self.groups + 1)[1:]


@frozen(eq=False)
class Partition:
    """A cell is a group of subjects, one of relations and one of objects. Its key puts a pair's cells side by side."""

    subject: Grouping
    relation: Grouping
    object: Grouping
    involved: Array | None = None  # by entity; an event counts only if one of its ends is marked

    @classmethod
    def finest(cls, log: Log) -> "Partition":
        return cls(Grouping.each(log.entities), Grouping.each(log.relations), Grouping.each(log.entities))

    def pooled(self) -> "Partition":
        """One cell with all the events of this partition's."""
        subject, relation, object_ = (
            Grouping.pooled(len(field.group_of)).only(field.group_of != NONE)
            for field in (self.subject, self.relation, self.object)
        )
        return Partition(subject, relation, object_, self.involved)

    def pair_keys(self, triples: Triples) -> Array:
        subject, object_ = self.subject.group_of[triples.subject], self.object.group_of[triples.object]
        inside = (subject != NONE) & (object_ != NONE)
        if self.involved is not None:
            inside &= self.involved[triples.subject] | self.involved[triples.object]
        return np.where(inside, subject * self.object.groups + object_, NONE)

    def keys(self, triples: Triples) -> Array:
        pair, relation = self.pair_keys(triples), self.relation.group_of[triples.relation]
        return np.where((pair != NONE) & (relation != NONE), pair * self.relation.groups + relation, NONE)

    def key_of(self, groups: Triples) -> Array:
        key: Array = (groups.subject * self.object.groups + groups.object) * self.relation.groups + groups.relation
        return key

    def pair_of(self, keys: Array) -> Array:
        return keys // self.relation.groups

    def groups_of(self, keys: Array) -> Triples:
        pair, relation = np.divmod(keys, self.relation.groups)
        subject, object_ = np.divmod(pair, self.object.groups)
        return Triples(subject, relation, object_)

    def ages_by_cell(self, keys: Array, log: Log, now: int) -> tuple[Array, Array]:
        """For each event in one of the sorted cells: its cell, and how long before `now` it was."""
        cell = places(keys, self.keys(log.triples))
        return cell[cell != NONE], now - log.time[cell != NONE]

    def is_one_event(self, keys: Array) -> Array:
        """Whether each cell has a single subject, a single relation and a single object."""
        fields, single = (self.subject, self.relation, self.object), np.ones(len(keys), np.bool_)
        for field, groups in zip(fields, self.groups_of(keys), strict=True):
            single &= field.totals(np.ones(len(field.group_of)))[groups] == 1
        return single
