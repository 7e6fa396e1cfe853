"""Hybrid model inference (section 3.2.2)."""

from ..scoring.choose import Distribution


def hmi(short: Distribution, long: Distribution, lambda_: float) -> Distribution:
    """Eq. 6. An empty branch drops out, and a branch without weight adds no candidates."""
    if not short or not long:
        return short or long
    fused: Distribution = {}
    for branch, weight in ((short, 1 - lambda_), (long, lambda_)):
        if weight:
            for entity, probability in branch.items():
                fused[entity] = fused.get(entity, 0.0) + weight * probability
    return fused
