"""Tuning the network on one level of a log: cells at many past origins, each with what followed."""

import math
from collections.abc import Iterable
from itertools import cycle, repeat

import numpy as np

from ..base.arrays import Array, distinct
from ..base.cores import spread
from ..data.fields import COUNT
from ..learning.fits import Progress
from ..learning.layers import Parameters
from .candidates import find_candidates
from .config import OutlookConfig
from .features import FEATURES
from .model import Model, inputs_of
from .network import Cases, error_on, pretrained, train
from .panel import Panels
from .partition import Level
from .signals import Context
from .transitions import Transitions, transitions_before

_FIRST_ORIGIN = 0.2  # how far through the events it lies
_ORIGIN_POWER = 1.3  # above 1, origins lie more densely of late
_SPANS_PER_HORIZON = 3  # the log must be this many times as long as the furthest horizon that is tuned
_MAX_DAYS_AHEAD, _DAYS_BOOSTED = 91, 7
_MAX_NOISE, _NOISY_ROWS = 0.6, 300  # as a share of an input's spread; a log with more rows gets less
_NOISE_SHIFTS = 4096  # drawing fresh noise for each batch would take as long as the update
_HELD_OUT = 0.16  # of the origins; they lie together, since neighbours share their outcomes
_SHARES = (0, 0.3, 0.6, 1)  # of the way from the shipped network to the tuned one
_NEARLY_ALL = 0.8  # of the best gain there
_BOOST = 4  # how much likelier a cell is drawn if it goes on to have an event
_SIGNAL_SPREAD, _MIN_SPREAD = 2, 0.1  # signals start from no weight, and learn faster for being large
_MIN_BATCH, _MAX_BATCH = 512, 1024
_MIN_UPDATES, _ENOUGH_UPDATES = 50, 200  # with fewer, the learning rate is lower; with more, a batch is larger


def tuned(panels: Panels, level: Level, config: OutlookConfig, on_progress: Progress | None) -> Model:
    """It moves from the shipped network only as far as origins that it was not tuned on confirm."""
    has_rules = panels.has_rules(level)
    origins = _origins(panels, level, config)
    rules: Iterable[Transitions | None] = repeat(None)
    if has_rules:
        rules = transitions_before(
            panels.log, panels.timelines[COUNT].day, np.append(origins, panels.log.steps), config
        )
    *contexts, now = (Context(panels, level, int(at), found) for at, found in zip([*origins, 0], rules, strict=False))
    if not (config.epochs and level and len(contexts) > 1):
        return Model(pretrained(), now.transitions)

    count = (config.event_cases if has_rules else config.cell_cases) / len(origins)
    turns = list(zip(contexts, cycle(panels.timelines)))  # of the measures
    # The first origin makes the panels, so that the others can run side by side.
    parts = [_cases(*turns[0], count, config), *spread(lambda turn: _cases(*turn, count, config), turns[1:])]
    first = len(parts) // 3
    last = first + max(1, round(_HELD_OUT * len(parts)))
    checks, cases = (Cases.joined(some) for some in (parts[first:last], parts[:first] + parts[last:]))
    del parts  # they are as large as the cases
    start = pretrained()
    start = start | {"weights0": np.pad(start["weights0"], ((0, len(cases.features) - FEATURES.width), (0, 0)))}
    end = _trained(start, cases, min(_MAX_NOISE, math.sqrt(_NOISY_ROWS / len(panels.log.time))), config)
    on_the_way = [{name: start[name] + share * (end[name] - start[name]) for name in start} for share in _SHARES]
    if on_progress:
        on_progress(len(origins), len(origins))
    errors = np.array(spread(lambda parameters: error_on(parameters, checks), on_the_way))
    gains = errors[0] - errors
    # A few origins cannot tell the best from the nearly best, and rare effects need the whole way.
    return Model(on_the_way[np.flatnonzero(gains >= _NEARLY_ALL * gains.max())[-1]], now.transitions)


def _trained(start: Parameters, cases: Cases, noise: float, config: OutlookConfig) -> Parameters:
    """It standardises the cases' signals in place, and returns a network that reads them as they were."""
    signals = cases.features[FEATURES.width :]
    centre, gain = signals.mean(axis=1), _SIGNAL_SPREAD / (signals.std(axis=1) + _MIN_SPREAD)
    signals -= centre[:, None]
    signals *= gain[:, None]
    size = int(np.clip(len(cases.doubt) * config.epochs // _ENOUGH_UPDATES, _MIN_BATCH, _MAX_BATCH))
    rng = np.random.default_rng(config.seed)
    batches = cases.batches(size, rng) * config.epochs
    # Noise keeps the network from learning a small log's events by heart.
    spreads = noise * cases.features.std(axis=1, keepdims=True)
    noises = spreads * rng.standard_normal((len(spreads), size + _NOISE_SHIFTS), np.float32)
    noisy = (
        batch._replace(features=batch.features + noises[:, shift : shift + len(batch.doubt)])
        for batch, shift in zip(batches, rng.integers(_NOISE_SHIFTS, size=len(batches)), strict=True)
    )
    parameters = train(start, noisy, len(batches), config.learning_rate * min(1, len(batches) / _MIN_UPDATES))
    parameters["weights0"][FEATURES.width :] *= gain[:, None]
    parameters["bias0"] -= centre @ parameters["weights0"][FEATURES.width :]
    return parameters


def _origins(panels: Panels, level: Level, config: OutlookConfig) -> Array:
    panel, time = panels.of(level), panels.log.time
    if not len(panel.keys):
        return np.zeros(0, np.int64)
    count = config.origins
    first = (
        max(int(time[int(_FIRST_ORIGIN * len(time))]), *(int(panels.of(level, m).born.min()) for m in panels.timelines))
        + 1
    )
    # They are shifted at random, so that they do not all fall on one weekday.
    shares = (np.arange(count) + np.random.default_rng(config.seed).random(count)) / count
    origins = panels.log.steps - 1 - (shares**_ORIGIN_POWER * (panels.log.steps - first)).astype(np.int64)
    return distinct(origins[(origins >= first) & (panels.calendar.reported[origins] > 0)])


def _cases(context: Context, measure: str, count: float, config: OutlookConfig) -> Cases:
    """Busy cells are drawn more often, and weights undo what the outcome had to do with that."""
    panels, origin, steps = context.panels, context.origin, context.panels.log.steps
    timeline = panels.timelines[COUNT]
    reach = min(steps / _SPANS_PER_HORIZON, _MAX_DAYS_AHEAD * timeline.day)
    edges = origin + timeline.edges[: max(2, np.count_nonzero(timeline.edges <= reach))]
    counts, (keys, guess) = panels.of(context.level), find_candidates(context, config)
    soon = np.array([origin, min(edges[-1], origin + _DAYS_BOOSTED * timeline.day)])
    first, last = counts.rows_from(counts.cells_of(keys), soon)
    fair = np.sqrt(guess + 0.01)
    boosted = fair * np.where(last > first, _BOOST, 1)
    fair, boosted = (np.minimum(1, share * count / boosted.sum()) for share in (fair, boosted))
    drawn = np.random.default_rng([config.seed, origin]).random(len(keys)) < boosted
    drawn[boosted.argmax()] = True

    calendar = panels.calendar
    is_known = (edges[1:] <= steps) & np.minimum.accumulate(calendar.is_reported(edges[:-1], edges[1:]))
    weight = np.outer(is_known, (fair / boosted)[drawn]) * math.sqrt(origin / steps)
    panel = panels.of(context.level, measure)
    actual = np.diff(panel.running_values[panel.rows_from(panel.cells_of(keys[drawn]), edges)], axis=0)
    inputs = inputs_of(context, measure, keys[drawn], len(edges) - 1, config.without)
    return Cases.of(inputs, panel.is_count, actual, weight)
