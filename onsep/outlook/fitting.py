"""Learning the outlook from a log's own past: many origins, each with the horizons after it that have ended."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, distinct, places
from ..data.log import Log, Triples
from ..learning.fits import Progress
from .candidates import Candidates, find_candidates
from .config import OutlookConfig
from .groups import BuiltInGroups
from .model import Inputs, LossGradient, Model, Network, Networks, Rates, rates
from .partition import Grouping, Partition
from .past import Past, Replay, Scale, Scales
from .ranges import chance_of, fit_shapes
from .signals import Cells, SingleEvents
from .transitions import transitions_before

_EVENTS_PER_CASE, _EVENTS_PER_CELL = 8, 4  # a small log has few cases that differ
_CELLS_PER_MIXED_CELL = 8
_HAZARD_BOUNDS = (1e-7, 30)  # outside these, the arithmetic fails
_COUNT_SHAPE = 2  # of the negative binomial loss
_LEVEL_CASES, _WIDEST_LEVEL, _BISECTIONS = 20_000, 6, 8


class Cases(NamedTuple):
    """By case: a cell at an origin."""

    signals: Array
    recent: Array  # (cases, horizons), like the next two
    counts: Array
    ended: Array

    @classmethod
    def of(cls, cells: Cells, log: Log) -> "Cases":
        """With what the whole `log` shows to have followed."""
        origin, scales = cells.past.origin, cells.past.scales
        future = log.between(origin, origin + int(scales.edges[-1]))
        cell = places(cells.keys, cells.partition.keys(future.triples))
        horizon = scales.edges.searchsorted(future.time - origin, "right") - 1
        counts = np.bincount(
            (cell * scales.horizons + horizon)[cell != NONE], future.count[cell != NONE], len(cells) * scales.horizons
        )
        counts = counts.reshape(len(cells), scales.horizons).astype(np.float32)
        ended = np.broadcast_to(origin + scales.edges[1:] <= log.end, counts.shape)
        return cls(*Inputs.of(cells), counts, ended)

    @classmethod
    def joined(cls, parts: Sequence["Cases"]) -> "Cases":
        return cls._make(np.concatenate(column) for column in zip(*parts, strict=True))

    @property
    def at_risk(self) -> Array:
        """Whether the cell had had no event before each horizon that has ended."""
        at_risk: Array = self.ended & (np.cumsum(self.counts, axis=1) == self.counts)
        return at_risk


def fit(log: Log, groups: BuiltInGroups, config: OutlookConfig, on_progress: Progress | None) -> Model:
    log = log.between(int(log.time[-config.most_events :][0]), None)
    scales, rng = Scales.of(log, config), np.random.default_rng(config.seed)
    origins, replay = _origins(log, scales, config), Replay(log, scales, config)
    all_transitions = transitions_before(log, scales, np.append(origins, log.end), config)
    partitions = _partitions(log, groups, rng)
    cases_per_origin = min(config.most_cases, config.least_cases + len(log.time) // _EVENTS_PER_CASE)
    event_cases, cell_cases = [], []
    for done, (origin, transitions) in enumerate(zip(origins.tolist(), all_transitions, strict=False), start=1):
        past = replay.before(origin)
        candidates = find_candidates(past, transitions)
        sample = candidates.keys[_draw(candidates.guess, cases_per_origin, rng)]
        event_cases.append(Cases.of(SingleEvents(past, transitions, sample, groups.countries.group_of), log))
        for _ in range(config.partitions):
            partition = next(partitions)
            keys = _draw_cells(past, partition, candidates, rng)
            cell_cases.append(Cases.of(Cells(past, transitions, partition, keys), log))
        if on_progress:
            on_progress(done, len(origins))

    events, cells = Cases.joined(event_cases), Cases.joined(cell_cases)
    networks = _networks(events, cells, len(log.time), config)
    shapes = _shapes(cells, networks.of_cells(Inputs(cells.signals, cells.recent), config))
    return Model(int(log.time[0]), scales, next(all_transitions), networks, shapes)


def _origins(log: Log, scales: Scales, config: OutlookConfig) -> Array:
    """Evenly spread in time. Even the furthest horizon has ended for the first few."""
    interval, end = log.cadence.interval, log.end
    first = min(int(log.time[int(config.first_origin * len(log.time))]), end - int(1.5 * scales.edges[-1]))
    times = np.linspace(max(first, log.cadence.after(log.time[0])), end - scales.edges[1], config.origins)
    return distinct(end - np.ceil((end - times) / interval).astype(np.int64) * interval)


def _partitions(log: Log, groups: BuiltInGroups, rng: np.random.Generator) -> Iterator[Partition]:
    """An endless mix of what users ask for. It never depends on the question, so that all outlooks agree."""
    each, everyone = Grouping.each(log.entities), Grouping.pooled(log.entities)
    relations = [Grouping.each(log.relations), Grouping.pooled(log.relations)]
    relations += [grouping for grouping in (groups.roots, groups.quads) if grouping.groups < log.relations]
    ends = [(each, each), (each, everyone), (everyone, each), (everyone, everyone)]
    if groups.countries.groups < log.entities:
        ends += [(groups.countries, groups.countries)] * 2 + [(groups.countries, everyone)]
    mixes = list(product(ends, relations))
    while True:
        for number in rng.permutation(len(mixes)).tolist():
            (subjects, objects), relation = mixes[number]
            yield Partition(subjects, relation, objects)


def _draw_cells(past: Past, partition: Partition, candidates: Candidates, rng: np.random.Generator) -> Array:
    known, config = past.triples, past.config
    keys = np.concatenate([partition.keys(known), partition.keys(past.finest.groups_of(candidates.keys))])
    keys, row = np.unique(keys, return_inverse=True)
    size = np.bincount(row[: len(known.subject)], past.counts[Scale.SLOWER], len(keys))
    count = min(config.cells, len(past.log.time) // _EVENTS_PER_CELL + 1)
    keys = keys[_draw(np.sqrt(size) + config.empty_cell_weight, count, rng)]
    # Users also ask about cells in which nothing has happened, so some are made from the parts of others.
    mixed_count = len(keys) // _CELLS_PER_MIXED_CELL + 1
    mixed = Triples._make(column[rng.integers(len(column), size=mixed_count)] for column in known)
    return distinct(np.concatenate([keys, partition.keys(mixed)]))


def _draw(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """A sorted sample that favours large weights. It knows nothing of the outcomes, so it biases nothing."""
    if len(weights) <= count:
        return np.arange(len(weights))
    return np.sort(np.argpartition(rng.exponential(size=len(weights)) / weights, count)[:count])


def _networks(events: Cases, cells: Cases, log_size: int, config: OutlookConfig) -> Networks:
    noise = config.noise * min(1, (config.noisy_events / log_size) ** 0.25)

    def trained(
        cases: Cases, widths: tuple[int, int], epochs: float, heads: Sequence[LossGradient], monotone: bool = False
    ) -> Network:
        """Each head has an output for each horizon."""

        def loss(outputs: Array, rows: Array) -> Array:
            parts = np.hsplit(outputs, len(heads))
            return np.hstack([head(part, rows) for head, part in zip(heads, parts, strict=True)])

        start = np.concatenate([_level(head, cases) for head in heads])
        network = Network.untrained(cases.signals, widths, start, monotone, config.seed)
        epochs = min(config.most_epochs, max(epochs, config.least_rows / len(cases.signals)))
        network.fit(cases.signals, loss, epochs, monotone, 0 if monotone else noise, config)
        return network

    event_widths = config.event_width, config.event_second_width
    cell_widths = config.cell_width, config.cell_second_width
    both_heads = [_hazard_loss(events, config), _count_loss(events, config)]
    return Networks(
        events=trained(events, event_widths, config.event_epochs, both_heads),
        cell_hazards=trained(cells, cell_widths, config.cell_epochs, [_hazard_loss(cells, config)], monotone=True),
        cell_counts=trained(cells, cell_widths, config.cell_epochs, [_count_loss(cells, config)]),
    )


def _hazard_loss(cases: Cases, config: OutlookConfig) -> LossGradient:
    """The log loss of the horizon in which each cell's first event fell."""
    at_risk, happened, offset = cases.at_risk, cases.counts > 0, config.hazard_power * cases.recent

    def gradient(outputs: Array, rows: Array) -> Array:
        hazard = np.clip(rates(outputs + offset[rows]), *_HAZARD_BOUNDS)
        each: Array = np.where(happened[rows], -hazard / np.expm1(hazard), np.minimum(hazard, config.hazard_clip))
        return each * at_risk[rows]

    return gradient


def _count_loss(cases: Cases, config: OutlookConfig) -> LossGradient:
    """A negative binomial loss, under which a large cell counts for no more than a few small ones."""

    def gradient(outputs: Array, rows: Array) -> Array:
        mean = rates(outputs + cases.recent[rows])
        each: Array = (mean - cases.counts[rows]) / (_COUNT_SHAPE + mean)
        return np.maximum(each, -config.count_clip) * cases.ended[rows]

    return gradient


def _level(gradient: LossGradient, cases: Cases) -> Array:
    """For each horizon, the one output that suits all cases best, by bisection."""
    rows = np.arange(0, len(cases.counts), len(cases.counts) // _LEVEL_CASES + 1)
    level = np.zeros(cases.counts.shape[1])
    for step in _WIDEST_LEVEL / 2.0 ** np.arange(1, _BISECTIONS + 1):
        level -= step * np.sign(gradient(level, rows).sum(axis=0))
    return level


def _shapes(cases: Cases, found: Rates) -> Array:
    chance, expected = chance_of(found.hazards.cumsum(axis=1)), found.counts.cumsum(axis=1)
    counts = cases.counts.cumsum(axis=1)
    return np.array(
        [fit_shapes(chance[ended, k], expected[ended, k], counts[ended, k]) for k, ended in enumerate(cases.ended.T)]
    )
