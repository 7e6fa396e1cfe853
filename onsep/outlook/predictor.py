"""The forecast of any cells in a window, from the levels that they belong to.

A group adds up its members, and its share of what a wider cell leaves for new ones. None gets more than a wider cell
does. So across all questions, a wider group never has a lower chance or count.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places, sums_by
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.log import Triples
from .levels import LevelForecast, Levels
from .partition import Level, Partition, levels_within
from .ranges import Amounts, Distribution, chance_of
from .signals import RELATED

_SHARE_HALF_LIFE = 100  # days
_BURST = 3  # the hazard at which a further member adds half its own, since events come in bursts
_MIN_ADDED = 0.1  # the least share of its own that it adds


class _Figures(NamedTuple):
    """By cell."""

    hazard: Array
    expected: Array
    dispersion: Array

    def bounded(self, other: _Figures, bound: np.ufunc) -> _Figures:
        return _Figures(bound(self.hazard, other.hazard), bound(self.expected, other.expected), self.dispersion)

    def take(self, cells: Array) -> _Figures:
        return _Figures._make(column[cells] for column in self)


class _Question(NamedTuple):
    measure: str
    start: float  # positions on the log's grid
    stop: float


class Predictor:
    def __init__(self, levels: Levels) -> None:
        self.levels, self.panels = levels, levels.panels
        self._signs: dict[Level, Array] = {}

    def level_of(self, partition: Partition) -> Level:
        return tuple(name for name in partition.level if name in self.panels.finest)

    def likely_members(self, partition: Partition) -> Triples:
        forecast = self.levels.of(self.level_of(partition))
        return forecast.triples.take(forecast.likely)

    def known_members(self, partition: Partition) -> Triples:
        level = self.level_of(partition)
        return self.panels.triples_of(level, self.panels.of(level).keys)

    def forecast(
        self, partition: Partition, keys: Array, measure: str, start: float, stop: float
    ) -> Distribution | Amounts:
        """For the sorted and distinct `keys`."""
        return (self.counts if measure == COUNT else self.amounts)(partition, keys, start, stop)

    def amounts(self, partition: Partition, keys: Array, start: float, stop: float) -> Amounts:
        if AMOUNT not in self.panels.timelines:  # they have all been 0
            counts = self.counts(partition, keys, start, stop)
            return Amounts(counts._replace(expected=0 * counts.expected), np.ones(len(keys)))
        hazard, gross, dispersion = self._figures(partition, keys, _Question(AMOUNT, start, stop))
        return Amounts(Distribution(chance_of(hazard), gross, dispersion), self._net_shares(partition, keys))

    def counts(self, partition: Partition, keys: Array, start: float, stop: float) -> Distribution:
        hazard, expected, dispersion = self._figures(partition, keys, _Question(COUNT, start, stop))
        return Distribution(np.minimum(chance_of(hazard), expected), expected, dispersion)

    def calendar_effect(self, partition: Partition, keys: Array, measure: str, starts: Array, stops: Array) -> Array:
        """How many times as much exposure each cell has in the first window as it had in the others, on average."""
        forecast = self.levels.of(self.level_of(partition), measure if measure in self.panels.timelines else COUNT)
        cell, edges = places(keys, partition.keys(forecast.triples)), self.levels.edges
        members = np.flatnonzero(cell != NONE)
        exposure = forecast.exposure(members, np.append(edges[0], starts), np.append(edges[-1], stops))
        rate = forecast.rates.mean[:, members].sum(axis=0) / (exposure[0] + 1e-9) + 1e-12
        sums = sums_by(cell[members], exposure[1:] * rate, len(keys)) + 1e-30
        return np.asarray(sums[0] / sums[1:].mean(axis=0))

    def raised_by_others(self, partition: Partition, keys: Array, start: float, stop: float) -> Array:
        """How much of each cell's count is owed to other events of its likely members' entities."""
        forecast = self.levels.of(self.panels.finest)
        cell = places(keys, partition.keys(forecast.triples.take(forecast.likely)))
        if not len(members := forecast.likely[cell != NONE]):
            return np.zeros(len(keys))
        kept = forecast.unreconciled(members, RELATED).mean / forecast.unreconciled(members).mean
        raised = forecast.rates.mean[:, members] * forecast.shares(members, start, stop) * (1 - kept)
        return np.bincount(cell[cell != NONE], np.maximum(raised.sum(axis=0), 0), len(keys))

    def _figures(self, partition: Partition, keys: Array, question: _Question) -> _Figures:
        level = self.level_of(partition)
        found = self._added_up(partition, keys, level, question)
        if partition.involved is not None:
            return self._between_sides(found, partition, keys, level, question)
        # Every wider cell holds a likely single event, so no pair need be tuned for those alone.
        is_likely = places(distinct(partition.keys(self.likely_members(partition))), keys) != NONE
        are_held = level == self.panels.finest and (is_likely & (_possible_members(partition, keys, level) == 1)).all()
        for wider_level in [] if are_held else levels_within(level)[1:]:
            wider, wider_keys, place = _widened(partition, wider_level, keys)
            found = found.bounded(self._added_up(wider, wider_keys, wider_level, question).take(place), np.minimum)
        return found

    def _between_sides(
        self, found: _Figures, partition: Partition, keys: Array, level: Level, question: _Question
    ) -> _Figures:
        """Events that involve some entities: no fewer than with those at one end, and no more than at either."""
        assert partition.involved is not None
        subject, relation, object_ = partition.groupings
        senders, receivers = subject.only(partition.involved), object_.only(partition.involved)
        sent, received, both = (
            self._figures(Partition(ends[0], relation, ends[1]), keys, question)
            for ends in ((senders, object_), (subject, receivers), (senders, receivers))
        )
        found = found._replace(expected=np.minimum(found.expected, sent.expected + received.expected - both.expected))
        found = found.bounded(sent, np.maximum).bounded(received, np.maximum)
        if "relation" in level:
            wider, wider_keys, place = _widened(partition, ("subject", "object"), keys)
            found = found.bounded(self._figures(wider, wider_keys, question).take(place), np.minimum)
        return found.bounded(self._figures(Partition(subject, relation, object_), keys, question), np.minimum)

    def _added_up(self, partition: Partition, keys: Array, level: Level, question: _Question) -> _Figures:
        forecast = self.levels.of(level, question.measure)
        cell = places(keys, partition.keys(forecast.triples))
        members = np.flatnonzero(cell != NONE)
        cell = cell[members]
        hazard, mean, dispersion = self._in_window(forecast, members, question)
        chance = -np.expm1(-hazard) + 1e-30
        columns = np.array([hazard, mean, mean**2, mean**2 / chance * (1 + dispersion - chance)])
        hazards, expected, squares, variance = sums_by(cell, columns, len(keys))

        # A group has room for new members. The faint ones are among what the likely ones leave.
        has_room = _possible_members(partition, keys, level) > np.minimum(np.bincount(cell, minlength=len(keys)), 1)
        new = np.zeros(len(keys))
        if level and has_room.any():
            shares = self.levels.of((), question.measure).shares(np.zeros(1, np.int64), *question[1:])[:, 0]
            is_faint = ~np.isin(members, forecast.likely)
            faint = np.bincount(cell, mean * is_faint, len(keys))
            new = np.maximum(shares @ self._unlisted(partition, keys, level, question.measure) - faint, 0) * has_room
        size = np.exp(self.panels.of(level, question.measure).mean_log_value)

        strongest = np.zeros(len(keys))
        np.maximum.at(strongest, cell, hazard)
        others = np.maximum(hazards - strongest, 0) + new / size / 2
        hazards = strongest + np.maximum(_BURST * np.log1p(others / _BURST), _MIN_ADDED * others)
        expected, chance = expected + new, -np.expm1(-hazards)
        # Members move together as far as the whole log does.
        swing = self.levels.of((), question.measure).rates.swing[self._horizon_of(question.stop), 0]
        variance += 2 * size * new + swing * (expected**2 - squares)
        return _Figures(hazards, expected, np.maximum(variance * chance / (expected**2 + 1e-300) - 1 + chance, 0))

    def _in_window(self, forecast: LevelForecast, cells: Array, question: _Question) -> _Figures:
        forecast.rate(cells)
        mean, hazard, noise, swing, _ = (column[:, cells].astype(np.float64) for column in forecast.rates)
        shares = forecast.shares(cells, question.start, question.stop)
        if question.start >= self.levels.origin + 1:  # a part of a path does not wait for a first event
            hazard = np.maximum(hazard, mean * hazard[0] / (mean[0] + 1e-30))
        mean, hazard, last = (mean * shares).sum(axis=0), (hazard * shares).sum(axis=0), self._horizon_of(question.stop)
        return _Figures(hazard, mean, noise[last] * -np.expm1(-hazard) / (mean + 1e-30) + swing[last])

    def _horizon_of(self, stop: float) -> int:
        return int(np.clip(self.levels.edges.searchsorted(stop) - 1, 0, self.levels.horizons - 1))

    def _unlisted(self, partition: Partition, keys: Array, level: Level, measure: str) -> Array:
        """(horizons, cells): what a wider cell leaves beyond its likely members, shared out by a field's popularity."""
        field = "relation" if "relation" in level else level[-1]
        wider_level = tuple(name for name in level if name != field)
        wider, wider_keys, place = _widened(partition, wider_level, keys)
        left = np.zeros((self.levels.horizons, len(wider_keys)))
        for sign, forecast in ((1, self.levels.of(wider_level, measure)), (-1, self.levels.of(level, measure))):
            cell = places(wider_keys, wider.keys(forecast.triples.take(forecast.likely)))
            left += sign * sums_by(cell, forecast.rates.mean[:, forecast.likely], len(wider_keys))
        if wider_level:
            has_room = _possible_members(wider, wider_keys, wider_level) > 1
            left += self._unlisted(wider, wider_keys, wider_level, measure) * (has_room | (left <= 0))
        weights = [self._popularity(name) if name == field else None for name in FIELDS]
        share = Partition(*partition.groupings).products(keys, weights)
        if partition.involved is not None and field != "relation":  # that of the pairs in which one end is involved
            both = [self._popularity(name) if name in level else None for name in FIELDS]
            share *= partition.products(keys, both) / (Partition(*partition.groupings).products(keys, both) + 1e-30)
        return np.asarray(np.maximum(left, 0)[:, place] * share)

    def _popularity(self, field: str) -> Array:
        """By id, its share of the recent events."""
        panel, timeline = self.panels.of((field,)), self.panels.timelines[COUNT]
        weights = timeline.fading(self.levels.origin, _SHARE_HALF_LIFE * timeline.day)[panel.step] * panel.value
        ids = self.panels.log.relations if field == "relation" else self.panels.log.entities
        return np.asarray(np.bincount(panel.keys[panel.cell], weights, ids) / (weights.sum() + 1e-300))

    def _net_shares(self, partition: Partition, keys: Array) -> Array:
        """Its members' own, weighted by their forecasts, so that net amounts add up too."""
        level, log = self.level_of(partition) or next(iter(self.levels.full_fields), ()), self.panels.log
        assert log.amount is not None
        if (log.amount >= 0).all():
            return np.ones(len(keys))
        forecast, whole = self.levels.of(level, AMOUNT), log.amount.sum() / np.abs(log.amount).sum()
        if level not in self._signs:
            net, gross = sums_by(
                forecast.holding(log.triples), np.array([log.amount, np.abs(log.amount)]), len(forecast.keys)
            )
            self._signs[level] = np.where(gross > 0, net / (gross + 1e-30), whole)
        weights = forecast.rates.mean.sum(axis=0) + 1e-20
        net, gross = sums_by(
            places(keys, partition.keys(forecast.triples)), np.array([weights * self._signs[level], weights]), len(keys)
        )
        return np.asarray(np.where(gross > 0, net / (gross + 1e-300), whole))


def _widened(partition: Partition, level: Level, keys: Array) -> tuple[Partition, Array, Array]:
    """The wider partition, its sorted keys, and the place among them of each of these cells."""
    wider, wider_keys = partition.widened(level, keys)
    return wider, *np.unique(wider_keys, return_inverse=True)


def _possible_members(partition: Partition, keys: Array, level: Level) -> Array:
    """How many cells of `level` each of these could hold."""
    weights = [
        np.ones(len(grouping.group_of)) if name in level else None
        for name, grouping in zip(FIELDS, partition.groupings, strict=True)
    ]
    if not {"subject", "object"} <= set(level):  # then who is involved tells none of them apart
        partition = Partition(*partition.groupings)
    return partition.products(keys, weights)
