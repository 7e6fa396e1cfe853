"""Filtered ranks, and the figures made from them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..probability import Floats

_RESAMPLES = 1000


def ranks_of(
    names: Sequence[str], probabilities: Sequence[float], answers: Collection[str]
) -> list[tuple[float, float]]:
    """Each answer's rank once the other answers are removed, and its raw rank. Ties take the average rank.

    An answer that was not ranked has rank infinity: a miss.
    """
    scores = np.asarray(probabilities)
    found = {answer: names.index(answer) for answer in answers if answer in names}
    rivals = np.delete(scores, list(found.values()))

    def rank(score: float) -> tuple[float, float]:
        filtered, raw = (float((others > score).sum() + (others == score).sum() / 2) for others in (rivals, scores))
        return 1 + filtered, 0.5 + raw  # among all scores, the answer ties with itself

    return [rank(scores[found[answer]]) if answer in found else (np.inf, np.inf) for answer in answers]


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
