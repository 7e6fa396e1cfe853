"""The events of cells that have had none. No row can name them, but they add to the groups that they will fall in."""

from collections.abc import Callable

import numpy as np

from ..base.arrays import NONE, Array, places
from ..data.fields import FIELDS
from ..data.log import Triples
from .partition import Level, Partition
from .past import Past
from .scales import Scale, left_after

_NEW_CELL_SCALES = [Scale.MIDDLE, Scale.SLOW]


class NewCells:
    """Of one level, in the window from `start` to `stop`. Most come between entities that had new ones before."""

    def __init__(
        self, past: Past, level: Level, known_cells: Callable[[Level], Triples], start: float, stop: float
    ) -> None:
        self._past, self._level, self._known_cells = past, level, known_cells
        series, elapsed = past.ledger.series(level), past.calendar.elapsed
        ages = elapsed[past.origin] - elapsed[: past.origin]
        self._events = self._in_all(ages, start, stop) * past.config.new_share
        newness = left_after(ages[series.step[series.firsts]], past.scales.half_lives[Scale.SLOWER])
        self._near_known = self._events * newness / (newness.sum() + 1e-30)  # by known cell

    def within(self, partition: Partition, keys: Array) -> tuple[Array, Array]:
        """For each of these cells: the events that come near its known members, and those that come by chance."""
        config, known = self._past.config, self._known_cells(self._level)
        is_two_way = self._past.ledger.is_two_way and {"subject", "object"} <= set(self._level)
        swapped = config.swapped_share if is_two_way else 0
        pairs, pair_of = np.unique(partition.pair_of(keys), return_inverse=True)
        by_pair = np.zeros(len(pairs))
        for share, triples in ((1 - swapped, known), (swapped, known.reversed())):
            if share:
                place = places(pairs, partition.pair_keys(triples))
                by_pair += share * np.bincount(place - NONE, self._near_known, len(pairs) + 1)[1:]

        shares = list(map(self._shares, FIELDS))
        _, of_relations, _ = shares
        nearby = by_pair[pair_of] * Partition(*partition.groupings).products(keys, [None, of_relations, None])
        by_chance = config.chance_share * self._events if len(self._level) > 1 else 0
        return nearby, by_chance * partition.products(keys, shares)

    def _in_all(self, ages: Array, start: float, stop: float) -> float:
        """The events that cells had of late while they were younger than the window is long."""
        past, series, half_lives = self._past, self._past.ledger.series(self._level), self._past.scales.half_lives
        by_scale = [left_after(ages, half_lives[scale]) / (past.behind[scale] + 1e-9) for scale in _NEW_CELL_SCALES]
        is_settled = np.arange(past.origin) > half_lives[Scale.MIDDLE]  # at first, all are new
        weight = np.mean(by_scale, axis=0) * is_settled
        # A row of a cell that was so many steps old would have been new to a window that had run for that long.
        remaining = past.calendar.exposure_between(np.minimum(start + np.arange(past.origin), stop), stop, False)
        cell_age = series.step - series.step[series.firsts][series.cell]
        return float((series.count * weight[series.step]) @ remaining[cell_age])

    def _shares(self, field: str) -> Array | None:
        """By id, its share of the recent events. None if the level pools that field."""
        past, log = self._past, self._past.log
        shares = np.zeros(log.relations if field == "relation" else log.entities)
        if field not in past.ledger.finest:
            shares[getattr(log.triples, field)[0]] = 1
        elif field in self._level:
            tallies = past.tallies((field,))
            (counts,) = tallies.counts(np.arange(len(tallies.series.keys)), [Scale.SLOWER])
            shares[getattr(self._known_cells((field,)), field)] = counts / counts.sum()
        return shares if shares.any() else None
