"""Learned vectors for tokens: their sums over bags, and their optimizer."""

import numpy as np

from ...base.arrays import Array
from .jit import inlined, kernel

VECTORS = 2**17 - 1  # tokens share vectors past this, which bounds memory
f32 = np.float32


@inlined
def row_of(token: int) -> int:
    return token % VECTORS


def embed(vectors: Array, bags: Array, weights: Array) -> Array:
    """The weighted sum of each bag's vectors: (queries, bags, tokens) gives (queries, bags, factors)."""
    sums = np.zeros((*bags.shape[:2], vectors.shape[1]), vectors.dtype)
    _add_vectors(vectors, bags, weights, sums)
    return sums


@kernel
def _add_vectors(vectors: Array, bags: Array, weights: Array, sums: Array) -> None:
    for query in range(bags.shape[0]):
        for bag in range(bags.shape[1]):
            for i in range(bags.shape[2]):
                if bags[query, bag, i]:
                    row, weight = row_of(bags[query, bag, i]), weights[query, bag, i]
                    for factor in range(sums.shape[2]):
                        sums[query, bag, factor] += weight * vectors[row, factor]


class Adagrad:
    """Steps only the vectors of the tokens that a minibatch used, each by less the more it has been stepped."""

    def __init__(self, like: Array, rate: float) -> None:
        self.rate = rate
        self.variance: Array = np.zeros(len(like), f32)
        self._pending: Array = np.zeros(like.shape, f32)

    def step(self, vectors: Array, bags: Array, weights: Array, gradient: Array) -> None:
        """`gradient` is that of each bag's weighted sum."""
        touched = np.empty(bags.size, np.int32)
        _adagrad(vectors, self.variance, self._pending, touched, bags, weights, gradient, self.rate)


@kernel
def _adagrad(
    vectors: Array,
    variance: Array,
    pending: Array,
    touched: Array,
    bags: Array,
    weights: Array,
    gradient: Array,
    rate: float,
) -> None:
    """Sum each token's gradient in `pending`, then step its vector and leave `pending` at zero."""
    count, factors = 0, vectors.shape[1]
    for query in range(bags.shape[0]):
        for bag in range(bags.shape[1]):
            for i in range(bags.shape[2]):
                if bags[query, bag, i]:
                    row, weight = row_of(bags[query, bag, i]), weights[query, bag, i]
                    if pending[row, 0] == 0:
                        touched[count] = row
                        count += 1
                    for factor in range(factors):
                        pending[row, factor] += weight * gradient[query, bag, factor]
    for i in range(count):
        row, square = touched[i], f32(0)
        for factor in range(factors):
            square += pending[row, factor] * pending[row, factor]
        variance[row] += square / factors
        size = f32(rate / (variance[row] + 1e-5) ** 0.5)
        for factor in range(factors):
            vectors[row, factor] -= size * pending[row, factor]
            pending[row, factor] = 0
