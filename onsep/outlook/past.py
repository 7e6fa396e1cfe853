"""What is known at an origin: the tallies and rhythms of every level, and the exposure behind it and ahead."""

from functools import cached_property

import numpy as np

from ..base.arrays import Array
from ..base.cores import spread
from ..data.exposure import Calendar
from ..data.fields import FIELDS
from ..data.log import MISSING, Log, Triples
from .config import OutlookConfig
from .partition import Level, Partition, levels_within
from .rhythms import Rhythm, Turns
from .scales import Scales, left_after
from .tallies import Series, Tallies, Tally

_LEAST_TWO_WAY = 0.02  # the share of events whose subject has also been an object, below which the roles are apart


class Ledger:
    """A log with its calendar, and its series at each level. They are made when first needed."""

    def __init__(self, log: Log, calendar: Calendar, scales: Scales, config: OutlookConfig) -> None:
        self.log, self.calendar, self.scales, self.config = log, calendar, scales, config
        self._series: dict[Level, Series] = {}
        self._turns: dict[str, Turns] = {}

    @cached_property
    def finest(self) -> Level:
        """A field that always has the same name tells nothing apart."""
        columns = zip(FIELDS, self.log.triples, strict=True)
        return tuple(name for name, column in columns if len(column) and column.min() != column.max())

    @cached_property
    def is_two_way(self) -> bool:
        """Whether entities act in both roles, as senders do and customers do not."""
        subject, _, object_ = self.log.triples
        is_object = np.bincount(object_, minlength=self.log.entities) > 0
        is_object[MISSING] = False
        return {"subject", "object"} <= set(self.finest) and bool(is_object[subject].mean() >= _LEAST_TWO_WAY)

    def series(self, level: Level) -> Series:
        if level not in self._series:
            is_novel = None if level == self.finest else self._is_novel
            self._series[level] = Series(self.log, Partition.of(self.log, level), is_novel)
        return self._series[level]

    def turns(self, name: str) -> Turns | None:
        """None if the log is too short for that cycle."""
        for cycle in self.calendar.cycles:
            if cycle.name == name and name not in self._turns:
                self._turns[name] = Turns(cycle, self.calendar)
        return self._turns.get(name)

    @cached_property
    def _is_novel(self) -> Array:
        return self.series(self.finest).novel_rows(len(self.log.time))


class Past:
    """A ledger as seen from each of some rising origins in turn. It shows nothing from the origin on."""

    def __init__(self, ledger: Ledger, origins: Array) -> None:
        self.ledger, self._origins = ledger, origins
        self.log, self.calendar, self.scales, self.config = ledger.log, ledger.calendar, ledger.scales, ledger.config
        self._tallies: dict[Level, Tallies] = {}
        self._rhythms: dict[tuple[Level, str], Rhythm] = {}
        self._cycles = [cycle for cycle in self.calendar.cycles if cycle.own_memory]
        self.origin = 0
        self.behind = np.zeros(len(self.scales.half_lives))  # the exposure so far, faded at each half-life
        self.behind_by_slot = {cycle.name: np.zeros((len(self.behind), cycle.slots)) for cycle in self._cycles}

    def move_to(self, origin: int) -> "Past":
        elapsed = self.calendar.elapsed
        half_lives = self.scales.half_lives[:, None]
        steps = slice(self.origin, origin)
        ages = elapsed[origin] - elapsed[steps] - self.calendar.exposure[steps] / 2
        added = self.calendar.exposure[steps] * left_after(ages, half_lives)
        fading = left_after(elapsed[origin] - elapsed[self.origin], half_lives)
        self.behind = self.behind * fading[:, 0] + added.sum(axis=1)
        for cycle in self._cycles:
            by_slot = [np.bincount(cycle.slot[steps], row, cycle.slots) for row in added]
            self.behind_by_slot[cycle.name] = self.behind_by_slot[cycle.name] * fading + by_slot
        self.origin = origin
        return self

    def tallies(self, level: Level) -> Tallies:
        if level not in self._tallies:
            self._tallies[level] = Tallies(
                self.ledger.series(level), self.calendar, self.scales, self._origins, self.config
            )
        return self._tallies[level].advance(self.origin)

    def tally_all_levels(self) -> None:
        """Side by side, which is quicker than when each is first read."""
        self.ledger.series(self.ledger.finest)  # which the others read
        spread(self.tallies, levels_within(self.ledger.finest))

    def rhythm(self, level: Level, cycle: str) -> Rhythm | None:
        if (level, cycle) not in self._rhythms and (turns := self.ledger.turns(cycle)):
            self._rhythms[level, cycle] = Rhythm(self.ledger.series(level), turns)
        return self._rhythms.get((level, cycle))

    def cells_of(self, level: Level, triples: Triples) -> Array:
        """The cell of that level that holds each event, or NONE."""
        tallies = self.tallies(level)
        return tallies.cells_of(tallies.series.partition.keys(triples))

    def tally(self, level: Level, triples: Triples) -> Tally:
        return self.tallies(level).tally(self.cells_of(level, triples))

    def whole(self) -> Tally:
        return self.tallies(()).tally(np.zeros(1, np.int64))

    def ahead(self, cycle: str | None = None) -> Array:
        """(horizons, slots): the exposure after the origin. With no cycle there is one slot."""
        edges = np.minimum(self.origin + self.scales.edges, len(self.calendar.exposure))
        if cycle is None:
            return np.asarray(np.diff(self.calendar.elapsed[edges])[:, None])
        (own,) = (own for own in self._cycles if own.name == cycle)
        horizon = np.repeat(np.arange(self.scales.horizons), np.diff(edges))
        steps = slice(edges[0], edges[-1])
        sums = np.bincount(
            horizon * own.slots + own.slot[steps], self.calendar.exposure[steps], self.scales.horizons * own.slots
        )
        return sums.reshape(-1, own.slots)
