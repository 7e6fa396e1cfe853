"""Hybrid model inference (section 3.2.2)."""

from ..base.probability import Distribution, Parts


def hmi(short: Distribution, long: Distribution, lambda_: float) -> Parts:
    """The two terms of eq. 6. An empty branch drops out, and one without weight adds no candidates."""
    if not short or not long:
        return {"short": short, "long": long}
    terms = (("short", short, 1 - lambda_), ("long", long, lambda_))
    return {name: {entity: weight * p for entity, p in branch.items() if weight} for name, branch, weight in terms}
