"""Dual history augmented generation (section 3.2): the two chains of LSBBR, and HMI, which joins their forecasts."""

from collections.abc import Iterable

import numpy as np

from ..base.probability import Distribution, Parts
from ..data.history import LINK, Chain, History, Key
from ..data.links import relation_of


def short_term(history: History, key: Key, length: int) -> Chain:
    """H_s: the entity's latest events."""
    return history.facts[history.rows(key)[-length:]]


def long_term(history: History, key: Key, causes: Iterable[str], length: int) -> Chain:
    """H_l: the entity's latest events whose relation is one of the query's recalled causes."""
    is_cause = np.zeros(len(history.relations) + 1, dtype=np.bool_)
    is_cause[[history.relations.get(cause) for cause in causes]] = True
    rows = history.rows(key)
    chain: Chain = history.facts[rows[is_cause[relation_of(history.facts[rows, LINK])]][-length:]]
    return chain


def hmi(short: Distribution, long: Distribution, lambda_: float) -> Parts:
    """The two terms of eq. 6. An empty branch drops out, and one without weight adds no candidates."""
    if not short or not long:
        return {"short": short, "long": long}
    terms = (("short", short, 1 - lambda_), ("long", long, lambda_))
    return {name: {entity: weight * p for entity, p in branch.items() if weight} for name, branch, weight in terms}
