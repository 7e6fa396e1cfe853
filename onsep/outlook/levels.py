"""The forecast of each level's cells, horizon by horizon, and their reconciliation.

Single events fall with their names, and every wider cell then holds the likely ones in it. Each field's names, with the
new ones that it can expect, add up to the total. What any other cell has beyond its events is scaled to fit into the
wider ones.
"""

import math
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places, sums_by
from ..base.cores import spread
from ..data.fields import COUNT
from ..data.log import Triples
from .candidates import find_candidates
from .config import OutlookConfig
from .model import Model, inputs_of
from .network import Rates, rates_of
from .panel import Panels
from .partition import Level
from .seasonality import Seasonality
from .signals import Context
from .timeline import horizon_edges

_CELLS_AT_ONCE = 2**13  # more would not stay in the processor's cache
_NOVELTY_ORIGINS = 8


class _Opinion(NamedTuple):
    """What one level makes of the total. (horizons, 1)."""

    total: Array
    new: Array  # the part that it leaves for new names
    doubt: Array


class LevelForecast:
    """Of one measure, for the known and the likely cells. The faint ones are rated only when they are asked for."""

    def __init__(self, levels: Levels, level: Level, measure: str) -> None:
        self._levels, self._level, self._measure = levels, level, measure
        self.context, likely = levels.candidates(level)
        self.keys = distinct(np.concatenate([levels.panels.of(level).keys, likely]))
        self.triples = levels.panels.triples_of(level, self.keys)
        self.likely = self.keys.searchsorted(likely)
        self.rates = Rates._make(np.zeros((len(Rates._fields), levels.horizons, len(self.keys)), np.float32))
        self._is_rated = np.zeros(len(self.keys), np.bool_)
        self.rate(self.likely)

    def rate(self, cells: Array) -> None:
        if len(cells := cells[~self._is_rated[cells]]):
            for column, values in zip(self.rates, self.unreconciled(cells), strict=True):
                column[:, cells] = values
            self._is_rated[cells] = True

    def unreconciled(self, cells: Array, without: Collection[str] = ()) -> Rates:
        levels, model = self._levels, self._levels.model_of(self._level)
        without = (*levels.config.without, *without)

        def rate(start: int) -> Rates:
            keys = self.keys[cells[start : start + _CELLS_AT_ONCE]]
            inputs = inputs_of(self.context, self._measure, keys, levels.horizons, without, model.reads_signals)
            return rates_of(model.parameters, inputs)

        # The first part makes the panels, so that the others can run side by side.
        parts = [rate(0), *spread(rate, range(_CELLS_AT_ONCE, len(cells), _CELLS_AT_ONCE))]
        return Rates._make(np.concatenate(column, axis=1) for column in zip(*parts, strict=True))

    def holding(self, triples: Triples) -> Array:
        """The cell that holds each event, or NONE."""
        return places(self.keys, self._levels.panels.of(self._level).partition.keys(triples))

    def shares(self, cells: Array, start: float, stop: float) -> Array:
        """(horizons, cells or 1): how much of each horizon lies between two positions. The last may be overrun."""
        edges = self._levels.edges
        begins = np.clip(start, edges[:-1], np.append(edges[1:-1], np.inf))
        ends = np.clip(stop, edges[:-1], np.append(edges[1:-1], np.inf))
        shares = ((ends - begins) / np.diff(edges))[:, None]
        if len(partial := np.flatnonzero((shares != 0) & (shares != 1))):
            shares = shares.repeat(len(cells), axis=1)
            starts, stops = np.append(begins[partial], edges[partial]), np.append(ends[partial], edges[partial + 1])
            covered, whole = np.split(self.exposure(cells, starts, stops), 2)
            shares[partial] = covered / (whole + 1e-30)
        return np.asarray(shares)

    def exposure(self, cells: Array, starts: Array, stops: Array) -> Array:
        """(stretches, cells), between positions."""
        panels = self._levels.panels
        panel, timeline = panels.of(self._level, self._measure), panels.timelines[self._measure]
        seasonality = Seasonality(panel, panel.cells_of(self.keys[cells]), timeline, self.context.origin)
        (first, before), (last, after) = ((np.floor(at).astype(np.int64), (at % 1)[:, None]) for at in (starts, stops))
        steps, at_first, at_last = np.split(
            seasonality.exposure(timeline.factor, np.r_[first, first, last], np.r_[last, first + 1, last + 1]), 3
        )
        return np.asarray(steps - before * at_first + after * at_last)


class Levels:
    """At the calendar's `now`, for as many horizons as reach to `stop`."""

    def __init__(self, panels: Panels, model_of: Callable[[Level], Model], config: OutlookConfig, stop: float) -> None:
        self.panels, self.model_of, self.config, self.origin = panels, model_of, config, panels.calendar.now
        edges = self.origin + horizon_edges(panels.log.grid)
        self.horizons = int(np.clip(edges.searchsorted(stop), 1, len(edges) - 1))
        self.edges = edges[: self.horizons + 1]
        self._candidates: dict[Level, tuple[Context, Array]] = {}
        self._reconciled: set[tuple[Level, str]] = set()
        self._forecasts: dict[tuple[Level, str], LevelForecast] = {}

    def candidates(self, level: Level) -> tuple[Context, Array]:
        if level not in self._candidates:
            context = Context(self.panels, level, self.origin, self.model_of(level).transitions)
            keys = find_candidates(context, self.config).keys
            if level != (finest := self.panels.finest):  # it must hold the likely single events
                events = self.panels.triples_of(finest, self.candidates(finest)[1])
                holders = self.panels.of(level).partition.keys(events)
                keys = distinct(np.concatenate([keys, holders[holders != NONE]]))
            self._candidates[level] = context, keys
        return self._candidates[level]

    @cached_property
    def full_fields(self) -> list[Level]:
        """Those whose names add up to the total, the one with the fewest first. One that has blanks cannot."""
        fields = [(name,) for name in self.panels.finest if getattr(self.panels.log.triples, name).all()]
        return sorted(fields, key=lambda level: len(self.panels.of(level).keys))

    def of(self, level: Level, measure: str = COUNT) -> LevelForecast:
        """Reconciled. The single events come first, since all else must hold them."""
        finest = self.panels.finest
        for step in (finest,) if level == finest else (finest, (), level):
            if (step, measure) in self._reconciled:
                continue
            if not step or step in self.full_fields:
                self._add_up(measure)
                self._reconciled.update((each, measure) for each in ((), *self.full_fields))
            elif step == finest:
                self._pass_down(measure)
            else:
                self._fit_in(self._own(step, measure), step, measure)
            self._reconciled.add((step, measure))
        return self._own(level, measure)

    def _own(self, level: Level, measure: str) -> LevelForecast:
        if (level, measure) not in self._forecasts:
            self._forecasts[level, measure] = LevelForecast(self, level, measure)
        return self._forecasts[level, measure]

    def _pass_down(self, measure: str) -> None:
        """A name's level is plainer in its sum than in any one of its events, so they fall to fit it."""
        events = self._own(self.panels.finest, measure)
        likely, factor = events.likely, np.ones((1, 1), np.float32)
        for parent in (self._own((name,), measure) for name in self.panels.finest):
            cell = parent.holding(events.triples.take(likely))
            before = sums_by(cell, events.rates.mean[:, likely], len(parent.keys))
            factor = np.minimum(factor, (parent.rates.mean / (before + 1e-20))[:, cell])
        # What an event has beyond its usual rate comes from rules, of which its names know nothing.
        own_share = np.minimum(events.rates.usual[:, likely] / events.rates.mean[:, likely], 1)
        for column in (events.rates.mean, events.rates.hazard):
            column[:, likely] *= 1 - own_share * (1 - factor)

    def _add_up(self, measure: str) -> None:
        """The total's own forecast and each field's sum meet, and whichever is less sure moves further."""
        whole = self._own((), measure).rates
        opinions = {level: self._opinion(level, measure) for level in ((), *self.full_fields)}
        sums = []
        for level in self.full_fields or [()]:
            forecast, opinion = self._own(level, measure), opinions[level]
            parts, others = forecast.rates, [other for other in opinions.values() if other is not opinion] or [opinion]
            doubt = 1 / sum(1 / other.doubt for other in others)
            theirs = np.exp(doubt * sum(np.log(other.total) / other.doubt for other in others))
            moved = np.minimum(np.minimum(_uncertainty(parts), 1) / (opinion.doubt + doubt), 1)
            for column in (parts.mean, parts.hazard):
                column *= (theirs / opinion.total) ** moved
            if level != self.panels.finest:
                np.maximum(parts.mean, self._hold_events(forecast, measure), out=parts.mean)
            sums.append((parts.mean.sum(axis=1, keepdims=True) + opinion.new, parts.hazard.max(axis=1, keepdims=True)))
        total, hazard = np.max(sums, axis=0)
        whole.hazard[:] = np.maximum(whole.hazard * total / whole.mean, hazard)
        whole.mean[:] = total

    def _opinion(self, level: Level, measure: str) -> _Opinion:
        parts = self._own(level, measure).rates
        summed = parts.mean.sum(axis=1, keepdims=True)
        new = self._own((), measure).rates.mean * self._novelty(level)[:, None]
        doubts = np.minimum(_uncertainty(parts), 1) if level else _uncertainty(parts)
        return _Opinion(summed + new, new, (doubts * parts.mean).sum(axis=1, keepdims=True) / summed)

    def _fit_in(self, forecast: LevelForecast, level: Level, measure: str) -> None:
        held, likely = self._hold_events(forecast, measure), forecast.likely
        surplus = np.maximum(forecast.rates.mean - held, 0)[:, likely]
        factor = np.ones_like(surplus)
        for parent in (self.of((name,) if len(level) > 1 else (), measure) for name in level):
            cell = parent.holding(forecast.triples)
            room = np.maximum(parent.rates.mean - sums_by(cell, held, len(parent.keys)), 0)
            room /= sums_by(cell[likely], surplus, len(parent.keys)) + 1e-20
            factor = np.minimum(factor, room[:, cell[likely]])
        forecast.rates.mean[:, likely] = held[:, likely] + surplus * factor

    def _hold_events(self, forecast: LevelForecast, measure: str) -> Array:
        """The sum of each cell's likely single events. Its hazard is raised to the largest of theirs."""
        events = self.of(self.panels.finest, measure)
        cell = forecast.holding(events.triples.take(events.likely))
        for hazard, of_events in zip(forecast.rates.hazard, events.rates.hazard[:, events.likely], strict=True):
            np.maximum.at(hazard, cell[cell != NONE], of_events[cell != NONE])
        return sums_by(cell, events.rates.mean[:, events.likely], len(forecast.keys))

    def _novelty(self, level: Level) -> Array:
        """By horizon: the share of the total that new names had after some recent origins, without the extremes."""
        panel, timeline = self.panels.of(level), self.panels.timelines[COUNT]
        shares = np.zeros(self.horizons)
        for horizon, (near, far) in enumerate(
            zip(self.edges - self.origin, self.edges[1:] - self.origin, strict=False)
        ):
            reach = min(int(far), panel.steps // 2)
            stride = max(timeline.day, math.ceil(reach / 2))
            origins = timeline.steps_before(self.origin, reach + stride * np.arange(_NOVELTY_ORIGINS))
            found = []
            for origin in distinct(origins[origins > panel.steps // 4]).tolist():
                rows, cell = panel.rows_between(
                    np.arange(len(panel.keys)), origin + near * reach // far, origin + reach
                )
                if total := panel.value[rows].sum():
                    found.append(panel.value[rows] @ (panel.born[cell] >= origin) / total)
            cut = len(found) // 4
            shares[horizon] = np.mean(sorted(found)[cut : len(found) - cut]) if found else 0
        return shares


def _uncertainty(rates: Rates) -> Array:
    """(horizons, cells): about the squared coefficient of variation up to each horizon's end."""
    mean, hazard = np.cumsum(rates.mean, axis=0), np.cumsum(rates.hazard, axis=0)
    return np.asarray(rates.noise / mean + rates.swing + 1 / np.expm1(hazard.clip(1e-9, 30)))
