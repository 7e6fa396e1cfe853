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


def wilson_lower_bound(hits: ArrayLike, cases: ArrayLike) -> Floats:
    """A share that the counts leave little doubt of: the lower end of Wilson's 95% interval."""
    hits, cases, z = np.asarray(hits), np.maximum(cases, 1), 1.96
    spread = z * np.sqrt(hits * (1 - hits / cases) + z**2 / 4)
    return np.asarray((hits + z**2 / 2 - spread) / (cases + z**2), np.float64)
