"""Turning weights and scores into probabilities."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Distribution = dict[int, float]  # by entity, or by option
Parts = dict[str, Distribution]  # each branch's weighted part of a forecast, by the branch's name


def shares(weights: ArrayLike) -> Floats:
    values = np.asarray(weights, dtype=np.float64)
    return values / float(values.sum())


def softmax(logits: ArrayLike) -> Floats:
    """Eq. 2, and D1 and D2 of eq. 6: renormalise label scores over the candidates."""
    values = np.asarray(logits, dtype=np.float64)
    return shares(np.exp(values - values.max()))


def added(parts: Parts) -> Distribution:
    first, *others = parts.values() or [{}]
    total = dict(first)
    for part in others:
        for entity, p in part.items():
            total[entity] = total.get(entity, 0.0) + p
    return total
