"""The hazard, count and amount of any cells in a window, from the models of the levels that they belong to.

A group adds up its members at its own level. No cell gets less than a likely single event in it, and none gets more
than a wider cell does. So across all questions, a wider group never has a lower chance or count.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places
from ..base.cores import spread
from ..data.fields import FIELDS
from ..data.log import Triples
from .candidates import find_candidates
from .cells import Cells
from .config import OutlookConfig
from .groups import countries_of
from .model import Model, Rates, Readings
from .new_cells import NewCells
from .partition import Level, Partition, levels_within
from .past import Past
from .ranges import Spreads, chance_of
from .scales import Scale
from .shifts import following_shifts
from .signals import RELATED, Context
from .transitions import Transitions

Fitted = tuple[Model, Transitions | None]
_CELLS_AT_ONCE = 2**14  # which bounds memory


class Figures(NamedTuple):
    """By cell, for one window."""

    hazard: Array
    expected: Array
    gross: Array  # the amount without its signs
    net: Array

    @classmethod
    def zeros(cls, size: int) -> "Figures":
        return cls._make(np.zeros(size) for _ in cls._fields)

    def take(self, rows: Array) -> "Figures":
        return Figures._make(column[rows] for column in self)

    @property
    def chance(self) -> Array:
        return np.minimum(chance_of(self.hazard), self.expected)

    def bounded(self, other: "Figures", bound: Callable[[Array, Array], Array]) -> "Figures":
        """The amounts move with the count."""
        count = bound(self.expected, other.expected)
        change = count / np.maximum(self.expected, 1e-30)
        gross = np.where(self.expected > 0, self.gross * change, other.gross * (count > 0))
        net = np.where(self.expected > 0, self.net * change, other.net * (count > 0))
        return Figures(bound(self.hazard, other.hazard), count, gross, net)


class _Rated(NamedTuple):
    cells: Cells
    rates: Rates
    signs: Array  # the net amount, over the gross


class _Members(NamedTuple):
    """Those of some events or narrower cells that lie in the cells asked about."""

    rows: Array  # among all of them
    cell: Array  # which holds it

    @classmethod
    def of(cls, partition: Partition, keys: Array, triples: Triples) -> "_Members":
        cell = places(keys, partition.keys(triples))
        rows = np.flatnonzero(cell != NONE)
        return cls(rows, cell[rows])


class Predictor:
    """One window, from `start` to `stop` on the log's grid."""

    def __init__(self, past: Past, fitted: Callable[[Level], Fitted | None], start: float, stop: float) -> None:
        self.past, self._fitted, self._window = past, fitted, (start, stop)
        self.finest = past.ledger.finest
        self._known: dict[Level, tuple[Array, Figures]] = {}  # which of a level's cells are done, and their figures
        self.known_cells = cache(lambda level: self._triples_of(level, past.ledger.series(level).keys))
        self._new_cells = cache(lambda level: NewCells(past, level, self.known_cells, start, stop))

    @cached_property
    def likely_keys(self) -> Array:
        """Of the single events that are worth a close look."""
        fitted = self._fitted(self.finest)
        self.past.tally_all_levels()
        return find_candidates(self.past, fitted and fitted[1]).keys

    @cached_property
    def likely_events(self) -> Triples:
        return self._triples_of(self.finest, self.likely_keys)

    def _triples_of(self, level: Level, keys: Array) -> Triples:
        """A field that never varies has its one name."""
        triples = self.past.ledger.series(level).partition.groups_of(keys)
        first = self.past.log.triples.take(slice(1))
        return Triples._make(
            own if name in self.finest else own + constant
            for name, own, constant in zip(FIELDS, triples, first, strict=True)
        )

    def level_of(self, partition: Partition) -> Level:
        return tuple(name for name in partition.level if name in self.finest)

    def for_window(self, start: float, stop: float) -> "Predictor":
        """For a part of this window, at little cost."""
        other = Predictor(self.past, self._fitted, start, stop)
        other.likely_keys, other._likely_rates = self.likely_keys, self._likely_rates
        return other

    def spreads(self, level: Level) -> Spreads:
        """For a window of this length, with no axis of horizons."""
        fitted, edges = self._fitted(level), self.past.scales.edges
        spreads = fitted[0].spreads if fitted else Spreads.usual(len(edges) - 1)
        return spreads.at(self._window[1] - self._window[0], edges)

    def figures(self, partition: Partition, keys: Array) -> Figures:
        """For the sorted and distinct `keys`."""
        level = self.level_of(partition)
        own, is_final = self._added_up(partition, keys, level)
        if len(rows := np.flatnonzero(~is_final)):
            bound = self._within_wider if partition.involved is None else self._between_sides
            for column, values in zip(own, bound(own.take(rows), partition, keys[rows], level), strict=True):
                column[rows] = values
        return own

    def _within_wider(self, found: Figures, partition: Partition, keys: Array, level: Level) -> Figures:
        for wider_level in levels_within(level)[1:]:
            wider, wider_keys = partition.widened(wider_level, keys)
            wider_keys, place = np.unique(wider_keys, return_inverse=True)
            found = found.bounded(self._added_up(wider, wider_keys, wider_level)[0].take(place), np.minimum)
        return found

    def _between_sides(self, found: Figures, partition: Partition, keys: Array, level: Level) -> Figures:
        """Events that involve some entities: no fewer than with those at one end, and no more than with any."""
        assert partition.involved is not None
        subject, relation, object_ = partition.groupings
        for ends in ((subject.only(partition.involved), object_), (subject, object_.only(partition.involved))):
            found = found.bounded(self.figures(Partition(ends[0], relation, ends[1]), keys), np.maximum)
        if "relation" in level:
            wider, wider_keys = partition.widened(("subject", "object"), keys)
            wider_keys, place = np.unique(wider_keys, return_inverse=True)
            found = found.bounded(self.figures(wider, wider_keys).take(place), np.minimum)
        return found.bounded(self.figures(Partition(subject, relation, object_), keys), np.minimum)

    def calendar_effect(self, partition: Partition, keys: Array, earlier: list[tuple[float, float]]) -> Array:
        """How many times as much the window is worth to each cell as the `earlier` ones were on average."""
        level = self.level_of(partition)
        members = _Members.of(partition, keys, self.known_cells(level))
        cells = self._cells(level, self.past.tallies(level).series.keys[members.rows])
        weight = cells.own.counts[Scale.SLOWER] + 1e-9
        now, *before = (
            np.bincount(members.cell, weight * cells.within(*window).sum(axis=1), len(keys))
            + 1e-12 * self.past.calendar.exposure_between(*window, reported=False)
            for window in (self._window, *earlier)
        )
        return np.asarray(now / np.maximum(np.mean(before, axis=0), 1e-300))

    def raised_by_others(self, partition: Partition, keys: Array) -> Array:
        """How much of each cell's count is owed to other events of its likely members' entities."""
        members = _Members.of(partition, keys, self.likely_events)
        alone = self._in_window(self._rated(self.finest, self.likely_keys[members.rows], RELATED))
        raised = np.maximum(self._likely.expected[members.rows] - alone.expected, 0)
        return np.bincount(members.cell, raised, len(keys))

    @cached_property
    def _likely_rates(self) -> list[_Rated]:
        """Of all at once, so that no question can change their rounding."""
        return self._rated(self.finest, self.likely_keys)

    @cached_property
    def _likely(self) -> Figures:
        return self._in_window(self._likely_rates)

    def _added_up(self, partition: Partition, keys: Array, level: Level) -> tuple[Figures, Array]:
        """Each cell from its members at `level`, and whether that is final, as it is for a likely single event."""
        size = _possible_members(partition, keys, level)
        likely = _Members.of(partition, keys, self.likely_events)
        is_final = (size == 1) & (np.bincount(likely.cell, minlength=len(keys)) > 0) & (level == self.finest)
        if is_final.all():
            return self._likely.take(likely.rows[np.argsort(likely.cell)]), is_final

        known = _Members.of(partition, keys, self.known_cells(level))
        cell, members = self._figures_of_members(level, known, likely)
        sums = Figures._make(np.bincount(cell, column, len(keys)) for column in members)
        is_whole = (size == 1) & (np.bincount(cell, minlength=len(keys)) > 0)  # it has no room for a new member
        new = np.zeros(len(keys))
        if not is_whole.all():
            nearby, anywhere = self._new_cells(level).within(partition, keys)
            new = nearby * (1 - 1 / np.maximum(size, 1)) + anywhere * ~is_whole

        strongest = np.zeros(len(keys))
        np.maximum.at(strongest, cell, members.hazard)
        hazard = _hazard_of_group(strongest, sums.hazard, new, self.past.config)
        # A new member's events have the size of the group's, drawn toward the whole log's.
        usual_gross, usual_net = self._usual_amounts
        gross = sums.gross + new * (sums.gross + usual_gross) / (sums.expected + 1)
        net = sums.net + new * (sums.net + usual_net) / (sums.expected + 1)
        return Figures(hazard, sums.expected + new, gross, net), is_final

    def _figures_of_members(self, level: Level, known: _Members, likely: _Members) -> tuple[Array, Figures]:
        """For each member that is known or holds a likely event: the cell that it is in, and its figures."""
        series = self.past.tallies(level).series
        holders = series.partition.keys(self.likely_events.take(likely.rows))
        members = distinct(np.concatenate([series.keys[known.rows], holders]))
        known_at, holder_at = members.searchsorted(series.keys[known.rows]), members.searchsorted(holders)
        cell = np.zeros(len(members), np.int64)
        cell[known_at], cell[holder_at] = known.cell, likely.cell

        floors, own = Figures.zeros(len(members)), Figures.zeros(len(members))
        for floor, values in zip(floors, self._likely.take(likely.rows), strict=True):
            (np.add if floor is floors.net else np.maximum).at(floor, holder_at, values)
        is_wanted = (floors.expected[known_at] == 0) | (level != self.finest)  # a likely event is not rated twice
        for column, values in zip(own, self._of_known(level, known.rows[is_wanted]), strict=True):
            column[known_at[is_wanted]] = values
        return cell, own.bounded(floors, np.maximum)

    @cached_property
    def _usual_amounts(self) -> tuple[float, float]:
        """Of one event of the whole log: without its sign, and with it."""
        if self.past.log.amount is None:
            return 0, 0
        whole = self.past.whole()
        events = whole.counts[Scale.SLOWEST, 0]
        return whole.gross[-1, 0] / events, whole.net[-1, 0] / events

    def _of_known(self, level: Level, cells: Array) -> Figures:
        keys = self.past.tallies(level).series.keys
        done, figures = self._known.setdefault(level, (np.zeros(len(keys), np.bool_), Figures.zeros(len(keys))))
        if len(wanted := cells[~done[cells]]):
            for column, values in zip(figures, self._in_window(self._rated(level, keys[wanted])), strict=True):
                column[wanted] = values
            done[wanted] = True
        return figures.take(cells)

    def _cells(self, level: Level, keys: Array) -> Cells:
        fitted = self._fitted(level)
        return Cells(self.past, level, keys, fitted[0].shrinkages if fitted else {})

    def _rated(self, level: Level, keys: Array, without: tuple[str, ...] = ()) -> list[_Rated]:
        past, fitted, whole = self.past, self._fitted(level), self.past.whole()
        context = Context(fitted[1], self._countries) if fitted and fitted[1] else None

        def rate(start: int) -> _Rated:
            cells = self._cells(level, keys[start : start + _CELLS_AT_ONCE])
            readings = Readings.of(cells, context, (*past.config.without, *without))
            model = fitted[0] if fitted else Model.unlearned(readings)
            rates = following_shifts(cells, model(readings, past.config, past.scales.unit), model.spreads)
            signs = np.zeros(len(cells))
            if rates.amounts is not None:  # a trace of the whole log's settles those of a cell that has had none
                trace = 1e-3 / whole.counts[Scale.SLOWEST]
                gross = cells.own.gross[-1] + trace * whole.gross[-1] + 1e-30
                signs = (cells.own.net[0] + trace * whole.net[0]) / gross
            return _Rated(cells, rates, signs)

        # The first part brings all that is read of the past up to date, so the others can run side by side.
        starts = range(0, len(keys), _CELLS_AT_ONCE)
        return [*map(rate, starts[:1]), *spread(rate, starts[1:])]

    def _in_window(self, rated: Iterable[_Rated]) -> Figures:
        parts = [Figures.zeros(0)]
        for cells, rates, signs in rated:
            exposure = cells.within(*self._window)
            hazard, count, gross = (
                np.zeros(len(cells)) if rate is None else (rate * exposure).sum(axis=1) for rate in rates
            )
            parts.append(Figures(hazard, count, gross, gross * signs))
        return Figures._make(map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _countries(self) -> Array:
        return countries_of(self.past.log)


def _possible_members(partition: Partition, keys: Array, level: Level) -> Array:
    """How many cells of `level` each of these could hold."""
    weights = [
        np.ones(len(own.group_of)) if name in level else None
        for name, own in zip(FIELDS, partition.groupings, strict=True)
    ]
    if not {"subject", "object"} <= set(level):  # then who is involved tells none of them apart
        partition = Partition(*partition.groupings)
    return partition.products(keys, weights)


def _hazard_of_group(strongest: Array, summed: Array, new: Array, config: OutlookConfig) -> Array:
    """Events come in bursts, so further members add less to the strongest one's hazard than independent ones would."""
    others = np.maximum(summed - strongest, 0) + config.new_hazard * new
    damped = config.group_scale * np.log1p(others / config.group_scale)
    return np.asarray(strongest + np.maximum(damped, config.least_group_hazard * others))
