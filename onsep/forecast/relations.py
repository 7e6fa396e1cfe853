"""What one entity will do to another: ranking relations."""

from typing import TYPE_CHECKING

import numpy as np

from ..data.history import LINK, OTHER, STEP, Chain, History, Key
from ..probability import Floats, shares

if TYPE_CHECKING:
    from ..plus.ranker import Ranker

_RERANKED = 40
_RECENT = 20_000  # facts that say which relations are common
_OWN = 1500


def rank_relations(
    history: History, ranker: "Ranker | None", key: Key, name: str, object_: int
) -> list[tuple[str, float]]:
    """Half the pair's own past, and half Bayes' rule: the entities' habits times the ranker's P(object)."""
    habits, weights = _priors(history, key.entity, object_, key.time)
    if ranker:
        likely = np.argsort(-weights, kind="stable")[:_RERANKED].tolist()
        ranked = ranker.rank([key._replace(link=2 * relation) for relation in likely], [name] * len(likely))
        likelihood = np.full(len(weights), 1e-4)
        likelihood[likely] += [distribution.get(object_, 0.0) for distribution in ranked]
        weights = (weights + shares(habits * likelihood)) / 2
    return sorted(zip(history.relations.names, weights.tolist(), strict=True), key=lambda item: -item[1])


def _priors(history: History, subject: int, object_: int, time: int) -> tuple[Floats, Floats]:
    """P(relation) from the two entities' habits in their roles, and the same with their shared past added."""

    def counts(facts: Chain) -> Floats:
        ages = (time - history.times[facts[:, STEP]]) / history.gap()
        return np.bincount(facts[:, LINK] // 2, ages**-0.5, len(history.relations)).astype(np.float64)

    common = shares(counts(history.facts[-_RECENT:]) + 0.01)
    does, gets = (history.facts[history.rows(Key(e, side, time))[-_OWN:]] for side, e in enumerate((subject, object_)))
    habits = shares((counts(does) + 5 * common) * ((counts(gets) + 5 * common) / common) ** 0.5)
    return habits, shares(counts(does[does[:, OTHER] == object_]) + 5 * habits)
