"""The ways to divide a log's events into cells, which are an outlook's rows."""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, places
from ..data.log import MISSING, Log, Triples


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

    def named(self) -> "Grouping":
        """Without the events that lack this field."""
        return self.only(np.arange(len(self.group_of)) != MISSING)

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
        """A cell for each distinct event, whole or not."""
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
