"""The confidence arithmetic of equations 1 to 5."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def coverage(support: ArrayLike) -> Floats:
    """Eq. 1: each cause's share of the candidate events."""
    counts = np.asarray(support, dtype=np.float64)
    return counts / float(counts.sum())


def softmax(logits: ArrayLike) -> Floats:
    """Eq. 2, and D1 and D2 of eq. 6: renormalise label scores over the candidates."""
    values = np.asarray(logits, dtype=np.float64)
    return coverage(np.exp(values - values.max()))


def confidence(p: float, cove: float, alpha: float) -> float:
    """Eq. 3."""
    return alpha * p + (1 - alpha) * cove


def grow(previous: float, beta: float) -> float:
    """Eq. 5."""
    return min(previous * (1 + beta), 1.0)


def update(previous: float, conf: float, theta: float, beta: float) -> float:
    """Eq. 4."""
    return theta * grow(previous, beta) + (1 - theta) * conf
