"""The optimizer of the tokens' vectors. Those of the dense layers are in `onsep/optimizers.py`."""

import numpy as np

from .compiled import kernel
from .records import Array
from .vectors import row_of

f32 = np.float32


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
