"""A small network that corrects the prior's ranking, trained one lesson at a time.

    candidate: [signals, its bag's vector * the query's] -+
                                                          +-> first -> second -> + prior -> softmax
    query:     [summary, its bag's vector] ---------------+

It is written in numpy so that the default method needs no deep-learning framework.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..optimizers import Adam, Muon
from .adagrad import Adagrad
from .config import Config
from .lessons import SUMMARY_COLUMNS, Lesson, loss_gradient
from .records import Array
from .signals import COLUMNS
from .vectors import VECTORS, embed

f32 = np.float32
Layers = dict[str, Array]
Product = Callable[[Array, Array], Array]
_SIGNAL_SPREAD, _SUMMARY_SPREAD = 0.7, 0.2
_SCALED_QUERIES = 16  # of a lesson, which are enough to follow the signals' means
_QUERY_OFFSET = f32(0.3)  # two vectors that start at zero would give each other no gradient
_AVERAGING, _EARLY_UPDATES = 0.005, 8  # the latest weights' share of the average, which is more at first
_FIRST_SIZE = 0.3  # of the random weights: the smaller they are, the less of the seed remains
_CORNER = f32(1.25)  # how far to each side of zero `_bend` is curved
_DENORMAL = 1e-12  # gradients under this are dropped, since denormal numbers are slow


class Scaler:
    """Standardises inputs by their running mean and spread. Without centring, learning is much slower."""

    SAVED = ("mean", "square")
    _NEW_SHARE = 0.002
    _LEAST_VARIANCE = f32(0.5)

    def __init__(self, columns: int, spread: float) -> None:
        self.spread = f32(spread)
        self.mean, self.square = np.zeros(columns, f32), np.zeros(columns, f32)

    def follow(self, sample: Array, updates: int) -> None:
        share = f32(max(self._NEW_SHARE, 1 / updates))
        self.mean += share * (sample.mean(axis=0) - self.mean)
        self.square += share * ((sample**2).mean(axis=0) - self.square)

    def __call__(self, values: Array) -> Array:
        scaled: Array = values - self.mean
        scaled *= self.spread / np.sqrt(self.square - self.mean**2 + self._LEAST_VARIANCE)
        return scaled


class Forward(NamedTuple):
    """What a forward pass computed, by query and then by candidate."""

    candidate_vectors: Array
    query_vectors: Array
    candidate_inputs: Array
    query_inputs: Array
    first: Array
    first_slopes: Array
    second: Array
    second_slopes: Array
    weights: Array  # in proportion to the probabilities


class Gradients(NamedTuple):
    layers: Layers
    candidate_vectors: Array
    query_vectors: Array


class Network:
    def __init__(self, config: Config, member: int = 0) -> None:
        rng = np.random.default_rng([config.seed, 0, member])
        shapes = {
            "candidate": (COLUMNS + config.factors, config.first_width),
            "query": (SUMMARY_COLUMNS + config.factors, config.first_width),
            "hidden": (config.first_width, config.second_width),
        }
        matrices = {
            name: (rng.uniform(-_FIRST_SIZE, _FIRST_SIZE, shape) / shape[0] ** 0.5).astype(f32)
            for name, shape in shapes.items()
        }
        # With a zero output layer, an untrained network returns the prior.
        sizes = {"bias": config.first_width, "hidden_bias": config.second_width, "out": config.second_width}
        flat = {name: np.zeros(size, f32) for name, size in sizes.items()}
        self.live: Layers = matrices | flat
        self.average: Layers = {name: value.copy() for name, value in self.live.items()}  # steadier, so it forecasts
        self.vectors: Array = np.zeros((VECTORS, config.factors), f32)
        self.scalers = {"signals": Scaler(COLUMNS, _SIGNAL_SPREAD), "summary": Scaler(SUMMARY_COLUMNS, _SUMMARY_SPREAD)}

        self.optimizers: dict[str, Muon | Adam] = {
            name: Muon(value, config.matrix_rate, config.muon_rounds)
            if name in matrices
            else Adam(value, config.bias_rate, config.early_bias_rate)
            for name, value in self.live.items()
        }
        self.vector_optimizer = Adagrad(self.vectors, config.vector_rate)
        self.updates = 0

    def probabilities(self, lesson: Lesson) -> Array:
        # Products are taken query by query, so that no query's rounding depends on its batch.
        weights = self.forward(lesson, self.average, np.matmul).weights
        shares: Array = weights / weights.sum(axis=1, keepdims=True)
        return shares

    def learn(self, lesson: Lesson) -> None:
        self.updates += 1
        self.scalers["signals"].follow(_flat(lesson.signals[:_SCALED_QUERIES]), self.updates)
        self.scalers["summary"].follow(_flat(lesson.summary), self.updates)
        gradients = self.gradients(lesson)
        share = f32(max(_AVERAGING, _EARLY_UPDATES / (self.updates + _EARLY_UPDATES - 1)))
        for name, value in self.live.items():
            self.optimizers[name].step(value, gradients.layers[name], self.updates)
            self.average[name] += share * (value - self.average[name])
        self.vector_optimizer.step(self.vectors, lesson.bags, lesson.weights, gradients.candidate_vectors)
        self.vector_optimizer.step(self.vectors, lesson.query_bags, lesson.query_weights, gradients.query_vectors)

    def forward(self, lesson: Lesson, layers: Layers, times: Product) -> Forward:
        candidate_vectors = embed(self.vectors, lesson.bags, lesson.weights)
        query_vectors = embed(self.vectors, lesson.query_bags, lesson.query_weights) + _QUERY_OFFSET
        signals, summary = self.scalers["signals"](lesson.signals), self.scalers["summary"](lesson.summary)
        candidate_inputs = np.concatenate([signals, candidate_vectors * query_vectors], axis=2)
        query_inputs = np.concatenate([summary, query_vectors], axis=2)

        first = times(candidate_inputs, layers["candidate"])
        first += times(query_inputs, layers["query"]) + layers["bias"]
        first, first_slopes = _bend(first)
        second = times(first, layers["hidden"])
        second += layers["hidden_bias"]
        second, second_slopes = _bend(second)

        logits = times(second, layers["out"]) + lesson.prior
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return Forward(
            candidate_vectors,
            query_vectors,
            candidate_inputs,
            query_inputs,
            first,
            first_slopes,
            second,
            second_slopes,
            weights,
        )

    def gradients(self, lesson: Lesson) -> Gradients:
        """Of the answers' mean log loss. `d_x` is the gradient with respect to x."""
        layers, hits = self.live, lesson.hits
        seen = self.forward(lesson, layers, at_once)
        d_logits = loss_gradient(lesson, seen.weights)
        d_logits *= np.abs(d_logits) > _DENORMAL
        d_second = d_logits[..., None] * layers["out"]
        d_second *= seen.second_slopes
        d_first = at_once(d_second, layers["hidden"].T)
        d_first *= seen.first_slopes
        d_query = _flat(np.ones((1, hits.shape[1]), f32) @ d_first)  # summed over its candidates
        d_products = at_once(d_first, layers["candidate"][COLUMNS:].T)
        d_query_vectors = np.einsum("qcf,qcf->qf", d_products, seen.candidate_vectors)
        d_query_vectors += d_query @ layers["query"][SUMMARY_COLUMNS:].T
        d_layers = {
            "candidate": _flat(seen.candidate_inputs).T @ _flat(d_first),
            "query": _flat(seen.query_inputs).T @ d_query,
            "hidden": _flat(seen.first).T @ _flat(d_second),
            "bias": d_query.sum(axis=0),
            "hidden_bias": np.ones(d_logits.size, f32) @ _flat(d_second),
            "out": d_logits.ravel() @ _flat(seen.second),
        }
        return Gradients(d_layers, d_products * seen.query_vectors, d_query_vectors[:, None])


def _bend(values: Array) -> tuple[Array, Array]:
    """A ramp with a rounded corner, and its slopes. Networks with sharp corners differ far more from seed to seed."""
    slopes = values * (f32(0.5) / _CORNER)
    slopes += f32(0.5)
    slopes.clip(0, 1, out=slopes)
    bent = slopes * slopes
    bent *= _CORNER
    np.maximum(bent, values, out=bent)
    bent -= _CORNER / 4  # so that 0 gives 0
    return bent, slopes


def _flat(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def at_once(inputs: Array, matrix: Array) -> Array:
    """`inputs @ matrix` as one large product, which is quicker than one for each query."""
    product: Array = _flat(inputs) @ matrix
    return product.reshape(*inputs.shape[:-1], *matrix.shape[1:])
