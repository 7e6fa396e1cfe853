"""Learned vectors for tokens, and their sums over bags."""

import numpy as np

from .compiled import inlined, kernel
from .records import Array

VECTORS = 2**17 - 1  # tokens share vectors past this, which bounds memory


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
