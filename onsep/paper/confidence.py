"""The confidence arithmetic of equations 1 and 3 to 5."""

from collections.abc import Sequence

from ..base.probability import Floats, shares


def coverage(support: Sequence[int]) -> Floats:
    """Eq. 1: each cause's share of the candidate events."""
    return shares(support)


def confidence(p: float, cove: float, alpha: float) -> float:
    """Eq. 3."""
    return alpha * p + (1 - alpha) * cove


def grow(previous: float, beta: float) -> float:
    """Eq. 5."""
    return min(previous * (1 + beta), 1.0)


def update(previous: float, conf: float, theta: float, beta: float) -> float:
    """Eq. 4."""
    return theta * grow(previous, beta) + (1 - theta) * conf
