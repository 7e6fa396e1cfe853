"""Measured rules: how often each kind of earlier event pointed at the answer, with old counts fading."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, with_room
from ..data.history import ENTITY, OTHER, Chain, History
from ..data.links import DIRECTIONS, inverse_of, link_of
from ..data.names import loosely
from ..results.rules import Rule
from .kernels.structures import BUCKETS, CHANNELS, DECAYS, HITS, INVERSE, TRIES, TWO_HOP, WEIGHTS, Measures
from .roles import ARRIVALS, NEWCOMERS, closed_links, count_arrivals
from .signals import LINK_KINDS

_HALF_LIFE = 365  # snapshots
_FADED_AWAY = 1e-6
_EACH_COUNT = np.ones(CHANNELS * 2, np.float32)  # a product with this is the quickest sum of a rule's counts
# Past this many rules, or one for each fact if that is more, those with the least evidence are dropped. No log with
# 256 relations or fewer can reach it.
_MIN_ROOM = 512 * 512
_KEPT_SHARE = 0.75

# A cause is the effect's own link, its inverse, or any other.
_OWN_CAUSE, _INVERSE_CAUSE, _OTHER_CAUSE = range(3)
# Every rate is drawn toward a guess, as if that guess had been seen in some number of tries.
_KIND_GUESS = np.array([[0.3], [0.1], [0.05]]) * [1, 1, 1, 0.1, 0.1]  # by those three, and by channel
_KIND_TRIES = 10
RULE_TRIES = np.array([10, 10, 10, 200, 400], dtype=np.float32)  # by channel
_USUAL_GUESS, _USUAL_TRIES = 0.1, 1  # for all rules together
_EASE_HITS = 3  # an effect starts as easy to foretell as any other
_AGE_HITS, _AGE_TRIES = 3, 10  # at age 1; older events get fewer hits
_YOUNG_BUCKETS = 8  # buckets whose mean rate is the unit for all ages
_AFFINITY_HITS, _AFFINITY_TRIES = np.float32(0.3), 3
_SUREST_GUESS = 0.95
# A carried rule counts for at most this many times what the first guess does, so that the log can overrule it.
_MAX_WEIGHT = 3


class Causes(NamedTuple):
    """The causes that one effect has met."""

    links: Array  # rising
    counts: Array  # (links, CHANNELS, 2), for HITS and TRIES


NO_CAUSES = Causes(np.zeros(0, np.int64), np.zeros((0, CHANNELS, 2), np.float32))


class _EffectsCauses(NamedTuple):
    """The `Causes` of several effects, end to end."""

    rows: Array  # each one's effect, by its place among them
    links: Array
    counts: Array

    @classmethod
    def of(cls, parts: Sequence[Causes]) -> _EffectsCauses:
        rows = np.arange(len(parts)).repeat([len(part.links) for part in parts])
        return cls(rows, *map(np.concatenate, zip(*parts, strict=True)))


class Statistics:
    SAVED = ("totals", "faded_at", "by_kind", "by_age", "by_word", "affinity", "arrivals", "closed", "missed")

    def __init__(self) -> None:
        self.causes: dict[int, Causes] = {}  # by effect, like the next four
        self.totals: Array = np.zeros((0, CHANNELS, 2), dtype=np.float32)
        self.faded_at: Array = np.zeros(0, dtype=np.int64)  # a step
        self.arrivals: Array = np.zeros((0, ARRIVALS), dtype=np.int64)  # see `roles.py`
        self.closed: Array = np.zeros(0, dtype=np.bool_)
        self.missed: Array = np.zeros(())  # how many answers were not candidates
        self.by_kind: Array = np.zeros((len(_KIND_GUESS), CHANNELS, 2))
        self.by_age: Array = np.zeros((LINK_KINDS, BUCKETS, 2))
        self.by_word: Array = np.zeros((1, 2), dtype=np.float32)
        self.affinity: Array = np.zeros(1, dtype=np.float32)

    def make_room(self, links: int, words: int) -> None:
        if (more := links - len(self.totals)) > 0:
            self.totals = np.pad(self.totals, ((0, more), (0, 0), (0, 0)))
            self.arrivals = np.pad(self.arrivals, ((0, more), (0, 0)))
            self.faded_at, self.closed = np.pad(self.faded_at, (0, more)), closed_links(self.arrivals)
        if words > len(self.by_word):
            self.by_word = with_room(self.by_word, words)
            self.affinity = _affinity(self.by_word)
            self.affinity[0] = 0

    def frozen(self) -> Statistics:
        """A copy whose measures `add_rules` does not change."""
        other = copy(self)
        other.causes, other.totals = dict(self.causes), self.totals.copy()
        other.by_kind, other.by_age = self.by_kind.copy(), self.by_age.copy()
        return other

    def measures(self, effects: Array, carried: Mapping[int, Causes]) -> Measures:
        """Reliabilities, each drawn toward its guess. `carried` has further counts, from another log."""
        guess = self._guess(effects)
        # Most causes have no counts, so only the others are computed one by one.
        reliability = np.repeat(
            _smoothed(np.zeros(2, np.float32), guess[_OTHER_CAUSE])[:, None], len(self.totals), axis=1
        )
        rows = np.arange(len(effects))
        for kind, links in ((_OWN_CAUSE, effects), (_INVERSE_CAUSE, inverse_of(effects))):
            reliability[rows, links] = _smoothed(np.zeros(2, np.float32), guess[kind])
        met = _EffectsCauses.of([self._causes_of(effect, carried) for effect in effects.tolist()])
        kinds = np.where(met.links == effects[met.rows], _OWN_CAUSE, _OTHER_CAUSE)
        kinds[met.links == inverse_of(effects)[met.rows]] = _INVERSE_CAUSE
        guesses = guess.reshape(-1, CHANNELS).take(kinds * len(effects) + met.rows, axis=0)
        reliability[met.rows, met.links] = _smoothed(met.counts, guesses)
        by_age = (self.by_age[..., HITS] + _AGE_HITS * WEIGHTS[:, INVERSE]) / (self.by_age[..., TRIES] + _AGE_TRIES)
        by_age = (by_age / by_age[:, :_YOUNG_BUCKETS].mean(axis=1, keepdims=True)).astype(np.float32)
        counts = np.zeros((*reliability.shape, 2), np.float32)
        return Measures(reliability, counts, by_age, np.zeros_like(self.by_age), self.affinity)

    def _causes_of(self, effect: int, carried: Mapping[int, Causes]) -> Causes:
        causes = self.causes.get(effect, NO_CAUSES)
        return summed(causes, carried[effect]) if effect in carried else causes

    def _guess(self, effects: Array) -> Array:
        """(kind of cause, effects, CHANNELS): that kind's rate, times how easy the effect is to foretell."""
        by_kind = (self.by_kind[..., HITS] + _KIND_TRIES * _KIND_GUESS) / (self.by_kind[..., TRIES] + _KIND_TRIES)
        overall, own = self.by_kind.sum(axis=0), self.totals[effects]
        usual = (overall[:, HITS] + _USUAL_GUESS * _USUAL_TRIES) / (overall[:, TRIES] + _USUAL_TRIES)
        ease = (own[..., HITS] + _EASE_HITS) / (own[..., TRIES] * usual + _EASE_HITS)
        guess: Array = np.minimum(by_kind[:, None] * ease, _SUREST_GUESS).astype(np.float32)
        return guess

    def add_rules(self, effects: Array, measures: Measures, step: int, readings: int) -> None:
        """Take in what the scans counted in `measures`, which is used up. They read each answer `readings` times."""
        counts, rows = measures.counts, np.arange(len(effects))
        if readings > 1:
            counts /= readings
        own, inverse = counts[rows, effects].sum(axis=0), counts[rows, inverse_of(effects)].sum(axis=0)
        fades = (0.5 ** ((step - self.faded_at[effects]) / _HALF_LIFE)).astype(np.float32)
        added = (np.ones(counts.shape[1], np.float32) @ counts.reshape(*counts.shape[:2], -1)).reshape(-1, CHANNELS, 2)
        self._merge(effects, counts, fades)
        self.totals[effects], self.faded_at[effects] = self.totals[effects] * fades[:, None, None] + added, step
        self.by_kind += np.maximum([own, inverse, added.sum(axis=0) - own - inverse], 0)
        self.by_age += measures.age_counts / readings

    def _merge(self, effects: Array, counts: Array, fades: Array) -> None:
        """Add the faded old counts to the new ones, and keep those of every cause that has any."""
        old = _EffectsCauses.of([self.causes.get(effect, NO_CAUSES) for effect in effects.tolist()])
        table, places = counts.reshape(-1, len(_EACH_COUNT)), old.rows * counts.shape[1] + old.links
        faded = old.counts.reshape(-1, len(_EACH_COUNT)) * fades[old.rows, None]
        faded *= faded > _FADED_AWAY
        table[places] = faded + table.take(places, axis=0)
        met = (table @ _EACH_COUNT).reshape(len(effects), -1) > 0
        for effect, by_link, is_met in zip(effects.tolist(), counts, met, strict=True):
            (links,) = is_met.nonzero()
            self.causes[effect] = Causes(links, by_link.take(links, axis=0))

    def drop_weak_rules(self, facts: int) -> None:
        """Keep the table in proportion to the log, however many relations it has."""
        room = max(_MIN_ROOM, facts)
        if sum(len(causes.links) for causes in self.causes.values()) <= room:
            return
        evidence = {effect: _evidence(causes.counts) for effect, causes in self.causes.items()}
        kept = int(_KEPT_SHARE * room)
        least = np.partition(np.concatenate(list(evidence.values())), -kept)[-kept]
        for effect, causes in self.causes.items():
            strong = evidence[effect] > least
            self.causes[effect] = Causes(causes.links[strong], causes.counts[strong])

    def add_words(self, facts: Chain, words: Array) -> None:
        """Count how often each word of an entity's name was in the other party's too."""
        own, others = words[facts[:, ENTITY]], words[facts[:, OTHER]]
        shared, seen = (own[:, :, None] == others[:, None, :]).any(axis=2)[own > 0], own[own > 0]
        np.add.at(self.by_word, seen, np.stack([shared, np.ones_like(shared)], axis=1).astype(np.float32))
        self.affinity[seen] = _affinity(self.by_word[seen])

    def add_arrivals(self, history: History, facts: Chain, missed: float) -> None:
        """Count where the answers in `facts` came from. `missed` of them were not candidates."""
        count_arrivals(self.arrivals, history, facts)
        self.closed, self.missed = closed_links(self.arrivals), np.asarray(self.missed + missed)

    def newcomers_among_misses(self) -> float:
        """Of the answers that were not candidates, the share that had never been observed."""
        return float((self.arrivals[:, NEWCOMERS].sum() + 1) / (self.missed + 2))


def summed(first: Causes, second: Causes) -> Causes:
    links = np.union1d(first.links, second.links)
    counts = np.zeros((len(links), CHANNELS, 2), np.float32)
    for part in (first, second):
        counts[links.searchsorted(part.links)] += part.counts
    return Causes(links, counts)


def _smoothed(counts: Array, guess: Array) -> Array:
    rate: Array = (counts[..., HITS] + RULE_TRIES * guess) / (counts[..., TRIES] + RULE_TRIES)
    return rate


def _evidence(counts: Array) -> Array:
    """Roughly how far each cause's counts can move its rules from their guesses."""
    evidence: Array = (counts[..., HITS] / _KIND_GUESS[_OTHER_CAUSE] + counts[..., TRIES]) / RULE_TRIES
    return np.asarray(evidence.sum(axis=1))


def _affinity(counts: Array) -> Array:
    share: Array = (counts[:, HITS] + _AFFINITY_HITS) / (counts[:, TRIES] + _AFFINITY_TRIES)
    return share


class CarriedRules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = [rule for rule in rules if rule.reliability]
        self.causes: dict[int, Causes] = {}  # by effect
        self._relations = 0

    def catch_up(self, relations: Sequence[str]) -> None:
        """Match the rules to a log's relations by name, whatever their case and underscores."""
        if not self.rules or len(relations) == self._relations:
            return
        ids = {loosely(name): number for number, name in reversed(list(enumerate(relations)))}
        id_of = {name: ids.get(loosely(name)) for name in {n for rule in self.rules for n in (rule.effect, rule.cause)}}
        tables: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for rule in self.rules:
            effect, cause, side = id_of[rule.effect], id_of[rule.cause], DIRECTIONS.index(rule.direction)
            if effect is not None and cause is not None:
                cause_link = link_of(cause, 1 - side if "inverse" in rule.pattern else side)
                counts = tables[link_of(effect, side)].setdefault(cause_link, np.zeros((CHANNELS, 2), np.float32))
                _fill_in(counts, rule)
        self.causes = {
            effect: Causes(np.array(sorted(table)), np.array([table[link] for link in sorted(table)]))
            for effect, table in tables.items()
        }
        self._relations = len(relations)


def _fill_in(counts: np.ndarray, rule: Rule) -> None:
    assert rule.reliability
    # An export has one figure for a direct rule, which serves for all of its decays.
    channels = [TWO_HOP] if "two-hop" in rule.pattern else list(range(DECAYS))
    tries = np.minimum((rule.support or 1) / rule.reliability, _MAX_WEIGHT * RULE_TRIES[channels])
    counts[channels, HITS], counts[channels, TRIES] = rule.reliability * tries, tries
