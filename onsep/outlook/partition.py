"""The ways to divide a log's events into cells, which are an outlook's rows."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array
from ..data.fields import FIELDS
from ..data.log import MISSING, Log, Triples

Level = tuple[str, ...]  # the fields that tell cells apart, in the order of FIELDS


class Grouping(NamedTuple):
    """How the subjects, the relations or the objects are grouped."""

    group_of: Array  # by id; NONE leaves it out
    groups: int

    @classmethod
    def each(cls, count: int) -> Grouping:
        return cls(np.arange(count), count)

    @classmethod
    def pooled(cls, count: int) -> Grouping:
        return cls(np.zeros(count, np.int64), 1)

    @property
    def is_everything(self) -> bool:
        return self.groups == 1 and bool((self.group_of != NONE).all())

    def only(self, chosen: Array) -> Grouping:
        return Grouping(np.where(chosen, self.group_of, NONE), self.groups)

    def named(self) -> Grouping:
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
    def of(cls, log: Log, level: Level) -> Partition:
        """A cell for each combination of the level's names."""
        sizes = zip(FIELDS, (log.entities, log.relations, log.entities), strict=True)
        subject, relation, object_ = (
            Grouping.each(n).named() if name in level else Grouping.pooled(n) for name, n in sizes
        )
        return cls(subject, relation, object_)

    @property
    def groupings(self) -> tuple[Grouping, Grouping, Grouping]:
        return self.subject, self.relation, self.object

    @property
    def level(self) -> Level:
        """The fields that it must read."""
        ends = ("subject", "object") if self.involved is not None else ()
        return tuple(
            name for name, own in zip(FIELDS, self.groupings, strict=True) if name in ends or not own.is_everything
        )

    def pooled(self, by: Level = ()) -> Partition:
        """The same choice of events, told apart by fewer fields."""
        subject, relation, object_ = (
            own
            if name in by
            else Grouping.pooled(len(own.group_of)).only((own.group_of != NONE) | (own.group_of[1:] != NONE).all())
            for name, own in zip(FIELDS, self.groupings, strict=True)
        )
        return Partition(subject, relation, object_, self.involved)

    def widened(self, level: Level, keys: Array) -> tuple[Partition, Array]:
        """The same, taking in everything in the fields outside `level`. Then the key there of each of these cells."""
        parts = [
            (own, groups) if name in level else (Grouping.pooled(len(own.group_of)), np.zeros_like(groups))
            for name, own, groups in zip(FIELDS, self.groupings, self.groups_of(keys), strict=True)
        ]
        (subject, _), (relation, _), (object_, _) = parts
        wider = Partition(subject, relation, object_, self.involved if {"subject", "object"} <= set(level) else None)
        return wider, wider.key_of(Triples._make(groups for _, groups in parts))

    def pair_keys(self, triples: Triples) -> Array:
        subject, object_ = self.subject.group_of[triples.subject], self.object.group_of[triples.object]
        inside = (subject != NONE) & (object_ != NONE)
        if self.involved is not None:
            inside &= self.involved[triples.subject] | self.involved[triples.object]
        return np.where(inside, subject * self.object.groups + object_, NONE)

    def keys(self, triples: Triples) -> Array:
        if len(level := self.level) <= 1:  # the other fields add nothing to the key, and need not be read
            (name,) = level or ("relation",)
            return np.asarray(getattr(self, name).group_of[getattr(triples, name)])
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

    def products(self, keys: Array, weights: Sequence[Array | None]) -> Array:
        """For each cell, the product over its fields of its members' total weight. A field with None is left out."""
        product = np.ones(len(keys))
        for own, groups, weight in zip(self.groupings, self.groups_of(keys), weights, strict=True):
            if weight is not None:
                product *= own.totals(weight)[groups]
        if self.involved is None:
            return product
        others = Partition(self.subject.only(~self.involved), self.relation, self.object.only(~self.involved))
        return np.maximum(product - others.products(keys, weights), 0)


def levels_within(level: Level) -> list[Level]:
    """It and all that pool more, the finest first."""
    return [part for size in range(len(level), -1, -1) for part in combinations(level, size)]


def mirrored(level: Level) -> Level:
    """With subject and object swapped."""
    return tuple(name for name, other in zip(FIELDS, FIELDS[::-1], strict=True) if other in level)
