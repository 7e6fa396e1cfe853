"""Some cells of one level at an origin, with what each has had and what the time ahead is worth to it."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..data.log import Triples
from .partition import Level
from .past import Past
from .rhythms import Evidence
from .tallies import Tally


class Shrinkage(NamedTuple):
    """How a level's cells follow one cycle."""

    strength: float  # the days with events that a cell needs before its own rhythm outweighs its groups'
    grouping: float  # the power to which its groups' rhythm is raised


class Cells:
    def __init__(self, past: Past, level: Level, keys: Array, shrinkages: Mapping[str, Shrinkage]) -> None:
        self.past, self.level, self.keys, self._shrinkages = past, level, keys, shrinkages
        self.tallies = past.tallies(level)
        self._wider: dict[tuple[Level, bool], Tally] = {}

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def triples(self) -> Triples:
        """A field outside the level is MISSING."""
        return self.tallies.series.partition.groups_of(self.keys)

    @cached_property
    def index(self) -> Array:
        """In the level's series, or NONE."""
        return self.tallies.cells_of(self.keys)

    @cached_property
    def own(self) -> Tally:
        return self.tallies.tally(self.index)

    def wider(self, level: Level, swapped: bool = False) -> Tally:
        """Of the cell of that level that holds each of these, or each of these with its ends swapped."""
        if (level, swapped) not in self._wider:
            self._wider[level, swapped] = self.past.tally(level, self.triples.reversed() if swapped else self.triples)
        return self._wider[level, swapped]

    @property
    def groups(self) -> list[Level]:
        """The levels of one field that hold these cells."""
        return [(name,) for name in self.level] if len(self.level) > 1 else []

    @cached_property
    def ratios(self) -> dict[str, Array]:
        """By cycle, (cells, slots): what each slot is worth to a cell, beside its worth to the whole log."""
        found = {}
        for cycle, shrinkage in self._shrinkages.items():
            if self.past.ledger.turns(cycle):
                found[cycle] = self.drawn_together(
                    self.evidence(cycle), self.group_ratios(cycle) if shrinkage.grouping else None, shrinkage
                )
        return found

    def evidence(self, cycle: str) -> tuple[Array, Evidence]:
        rhythm = self.past.rhythm(self.level, cycle)
        assert rhythm
        return rhythm.evidence(self.past.origin, self.index)

    def group_ratios(self, cycle: str) -> Array:
        product = np.ones((len(self), self.past.behind_by_slot[cycle].shape[1]), np.float32)
        for level in self.groups:
            rhythm = self.past.rhythm(level, cycle)
            assert rhythm
            groups, group_of = np.unique(self.past.cells_of(level, self.triples), return_inverse=True)
            which, evidence = rhythm.evidence(self.past.origin, groups)
            ratios = np.ones((len(groups), product.shape[1]), np.float32)
            size = self.past.tallies(level).tally(groups[which]).day_size[:, None]
            ratios[which] = evidence.ratios(self.past.config.group_strength, size)
            product *= ratios[group_of]
        return product

    def drawn_together(self, found: tuple[Array, Evidence], groups: Array | None, shrinkage: Shrinkage) -> Array:
        which, evidence = found
        ratios = (
            np.ones((len(self), evidence.seen.shape[1]), np.float32) if groups is None else groups**shrinkage.grouping
        )
        if np.isfinite(shrinkage.strength):
            ratios[which] = evidence.ratios(shrinkage.strength, self.own.day_size[which, None], ratios[which])
        return ratios

    @cached_property
    def behind(self) -> Array:
        """(half-lives, cells or 1): each cell's own faded exposure so far."""
        exposure = self.past.behind[:, None].astype(np.float32)
        for cycle, ratios in self.ratios.items():
            exposure = exposure * (_shares(self.past.behind_by_slot[cycle]) @ ratios.T)
        return exposure

    @cached_property
    def ahead(self) -> Array:
        """(cells, horizons): the same for the time after the origin."""
        exposure = np.broadcast_to(self.past.ahead().T.astype(np.float32), (len(self), self.past.scales.horizons))
        for cycle, ratios in self.ratios.items():
            exposure = exposure * (ratios @ _shares(self.past.ahead(cycle)).T)
        return exposure

    def within(self, start: float, stop: float) -> Array:
        """(cells or 1, horizons): the same for a window. It is exact, so that a longer one never gets less."""
        past, steps = self.past, np.arange(int(start), int(np.ceil(stop)))
        exposure = past.calendar.factor[steps] * (np.minimum(steps + 1, stop) - np.maximum(steps, start))
        horizon = np.minimum(past.scales.edges.searchsorted(steps - steps[0], "right"), past.scales.horizons) - 1
        cycles = [cycle for cycle in past.calendar.cycles if cycle.name in self.ratios]
        kinds, kind_of = np.unique([horizon, *(cycle.slot[steps] for cycle in cycles)], axis=1, return_inverse=True)
        worth = np.zeros((len(self) if cycles else 1, past.scales.horizons), np.float32)
        by_slot = [np.ascontiguousarray(self.ratios[cycle.name].T) for cycle in cycles]
        for (own, *slots), total in zip(kinds.T.tolist(), np.bincount(kind_of.ravel(), exposure).tolist(), strict=True):
            for ratios, slot in zip(by_slot, slots, strict=True):
                total = total * ratios[slot]
            worth[:, own] += total
        return worth


def _shares(exposure: Array) -> Array:
    exposure = exposure + 1e-12
    return np.asarray(exposure / exposure.sum(axis=1, keepdims=True), np.float32)
