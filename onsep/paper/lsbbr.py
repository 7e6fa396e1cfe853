"""The long short-term bi-branch retriever (section 3.2.1)."""

from collections.abc import Iterable

import numpy as np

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
