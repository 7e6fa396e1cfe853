"""A small network that corrects the prior's ranking, trained one batch at a time.

It is written in numpy so that the default method needs no deep-learning framework.
"""

from typing import NamedTuple

import numpy as np

from . import signals as S
from .candidates import Batch
from .compiled import Array, kernel

WIDTH, NARROW, FACTORS = 128, 64, 32
_VECTORS = 2**17 - 1  # tokens share vectors past this, which bounds memory
_KEPT, _DRAWN = 48, 32  # in training: the prior's best candidates, and a sample of the others
_MUON_RATE, _ADAM_RATE, _VECTOR_RATE = 0.005, 0.003, 0.05
_AVERAGING = 0.005
_SUMMARY = 3 * S.COLUMNS
_SPREAD = {"signals": 0.7, "summary": 0.2}  # of the standardised inputs
_SOMEONE_ELSE = 0.2
f32 = np.float32


class Lesson(NamedTuple):
    """A batch as the network reads it."""

    signals: Array
    summary: Array
    prior: Array  # a log weight for each candidate
    bags: Array
    weights: Array
    query_bags: Array
    hits: Array


def prepare(batch: Batch, rng: np.random.Generator | None = None) -> Lesson:
    """With `rng`, a few weighted candidates stand in for the many unlikely ones, which makes training cheap."""
    signals, bags, weights, hits = _squash(batch.signals), batch.bags, batch.weights, batch.hits
    ones = np.ones((1, S.ROWS), f32)
    summary = np.concatenate(
        [_squash(ones @ batch.signals), ones @ signals / S.ROWS, signals.max(axis=1)[:, None]], axis=2
    )
    prior = np.where(batch.candidates >= 0, np.log(batch.signals[..., S.PRIOR] + f32(1e-5)), f32(-1e4))
    prior[:, -1] = np.log(_SOMEONE_ELSE)
    if rng:
        certain = (hits > 0) | (np.arange(S.ROWS) < _KEPT) | (np.arange(S.ROWS) == S.ROWS - 1)
        size = min(S.ROWS, max(_KEPT + _DRAWN, int(certain.sum(axis=1).max()) + _DRAWN // 2))
        spare = np.maximum(size - certain.sum(axis=1, keepdims=True), 1)
        prior += np.where(certain, 0, np.log((S.ROWS - size) / spare + 1)).astype(f32)
        rows = np.arange(len(hits))[:, None], np.argsort(rng.random(hits.shape) - certain, axis=1)[:, :size]
        signals, prior, bags, weights, hits = (array[rows] for array in (signals, prior, bags, weights, hits))
    return Lesson(signals, summary, prior, bags, weights, batch.query_bags, hits)


def _squash(values: Array) -> Array:
    values = values * f32(200)
    values += 1
    np.log(values, out=values)
    return values


class Network:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        shapes = {
            "candidate": (S.COLUMNS + FACTORS, WIDTH),
            "query": (_SUMMARY + FACTORS, WIDTH),
            "hidden": (WIDTH, NARROW),
        }
        self.live = {name: (rng.uniform(-1, 1, shape) / shape[0] ** 0.5).astype(f32) for name, shape in shapes.items()}
        # With a zero output layer, an untrained network returns the prior.
        self.live |= {"bias": np.zeros(WIDTH, f32), "hidden_bias": np.zeros(NARROW, f32), "out": np.zeros(NARROW, f32)}
        self.average = {name: value.copy() for name, value in self.live.items()}  # steadier, so it forecasts
        self.momentum = {name: np.zeros_like(value) for name, value in self.live.items()}
        self.variance = {name: np.zeros_like(value) for name, value in self.live.items() if value.ndim == 1}
        self.vectors: Array = np.zeros((_VECTORS, FACTORS), f32)
        self.vector_variance: Array = np.zeros(_VECTORS, f32)
        # Each input's running mean and mean square. Without centring, learning is much slower.
        self.moments = {"signals": np.zeros((2, S.COLUMNS), f32), "summary": np.zeros((2, _SUMMARY), f32)}
        self.updates = 0
        self._pending: Array = np.zeros_like(self.vectors)

    def probabilities(self, lesson: Lesson) -> Array:
        return self._forward(lesson, self.average)[0]

    def _forward(self, lesson: Lesson, p: dict[str, Array]) -> tuple[Array, ...]:
        # Products are taken query by query, so that no query's rounding depends on its batch.
        own = self._embed(lesson.bags, lesson.weights)
        asked = self._embed(lesson.query_bags, np.ones(lesson.query_bags.shape, f32)) + f32(0.3)
        x, z = (
            np.concatenate([self._standard(lesson, "signals"), own * asked], axis=2),
            np.concatenate([self._standard(lesson, "summary"), asked], axis=2),
        )
        first = x @ p["candidate"]
        first += z @ p["query"] + p["bias"]
        np.maximum(first, 0, out=first)
        second = first @ p["hidden"]
        second += p["hidden_bias"]
        np.maximum(second, 0, out=second)
        logits = second @ p["out"] + lesson.prior
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True), own, asked, x, z, first, second

    def _standard(self, lesson: Lesson, name: str) -> Array:
        mean, square = self.moments[name]
        values: Array = getattr(lesson, name) - mean
        values *= f32(_SPREAD[name]) / np.sqrt(square - mean**2 + f32(0.5))
        return values

    def _embed(self, bags: Array, weights: Array) -> Array:
        out = np.zeros((*bags.shape[:2], FACTORS), f32)
        _sum_vectors(self.vectors, bags, weights, out)
        return out

    def gradients(self, lesson: Lesson) -> tuple[dict[str, Array], Array, Array]:
        """Of the answers' log loss: for the layers, the candidates' bags and the queries' bags."""
        p = self.live
        probability, own, asked, x, z, first, second = self._forward(lesson, p)
        d_logits = (probability * lesson.hits.sum(axis=1, keepdims=True) - lesson.hits) / lesson.hits.sum()
        d_logits *= np.abs(d_logits) > 1e-12  # denormal numbers are slow
        d_second = d_logits[..., None] * p["out"]
        d_second *= second > 0
        d_first = (_flat(d_second) @ p["hidden"].T).reshape(first.shape)
        d_first *= first > 0
        d_query = np.ones((1, first.shape[1]), f32) @ d_first
        d_product = (_flat(d_first) @ p["candidate"][S.COLUMNS :].T).reshape(own.shape)
        d_asked = np.einsum("qcf,qcf->qf", d_product, own) + _flat(d_query) @ p["query"][_SUMMARY:].T
        layers = {
            "candidate": _flat(x).T @ _flat(d_first),
            "query": _flat(z).T @ _flat(d_query),
            "hidden": _flat(first).T @ _flat(d_second),
            "bias": _flat(d_query).sum(axis=0),
            "hidden_bias": np.ones(d_logits.size, f32) @ _flat(d_second),
            "out": d_logits.ravel() @ _flat(second),
        }
        return layers, d_product * asked, d_asked[:, None]

    def learn(self, lesson: Lesson) -> None:
        self.updates += 1
        for name, sample in (("signals", _flat(lesson.signals[:8])), ("summary", _flat(lesson.summary))):
            latest = np.stack([sample.mean(axis=0), (sample**2).mean(axis=0)])
            self.moments[name] += f32(max(0.002, 1 / self.updates)) * (latest - self.moments[name])
        layers, d_own, d_asked = self.gradients(lesson)
        for name, gradient in layers.items():
            value, momentum = self.live[name], self.momentum[name]
            momentum += f32(0.1) * (gradient - momentum)
            if value.ndim == 2:  # Muon, which copes with correlated signals better than Adam does
                value -= f32(_MUON_RATE) * (_orthogonal(f32(0.9) * momentum + f32(0.1) * gradient) + f32(0.01) * value)
            else:
                self.variance[name] += f32(max(0.001, 1 / self.updates)) * (gradient**2 - self.variance[name])
                value -= (
                    f32(_ADAM_RATE + 0.3 / (self.updates + 10)) * momentum / (np.sqrt(self.variance[name]) + f32(1e-8))
                )
            self.average[name] += f32(max(_AVERAGING, 8 / (self.updates + 7))) * (value - self.average[name])
        for bags, weights, gradient in (
            (lesson.bags, lesson.weights, d_own),
            (lesson.query_bags, np.ones(lesson.query_bags.shape, f32), d_asked),
        ):
            touched = np.empty(bags.size, np.int32)
            _adagrad(self.vectors, self.vector_variance, self._pending, touched, bags, weights, gradient, _VECTOR_RATE)


def _flat(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _orthogonal(matrix: Array) -> Array:
    """Newton-Schulz steps toward the nearest orthogonal matrix, with the constants of Jordan's Muon."""
    x: Array = matrix / (np.linalg.norm(matrix) + f32(1e-12))
    for _ in range(5):
        gram = x.T @ x
        x = f32(3.4445) * x + x @ (f32(-4.7750) * gram + f32(2.0315) * gram @ gram)
    return x


@kernel
def _sum_vectors(vectors: Array, bags: Array, weights: Array, out: Array) -> None:
    for q in range(bags.shape[0]):
        for c in range(bags.shape[1]):
            for i in range(bags.shape[2]):
                if bags[q, c, i]:
                    row, weight = bags[q, c, i] % _VECTORS, weights[q, c, i]
                    for f in range(out.shape[2]):
                        out[q, c, f] += weight * vectors[row, f]


@kernel
def _adagrad(
    vectors: Array, variance: Array, pending: Array, touched: Array, bags: Array, weights: Array, d: Array, rate: float
) -> None:
    """Sum each token's gradient in `pending`, then step its vector and leave `pending` at zero."""
    count = 0
    for q in range(bags.shape[0]):
        for c in range(bags.shape[1]):
            for i in range(bags.shape[2]):
                if bags[q, c, i]:
                    row, weight = bags[q, c, i] % _VECTORS, weights[q, c, i]
                    if pending[row, 0] == 0:
                        touched[count] = row
                        count += 1
                    for f in range(d.shape[2]):
                        pending[row, f] += weight * d[q, c, f]
    for i in range(count):
        row, square = touched[i], f32(0)
        for f in range(d.shape[2]):
            square += pending[row, f] * pending[row, f]
        variance[row] += square / FACTORS
        size = f32(rate / (variance[row] + 1e-5) ** 0.5)
        for f in range(d.shape[2]):
            vectors[row, f] -= size * pending[row, f]
            pending[row, f] = 0
