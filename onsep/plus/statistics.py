"""Measured rules: how often each kind of earlier event pointed at the answer, with old counts fading."""

import numpy as np

from ..data.history import ENTITY, OTHER, Chain
from ..data.index import with_room
from . import signals as S
from .compiled import Array, Measures

_HALF_LIFE = 365  # snapshots
# Before any count: the rate of the query's own link, its inverse and any other, and the tries that it is worth.
_FIRST_GUESS = np.array([[0.3], [0.1], [0.05]]) * [1, 1, 1, 0.1, 0.1]
_SMOOTHING = np.array([10, 10, 10, 200, 400], dtype=np.float32)


class Statistics:
    def __init__(self) -> None:
        self.counts: Array = np.zeros((0, 0, S.CHANNELS, 2), dtype=np.float32)  # by effect and cause
        self.faded_at: Array = np.zeros(0, dtype=np.int64)  # the step, by effect
        self.by_kind: Array = np.zeros((3, S.CHANNELS, 2))
        self.by_age: Array = np.zeros((S.KINDS, S.HIDDEN + 1, 2))
        self.by_word: Array = np.zeros((1, 2), dtype=np.float32)
        self.affinity: Array = np.zeros(1, dtype=np.float32)

    def make_room(self, links: int, words: int) -> None:
        if (more := links - len(self.counts)) > 0:
            self.counts = np.pad(self.counts, ((0, more), (0, more), (0, 0), (0, 0)))
            self.faded_at = np.pad(self.faded_at, (0, more))
        if words > len(self.by_word):
            self.by_word = with_room(self.by_word, words)
            self.affinity = _affinity(self.by_word)
            self.affinity[0] = 0

    def measures(self, effects: Array) -> Measures:
        """Reliabilities, each drawn toward what its kind of rule and its effect lead one to expect."""
        counts, rows = self.counts[effects], np.arange(len(effects))
        by_kind = (self.by_kind[..., S.HITS] + 10 * _FIRST_GUESS) / (self.by_kind[..., S.TRIES] + 10)
        overall, own = self.by_kind.sum(axis=0), counts.sum(axis=1)
        usual = (overall[:, S.HITS] + 0.1) / (overall[:, S.TRIES] + 1)
        ease = (own[..., S.HITS] + 3) / (own[..., S.TRIES] * usual + 3)
        guess = np.minimum(by_kind[:, None] * ease, 0.95).astype(np.float32)
        expected = np.repeat(guess[2][:, None], counts.shape[1], axis=1)
        expected[rows, effects], expected[rows, effects ^ 1] = guess[:2]
        reliability = (counts[..., S.HITS] + _SMOOTHING * expected) / (counts[..., S.TRIES] + _SMOOTHING)
        by_age = (self.by_age[..., S.HITS] + 3 * S.WEIGHTS[:, S.INVERSE]) / (self.by_age[..., S.TRIES] + 10)
        by_age = (by_age / by_age[:, :8].mean(axis=1, keepdims=True)).astype(np.float32)
        return Measures(reliability, np.zeros_like(counts), by_age, np.zeros_like(self.by_age), self.affinity)

    def add(self, effects: Array, measures: Measures, step: int, facts: Chain, words: Array) -> None:
        """Take in what the scans counted for `facts`."""
        new, rows = measures.counts, np.arange(len(effects))
        fade = (0.5 ** ((step - self.faded_at[effects]) / _HALF_LIFE)).astype(np.float32)
        counts = self.counts[effects] * fade[:, None, None, None] + new
        self.counts[effects], self.faded_at[effects] = counts * (counts > 1e-6), step
        same, inverse = new[rows, effects].sum(axis=0), new[rows, effects ^ 1].sum(axis=0)
        self.by_kind += np.maximum([same, inverse, new.sum(axis=1).sum(axis=0) - same - inverse], 0)
        self.by_age += measures.age_counts
        own, others = words[facts[:, ENTITY]], words[facts[:, OTHER]]
        shared, seen = (own[:, :, None] == others[:, None, :]).any(axis=2)[own > 0], own[own > 0]
        np.add.at(self.by_word, seen, np.stack([shared, np.ones_like(shared)], axis=1).astype(np.float32))
        self.affinity[seen] = _affinity(self.by_word[seen])


def _affinity(counts: Array) -> Array:
    share: Array = (counts[:, S.HITS] + np.float32(0.3)) / (counts[:, S.TRIES] + 3)
    return share
