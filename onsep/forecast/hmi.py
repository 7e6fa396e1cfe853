"""Hybrid model inference (section 3.2.2)."""

from collections.abc import Sequence

from ..scoring.choose import Distribution


def hmi_parts(short: Distribution, long: Distribution, lambda_: float) -> list[Distribution]:
    """The two terms of eq. 6. An empty branch drops out, and one without weight adds no candidates."""
    if not short or not long:
        return [short, long]
    terms = ((short, 1 - lambda_), (long, lambda_))
    return [{entity: weight * p for entity, p in branch.items() if weight} for branch, weight in terms]


def added(parts: Sequence[Distribution]) -> Distribution:
    total = dict(parts[0])
    for part in parts[1:]:
        for entity, p in part.items():
            total[entity] = total.get(entity, 0.0) + p
    return total
