"""What the network learns to read while it is tuned: the cells around a cell, and the rules.

To add a signal, write a function here and give it a row in the table below. A function returns numbers of 0 or more,
with the cells along its last axis, or none where it does not apply. The network reads their logarithms.
"""

from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
from attrs import frozen

from ..base.arrays import NONE, Array, chunks, ranges_of, starts_of_runs
from ..data.fields import COUNT
from ..data.links import SIDES, link_of
from ..data.log import Triples
from ..learning.signal_table import Signal, SignalTable
from .panel import Panels
from .partition import Level, levels_within, mirrored
from .past import Past
from .transitions import LATER, SOON, Transitions

_AGES = np.array([1, 3, 14, 56, 10**6])  # in days
# Each rule signal reads the pair's events at a half-life in days, through one of the tables.
_RULE_READINGS = ((1, SOON), (6, SOON), (60, LATER))
_CAUSES_AT_ONCE = 2**22  # which bounds memory
_ABOUT_ZERO = np.float32(0.02)  # added to a signal before its logarithm is taken
_NO_SIGNAL = np.zeros(0)


@frozen(eq=False, slots=False)
class Context:
    """A log at an origin. Only single events between two entities have `transitions`."""

    panels: Panels
    level: Level
    origin: int
    transitions: Transitions | None

    def faded(self, half_life: float) -> Array:
        """By cell of the level: its active steps, with a half-life in days."""
        timeline = self.panels.timelines[COUNT]
        return self.panels.of(self.level).weighted(timeline.fading(self.origin, half_life * timeline.day))

    @cached_property
    def causes(self) -> Array:
        return np.array([self.faded(half_life) for half_life, _ in _RULE_READINGS], np.float32)

    def whole(self, measure: str, horizons: int) -> Past:
        """The whole log's past."""
        if (key := (measure, self.origin, horizons)) not in self.panels.wholes:
            panel, timeline = self.panels.of((), measure), self.panels.timelines[measure]
            self.panels.wholes[key] = Past(panel, np.zeros(1, np.int64), timeline, self.origin, horizons)
        whole: Past = self.panels.wholes[key]
        return whole

    def in_brief(self, level: Level, triples: Triples) -> Array:
        """For the cell of that level that holds each event: its counts since five ages, and active steps since two."""
        panel, timeline = self.panels.of(level), self.panels.timelines[COUNT]
        keys, place = np.unique(panel.partition.keys(triples), return_inverse=True)
        steps = np.append(self.origin, timeline.steps_before(self.origin, _AGES * timeline.day))
        rows = panel.rows_from(panel.cells_of(keys), steps)
        counts = panel.running_values[rows]
        return np.vstack([counts[0] - counts[1:], rows[0] - rows[[3, 5]]], dtype=np.float32).take(place, axis=1)


def own_counts(context: Context, triples: Triples) -> Array:
    return context.in_brief(context.level, triples)


def wider_cells(context: Context, triples: Triples) -> Array:
    return np.array([context.in_brief(level, triples) for level in levels_within(context.level)[1:-1]])


def swapped_cells(context: Context, triples: Triples) -> Array:
    levels = [mirrored(level) for level in levels_within(context.level) if {"subject", "object"} & set(level)]
    return np.array([context.in_brief(level, triples.reversed()) for level in levels if context.panels.is_two_way])


def rule_mass(context: Context, triples: Triples) -> Array:
    if (transitions := context.transitions) is None:
        return _NO_SIGNAL
    panel = context.panels.of(context.level)
    partition, relations = panel.partition, panel.partition.relation.groups
    slot_of = transitions.slots(context.panels.log.relations).group_of
    effect = slot_of[triples.relation]
    mass = np.zeros((len(_RULE_READINGS), len(effect)), np.float32)
    is_first = starts_of_runs(partition.pair_keys(triples))
    pair_of, pairs = np.cumsum(is_first) - 1, triples.take(is_first)
    for side, ends in zip(SIDES, (pairs, pairs.reversed()), strict=True):
        # A pair's events lie side by side.
        first = partition.pair_keys(ends) * relations
        starts, stops = (panel.keys.searchsorted(key) for key in (first, first + relations))
        causes = ranges_of(starts, stops - starts)
        slot = slot_of[panel.keys[causes] % relations]
        weights = context.causes[:, causes] * (slot != NONE)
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


def recurrence(context: Context, triples: Triples) -> Array:
    if (transitions := context.transitions) is None:
        return _NO_SIGNAL
    slot = transitions.slots(context.panels.log.relations).group_of[triples.relation]
    tables = transitions.tables[[SOON, LATER]]
    return np.array([[table[link_of(slot, side), slot] * (slot != NONE) for side in SIDES] for table in tables])


def likeness(context: Context, triples: Triples) -> Array:
    if context.transitions is None:
        return _NO_SIGNAL
    country_of = context.panels.countries
    return np.array([country_of[triples.subject] == country_of[triples.object], triples.subject == triples.object])


@frozen
class ContextSignal(Signal):
    measure: Callable[[Context, Triples], Array]


def _row(measure: Callable[[Context, Triples], Array], group: str, meaning: str) -> ContextSignal:
    return ContextSignal(measure.__name__, group, meaning, measure)


SIGNALS = SignalTable(
    _row(own_counts, "counts", "Its events since five ages, and its active steps since two."),
    _row(wider_cells, "wider", "The same for each cell that pools some of its fields."),
    _row(swapped_cells, "swapped", "The same with subject and object swapped, where entities have both roles."),
    _row(rule_mass, "rules", "For a single event: how strongly its pair's earlier events point at its relation."),
    _row(recurrence, "rules", "For a single event: how often its relation comes again, in each direction."),
    _row(likeness, "names", "For a single event: whether both names have one country in brackets, or are the same."),
)
RELATED = ("swapped_cells", "rule_mass")  # the signals that other events of the same entities raise


def signals_of(context: Context, keys: Array, without: Collection[str]) -> Array:
    """(numbers, cells)."""
    triples, parts = context.panels.of(context.level).partition.groups_of(keys), []
    for signal in SIGNALS:
        if (values := signal.measure(context, triples)).size:
            parts.append(values.reshape(-1, len(keys)) * ({signal.name, signal.group}.isdisjoint(without)))
    return np.asarray(np.log(np.vstack(parts, dtype=np.float32) + _ABOUT_ZERO) / 3)
