"""Ways to step an array against its gradient. Each holds its own state, in the arrays that `SAVED` names."""

import numpy as np

from .compiled import kernel
from .records import Array
from .vectors import row_of

f32 = np.float32
_NEW_SHARE = f32(0.1)  # of the latest gradient in a momentum


class Muon:
    """Steps a matrix along its orthogonalised momentum. It copes with correlated inputs better than Adam does."""

    SAVED = ("momentum",)
    _DECAY = f32(0.01)
    _ROUNDS, _A, _B, _C = 5, f32(3.4445), f32(-4.7750), f32(2.0315)  # Newton-Schulz, as in Jordan's Muon

    def __init__(self, like: Array, rate: float) -> None:
        self.rate, self.momentum = f32(rate), np.zeros_like(like)

    def step(self, value: Array, gradient: Array, updates: int) -> None:
        self.momentum += _NEW_SHARE * (gradient - self.momentum)
        ahead = f32(0.9) * self.momentum + _NEW_SHARE * gradient  # Nesterov's look ahead
        value -= self.rate * (self._orthogonal(ahead) + self._DECAY * value)

    def _orthogonal(self, matrix: Array) -> Array:
        result: Array = matrix / (np.linalg.norm(matrix) + f32(1e-12))
        for _ in range(self._ROUNDS):
            gram = result.T @ result
            result = self._A * result + result @ (self._B * gram + self._C * gram @ gram)
        return result


class Adam:
    """With a larger rate in the first updates, so that a short log gets somewhere."""

    SAVED = ("momentum", "variance")
    _VARIANCE_SHARE = 0.001
    _HEAD_START = 10  # updates

    def __init__(self, like: Array, rate: float, early_rate: float) -> None:
        self.rate, self.early_rate = rate, early_rate
        self.momentum, self.variance = np.zeros_like(like), np.zeros_like(like)

    def step(self, value: Array, gradient: Array, updates: int) -> None:
        self.momentum += _NEW_SHARE * (gradient - self.momentum)
        self.variance += f32(max(self._VARIANCE_SHARE, 1 / updates)) * (gradient**2 - self.variance)
        rate = f32(self.rate + self.early_rate / (updates + self._HEAD_START))
        value -= rate * self.momentum / (np.sqrt(self.variance) + f32(1e-8))


class Adagrad:
    """Steps only the vectors of the tokens that a lesson used, each by less the more it has been stepped."""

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
