"""The single events that are worth a closer look: past ones, those that rules point at, and likely new pairs."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, largest, places, sums_by
from ..data.links import SIDES, link_of
from ..data.log import Triples
from .config import OutlookConfig
from .signals import Context
from .transitions import LATER, Transitions

_FAST, _MIDDLE, _SLOW, _SLOWER = 3, 10, 30, 100  # half-lives, in days
_RULE_WEIGHT, _HABIT_WEIGHT = 0.3, 0.1  # in the choice, against an event's own past
_MAX_SEARCHED = 2**20  # pairs times relations
_PAIRS_PER_NEW_PAIR = 4
_HUBS = 512  # the busiest entities, among which paths are followed


class Candidates(NamedTuple):
    keys: Array  # sorted
    guess: Array  # a rough rate, which chose them


class _Known(NamedTuple):
    """The distinct events so far."""

    triples: Triples
    middle: Array  # their counts at that half-life, like the next two
    slow: Array
    slower: Array


def find_candidates(context: Context, config: OutlookConfig) -> Candidates:
    """Without rules, there are only past cells: all of one field, or the most active of more."""
    panel = context.panels.of(context.level)
    cells = np.flatnonzero(panel.born[:-1] < context.origin)
    keys = panel.keys[cells]
    fast, slow, slower = (context.faded(half_life)[cells] for half_life in (_FAST, _SLOW, _SLOWER))
    rate = (fast / _FAST + slow / _SLOW + slower / _SLOWER) * _SLOW / 3 + 1e-30
    active = largest(rate, config.past_events if len(context.level) > 1 else len(rate))
    if context.transitions is None or not len(cells):
        return Candidates(keys[active], rate[active])
    known = _Known(panel.partition.groups_of(keys), context.faded(_MIDDLE)[cells], slow, slower)
    other_keys, other_guess = _other_events(context, known, context.transitions, config)
    keys, row = np.unique(np.concatenate([keys[active], other_keys]), return_inverse=True)
    return Candidates(keys, np.bincount(row, np.concatenate([rate[active], other_guess])))


def _other_events(
    context: Context, known: _Known, transitions: Transitions, config: OutlookConfig
) -> tuple[Array, Array]:
    """The likeliest relations of the likeliest pairs."""
    log, finest = context.panels.log, context.panels.of(context.level).partition
    slots = transitions.slots(log.relations)
    weight = known.middle + known.slower / 4
    slot = slots.group_of[known.triples.relation]
    # Where subjects and objects are different kinds of thing, no event goes the other way.
    views = [known.triples, known.triples.reversed()][: 1 + context.panels.is_two_way]
    pair_keys = [finest.pair_keys(triples) for triples in views]
    count = min(config.max_pairs, _MAX_SEARCHED // slots.groups)
    pairs, pair_rate = _likely_pairs(log.entities, known, pair_keys, weight, count)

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

    scores = (_RULE_WEIGHT * by_rule + _HABIT_WEIGHT * habits).ravel()
    best = largest(scores, config.other_events)
    row, column = np.divmod(best, slots.groups)
    keys = finest.keys(Triples(subjects[row], transitions.relations[column], objects[row]))
    return keys[keys != NONE], scores[best][keys != NONE]


def _likely_pairs(
    entities: int, known: _Known, pair_keys: list[Array], weight: Array, count: int
) -> tuple[Array, Array]:
    """Sorted pair keys, with a rough rate for each."""
    met, row = np.unique(np.concatenate(pair_keys), return_inverse=True)
    rate = np.bincount(row, np.tile(weight, len(pair_keys)))

    as_subject, as_object = (np.bincount(end, known.slow, entities) for end in known.triples[::2])
    hubs = largest(as_subject + as_object, _HUBS)
    by_chance = np.outer(as_subject[hubs], as_object[hubs]) / (known.slow.sum() + 1)
    strength = (_path_strengths(known, hubs, entities) + by_chance) * (by_chance > 0)
    np.fill_diagonal(strength, 0)
    strong = largest(strength.ravel(), 2 * count // _PAIRS_PER_NEW_PAIR)
    hub_pairs = hubs[strong // len(hubs)] * entities + hubs[strong % len(hubs)]
    new_rate = strength.ravel()[strong] * (places(met, hub_pairs) == NONE)
    new_count = count // _PAIRS_PER_NEW_PAIR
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
