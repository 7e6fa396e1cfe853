"""The network that weighs a cell's estimates and says how sure they are, and how it learns.

It is trained once on simulated logs by `benchmarks/pretrain.py`, and then tuned briefly on each level of a log.
"""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..learning.layers import Parameters, Trace, backward, f32, forward, smooth_relu
from ..learning.optimizers import Adam, Muon
from .estimates import ESTIMATES, estimates_of
from .features import features_of
from .past import AGES, Past
from .ranges import log_loss
from .timeline import HORIZONS

WEIGHTS = Path(__file__).with_name("weights.npz")
# An estimate's weight is given for an hour, a day, a week and a year ahead, and runs evenly between them.
_KNOTS = (0, 3, 6, HORIZONS - 1)
_BLEND = np.stack([np.interp(np.arange(HORIZONS), _KNOTS, row) for row in np.eye(len(_KNOTS))], axis=1).astype(f32)
_LOGITS, _HEADS = len(_KNOTS) * ESTIMATES.width, 4
OUTPUTS = _LOGITS + _HEADS * HORIZONS
_FAR = f32(2)  # an estimate of so many times the typical rate has half the weight
_MAX_LOG, _MAX_LEEWAY = 12, 10
_MAX_GRADIENT = 8  # from one horizon of one case, so that no accident outweighs the rest
_STEP = f32(0.05)  # for the dispersion's derivative
_TINY = f32(1e-9)


class Inputs(NamedTuple):
    """Cells lie along the last axis. Values are in units of a cell's size."""

    features: Array
    estimates: Array  # (estimates, horizons, cells), over the next
    typical: Array  # (horizons, cells): the value that the typical rate gives
    doubt: Array  # from 0 to 1: how little its estimates agree, or how little they rest on
    leeway: Array  # the logarithm of the furthest that a forecast can leave them, which is far only for a thin past
    head: Array  # the network's place for the first horizon, which is the same for all
    size: Array
    usual: Array  # (horizons, cells): the larger of the typical value and that of its last 126 days

    def take(self, cells: Array) -> Inputs:
        return Inputs._make(column.take(cells, axis=-1) for column in self)

    @classmethod
    def of(cls, past: Past, whole: Past, without: Collection[str] = ()) -> Inputs:
        recent = past.last(3, 14, 56)
        disagreement = np.abs(past.log_ratio(recent.value, recent.exposure)).mean(axis=0)
        thinness = 1 / (1 + past.active[AGES.index(28)])
        typical = past.typical * past.ahead.exposure + _TINY
        return cls(
            features_of(past, whole, without),
            estimates_of(past, whole, without),
            typical,
            np.minimum(disagreement + thinness, 1),
            _MAX_LEEWAY * thinness**2,
            np.full(len(past), HORIZONS + 1 - len(past.timeline.edges)),
            past.size,
            np.fmax(typical, past.last(126).rate * past.ahead.exposure),
        )


class Rates(NamedTuple):
    """(horizons, cells)."""

    mean: Array
    hazard: Array  # of a first event
    # A window's dispersion is `noise` over its mean, plus `swing`. These are for one that ends in this horizon.
    noise: Array
    swing: Array
    usual: Array  # the mean that the cell's past rate would give


class Cases(NamedTuple):
    """Cells at past origins, with what followed. They lie along the last axis."""

    features: Array
    estimates: Array
    typical: Array
    doubt: Array
    leeway: Array
    head: Array
    grain: Array  # the size of one event, or 0 for an amount
    actual: Array  # (horizons, cases), like the next
    weight: Array  # it is 0 where the horizon has not passed

    @classmethod
    def of(cls, inputs: Inputs, is_count: bool, actual: Array, weight: Array) -> Cases:
        columns = (*inputs[:6], is_count / inputs.size, actual / inputs.size, weight)
        return cls._make(column.astype(f32, copy=False) for column in columns)

    @classmethod
    def joined(cls, parts: Iterable[Cases]) -> Cases:
        return cls._make(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))

    def batches(self, size: int, rng: np.random.Generator) -> list[Cases]:
        count = self.doubt.shape[-1]
        parts = np.array_split(rng.permutation(count), -(-count // size))
        # One pass over each column stays in the processor's cache, where a pass for each batch would not.
        order, cuts = np.concatenate([np.sort(rows) for rows in parts]), np.cumsum([len(rows) for rows in parts[:-1]])
        columns = (np.split(column.take(order, axis=-1), cuts, axis=-1) for column in self)
        return [Cases._make(batch) for batch in zip(*columns, strict=True)]


@cache
def pretrained() -> Parameters:
    with np.load(WEIGHTS, allow_pickle=False) as file:
        return {name: file[name].astype(f32) for name in file}


def rates_of(parameters: Parameters, inputs: Inputs) -> Rates:
    """In the log's own units."""
    rates = _forward(parameters, inputs).rates
    return Rates(
        rates.mean * inputs.size, rates.hazard, rates.noise * inputs.size, rates.swing, inputs.usual * inputs.size
    )


def train(parameters: Parameters, batches: Iterable[Cases], updates: int, rate: float) -> Parameters:
    """One update for each batch, at a rate that falls to 0."""
    parameters = {name: values.copy() for name, values in parameters.items()}
    optimizers = {
        name: Muon(values, rate, rounds=3) if values.ndim > 1 else Adam(values, rate)
        for name, values in parameters.items()
    }
    for number, batch in enumerate(batches):
        for name, gradient in _gradients(parameters, batch).items():
            optimizers[name].rate = rate * (1 - number / updates) * (1 if gradient.ndim > 1 else 0.3)
            optimizers[name].step(parameters[name], gradient, number + 1)
    return parameters


def error_on(parameters: Parameters, cases: Cases) -> float:
    """The log loss of the first events, and Poisson's of the values."""
    rates = _forward(parameters, cases).rates
    happened, hazard = cases.actual > 0, rates.hazard.clip(_TINY, 30)
    of_first = (np.cumsum(happened, axis=0) == happened) * np.where(happened, -np.log(-np.expm1(-hazard)), hazard)
    of_values = (rates.mean - cases.actual * np.log(rates.mean)) / (1 + cases.typical)
    return float(((of_first + of_values) * cases.weight).sum(dtype=np.float64))


class _Pass(NamedTuple):
    rates: Rates
    by_logit: Array  # the derivative of the mean's logarithm, like the next
    by_scale: Array
    heads: slice  # of the horizons
    trace: Trace


def _forward(parameters: Parameters, inputs: Inputs | Cases) -> _Pass:
    horizons, cells = inputs.typical.shape
    heads = slice(int(inputs.head[0]), int(inputs.head[0]) + horizons)
    trace = forward(parameters, inputs.features.T, smooth_relu)
    outputs = np.ascontiguousarray(trace.outputs.T).clip(-_MAX_LOG, _MAX_LOG)
    weights = np.exp(_BLEND[heads] @ outputs[:_LOGITS].reshape(-1, len(_KNOTS), cells))
    parts = np.fmax(inputs.estimates, 0)
    weights *= inputs.estimates >= 0
    weights /= parts + _FAR  # so that a small weight on a wild estimate does not add up to much
    parts *= weights
    all_weights, all_parts = weights.sum(axis=0), parts.sum(axis=0)
    scale, hazard, noise, swing = outputs[_LOGITS:].reshape(_HEADS, HORIZONS, cells)[:, heads]
    scale = np.tanh(inputs.doubt * scale / inputs.leeway)
    mean = inputs.typical * all_parts / all_weights * np.exp(inputs.leeway * scale) + _TINY
    doubt = inputs.doubt * inputs.doubt
    rates = Rates(mean, mean * np.exp(hazard), doubt * np.exp(noise), doubt * np.exp(swing - 1), inputs.typical)
    parts /= all_parts
    weights /= all_weights
    parts -= weights
    return _Pass(rates, parts, inputs.doubt * (1 - scale * scale), heads, trace)


def _gradients(parameters: Parameters, cases: Cases) -> Parameters:
    """The mean learns by quasi-likelihood, which leaves it unbiased. The rest learns by the likelihood."""
    (mean, hazard, noise, swing, _), by_logit, by_scale, heads, trace = _forward(parameters, cases)
    happened, hazard = cases.actual > 0, hazard.clip(_TINY, 30)
    at_risk = np.cumsum(happened, axis=0) == happened
    by_hazard = at_risk * np.where(happened, -hazard / np.expm1(hazard), hazard)

    # Each horizon's dispersion serves the horizon alone, and the window from the origin to its end.
    alone = -np.expm1(-np.maximum(mean * (hazard[0] / mean[0]), hazard).clip(_TINY, 30))
    so_far = np.cumsum(mean, axis=0) / -np.expm1(-np.cumsum(hazard, axis=0))
    by_noise, by_swing = np.zeros((2, *mean.shape), f32)
    for actual, given_any in ((cases.actual, mean / alone), (np.cumsum(cases.actual, axis=0), so_far)):
        at = np.nonzero(actual > 0)
        actual, given_any, grain = actual[at], given_any[at], cases.grain[at[1]]
        dispersion = noise[at] / given_any + swing[at]
        wider, narrower = (log_loss(actual, given_any, dispersion * (1 + step), grain) for step in (_STEP, -_STEP))
        slope = ((wider - narrower) / (2 * _STEP)).clip(-_MAX_GRADIENT, _MAX_GRADIENT) / (2 * dispersion)
        by_noise[at] += slope * (dispersion - swing[at])
        by_swing[at] += slope * swing[at]

    variance = (noise / alone + swing * mean / alone**2 + (1 - alone) * mean / alone**2) * mean * alone
    floor = (1 - alone) / 2 + (cases.doubt * mean / 4) ** 2
    by_mean = ((mean - cases.actual) / np.sqrt(variance + floor + _TINY)).clip(-_MAX_GRADIENT, _MAX_GRADIENT)
    by_mean *= cases.weight
    by_hazard = by_hazard.clip(-_MAX_GRADIENT, _MAX_GRADIENT) * cases.weight

    count = mean.shape[1]
    by_head = np.zeros((_HEADS, HORIZONS, count), f32)
    by_head[:, heads] = (by_mean + by_hazard) * by_scale, by_hazard, by_noise * cases.weight, by_swing * cases.weight
    by_logit *= by_mean + by_hazard
    gradient = np.concatenate([(_BLEND[heads].T @ by_logit).reshape(-1, count), by_head.reshape(-1, count)])
    # An output that was clipped is only drawn back.
    gradient += f32(0.01) * (trace.outputs.T - trace.outputs.T.clip(4 - _MAX_LOG, _MAX_LOG - 4))
    return backward(parameters, trace, gradient.T / f32(count)).parameters
