"""The result of a backtest that ranks: who, or what."""

from typing import Any, NamedTuple

import numpy as np
from attrs import asdict, frozen
from numpy.typing import NDArray

from ..errors import InputError
from ..probability import Floats
from ..records import PairQuery, Query
from .metrics import calibration_bins, intervals, means, per_answer
from .novelty import KINDS


class GroupScore(NamedTuple):
    mrr: float
    answers: int


@frozen(eq=False)
class Evaluation:
    """One rank for each fact and direction, and how they were obtained."""

    queries: list[Query | PairQuery]
    ranks: Floats
    raw_ranks: Floats
    query_of: NDArray[np.intp]  # the index of each rank's query
    leads: Floats  # for each rank: the top candidate's probability, and 1 if it was this answer
    kinds: NDArray[np.intp]  # for each rank: how new its event was, as an index of KINDS
    details: dict[str, Any]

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
        import pandas

        queries = pandas.DataFrame([asdict(query) for query in self.queries])
        return (
            queries.iloc[self.query_of].assign(rank=self.ranks, kind=np.array(KINDS)[self.kinds]).reset_index(drop=True)
        )

    def minus(self, other: "Evaluation") -> dict[str, dict[str, Any]]:
        """The paired difference in each metric from another run on the same queries, with its interval."""
        if self.queries != other.queries or len(self.ranks) != len(other.ranks):
            raise InputError("The two runs scored different queries. Use the same events, split, sample and seed.")
        theirs = per_answer(other.ranks)
        gaps = {name: values - theirs[name] for name, values in per_answer(self.ranks).items()}
        bounds = intervals(gaps, self.query_of)
        return {name: {"difference": float(gaps[name].mean()), "interval": bounds[name]} for name in gaps}
