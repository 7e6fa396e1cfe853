"""Filtered ranks, and the result of a backtest that ranks: who, or what."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from operator import neg
from typing import Any, NamedTuple

import numpy as np
from attrs import asdict, field, frozen
from numpy.typing import NDArray

from ..base.arrays import unordered_pairs
from ..base.probability import Floats
from ..data.frames import FrameStyle, Tabular, pandas
from ..errors import InputError
from ..reading.rows import Events
from ..results.forecasts import PairQuery, Query

_RESAMPLES = 1000
# "New" entity means that its subject or its object is. A pair is known by any relation, in either direction.
KINDS = ("repeated event", "known pair", "new pair", "new entity")


class GroupScore(NamedTuple):
    mrr: float
    answers: int


@frozen(eq=False)
class Evaluation(Tabular):
    """One rank for each fact and direction, and how they were obtained."""

    queries: list[Query | PairQuery]
    ranks: Floats
    raw_ranks: Floats
    query_of: NDArray[np.intp]  # the index of each rank's query
    leads: Floats  # for each rank: the top candidate's probability, and 1 if it was this answer
    kinds: NDArray[np.intp]  # for each rank: how new its event was, as an index of KINDS
    details: dict[str, Any]
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False)

    @property
    def metrics(self) -> dict[str, float]:
        stated, observed, share = calibration_bins(*self.leads.T).T
        error = float(np.abs(stated - observed) @ share)
        return means(self.ranks) | {
            "calibration_error": error,
            "answers": len(self.ranks),
            "queries": len(self.queries),
        }

    def to_dict(self) -> dict[str, Any]:
        bounds = intervals(per_answer(self.ranks), self.query_of)
        asked = np.array([getattr(query, "direction", "relation") for query in self.queries])[self.query_of]
        parts = {
            "raw": means(self.raw_ranks),
            "by_direction": {d: means(self.ranks[asked == d]) for d in np.unique(asked).tolist()},
            "by_kind": {
                name: means(self.ranks[chosen]) | {"share": float(chosen.mean())}
                for kind, name in enumerate(KINDS)
                if (chosen := self.kinds == kind).any()
            },
        }
        return {"metrics": self.metrics, "intervals": bounds, **parts, **self.details}

    def mrr_by(self, field: str) -> dict[Any, GroupScore]:
        """MRR and the number of answers for each "time", "relation" or "direction"."""
        groups: dict[Any, list[float]] = {}
        for query, rank in zip(self.query_of.tolist(), self.ranks.tolist(), strict=True):
            groups.setdefault(getattr(self.queries[query], field), []).append(1 / rank)
        return {value: GroupScore(sum(group) / len(group), len(group)) for value, group in groups.items()}

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each answer: its query, its rank (infinite for a miss) and kind."""
        asked = [asdict(query) for query in self.queries]
        parts = []
        for direction, given in {"object": "subject", "subject": "object", None: ""}.items():
            if own := {n: query for n, query in enumerate(asked) if query.get("direction") == direction}:
                parts.append(self.style.frame(own.values(), list(asked[0]), entity=given).set_axis(list(own)))
        queries = pandas().concat(parts).sort_index()
        return (
            queries.iloc[self.query_of].assign(rank=self.ranks, kind=np.array(KINDS)[self.kinds]).reset_index(drop=True)
        )

    def verdict(self, rivals: Mapping[str, Evaluation]) -> str:
        """Against the best of some other runs on the same queries."""
        name = max(rivals, key=lambda name: rivals[name].metrics["mrr"])
        ours, theirs, (low, high) = self.metrics, rivals[name].metrics, self.minus(rivals[name])["mrr"]["interval"]
        way = "better than" if low > 0 else "worse than" if high < 0 else "not measurably different from"
        return (
            f"{self.details['settings']['method']} is {way} {name}{', its best rival' * (len(rivals) > 1)}. Its first "
            f"choice was right for {ours['hits@1']:.1%} of the answers, against {theirs['hits@1']:.1%}, and its "
            f"MRR is {ours['mrr']:.3f}, against {theirs['mrr']:.3f}."
        )

    def _shown(self) -> tuple[str, Any]:
        return "", pandas().DataFrame([self.metrics])

    def minus(self, other: Evaluation) -> dict[str, dict[str, Any]]:
        """The paired difference in each metric from another run on the same queries, with its interval."""
        if self.queries != other.queries or len(self.ranks) != len(other.ranks):
            raise InputError("The two runs scored different queries. Use the same events, split, sample and seed.")
        theirs = per_answer(other.ranks)
        gaps = {name: values - theirs[name] for name, values in per_answer(self.ranks).items()}
        bounds = intervals(gaps, self.query_of)
        return {name: {"difference": float(gaps[name].mean()), "interval": bounds[name]} for name in gaps}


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


def kinds_of_events(past: Events, period: Events, multi_step: bool) -> NDArray[np.intp]:
    """An index of KINDS for each event of the period, by what had been observed when it was forecast."""
    subject, relation, object_, time = (
        np.concatenate(both).astype(np.int64) for both in zip(past.arrays, period.arrays, strict=True)
    )
    asked_at = np.minimum(period.time, period.time[0]) if multi_step else period.time
    entities = len(period.entities)

    def seen_before(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        """`keys` has a row for each event."""
        _, first, key_of = np.unique(keys, return_index=True, return_inverse=True)
        first_time = time[first // keys.shape[1]][key_of.reshape(keys.shape)[len(past) :]]
        return np.asarray((first_time < asked_at[:, None]).all(axis=1))

    event = (subject * entities + object_) * len(period.relations) + relation
    pair = unordered_pairs(subject, object_, entities)
    known = [seen_before(event[:, None]), seen_before(pair[:, None]), seen_before(np.stack([subject, object_], axis=1))]
    return np.select(known, range(len(known)), len(known))
