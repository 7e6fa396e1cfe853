"""The single events that are worth a closer look: past ones, those that rules point at, and likely new pairs."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, largest, places, sums_by
from ..data.links import SIDES, link_of
from ..data.log import Triples
from .partition import Level
from .past import Past
from .scales import Scale
from .transitions import LATER, Transitions

_ROUGH_SCALES = [Scale.FAST, Scale.SLOW, Scale.SLOWER]


class Candidates(NamedTuple):
    keys: Array  # sorted
    guess: Array  # a rough rate, which chose them


class _Known(NamedTuple):
    """The distinct events so far."""

    triples: Triples
    middle: Array  # their counts at that half-life, like the next two
    slow: Array
    slower: Array


def rough_rates(past: Past, level: Level) -> tuple[Array, Array]:
    """The known cells of a level, and a rough rate for each."""
    tallies, half_lives = past.tallies(level), past.scales.half_lives
    known = tallies.known()
    weights = (half_lives[Scale.SLOW] / half_lives[_ROUGH_SCALES] / len(_ROUGH_SCALES)).astype(np.float32)
    return known, weights @ tallies.counts(known, _ROUGH_SCALES)


def find_candidates(past: Past, transitions: Transitions | None) -> Candidates:
    """Without rules, there are only the most active past events."""
    tallies = past.tallies(past.ledger.finest)
    cells, rate = rough_rates(past, past.ledger.finest)
    own = largest(rate + np.float32(1e-30), past.config.past_events)
    keys = tallies.series.keys[cells]
    if transitions is None or not len(cells):
        return Candidates(keys[own], rate[own])
    counts = tallies.counts(cells, [Scale.MIDDLE, Scale.SLOW, Scale.SLOWER])
    known = _Known(tallies.series.partition.groups_of(keys), *counts)
    other_keys, other_guess = _other_events(past, known, transitions)
    keys, row = np.unique(np.concatenate([keys[own], other_keys]), return_inverse=True)
    return Candidates(keys, np.bincount(row, np.concatenate([rate[own], other_guess])))


def _other_events(past: Past, known: _Known, transitions: Transitions) -> tuple[Array, Array]:
    """The likeliest relations of the likeliest pairs."""
    config = past.config
    log = past.log
    finest = past.tallies(past.ledger.finest).series.partition
    slots = transitions.slots(log.relations)
    weight = known.middle + known.slower / 4
    slot = slots.group_of[known.triples.relation]
    # Where subjects and objects are different kinds of thing, no event goes the other way.
    views = [known.triples, known.triples.reversed()][: 1 + past.ledger.is_two_way]
    pair_keys = [finest.pair_keys(triples) for triples in views]
    count = min(config.most_pairs, config.searched_cells // slots.groups)
    pairs, pair_rate = _likely_pairs(past, known, pair_keys, weight, count)

    links = np.zeros((len(pairs), transitions.tables.shape[1]), np.float32)
    for side, keys in zip(SIDES, pair_keys, strict=False):
        row = places(pairs, keys)
        used = np.flatnonzero((row != NONE) & (slot != NONE))
        links[row[used], link_of(slot[used], side)] = weight[used]
    by_rule = links @ transitions.tables[LATER] / np.sqrt(1 + links.sum(axis=1, keepdims=True))

    subjects, objects = np.divmod(pairs, log.entities)
    common = slots.totals(np.bincount(known.triples.relation, known.slower, log.relations)).astype(np.float32) + 1
    habits = _habits(known, known.triples.subject, subjects, slot, slots.groups, log.entities)
    habits *= _habits(known, known.triples.object, objects, slot, slots.groups, log.entities)
    habits *= common.sum() / common
    habits *= (pair_rate / np.maximum(habits.sum(axis=1), 1)).astype(np.float32)[:, None]

    scores = (config.rule_weight * by_rule + config.habit_weight * habits).ravel()
    best = largest(scores, config.other_events)
    row, column = np.divmod(best, slots.groups)
    keys = finest.keys(Triples(subjects[row], transitions.relations[column], objects[row]))
    return keys[keys != NONE], scores[best][keys != NONE]


def _likely_pairs(past: Past, known: _Known, pair_keys: list[Array], weight: Array, count: int) -> tuple[Array, Array]:
    """Sorted pair keys, with a rough rate for each."""
    met, row = np.unique(np.concatenate(pair_keys), return_inverse=True)
    rate = np.bincount(row, np.tile(weight, len(pair_keys)))
    entities = past.log.entities

    as_subject, as_object = (np.bincount(end, known.slow, entities) for end in known.triples[::2])
    hubs = largest(as_subject + as_object, past.config.hubs)
    by_chance = np.outer(as_subject[hubs], as_object[hubs]) / (known.slow.sum() + 1)
    strength = (_path_strengths(known, hubs, entities) + by_chance) * (by_chance > 0)
    np.fill_diagonal(strength, 0)
    strong = largest(strength.ravel(), 2 * count // past.config.pairs_per_new_pair)
    hub_pairs = hubs[strong // len(hubs)] * entities + hubs[strong % len(hubs)]
    new_rate = strength.ravel()[strong] * (places(met, hub_pairs) == NONE)
    new_count = count // past.config.pairs_per_new_pair
    new, old = largest(new_rate, new_count), largest(rate, count - new_count)

    pairs = np.concatenate([met[old], hub_pairs[new]])
    rates = np.concatenate([rate[old], new_rate[new]])
    order = np.argsort(pairs)
    return pairs[order], rates[order]


def _path_strengths(known: _Known, hubs: Array, entities: int) -> Array:
    """(hubs, hubs): how strongly each two are joined through a third."""
    hub_of, size = np.full(entities, len(hubs)), len(hubs) + 1  # the last stands for all others
    hub_of[hubs] = np.arange(len(hubs))
    cells = hub_of[known.triples.subject] * size + hub_of[known.triples.object]
    direct = np.bincount(cells, known.slow, size * size).reshape(size, size)[:-1, :-1].astype(np.float32)
    direct = direct + direct.T
    strengths: Array = (direct / (direct.sum(axis=0) + 1)) @ direct
    return strengths


def _habits(known: _Known, ends: Array, wanted_ends: Array, slot: Array, slots: int, entities: int) -> Array:
    """(wanted_ends, slots): each relation's share of an entity's events at that end."""
    wanted = distinct(wanted_ends)
    row_of = np.full(entities, NONE)
    row_of[wanted] = np.arange(len(wanted))
    cells = np.where((row_of[ends] != NONE) & (slot != NONE), row_of[ends] * slots + slot, NONE)
    counts = sums_by(cells, known.slower[None], len(wanted) * slots).reshape(-1, slots)
    shares: Array = (counts / (counts.sum(axis=1, keepdims=True) + 1))[row_of[wanted_ends]]
    return shares
