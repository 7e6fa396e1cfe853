"""Ways to step an array against its gradient. Each holds its own state, in the arrays that `SAVED` names."""

import numpy as np

from ..base.arrays import Array
from .layers import f32

_NEW_SHARE = f32(0.1)  # of the latest gradient in a momentum


class Muon:
    """Steps a matrix along its orthogonalised momentum. It copes with correlated inputs better than Adam does."""

    SAVED = ("momentum",)
    _DECAY = f32(0.01)
    _A, _B, _C = f32(3.4445), f32(-4.7750), f32(2.0315)  # Newton-Schulz, as in Jordan's Muon

    def __init__(self, like: Array, rate: float, rounds: int = 5) -> None:
        self.rate, self.rounds, self.momentum = rate, rounds, np.zeros_like(like)

    def step(self, value: Array, gradient: Array, updates: int) -> None:
        self.momentum += _NEW_SHARE * (gradient - self.momentum)
        ahead = f32(0.9) * self.momentum + _NEW_SHARE * gradient  # Nesterov's look ahead
        value -= f32(self.rate) * (self._orthogonal(ahead) + self._DECAY * value)

    def _orthogonal(self, matrix: Array) -> Array:
        if len(matrix) < matrix.shape[1]:  # then the other Gram matrix is the smaller
            return self._orthogonal(matrix.T).T
        result: Array = matrix / (np.linalg.norm(matrix) + f32(1e-12))
        for _ in range(self.rounds):
            gram = result.T @ result
            result = self._A * result + result @ (self._B * gram + self._C * gram @ gram)
        return result


class Adam:
    """With a larger rate in the first updates, so that a short log gets somewhere."""

    SAVED = ("momentum", "variance")
    _VARIANCE_SHARE = 0.001
    _HEAD_START = 10  # updates

    def __init__(self, like: Array, rate: float, early_rate: float = 0) -> None:
        self.rate, self.early_rate = rate, early_rate
        self.momentum, self.variance = np.zeros_like(like), np.zeros_like(like)

    def step(self, value: Array, gradient: Array, updates: int) -> None:
        self.momentum += _NEW_SHARE * (gradient - self.momentum)
        self.variance += f32(max(self._VARIANCE_SHARE, 1 / updates)) * (gradient**2 - self.variance)
        rate = f32(self.rate + self.early_rate / (updates + self._HEAD_START))
        value -= rate * self.momentum / (np.sqrt(self.variance) + f32(1e-8))
