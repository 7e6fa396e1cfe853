"""Learning one level from a log's own past: many origins, each with what followed it in every horizon."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import product, repeat
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ..base.arrays import Array, distinct, ranges_of
from ..base.cores import ahead
from ..learning.fits import Progress
from .candidates import find_candidates, rough_rates
from .cells import Cells, Shrinkage
from .config import OutlookConfig
from .groups import countries_of
from .mixing import Mix, Outcomes
from .model import Model, Rates, Readings, corrections, inputs_of, trust_in_network
from .network import Network
from .partition import Level
from .past import Ledger, Past
from .ranges import Spreads, chance_of, fit_spread, fit_tails
from .rhythms import LEAST_ACTIVE_STEPS
from .signals import Context
from .transitions import Transitions, transitions_before

_FEWEST_CELLS = 3  # a level with fewer gets no more origins than one with so many
_EVENTS_PER_CASE, _EVENTS_PER_ORIGIN = 8, 100  # a small log has few cases that differ
_HAZARD_BOUNDS = (1e-9, 30)  # outside these, the arithmetic fails
_LEVEL_CASES, _WIDEST_LEVEL, _BISECTIONS = 4000, 8, 7
_STRENGTHS, _GROUPINGS = (np.inf, 100, 30, 10, 3, 1, 0.3, 0.1), (0, 0.5, 1)
_RHYTHM_ORIGINS, _RHYTHM_CELLS = 10, 600
_LEAST_GAIN = 0.003  # in nats an event, which a rhythm must earn to be used
_CASES_FOR_SPREADS, _WIDEST_ALLOWANCE = 20_000, 5


class Cases(NamedTuple):
    """By case: a cell at an origin."""

    readings: Readings
    counts: Array  # (cases, horizons), like the next
    amounts: Array
    weights: Array  # recent origins count for more

    def take(self, rows: Array) -> "Cases":
        readings = Readings._make(column[rows] for column in self.readings)
        return Cases(readings, self.counts[rows], self.amounts[rows], self.weights[rows])

    def sample(self, count: int, seed: int) -> "Cases":
        """About so many, weighted to stand for all. Where cases with events are rare, more of them are kept."""
        if len(self.counts) <= count:
            return self
        has_events = self.counts.sum(axis=1) > 0
        with_events = int(has_events.sum())
        kept_with = min(with_events, max(count // 2, count * with_events // len(has_events)))
        share_with = kept_with / max(1, with_events)
        share_without = (count - kept_with) / max(1, len(has_events) - with_events)
        shares = np.where(has_events, share_with, share_without)
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(shares)) < shares)
        kept = self.take(rows)
        return kept._replace(weights=(kept.weights * count / len(shares) / shares[rows]).astype(np.float32))


def has_rules(ledger: Ledger, level: Level) -> bool:
    """Rules are about single events between two entities, and need some other event to point from."""
    return level == ledger.finest and {"subject", "object"} <= set(level) and (ledger.is_two_way or "relation" in level)


def fit(ledger: Ledger, level: Level, on_progress: Progress | None) -> tuple[Model, Transitions | None]:
    log, config, series = ledger.log, ledger.config, ledger.series(level)
    rng = np.random.default_rng(config.seed)
    budget, most = config.cell_cases, config.most_origins
    if has_rules(ledger, level):
        budget = config.event_cases
        most = min(config.event_origins, max(config.origins, len(log.time) // _EVENTS_PER_ORIGIN))
    elif level:  # the total is left as it is, since every outlook waits for it
        most = max(most, config.small_level_cases // max(_FEWEST_CELLS, len(series.keys)))
    origins = _origins(ledger, min(most, max(config.origins, budget // max(1, len(series.keys)))))
    shrinkages = _shrinkages(ledger, level, rng)
    tables: Iterator[Transitions | None] = repeat(None)
    if has_rules(ledger, level):
        tables = transitions_before(log, ledger.scales, np.append(origins, log.steps), config)
        countries = countries_of(log)
    at_each = min(budget // len(origins), config.least_cases + len(log.time) // _EVENTS_PER_CASE) + 1
    past, parts = Past(ledger, origins), []

    def drawn(seen: Past) -> Iterator[tuple[int, Transitions | None, Array]]:
        for origin, transitions in zip(origins.tolist(), tables, strict=False):
            keys, weights = _cells_to_draw(seen.move_to(origin), level, transitions)
            yield origin, transitions, keys[_draw(weights, at_each, rng)]

    # The search for candidates takes as long as reading them, so it runs ahead, through a past of its own.
    with ahead(drawn(Past(ledger, origins))) if has_rules(ledger, level) else nullcontext(drawn(past)) as draws:
        for done, (origin, transitions, keys) in enumerate(draws, start=1):
            past.move_to(origin)
            if len(keys):
                context = transitions and Context(transitions, countries)
                parts.append(_cases_of(Cells(past, level, keys, shrinkages), context))
            if on_progress and level == ledger.finest:
                on_progress(done, len(origins))
    spacing = np.ptp(origins) / len(origins) + 1
    return _learned(_joined(parts), shrinkages, ledger, level, spacing), next(tables)


def _cells_to_draw(past: Past, level: Level, transitions: Transitions | None) -> tuple[Array, Array]:
    """Their keys, and the weight with which each is drawn."""
    if transitions:
        return find_candidates(past, transitions)
    known, rate = rough_rates(past, level)
    return past.ledger.series(level).keys[known], np.sqrt(rate) + past.config.faint_weight


def _cases_of(cells: Cells, context: Context | None) -> Cases:
    past, series = cells.past, cells.tallies.series
    rows = series.rows_from(cells.index, past.origin + past.scales.edges)
    counts = np.diff(series.running_counts[rows]).astype(np.float32)
    amounts = counts if series.amount is None else np.diff(series.running_amounts[rows]).astype(np.float32)
    age = (past.log.steps - past.origin) / (past.config.case_half_life * past.log.steps)
    recency = np.full(len(cells), 0.5**age, np.float32)
    return Cases(Readings.of(cells, context, past.config.without), counts, amounts, recency)


def _origins(ledger: Ledger, count: int) -> Array:
    """Spread over the exposure, more densely of late. Every other one starts a day, as most windows do."""
    log, elapsed, config = ledger.log, ledger.calendar.elapsed, ledger.config
    first = min(int(log.time[int(config.first_origin * len(log.time))]), log.steps - int(1.5 * ledger.scales.edges[-1]))
    first, last = max(first, int(log.time[0]) + 1), log.steps - 1
    shares = np.linspace(1, 0, count) ** config.origin_power
    steps = elapsed.searchsorted(elapsed[last] - shares * (elapsed[last] - elapsed[min(first, last)]))
    if not log.grid.points and ledger.scales.unit == log.grid.steps_a_day:
        steps[::2] -= (steps[::2] + log.grid.first // log.grid.size) % int(ledger.scales.unit)
    return distinct(np.clip(steps, log.time[0] + 1, last))


def _draw(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """A sorted sample that favours large weights. It knows nothing of the outcomes, so it biases nothing."""
    if len(weights) <= count:
        return np.arange(len(weights))
    waits = rng.standard_exponential(len(weights), np.float32) / (weights + 1e-20)
    return np.sort(np.argpartition(waits, count)[:count])


def _shrinkages(ledger: Ledger, level: Level, rng: np.random.Generator) -> dict[str, Shrinkage]:
    """For each cycle, the shrinkage that best foresaw the slots of cells' next events, if any earns its keep."""
    series = ledger.series(level)
    origins = _origins(ledger, _RHYTHM_ORIGINS + 1)[:-1]
    cycles = [cycle for cycle in ledger.calendar.cycles if cycle.own_memory and level and len(series.keys) > 1]
    options = [Shrinkage(*option) for option in product(_STRENGTHS, _GROUPINGS if len(level) > 1 else (0,))]
    scores = np.zeros((len(cycles), len(options)))
    events = np.zeros(len(cycles))
    past = Past(ledger, origins)
    for origin in origins.tolist() if cycles else ():
        known, rate = rough_rates(past.move_to(origin), level)
        cells = Cells(past, level, series.keys[known[_draw(rate, _RHYTHM_CELLS, rng)]], {})
        for number, cycle in enumerate(cycles):
            stop = min(ledger.log.steps, origin + int(max(cycle.length, 7 * ledger.scales.unit)))
            starts, stops = series.rows_from(cells.index, np.array([origin, stop])).T
            rows = ranges_of(starts, stops - starts)
            case = np.repeat(np.arange(len(cells)), stops - starts)
            slots = case * cycle.slots + cycle.slot[series.step[rows]]
            counts = np.bincount(slots, series.count[rows], len(cells) * cycle.slots)
            seen = counts.reshape(-1, cycle.slots) / np.sqrt(cells.own.day_size)[:, None]
            active = np.flatnonzero(seen.any(axis=1))
            usual = np.bincount(cycle.slot[origin:stop], ledger.calendar.totals[origin:stop], cycle.slots) + 1e-9
            evidence, groups = cells.evidence(cycle.name), cells.group_ratios(cycle.name)
            for place, option in enumerate(options):
                said = cells.drawn_together(evidence, groups, option)[active] * usual
                scores[number, place] += (seen[active] * np.log(said / said.sum(axis=1, keepdims=True) + 1e-12)).sum()
            events[number] += seen.sum()
    gains = scores - scores[:, :1]
    return {
        cycle.name: options[int(own.argmax())]
        for cycle, own, total in zip(cycles, gains, events, strict=True)
        if own.max() > max(_LEAST_GAIN * total, LEAST_ACTIVE_STEPS)
    }


def _joined(parts: Sequence[Cases]) -> Cases:
    readings, *others = zip(*parts, strict=True)
    return Cases(Readings._make(map(np.concatenate, zip(*readings, strict=True))), *map(np.concatenate, others))


def _learned(cases: Cases, shrinkages: dict[str, Shrinkage], ledger: Ledger, level: Level, spacing: float) -> Model:
    config, scales = ledger.config, ledger.scales
    # Origins that lie closer together than a horizon is long see the same events, and must not count them again.
    overlap = np.maximum(1, config.overlap * scales.edges[1:] / spacing).astype(np.float32)
    rates, sizes = _mixes(cases.sample(config.mix_cases, config.seed), overlap, config)
    model = Model(shrinkages, rates, sizes, None, Spreads.usual(scales.horizons))
    model = evolve(model, network=_network(cases, model.mixed(cases.readings), ledger, has_rules(ledger, level)))
    some = cases.sample(_CASES_FOR_SPREADS, config.seed)
    return evolve(model, spreads=_spreads(some, model(some.readings, config, scales.unit), overlap, config))


def _mixes(cases: Cases, overlap: Array, config: OutlookConfig) -> tuple[Mix, Mix | None]:
    """Of the rates, and of the sizes of events if they have amounts."""
    own, weights = cases.readings, cases.weights[:, None] / overlap
    rates = Mix.fit(own.of_rates, own.classes, Outcomes(own.ahead * weights, cases.counts * weights), config)
    if not own.sizes.shape[1]:
        return rates, None
    usual_size = np.float32(own.sizes.mean() + 1e-30)  # by which the prior is in events
    expected = rates(own.of_rates, own.classes) * own.ahead
    outcomes = Outcomes(expected * weights, cases.amounts * weights / usual_size)
    return rates, Mix.fit(own.of_sizes._replace(plain=own.sizes / usual_size), own.classes, outcomes, config)


def _network(cases: Cases, mixed: Rates, ledger: Ledger, is_large: bool) -> Network:
    config, exposure = ledger.config, cases.readings.ahead
    trust = trust_in_network(mixed, config, ledger.scales.unit)
    happened = cases.counts > 0
    # A cell is at risk of its first event until it has had one.
    hazards = mixed.hazards * exposure * (np.cumsum(cases.counts, axis=1) == cases.counts)
    weights = (cases.weights / cases.weights.mean())[:, None] ** np.float32(config.network_recency)
    count_weight = config.count_weight * (len(exposure) >= config.least_network_cases)
    targets = [(mixed.counts * exposure, cases.counts)]
    if mixed.amounts is not None:  # in events' worth
        size = mixed.amounts / mixed.counts + np.float32(1e-20)
        targets.append((targets[0][0], cases.amounts / size))

    def gradient(outputs: Array, rows: Array) -> Array:
        first, *others = np.hsplit(outputs, 1 + len(targets))
        hazard = np.clip(hazards[rows] * corrections(first), *_HAZARD_BOUNDS)
        of_hazard = np.where(happened[rows], -hazard / np.expm1(hazard), np.minimum(hazard, config.hazard_clip))
        parts = [of_hazard * (hazards[rows] > 0)]
        for (expected, seen), output in zip(targets, others, strict=True):
            # A negative binomial loss, under which a large cell counts for no more than a few small ones.
            mean = expected[rows] * corrections(trust[rows] * output)
            excess = (mean - seen[rows]) / (1 + mean / config.count_shape)
            parts.append(np.maximum(excess, -config.count_clip) * count_weight)
        return np.asarray(np.hstack(parts) * weights[rows])

    inputs = inputs_of(cases.readings, mixed)
    rows = np.random.default_rng(config.seed).permutation(len(exposure))[:_LEVEL_CASES]
    start = np.zeros((1, exposure.shape[1] * (1 + len(targets))), np.float32)
    of_hazards = slice(exposure.shape[1])
    for step in _WIDEST_LEVEL / 2.0 ** np.arange(1, _BISECTIONS + 1):  # the one hazard that suits all cases best
        pull = gradient(start, rows)[:, of_hazards].sum(axis=0) + 1e-3 * start[0, of_hazards]
        start[0, of_hazards] -= step * np.sign(pull)
    width, epochs = (config.event_width, config.event_epochs) if is_large else (config.cell_width, config.cell_epochs)
    network = Network.untrained(inputs, (width, width // 2), start[0], config.seed)
    epochs = min(config.most_epochs, max(epochs, config.least_rows / len(inputs)))
    noise = config.noise * min(1, (config.noisy_events / len(ledger.series(ledger.finest).keys)) ** 0.25)
    network.fit(inputs, gradient, epochs, noise, config)
    return network


def _spreads(cases: Cases, rates: Rates, overlap: Array, config: OutlookConfig) -> Spreads:
    exposure = cases.readings.ahead
    expected = (rates.counts * exposure).cumsum(axis=1)
    counts = cases.counts.cumsum(axis=1)
    chance = np.minimum(chance_of((rates.hazards * exposure).cumsum(axis=1)), expected) + 1e-12
    of_counts, of_amounts, tails = [], [], []
    for horizon in range(exposure.shape[1]):
        own = np.flatnonzero((counts[:, horizon] > 0) & ((exposure[:, horizon] > 0) | (horizon == 0)))
        events = (expected / chance)[own, horizon]
        terms = fit_spread(events, events, counts[own, horizon], is_count=True)
        # The model has been fitted to these very cases, which flatters it where few of them are independent.
        widening = min(_WIDEST_ALLOWANCE, 1 + config.optimism * overlap[horizon] / max(1, len(own)))
        of_counts.append(widening * np.array(terms))
        tails.append(fit_tails(events, terms, counts[own, horizon]))
        if rates.amounts is not None:
            amount = (rates.amounts * exposure)[own, : horizon + 1].sum(axis=1) / chance[own, horizon]
            happened = cases.amounts[own, : horizon + 1].sum(axis=1)
            of_amounts.append(widening * np.array(fit_spread(events, amount, happened, is_count=False)))
    return Spreads(np.array(of_counts), np.array(of_amounts or of_counts), np.array(tails))
