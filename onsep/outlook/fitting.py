"""Learning the outlook from a log's own past: many origins, each with the stretches after it that have ended."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .candidates import Candidates, find_candidates
from .cell_signals import cell_signals
from .event_signals import event_signals
from .grain import Field, Grain
from .log import NONE, Array, Log, Triples, distinct, places
from .model import HAZARD_POWER, Model, Networks, Rates, chance_of, log_recent_counts, rates
from .network import Network, squashed
from .past import Past, Replay
from .ranges import fit_shapes
from .scales import SLOWER, Scales
from .transitions import Transitions, transitions_before

_MOST_EVENTS = 2_000_000  # the latest are learned from
_ORIGINS = 48
_FIRST_ORIGIN = 0.3  # of the way through the events
_EVENTS_PER_ORIGIN, _CELLS_PER_GRAIN = 10_000, 1500
_FEW_CASES = 700  # a small log has few that differ
_GRAINS_PER_ORIGIN = 2
_EVENT_WIDTHS, _CELL_WIDTHS = (96, 48), (48, 32)
_EVENT_EPOCHS, _CELL_EPOCHS = 1.5, 5
_FAINT_CELL = 0.2  # the weight with which one without events is drawn
_LEAST_ROWS, _MOST_EPOCHS = 30_000, 12  # few cases are read more often
_STEEPEST_HAZARD, _STEEPEST_COUNT = 5, 10  # the most that one case may pull
_HAZARDS = (1e-7, 30)  # outside these, the arithmetic fails
_NOISE, _NOISY_EVENTS = 0.45, 3000  # a larger log needs less
_LEVEL_CASES, _WIDEST_LEVEL = 20_000, 6


class Names(NamedTuple):
    """The built-in groups of a log's entities and relations."""

    countries: Field
    roots: Field
    quads: Field


class Cases(NamedTuple):
    """By case: a cell at an origin."""

    inputs: Array
    recent: Array  # (cases, stretches), like the next two
    counts: Array
    ended: Array

    @classmethod
    def joined(cls, parts: Sequence["Cases"]) -> "Cases":
        return cls._make(np.concatenate(column) for column in zip(*parts, strict=True))

    @property
    def at_risk(self) -> Array:
        """Whether the cell had had no event before each stretch that has ended."""
        at_risk: Array = self.ended & (np.cumsum(self.counts, axis=1) == self.counts)
        return at_risk


def fit(log: Log, names: Names, judged: Array, on_progress: Callable[[int, int], None] | None) -> Model:
    log = log.between(int(log.time[-_MOST_EVENTS:][0]), None)
    scales, end = Scales.of(log), int(log.time[-1]) + log.tick
    origins, rng, replay = _origins(log, scales, end), np.random.default_rng(0), Replay(log, scales)
    all_transitions = transitions_before(log, scales, np.append(origins, end), judged)
    grains = _grains(log, names, rng)
    event_cases, cell_cases = [], []
    for done, (origin, transitions) in enumerate(zip(origins.tolist(), all_transitions, strict=False)):
        past, future = replay.before(origin), log.between(origin, origin + int(scales.edges[-1]))
        candidates = find_candidates(past, transitions)
        drawn = _draw(candidates.guess, min(_EVENTS_PER_ORIGIN, _FEW_CASES + len(log.time) // 8), rng)
        sample = Candidates(candidates.keys[drawn], candidates.guess[drawn], candidates.paths)
        signals = event_signals(past, sample, transitions, names.countries.group_of)
        event_cases.append(_cases(past, past.finest, sample.keys, signals, future, end))
        for _ in range(_GRAINS_PER_ORIGIN):
            cell_cases.append(_cell_cases(past, next(grains), candidates, transitions, future, end, rng))
        if on_progress:
            on_progress(done + 1, len(origins))

    events, cells = Cases.joined(event_cases), Cases.joined(cell_cases)
    noise = min(_NOISE, _NOISE * (_NOISY_EVENTS / len(log.time)) ** 0.25)
    networks = Networks(
        events=_trained(events, _EVENT_WIDTHS, _EVENT_EPOCHS, [_hazard_head(events), _count_head(events)], noise),
        cell_hazards=_trained(cells, _CELL_WIDTHS, _CELL_EPOCHS, [_hazard_head(cells)], rising=True),
        cell_counts=_trained(cells, _CELL_WIDTHS, _CELL_EPOCHS, [_count_head(cells)], noise),
    )
    shapes = _shapes(cells, networks.of_cells(cells.inputs, cells.recent))
    return Model(int(log.time[0]), scales, next(all_transitions), networks, shapes)


def _origins(log: Log, scales: Scales, end: int) -> Array:
    """Evenly spread in time. Even the longest stretch has ended for the first few."""
    tick = log.tick
    first = min(int(log.time[int(_FIRST_ORIGIN * len(log.time))]), end - int(1.5 * scales.edges[-1]))
    times = np.linspace(max(first, log.time[0] + tick), end - scales.edges[1], _ORIGINS)
    return distinct(end - np.ceil((end - times) / tick).astype(np.int64) * tick)


def _grains(log: Log, names: Names, rng: np.random.Generator) -> Iterator[Grain]:
    """An endless mix of what users ask for. It never depends on the question, so that all outlooks agree."""
    each, everyone = Field.each(log.entities), Field.pooled(log.entities)
    relations = [Field.each(log.relations), Field.pooled(log.relations)]
    relations += [field for field in (names.roots, names.quads) if field.groups < log.relations]
    ends = [(each, each), (each, everyone), (everyone, each), (everyone, everyone)]
    if names.countries.groups < log.entities:
        ends += [(names.countries, names.countries)] * 2 + [(names.countries, everyone)]
    mixes = list(product(ends, relations))
    while True:
        for number in rng.permutation(len(mixes)).tolist():
            (subjects, objects), relation = mixes[number]
            yield Grain(subjects, relation, objects)


def _cell_cases(
    past: Past,
    grain: Grain,
    candidates: Candidates,
    transitions: Transitions,
    future: Log,
    end: int,
    rng: np.random.Generator,
) -> Cases:
    keys = np.concatenate([grain.keys(past.triples), grain.keys(past.finest.groups_of(candidates.keys))])
    keys, row = np.unique(keys, return_inverse=True)
    size = np.bincount(row[: past.counts.shape[1]], past.counts[SLOWER], len(keys))
    keys = keys[_draw(np.sqrt(size) + _FAINT_CELL, min(_CELLS_PER_GRAIN, len(past.log.time) // 4 + 1), rng)]
    # Users also ask about cells in which nothing has happened, so some are made from the parts of others.
    known = past.triples
    mixed = Triples._make(column[rng.integers(len(column), size=len(keys) // 8 + 1)] for column in known)
    keys = distinct(np.concatenate([keys, grain.keys(mixed)]))
    return _cases(past, grain, keys, cell_signals(past, grain, keys, transitions), future, end)


def _draw(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """A sorted sample that favours large weights. It knows nothing of the outcomes, so it biases nothing."""
    if len(weights) <= count:
        return np.arange(len(weights))
    return np.sort(np.argpartition(rng.exponential(size=len(weights)) / weights, count)[:count])


def _cases(past: Past, grain: Grain, keys: Array, signals: Array, future: Log, end: int) -> Cases:
    scales = past.scales
    cell, stretch = (
        places(keys, grain.keys(future.triples)),
        scales.edges.searchsorted(future.time - past.origin, "right") - 1,
    )
    counts = np.bincount((cell * scales.stretches + stretch)[cell != NONE], minlength=len(keys) * scales.stretches)
    counts = counts.reshape(len(keys), scales.stretches).astype(np.float32)
    ended = np.broadcast_to(past.origin + scales.edges[1:] <= end, counts.shape)
    recent = log_recent_counts(signals, scales, past.origin - int(past.log.time[0]))
    return Cases(squashed(signals), recent, counts, ended)


class _Head(NamedTuple):
    """A network's outputs for one job, one for each stretch."""

    start: Array
    slope: Callable[[Array, Array], Array]  # of the loss, from those outputs and the cases' rows


def _trained(
    cases: Cases, widths: tuple[int, ...], epochs: float, heads: Sequence[_Head], noise: float = 0, rising: bool = False
) -> Network:
    def slope(outputs: Array, rows: Array) -> Array:
        parts = outputs.reshape(len(rows), len(heads), -1)
        return np.concatenate([head.slope(parts[:, number], rows) for number, head in enumerate(heads)], axis=1)

    network = Network.untrained(cases.inputs, widths, np.concatenate([head.start for head in heads]), rising)
    network.fit(cases.inputs, slope, min(_MOST_EPOCHS, max(epochs, _LEAST_ROWS / len(cases.inputs))), rising, noise)
    return network


def _hazard_head(cases: Cases) -> _Head:
    """The log loss of the stretch in which each cell's first event fell."""
    at_risk, happened, offset = cases.at_risk, cases.counts > 0, HAZARD_POWER * cases.recent

    def slope(outputs: Array, rows: Array) -> Array:
        hazard = np.clip(rates(outputs + offset[rows]), *_HAZARDS)
        slopes: Array = np.where(happened[rows], -hazard / np.expm1(hazard), np.minimum(hazard, _STEEPEST_HAZARD))
        return slopes * at_risk[rows]

    return _Head(_level(slope, cases), slope)


def _count_head(cases: Cases) -> _Head:
    """A negative binomial loss, under which a large cell counts for no more than a few small ones."""

    def slope(outputs: Array, rows: Array) -> Array:
        mean = rates(outputs + cases.recent[rows])
        slopes: Array = (mean - cases.counts[rows]) / (2 + mean)
        return np.maximum(slopes, -_STEEPEST_COUNT) * cases.ended[rows]

    return _Head(_level(slope, cases), slope)


def _level(slope: Callable[[Array, Array], Array], cases: Cases) -> Array:
    """For each stretch, the one output that suits all cases best, by bisection."""
    rows = np.arange(0, len(cases.counts), len(cases.counts) // _LEVEL_CASES + 1)
    level = np.zeros(cases.counts.shape[1])
    for step in _WIDEST_LEVEL / 2.0 ** np.arange(1, 9):
        level -= step * np.sign(slope(level, rows).sum(axis=0))
    return level


def _shapes(cases: Cases, found: Rates) -> Array:
    chance, expected = chance_of(found.hazards.cumsum(axis=1)), found.counts.cumsum(axis=1)
    counts = cases.counts.cumsum(axis=1)
    return np.array(
        [fit_shapes(chance[ended, k], expected[ended, k], counts[ended, k]) for k, ended in enumerate(cases.ended.T)]
    )
