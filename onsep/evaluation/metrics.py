"""Filtered ranks, and the figures made from them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from operator import neg

import numpy as np
from numpy.typing import NDArray

from ..probability import Floats

_RESAMPLES = 1000


def ranks_of(
    names: Sequence[str], probabilities: Sequence[float], answers: Collection[str], field: int | None = None
) -> list[tuple[float, float]]:
    """Each answer's rank once the other answers are removed, and its raw rank. Ties take the average rank.

    `probabilities` fall. An answer that was not ranked has rank infinity, a miss, unless `field` says how many
    could have been ranked: it then ties with the rest of those.
    """
    found = {answer: probabilities[names.index(answer)] for answer in answers if answer in names}

    def rank(score: float) -> tuple[float, float]:
        above, level = (bisect(probabilities, -score, key=neg) for bisect in (bisect_left, bisect_right))
        raw = (above + level + 1) / 2
        answers_ahead = sum((other > score) + (other == score) / 2 for other in found.values()) - 0.5
        return raw - answers_ahead, raw

    if field is None:
        unranked = (math.inf, math.inf)
    else:
        raw = (len(names) + 1 + max(field, len(names) + 1)) / 2
        unranked = (raw - len(found) - (len(answers) - len(found) - 1) / 2, raw)
    return [rank(found[answer]) if answer in found else unranked for answer in answers]


def means(ranks: Floats) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in per_answer(ranks).items()}


def per_answer(ranks: Floats) -> dict[str, Floats]:
    """The values whose means are the metrics."""
    hits = {f"hits@{k}": (ranks <= k).astype(np.float64) for k in (1, 3, 10)}
    return {"mrr": 1 / ranks, **hits, "candidate_recall": np.isfinite(ranks).astype(np.float64)}


def intervals(values: Mapping[str, Floats], query_of: NDArray[np.intp]) -> dict[str, list[float]]:
    """95% bootstrap intervals of the means. Whole queries are resampled, as their answers go together."""
    sums = np.stack([np.bincount(query_of), *(np.bincount(query_of, weights=v) for v in values.values())], axis=1)
    rng, n = np.random.default_rng(0), len(sums)
    draws = np.array(
        [np.bincount(rng.integers(n, size=n), minlength=n).astype(np.float64) @ sums for _ in range(_RESAMPLES)]
    )
    bounds = np.quantile(draws[:, 1:] / draws[:, :1], [0.025, 0.975], axis=0)
    return dict(zip(values, bounds.T.tolist(), strict=True))


def calibration_bins(confidence: Floats, correct: Floats) -> Floats:
    """Rows of (mean probability, share right, share of cases) for each tenth of probability in use."""
    bins = np.minimum((confidence * 10).astype(np.int64), 9)
    used = [bins == b for b in np.unique(bins)]
    return np.array([(confidence[b].mean(), correct[b].mean(), b.mean()) for b in used])
