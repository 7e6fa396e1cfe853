"""A small network that corrects the prior's ranking, trained one minibatch at a time.

candidate: [signals, its bag's vector * the query's] -+
                                                      +-> first -> second -> + prior -> softmax
query:     [summary, its bag's vector] ---------------+
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..learning.layers import Parameters, Product, Trace, at_once, backward, f32, flat, forward, smooth_relu
from ..learning.optimizers import Adam, Muon
from .config import Config
from .kernels.choice import MIN_PRIOR, SOMEONE_ELSE
from .kernels.structures import NOBODY, SOMEONE_ELSE_PLACE, Scanned
from .kernels.vectors import VECTORS, Adagrad, embed
from .signals import GAINS, PRIOR_COLUMN, SIGNAL_COLUMNS, SUMMED_COLUMNS

_SIGNAL_SPREAD, _SUMMARY_SPREAD = 0.7, 0.2
_SCALED_QUERIES = 16  # of a minibatch, which are enough to follow the signals' means
_QUERY_OFFSET = f32(0.3)  # two vectors that start at zero would give each other no gradient
# The averaged weights look back over the shortest of three spans: so many updates, one part in so many of all
# updates, and the same part of the log's time. Without the last, they lag far behind a log that has slowed down.
_AVERAGED_UPDATES, _PARTS = 200, 16
_MAX_SHARE_BY_TIME = 0.1  # so that a long pause does not leave one update's weights as the average
_FIRST_SIZE = 0.3  # of the random weights: the smaller they are, the less of the seed remains
_DENORMAL = 1e-12  # gradients under this are dropped, since denormal numbers are slow
SUMMARY_COLUMNS = 2 * SUMMED_COLUMNS
_IMPOSSIBLE = np.float32(-1e4)  # a log weight


class Minibatch(NamedTuple):
    """What the scans found, as the network reads it, by query and then by candidate."""

    signals: Array
    summary: Array  # of all of a query's candidates: each summed signal's sum and maximum
    prior: Array  # log weights
    bags: Array
    weights: Array
    query_bags: Array
    query_weights: Array
    hits: Array
    chances: Array


class Scaler:
    """Standardises inputs by their running mean and spread. Without centring, learning is much slower."""

    SAVED = ("mean", "square")
    _NEW_SHARE = 0.002
    _MIN_VARIANCE = f32(0.5)

    def __init__(self, columns: int, spread: float) -> None:
        self.spread = f32(spread)
        self.mean, self.square = np.zeros(columns, f32), np.zeros(columns, f32)

    def follow(self, sample: Array, updates: int) -> None:
        share = f32(max(self._NEW_SHARE, 1 / updates))
        self.mean += share * (sample.mean(axis=0) - self.mean)
        self.square += share * ((sample**2).mean(axis=0) - self.square)

    def __call__(self, values: Array) -> Array:
        scaled: Array = values - self.mean
        scaled *= self.spread / np.sqrt(self.square - self.mean**2 + self._MIN_VARIANCE)
        return scaled


class Forward(NamedTuple):
    """What a forward pass computed, by query and then by candidate."""

    candidate_vectors: Array
    query_vectors: Array
    query_inputs: Array
    trace: Trace
    weights: Array  # in proportion to the probabilities


class Gradients(NamedTuple):
    layers: Parameters
    candidate_vectors: Array
    query_vectors: Array


class Network:
    def __init__(self, config: Config, member: int = 0) -> None:
        rng = np.random.default_rng([config.seed, 0, member])
        shapes = {
            "weights0": (SIGNAL_COLUMNS + config.factors, config.first_width),
            "query": (SUMMARY_COLUMNS + config.factors, config.first_width),
            "weights1": (config.first_width, config.second_width),
        }
        matrices = {
            name: (rng.uniform(-_FIRST_SIZE, _FIRST_SIZE, shape) / shape[0] ** 0.5).astype(f32)
            for name, shape in shapes.items()
        }
        # With a zero output layer, an untrained network returns the prior.
        sizes = {"bias0": config.first_width, "bias1": config.second_width, "weights2": (config.second_width, 1)}
        others = {name: np.zeros(size, f32) for name, size in sizes.items()}
        self.live: Parameters = matrices | others
        # It is steadier, so it makes the forecasts.
        self.average: Parameters = {name: value.copy() for name, value in self.live.items()}
        self.vectors: Array = np.zeros((VECTORS, config.factors), f32)
        self.scalers = {
            "signals": Scaler(SIGNAL_COLUMNS, _SIGNAL_SPREAD),
            "summary": Scaler(SUMMARY_COLUMNS, _SUMMARY_SPREAD),
        }

        self.optimizers: dict[str, Muon | Adam] = {
            name: Muon(value, config.matrix_rate, config.muon_rounds)
            if name in matrices
            else Adam(value, config.bias_rate, config.early_bias_rate)
            for name, value in self.live.items()
        }
        self.vector_optimizer = Adagrad(self.vectors, config.vector_rate)
        self.updates = 0

    def probabilities(self, minibatch: Minibatch) -> Array:
        # Products are taken query by query, so that no query's rounding depends on its batch.
        weights = self.forward(minibatch, self.average, np.matmul).weights
        shares: Array = weights / weights.sum(axis=1, keepdims=True)
        return shares

    def learn(self, minibatch: Minibatch, elapsed: float) -> None:
        """`elapsed` is the share of the log's span so far that the minibatch stands for."""
        self.updates += 1
        self.scalers["signals"].follow(flat(minibatch.signals[:_SCALED_QUERIES]), self.updates)
        self.scalers["summary"].follow(flat(minibatch.summary), self.updates)
        gradients = self.gradients(minibatch)
        by_time = min(_PARTS * elapsed, _MAX_SHARE_BY_TIME)
        share = f32(max(1 / _AVERAGED_UPDATES, _PARTS / (self.updates + _PARTS - 1), by_time))
        for name, value in self.live.items():
            self.optimizers[name].step(value, gradients.layers[name], self.updates)
            self.average[name] += share * (value - self.average[name])
        self.vector_optimizer.step(self.vectors, minibatch.bags, minibatch.weights, gradients.candidate_vectors)
        self.vector_optimizer.step(self.vectors, minibatch.query_bags, minibatch.query_weights, gradients.query_vectors)

    def forward(self, minibatch: Minibatch, layers: Parameters, product: Product) -> Forward:
        candidate_vectors = embed(self.vectors, minibatch.bags, minibatch.weights)
        query_vectors = embed(self.vectors, minibatch.query_bags, minibatch.query_weights) + _QUERY_OFFSET
        signals, summary = self.scalers["signals"](minibatch.signals), self.scalers["summary"](minibatch.summary)
        candidate_inputs = np.concatenate([signals, candidate_vectors * query_vectors], axis=2)
        query_inputs = np.concatenate([summary, query_vectors], axis=2)

        trace = forward(layers, candidate_inputs, smooth_relu, product(query_inputs, layers["query"]), product)
        logits = trace.outputs[..., 0] + minibatch.prior
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return Forward(candidate_vectors, query_vectors, query_inputs, trace, weights)

    def gradients(self, minibatch: Minibatch) -> Gradients:
        """Of the answers' mean log loss. `d_x` is the gradient with respect to x."""
        layers = self.live
        seen = self.forward(minibatch, layers, at_once)
        d_logits = loss_gradient(minibatch, seen.weights)
        d_logits *= np.abs(d_logits) > _DENORMAL
        d_layers, d_first = backward(layers, seen.trace, d_logits[..., None])
        d_query = flat(np.ones((1, d_first.shape[1]), f32) @ d_first)  # summed over its candidates
        d_layers["query"] = flat(seen.query_inputs).T @ d_query
        d_products = at_once(d_first, layers["weights0"][SIGNAL_COLUMNS:].T)
        d_query_vectors = np.einsum("qcf,qcf->qf", d_products, seen.candidate_vectors)
        d_query_vectors += d_query @ layers["query"][SUMMARY_COLUMNS:].T
        return Gradients(d_layers, d_products * seen.query_vectors, d_query_vectors[:, None])


def prepare(scanned: Scanned) -> Minibatch:
    prior = np.log(scanned.columns[..., PRIOR_COLUMN] + np.float32(MIN_PRIOR))
    prior[scanned.candidates == NOBODY] = _IMPOSSIBLE
    prior[:, SOMEONE_ELSE_PLACE] = np.log(SOMEONE_ELSE)
    summary = _squash(scanned.summary).reshape(-1, 1, SUMMARY_COLUMNS)
    bags = scanned.bags, scanned.weights, scanned.query_bags, scanned.query_weights
    return Minibatch(_squash(scanned.columns), summary, prior, *bags, scanned.hits, scanned.chances)


def loss_gradient(minibatch: Minibatch, weights: Array) -> Array:
    """Of the answers' mean log loss, with respect to the logarithms of the candidates' `weights`.

    A sampled rival stands for 1 / its chance of them. In its own softmax an answer is weighted in the same way,
    as if it had been sampled too. That leaves no bias in the probabilities, however small the sample is.
    """
    hits = minibatch.hits
    stands_for = np.where(hits > 0, hits, 1 / minibatch.chances)
    stands_for[:, SOMEONE_ELSE_PLACE] = 1
    as_rival, own_extra = stands_for * weights, (1 / minibatch.chances - 1) * weights
    pulls = hits / (as_rival.sum(axis=1, keepdims=True) + own_extra)
    gradient: Array = (as_rival * pulls.sum(axis=1, keepdims=True) + own_extra * pulls - hits) / hits.sum()
    return gradient


def _squash(values: Array) -> Array:
    values = values * GAINS[: values.shape[-1]]
    values += 1
    np.log(values, out=values)
    return values
