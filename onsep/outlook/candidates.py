"""The single events that are worth a closer look: past ones, those that rules point at, and likely new pairs."""

from typing import NamedTuple

import numpy as np

from ..data.links import SIDES, link_of
from .log import NONE, Array, Triples, distinct, largest, places, sums_by
from .past import Past
from .scales import FAST, MIDDLE, SLOW, SLOWER
from .transitions import LATER, Transitions

_PAST_EVENTS, _OTHER_EVENTS = 40_000, 30_000
_CELLS = 2**20  # pairs times relations that are searched
_MOST_PAIRS = 40_000
_NEW_SHARE = 4  # one in so many of the pairs has never met
HUBS = 512  # the busiest entities, among which paths are followed
_HABIT_WEIGHT, _RULE_WEIGHT = 0.1, 0.3  # against the event's own past


class Paths(NamedTuple):
    """How strongly two of the busiest entities are joined through a third."""

    hub_of: Array  # by entity; the last hub stands for all others
    strength: Array

    @classmethod
    def of(cls, past: Past) -> "Paths":
        hubs = largest(past.as_subject[SLOW] + past.as_object[SLOW], HUBS)
        hub_of = np.full(past.log.entities, len(hubs))
        hub_of[hubs] = np.arange(len(hubs))
        size = len(hubs) + 1
        cells = hub_of[past.triples.subject] * size + hub_of[past.triples.object]
        direct = np.bincount(cells, past.counts[SLOW], size * size).reshape(size, size).astype(np.float32)
        direct = direct + direct.T
        direct[-1] = direct[:, -1] = 0
        return cls(hub_of, (direct / (direct.sum(axis=0) + 1)) @ direct)

    def between(self, triples: Triples) -> Array:
        strength: Array = self.strength[self.hub_of[triples.subject], self.hub_of[triples.object]]
        return strength


class Candidates(NamedTuple):
    keys: Array  # of the finest grain, sorted
    guess: Array  # a rough rate, which chose them
    paths: Paths


def find_candidates(past: Past, transitions: Transitions) -> Candidates:
    paths, known = Paths.of(past), past.finest.keys(past.triples)
    half_lives = past.scales.half_lives
    rate = sum(past.counts[scale] * np.float32(half_lives[SLOW] / half_lives[scale]) for scale in (FAST, SLOW, SLOWER))
    own = largest(np.asarray(rate), _PAST_EVENTS)
    other_keys, other_guess = _other_events(past, transitions, paths)
    keys, row = np.unique(np.concatenate([known[own], other_keys]), return_inverse=True)
    return Candidates(keys, np.bincount(row, np.concatenate([np.asarray(rate)[own] / 3, other_guess])), paths)


def _other_events(past: Past, transitions: Transitions, paths: Paths) -> tuple[Array, Array]:
    """The likeliest relations of the likeliest pairs."""
    finest, slots = past.finest, transitions.slots(past.log.relations)
    weight, slot = past.counts[MIDDLE] + past.counts[SLOWER] / 4, slots.group_of[past.triples.relation]
    pair_keys = [finest.pair_keys(triples) for triples in (past.triples, past.triples.reversed())]
    pairs, pair_rate = _likely_pairs(past, paths, pair_keys, weight, min(_MOST_PAIRS, _CELLS // slots.groups))

    links = np.zeros((len(pairs), transitions.tables.shape[1]), np.float32)
    for side in SIDES:
        row = places(pairs, pair_keys[side])
        used = np.flatnonzero((row != NONE) & (slot != NONE))
        links[row[used], link_of(slot[used], side)] = weight[used]
    by_rule = links @ transitions.tables[LATER] / np.sqrt(1 + links.sum(axis=1, keepdims=True))

    subjects, objects = np.divmod(pairs, past.log.entities)
    common = past.by_relation[SLOWER, transitions.relations] + 1
    habits = _habits(past, past.triples.subject, subjects, slot, slots.groups)
    habits *= _habits(past, past.triples.object, objects, slot, slots.groups)
    habits *= common.sum() / common
    habits *= (pair_rate / np.maximum(habits.sum(axis=1), 1)).astype(np.float32)[:, None]

    scores = (_RULE_WEIGHT * by_rule + _HABIT_WEIGHT * habits).ravel()
    best = largest(scores, _OTHER_EVENTS)
    row, column = np.divmod(best, slots.groups)
    return finest.keys(Triples(subjects[row], transitions.relations[column], objects[row])), scores[best]


def _likely_pairs(past: Past, paths: Paths, pair_keys: list[Array], weight: Array, count: int) -> tuple[Array, Array]:
    """Sorted pair keys, with a rough rate for each."""
    known, row = np.unique(np.concatenate(pair_keys), return_inverse=True)
    rate = np.bincount(row, np.tile(weight, len(SIDES)))

    hubs = np.flatnonzero(paths.hub_of < len(paths.strength) - 1)
    by_chance = np.outer(past.as_subject[SLOW, hubs], past.as_object[SLOW, hubs]) / (past.counts[SLOW].sum() + 1)
    # Where subjects and objects are different kinds of thing, a path of two steps joins two of a kind.
    strength = (paths.strength[:-1, :-1] + by_chance) * (by_chance > 0)
    np.fill_diagonal(strength, 0)
    strong = largest(strength.ravel(), 2 * count // _NEW_SHARE)
    hub_pairs = hubs[strong // len(hubs)] * past.log.entities + hubs[strong % len(hubs)]
    is_new = places(known, hub_pairs) == NONE
    new_rate = strength.ravel()[strong] * is_new
    new, old = largest(new_rate, count // _NEW_SHARE), largest(rate, count - count // _NEW_SHARE)

    pairs, rates = np.concatenate([known[old], hub_pairs[new]]), np.concatenate([rate[old], new_rate[new]])
    order = np.argsort(pairs)
    return pairs[order], rates[order]


def _habits(past: Past, ends: Array, entities: Array, slot: Array, slots: int) -> Array:
    """(entities, slots): each relation's share of an entity's events at that end."""
    wanted = distinct(entities)
    row_of = np.full(past.log.entities, NONE)
    row_of[wanted] = np.arange(len(wanted))
    cells = np.where((row_of[ends] != NONE) & (slot != NONE), row_of[ends] * slots + slot, NONE)
    counts = sums_by(cells, past.counts[[SLOWER]], len(wanted) * slots).reshape(-1, slots)
    shares: Array = (counts / (counts.sum(axis=1, keepdims=True) + 1))[row_of[entities]]
    return shares
