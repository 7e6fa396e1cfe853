"""What the outlook's networks are told. To add a signal, write a function here and give it a row in the table below.

A function returns numbers of 0 or more, with the cells along its last axis. The networks read their logarithms.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, chunks, ranges_of, starts_of_runs
from ..data.links import SIDES, link_of
from ..learning.signal_table import Signal, SignalTable
from .cells import Cells
from .partition import levels_within, mirrored
from .scales import Scale
from .tallies import Tally
from .transitions import LATER, SOON, Transitions

# Each rule signal reads the pair's events at a half-life, through one of the tables.
_RULE_READINGS = ((Scale.FASTEST, SOON), (Scale.MIDDLE, SOON), (Scale.SLOWER, LATER))
_WIDER_COUNTS = [Scale.FASTEST, Scale.FAST, Scale.SLOW, Scale.SLOWEST]
_WIDER_BURSTS = [Scale.MIDDLE, Scale.SLOWER]
_CAUSES_AT_ONCE = 2**22  # which bounds memory
_ABOUT_ZERO = np.float32(0.02)  # added to a signal before its logarithm is taken
_NO_SIGNAL = np.zeros(0)


class Context(NamedTuple):
    """What signals may read beside the past. Only single events between two entities have it."""

    transitions: Transitions
    country_of: Array


def own_counts(cells: Cells, context: Context | None) -> Array:
    return np.vstack([cells.own.counts, cells.own.novelty])


def own_bursts(cells: Cells, context: Context | None) -> Array:
    return np.vstack([cells.own.bursts, cells.own.days])


def ages(cells: Cells, context: Context | None) -> Array:
    half_lives, own = cells.past.scales.half_lives, cells.own
    tenure = np.where(own.is_known, own.age, 0) / half_lives[Scale.MIDDLE]
    return np.array([half_lives[Scale.SLOW] / (own.idle + half_lives[Scale.INSTANT]), tenure])


def amounts(cells: Cells, context: Context | None) -> Array:
    if cells.past.log.amount is None:
        return _NO_SIGNAL
    whole = cells.past.whole()
    return np.asarray(cells.own.gross * whole.counts[Scale.SLOWEST] / (whole.gross[-1] + 1e-9))


def wider_cells(cells: Cells, context: Context | None) -> Array:
    return np.array([_in_brief(cells.wider(level)) for level in levels_within(cells.level)[1:-1]])


def swapped_cells(cells: Cells, context: Context | None) -> Array:
    levels = [mirrored(level) for level in levels_within(cells.level) if {"subject", "object"} & set(level)]
    return np.array([_in_brief(cells.wider(level, swapped=True)) for level in levels if cells.past.ledger.is_two_way])


def rule_mass(cells: Cells, context: Context | None) -> Array:
    if context is None:
        return _NO_SIGNAL
    transitions, series, log = context.transitions, cells.tallies.series, cells.past.log
    partition = series.partition
    slot_of = transitions.slots(log.relations).group_of
    effect = slot_of[cells.triples.relation]
    mass = np.zeros((len(_RULE_READINGS), len(cells)), np.float32)
    is_first = starts_of_runs(partition.pair_of(cells.keys))
    pair_of, pairs = np.cumsum(is_first) - 1, cells.triples.take(is_first)
    for side, triples in zip(SIDES, (pairs, pairs.reversed()), strict=True):
        # A pair's events lie side by side.
        first = partition.pair_keys(triples) * partition.relation.groups
        starts, stops = (series.keys.searchsorted(key) for key in (first, first + partition.relation.groups))
        causes = ranges_of(starts, stops - starts)
        slot = slot_of[series.keys[causes] % partition.relation.groups]
        weights = cells.tallies.counts(causes, [scale for scale, _ in _RULE_READINGS]) * (slot != NONE)
        table_rows = link_of(np.maximum(slot, 0), side) * len(transitions.relations)
        begins = (np.cumsum(stops - starts) - (stops - starts))[pair_of]
        sizes = (stops - starts)[pair_of] * (effect != NONE)
        for some in chunks(sizes, _CAUSES_AT_ONCE):
            if len(some := some[sizes[some] > 0]):
                cause = ranges_of(begins[some], sizes[some])
                entry = table_rows[cause] + effect[some].repeat(sizes[some])
                firsts = np.cumsum(sizes[some]) - sizes[some]
                for row, (_, table) in enumerate(_RULE_READINGS):
                    mass[row, some] += np.add.reduceat(
                        weights[row][cause] * transitions.tables[table].ravel()[entry], firsts
                    )
    return mass


def recurrence(cells: Cells, context: Context | None) -> Array:
    if context is None:
        return _NO_SIGNAL
    slot = context.transitions.slots(cells.past.log.relations).group_of[cells.triples.relation]
    tables = context.transitions.tables[[SOON, LATER]]
    return np.array([[table[link_of(slot, side), slot] * (slot != NONE) for side in SIDES] for table in tables])


def likeness(cells: Cells, context: Context | None) -> Array:
    if context is None:
        return _NO_SIGNAL
    subject, _, object_ = cells.triples
    return np.array([context.country_of[subject] == context.country_of[object_], subject == object_])


@frozen
class OutlookSignal(Signal):
    measure: Callable[[Cells, Context | None], Array]


def _row(measure: Callable[[Cells, Context | None], Array], group: str, meaning: str) -> OutlookSignal:
    return OutlookSignal(measure.__name__, group, meaning, measure)


CELL_SIGNALS = SignalTable(
    _row(own_counts, "own", "Its events, faded at seven half-lives, and those that were new at two."),
    _row(own_bursts, "bursts", "The same where a burst counts once, and its days with any event."),
    _row(ages, "ages", "How fresh its latest event is, and how long ago its first was."),
    _row(amounts, "amounts", "Its amounts, at three half-lives."),
    _row(wider_cells, "wider", "A short form of its counts, for each cell that pools some of its fields."),
    _row(swapped_cells, "swapped", "The same with subject and object swapped, where entities have both roles."),
    _row(rule_mass, "rules", "For a single event: how strongly its pair's earlier events point at its relation."),
    _row(recurrence, "rules", "For a single event: how often its relation comes again, in each direction."),
    _row(likeness, "names", "For a single event: whether both names have one country in brackets, or are the same."),
)
RELATED = ("swapped_cells", "rule_mass")  # the signals that other events of the same entities raise


def network_inputs(cells: Cells, context: Context | None, without: Collection[str]) -> Array:
    """(numbers, cells)."""
    parts = []
    for signal in CELL_SIGNALS:
        values = signal.measure(cells, context)
        if values.size:
            parts.append(values.reshape(-1, len(cells)) * ({signal.name, signal.group}.isdisjoint(without)))
    inputs = np.vstack(parts, dtype=np.float32)
    inputs += _ABOUT_ZERO
    return np.log(inputs, out=inputs)


def _in_brief(tally: Tally) -> Array:
    return np.vstack([tally.counts[_WIDER_COUNTS], tally.bursts[_WIDER_BURSTS], tally.novelty[-1:]])
