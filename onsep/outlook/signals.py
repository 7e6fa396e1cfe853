"""What the outlook's networks are told. To add a signal, write a function here and give it a row in a table below.

A function returns numbers of 0 or more, with the cells along its last axis. The networks read their logarithms.
"""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, chunks, distinct, places, ranges_of, starts_of_runs, sums_at, sums_by
from ..data.links import SIDES, link_of
from ..data.log import Triples
from ..learning.signal_table import Signal, SignalTable
from .partition import Grouping, Partition
from .past import COUNT_ROWS, HALF_LIVES, Past, Scale
from .transitions import LATER, SOON, Transitions

# Each rule signal reads the pair's events at a half-life, through one of the tables.
_RULE_READINGS = ((Scale.FASTEST, SOON), (Scale.MIDDLE, SOON), (Scale.SLOWER, LATER))
_ENTITY_ROWS = [Scale.FASTEST, Scale.FAST, Scale.MIDDLE, Scale.SLOWER, Scale.SLOWEST, Scale.DISTINCT]
_HABIT_ROWS = [Scale.FAST, Scale.SLOW, Scale.SLOWEST, Scale.DISTINCT]
_SHARE_ROWS = [Scale.FAST, Scale.SLOWEST]
_BLOCK_ROWS = HALF_LIVES + 1
_ENDS = len(SIDES)
_CAUSES_AT_ONCE = 2**22  # which bounds memory
_ABOUT_ZERO = np.float32(0.02)  # added to a signal before its logarithm is taken


class Cells:
    """Some cells of a partition, at an origin. Their `keys` are sorted and distinct."""

    def __init__(self, past: Past, transitions: Transitions, partition: Partition, keys: Array) -> None:
        self.past, self.transitions, self.partition, self.keys = past, transitions, partition, keys

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def groups(self) -> Triples:
        """Each cell's group of subjects, of relations and of objects."""
        return self.partition.groups_of(self.keys)

    @cached_property
    def cell_of(self) -> Array:
        """For each of `past.triples`, its cell among these, or NONE."""
        return places(self.keys, self.partition.keys(self.past.triples))

    @cached_property
    def cell_of_event(self) -> Array:
        """The same for each event of `past.log`."""
        return self.cell_of.take(self.past.triple_of)

    @cached_property
    def pair_of_cell(self) -> Array:
        """Cells that differ only in their relations share a pair. The pairs are numbered from 0."""
        return np.asarray(np.cumsum(starts_of_runs(self.partition.pair_of(self.keys))) - 1)

    @cached_property
    def pairs_of(self) -> list[Array]:
        """For each of `past.triples`, its pair among these, or NONE. Then the same with its ends swapped."""
        pairs, triples = distinct(self.partition.pair_of(self.keys)), self.past.triples
        return [places(pairs, self.partition.pair_keys(each)) for each in (triples, triples.reversed())]


class SingleEvents(Cells):
    """Cells of one event each, so that their `groups` are entities and relations."""

    def __init__(self, past: Past, transitions: Transitions, keys: Array, country_of: Array) -> None:
        super().__init__(past, transitions, past.finest, keys)
        self.country_of = country_of

    @property
    def ends(self) -> tuple[Array, Array]:
        return self.groups.subject, self.groups.object


def own_counts(cells: Cells) -> Array:
    return _decayed_counts(cells, cells.cell_of)


def own_blocks(cells: Cells) -> Array:
    return _block_counts(cells.past, [cells.cell_of_event], len(cells))


def reverse_counts(cells: Cells) -> Array:
    return _decayed_counts(cells, places(cells.keys, cells.partition.keys(cells.past.triples.reversed())))


def pair_counts(cells: Cells) -> Array:
    return np.array([_decayed_counts(cells, pair_of)[:, cells.pair_of_cell] for pair_of in cells.pairs_of])


def pair_blocks(cells: Cells) -> Array:
    pairs_of_events = [pair_of[cells.past.triple_of] for pair_of in cells.pairs_of]
    return _block_counts(cells.past, pairs_of_events, len(cells))[:, cells.pair_of_cell]


def rule_mass(cells: Cells) -> Array:
    past, transitions, pair_of_cell = cells.past, cells.transitions, cells.pair_of_cell
    slot = transitions.slots(past.log.relations).group_of[past.triples.relation]
    links = transitions.tables.shape[1]
    effects, effect_of_cell = np.unique(cells.groups.relation, return_inverse=True)
    members = cells.partition.relation.group_of[transitions.relations, None] == effects
    tables = transitions.tables @ members.astype(np.float32)

    # A cause is a pair with one of its links. They are sorted, so a pair's causes lie side by side.
    used = [np.flatnonzero((pair_of != NONE) & (slot != NONE)) for pair_of in cells.pairs_of]
    by_side = [cells.pairs_of[side][used[side]] * links + link_of(slot[used[side]], side) for side in SIDES]
    causes, cause_of = np.unique(np.concatenate(by_side), return_inverse=True)
    half_lives = [half_life for half_life, _ in _RULE_READINGS]
    weights = sums_by(cause_of, past.counts[half_lives].take(np.concatenate(used), axis=1), len(causes))
    starts = causes.searchsorted(pair_of_cell * links)
    sizes = causes.searchsorted((pair_of_cell + 1) * links) - starts
    table_rows = causes % links * len(effects)

    mass = np.zeros((len(_RULE_READINGS), len(cells)), np.float32)
    for some in chunks(sizes, _CAUSES_AT_ONCE):
        if not len(some := some[sizes[some] > 0]):
            continue
        cause = ranges_of(starts[some], sizes[some])
        entry = table_rows[cause] + effect_of_cell[some].repeat(sizes[some])
        firsts = np.cumsum(sizes[some]) - sizes[some]
        for row, (_, table) in enumerate(_RULE_READINGS):
            mass[row, some] = np.add.reduceat(weights[row][cause] * tables[table].ravel()[entry], firsts)
    return mass


def by_chance(cells: Cells) -> Array:
    past, partition = cells.past, cells.partition
    everyone = np.ones(past.log.entities, np.bool_)
    # The cells' pairs, as products of subjects and objects that do not overlap.
    parts = [(everyone, everyone)]
    if partition.involved is not None:
        parts = [(partition.involved, everyone), (~partition.involved, partition.involved)]
    total, signals = past.counts[Scale.SLOWER].sum() + 1, np.zeros((5, len(cells)))
    for subjects, objects in parts:
        doers = _end(cells, partition.subject.only(subjects), "subject", past.as_subject)
        getters = _end(cells, partition.object.only(objects), "object", past.as_object)
        products = [own * other for other in (getters.events, getters.by_relation) for own in doers[:2]]
        signals += [*(product / total for product in products), doers.active * getters.active]
    return signals


def relation_share(cells: Cells) -> Array:
    past, grouping = cells.past, cells.partition.relation
    shares = [grouping.totals(past.by_relation[row]) / (past.counts[row].sum() + 1) for row in _SHARE_ROWS]
    return np.array(shares)[:, cells.groups.relation]


def activity(events: SingleEvents) -> Array:
    roles = events.past.as_subject, events.past.as_object
    return np.array([[role[_ENTITY_ROWS][:, end] for end in events.ends] for role in roles])


def habits(events: SingleEvents) -> Array:
    known, relations, counts = events.past.triples, events.past.log.relations, events.past.counts[_HABIT_ROWS]
    wanted = np.concatenate([end * relations + events.groups.relation for end in events.ends])
    by_role = [sums_at(role * relations + known.relation, counts, wanted) for role in (known.subject, known.object)]
    return np.array([np.hsplit(sums, _ENDS) for sums in by_role])


def recurrence(events: SingleEvents) -> Array:
    slot = events.transitions.slots(events.past.log.relations).group_of[events.groups.relation]
    tables = events.transitions.tables[[SOON, LATER]]
    return np.array([[table[link_of(slot, side), slot] * (slot != NONE) for side in SIDES] for table in tables])


def same_country(events: SingleEvents) -> Array:
    return np.asarray(events.country_of[events.groups.subject] == events.country_of[events.groups.object])


def is_self(events: SingleEvents) -> Array:
    return np.asarray(events.groups.subject == events.groups.object)


@frozen
class OutlookSignal(Signal):
    measure: Callable[[Any], Array]


def _row(measure: Callable[[Any], Array], group: str, meaning: str, *shape: int) -> OutlookSignal:
    return OutlookSignal(measure.__name__, group, meaning, measure, shape=shape)


# None of these may fall when a cell takes in more events. A monotone network then never gives a group a lower chance
# than a part of it.
CELL_SIGNALS = SignalTable(
    _row(own_counts, "own", "Its events, decayed at six half-lives, and the number of distinct ones.", COUNT_ROWS),
    _row(own_blocks, "blocks", "The same, where a burst counts once. Then 1 / the latest event's age.", _BLOCK_ROWS),
    _row(reverse_counts, "reverse", "The counts of its events with subject and object swapped.", COUNT_ROWS),
    _row(pair_counts, "pair", "The counts of its pairs by any relation, in each direction.", _ENDS, COUNT_ROWS),
    _row(pair_blocks, "blocks", "Those events in both directions, where a burst counts once.", _BLOCK_ROWS),
    _row(rule_mass, "rules", "How strongly its pairs' earlier events point at its relations.", len(_RULE_READINGS)),
    _row(by_chance, "chance", "What it would get if its subjects and objects met at random.", 5),
    _row(relation_share, "chance", "Its relations' share of all events, lately and in all.", len(_SHARE_ROWS)),
)
EVENT_SIGNALS = SignalTable(
    *CELL_SIGNALS,
    _row(activity, "activity", "As a subject and as an object, each end's events.", _ENDS, _ENDS, len(_ENTITY_ROWS)),
    _row(habits, "habits", "Those of them that have this relation.", _ENDS, _ENDS, len(_HABIT_ROWS)),
    _row(recurrence, "recurrence", "How often this relation comes again, soon and later, in each direction.", 2, _ENDS),
    _row(same_country, "names", "1 if both names have the same country in brackets."),
    _row(is_self, "names", "1 if the subject is the object."),
)


def measure(cells: Cells) -> dict[str, Array]:
    """Each signal by its name, as (its numbers, cells)."""
    return {signal.name: signal.measure(cells).reshape(signal.width, len(cells)) for signal in _table_for(cells)}


def network_inputs(cells: Cells, signals: dict[str, Array], without: Collection[str]) -> Array:
    """(cells, numbers)."""
    values = np.vstack(list(signals.values()), dtype=np.float32)
    values[_table_for(cells).columns_of(without)] = 0
    return np.ascontiguousarray(np.log(values + _ABOUT_ZERO).T)


def _table_for(cells: Cells) -> SignalTable[OutlookSignal]:
    return EVENT_SIGNALS if isinstance(cells, SingleEvents) else CELL_SIGNALS


def _decayed_counts(cells: Cells, row_of_triple: Array) -> Array:
    used = np.flatnonzero(row_of_triple != NONE)
    return sums_by(row_of_triple[used], cells.past.counts.take(used, axis=1), len(cells))


def _block_counts(past: Past, rows_of_events: list[Array], size: int) -> Array:
    """Decayed counts of the blocks of time in which a row had any event. Then its latest event's 1 / age."""
    is_new_time = starts_of_runs(past.log.time)
    ages, step = past.origin - past.log.time[is_new_time], np.cumsum(is_new_time) - 1
    # Rows and steps in one number, since sorting plain numbers is far quicker than finding their order.
    packed = distinct(np.concatenate([(rows << 32 | step)[rows != NONE] for rows in rows_of_events]))
    row, step = packed >> 32, packed & 0xFFFFFFFF
    half_lives, counts = past.scales.half_lives, []
    for half_life in half_lives:
        length = max(half_lives[Scale.FASTEST], half_life / past.config.blocks_per_half_life)
        block = ((ages - 1) / length).astype(np.int32)
        firsts = np.flatnonzero(starts_of_runs(row, block[step]))
        counts.append(np.bincount(row[firsts], np.exp2(-block * length / half_life)[step[firsts]], size))
    latest = np.zeros(size)
    latest[row] = (half_lives[Scale.FASTEST] / ages)[step]  # the last write wins
    return np.array([*counts, latest], np.float32)


class _End(NamedTuple):
    """Of each cell's subjects, or of its objects."""

    events: Array
    by_relation: Array  # their events with the cell's relations
    active: Array  # how many of them have any


def _end(cells: Cells, entities: Grouping, role: str, counts_by_entity: Array) -> _End:
    known, relations, counts = cells.past.triples, cells.partition.relation, counts_by_entity[Scale.SLOWER]
    group, relation = entities.group_of[getattr(known, role)], relations.group_of[known.relation]
    keys = np.where((group != NONE) & (relation != NONE), group * relations.groups + relation, NONE)
    own = getattr(cells.groups, role)
    (by_relation,) = sums_at(keys, cells.past.counts[[Scale.SLOWER]], own * relations.groups + cells.groups.relation)
    return _End(entities.totals(counts)[own], by_relation, entities.totals(counts > 0)[own])
