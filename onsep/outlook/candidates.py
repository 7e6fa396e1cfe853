"""The single events that are worth a closer look: past ones, those that rules point at, and likely new pairs."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, largest, places, sums_by
from ..data.links import SIDES, link_of
from ..data.log import Triples
from .past import Past, Scale
from .transitions import LATER, Transitions


class Candidates(NamedTuple):
    keys: Array  # of the finest partition, sorted
    guess: Array  # a rough rate, which chose them


def find_candidates(past: Past, transitions: Transitions) -> Candidates:
    known = past.finest.keys(past.triples)
    half_lives, scales = past.scales.half_lives, (Scale.FAST, Scale.SLOW, Scale.SLOWER)
    rate = np.sum([past.counts[row] * np.float32(half_lives[Scale.SLOW] / half_lives[row]) for row in scales], axis=0)
    own = largest(rate, past.config.past_events)
    other_keys, other_guess = _other_events(past, transitions)
    keys, row = np.unique(np.concatenate([known[own], other_keys]), return_inverse=True)
    return Candidates(keys, np.bincount(row, np.concatenate([rate[own] / len(scales), other_guess])))


def _other_events(past: Past, transitions: Transitions) -> tuple[Array, Array]:
    """The likeliest relations of the likeliest pairs."""
    config, finest, slots = past.config, past.finest, transitions.slots(past.log.relations)
    weight, slot = past.counts[Scale.MIDDLE] + past.counts[Scale.SLOWER] / 4, slots.group_of[past.triples.relation]
    pair_keys = [finest.pair_keys(triples) for triples in (past.triples, past.triples.reversed())]
    count = min(config.most_pairs, config.searched_cells // slots.groups)
    pairs, pair_rate = _likely_pairs(past, pair_keys, weight, count)

    links = np.zeros((len(pairs), transitions.tables.shape[1]), np.float32)
    for side in SIDES:
        row = places(pairs, pair_keys[side])
        used = np.flatnonzero((row != NONE) & (slot != NONE))
        links[row[used], link_of(slot[used], side)] = weight[used]
    by_rule = links @ transitions.tables[LATER] / np.sqrt(1 + links.sum(axis=1, keepdims=True))

    subjects, objects = np.divmod(pairs, past.log.entities)
    common = past.by_relation[Scale.SLOWER, transitions.relations] + 1
    habits = _habits(past, past.triples.subject, subjects, slot, slots.groups)
    habits *= _habits(past, past.triples.object, objects, slot, slots.groups)
    habits *= common.sum() / common
    habits *= (pair_rate / np.maximum(habits.sum(axis=1), 1)).astype(np.float32)[:, None]

    scores = (config.rule_weight * by_rule + config.habit_weight * habits).ravel()
    best = largest(scores, config.other_events)
    row, column = np.divmod(best, slots.groups)
    return finest.keys(Triples(subjects[row], transitions.relations[column], objects[row])), scores[best]


def _likely_pairs(past: Past, pair_keys: list[Array], weight: Array, count: int) -> tuple[Array, Array]:
    """Sorted pair keys, with a rough rate for each."""
    known, row = np.unique(np.concatenate(pair_keys), return_inverse=True)
    rate = np.bincount(row, np.tile(weight, len(SIDES)))

    hubs = largest(past.as_subject[Scale.SLOW] + past.as_object[Scale.SLOW], past.config.hubs)
    by_chance = np.outer(past.as_subject[Scale.SLOW, hubs], past.as_object[Scale.SLOW, hubs]) / (
        past.counts[Scale.SLOW].sum() + 1
    )
    # Where subjects and objects are different kinds of thing, a path of two steps joins two of a kind.
    strength = (_path_strengths(past, hubs) + by_chance) * (by_chance > 0)
    np.fill_diagonal(strength, 0)
    strong = largest(strength.ravel(), 2 * count // past.config.pairs_per_new_pair)
    hub_pairs = hubs[strong // len(hubs)] * past.log.entities + hubs[strong % len(hubs)]
    is_new = places(known, hub_pairs) == NONE
    new_rate = strength.ravel()[strong] * is_new
    new_count = count // past.config.pairs_per_new_pair
    new, old = largest(new_rate, new_count), largest(rate, count - new_count)

    pairs, rates = np.concatenate([known[old], hub_pairs[new]]), np.concatenate([rate[old], new_rate[new]])
    order = np.argsort(pairs)
    return pairs[order], rates[order]


def _path_strengths(past: Past, hubs: Array) -> Array:
    """(hubs, hubs): how strongly each two are joined through a third."""
    hub_of, size = np.full(past.log.entities, len(hubs)), len(hubs) + 1  # the last stands for all others
    hub_of[hubs] = np.arange(len(hubs))
    cells = hub_of[past.triples.subject] * size + hub_of[past.triples.object]
    direct = np.bincount(cells, past.counts[Scale.SLOW], size * size).reshape(size, size)[:-1, :-1].astype(np.float32)
    direct = direct + direct.T
    strengths: Array = (direct / (direct.sum(axis=0) + 1)) @ direct
    return strengths


def _habits(past: Past, ends: Array, entities: Array, slot: Array, slots: int) -> Array:
    """(entities, slots): each relation's share of an entity's events at that end."""
    wanted = distinct(entities)
    row_of = np.full(past.log.entities, NONE)
    row_of[wanted] = np.arange(len(wanted))
    cells = np.where((row_of[ends] != NONE) & (slot != NONE), row_of[ends] * slots + slot, NONE)
    counts = sums_by(cells, past.counts[[Scale.SLOWER]], len(wanted) * slots).reshape(-1, slots)
    shares: Array = (counts / (counts.sum(axis=1, keepdims=True) + 1))[row_of[entities]]
    return shares
