"""Evaluation: predict a snapshot, then observe it."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from attrs import asdict, frozen
from numpy.typing import NDArray
from tqdm import tqdm

from ..data.events import Events
from ..data.history import DIRECTIONS
from ..errors import InputError
from ..forecast.records import Forecast, Query
from ..forecaster import Forecaster
from ..probability import Floats
from .metrics import calibration_bins, intervals, means, per_answer, ranks_of

Split = Literal["test", "valid"]


@frozen(eq=False)
class Evaluation:
    """One rank for each fact and direction, and how they were obtained."""

    queries: list[Query]
    ranks: Floats
    raw_ranks: Floats
    query_of: NDArray[np.intp]  # the index of each rank's query
    leads: Floats  # for each rank: the top candidate's probability, and 1 if it was this answer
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
        asked = np.array([query.direction for query in self.queries])[self.query_of]
        parts = {
            "raw": means(self.raw_ranks),
            "by_direction": {d: means(self.ranks[asked == d]) for d in DIRECTIONS if d in asked},
        }
        return {"metrics": self.metrics, "intervals": bounds, **parts, **self.details}

    def mrr_by(self, field: str) -> dict[Any, tuple[float, int]]:
        """MRR and the number of answers for each "time", "relation" or "direction"."""
        groups: dict[Any, list[float]] = {}
        for query, rank in zip(self.query_of.tolist(), self.ranks.tolist(), strict=True):
            groups.setdefault(getattr(self.queries[query], field), []).append(1 / rank)
        return {value: (sum(group) / len(group), len(group)) for value, group in groups.items()}

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each answer: its query, and its rank (infinite for a miss)."""
        import pandas

        queries = pandas.DataFrame([asdict(query) for query in self.queries])
        return queries.iloc[self.query_of].assign(rank=self.ranks).reset_index(drop=True)

    def minus(self, other: "Evaluation") -> dict[str, dict[str, Any]]:
        """The paired difference in each metric from another run on the same queries, with its interval."""
        if self.queries != other.queries or len(self.ranks) != len(other.ranks):
            raise InputError("The two runs scored different queries. Use the same events, split, sample and seed.")
        theirs = per_answer(other.ranks)
        gaps = {name: values - theirs[name] for name, values in per_answer(self.ranks).items()}
        bounds = intervals(gaps, self.query_of)
        return {name: {"difference": float(gaps[name].mean()), "interval": bounds[name]} for name in gaps}


def split_events(events: Events, split: Split, max_events: int | None = None) -> tuple[Events, Events]:
    """The history and the period to forecast. A plain log is cut between snapshots at 80% and 90%."""
    if split not in ("test", "valid"):
        raise InputError(f"split must be 'test' or 'valid', not {split!r}.")
    times = np.unique(events.time)
    if len(times) < 3:
        raise InputError(f"A backtest needs events at 3 or more times, and these have {len(times)}. Add more history.")
    if events.splits:
        valid, test = events.splits
    else:
        eighth, ninth = times.searchsorted(events.time[[len(events) * 8 // 10, len(events) * 9 // 10]])
        valid, test = times[max(1, min(eighth, ninth - 1))], times[max(2, ninth)]
    start, stop = (test, times[-1] + 1) if split == "test" else (valid, test)
    past, period = events[: events.row_of(start)], events[events.row_of(start) : events.row_of(stop)]
    return past, period[: period.row_of(period.time[:max_events][-1] + 1)]


def questions(snapshot: Events) -> dict[Query, list[str]]:
    """A snapshot's distinct queries in both directions, with their answers, in the order of their names."""
    answers: dict[Query, list[str]] = {}
    for subject, relation, object_, time in sorted(snapshot):
        answers.setdefault(Query(subject, relation, "object", time), []).append(object_)
        answers.setdefault(Query(object_, relation, "subject", time), []).append(subject)
    return answers


def evaluate(
    forecaster: Forecaster,
    events: Events,
    *,
    split: Split = "test",
    sample: int | None = None,
    seed: int = 0,
    max_events: int | None = None,
    mine: bool = True,
    multi_step: bool = False,
    on_forecast: Callable[[Forecast, list[str]], None] | None = None,
    progress: bool = False,
) -> Evaluation:
    """Backtest a new forecaster on a split, in both directions, with the time-aware filter.

    `sample` scores a seeded subset of the queries, while every event is still observed. `max_events` ends the
    period with the snapshot that reaches so many. With `mine` off, the model mines no rules. With `multi_step`,
    nothing from the period is observed. `on_forecast` receives each forecast with its true answers.
    """
    if any(count is not None and count < 1 for count in (sample, max_events)) or seed < 0:
        raise InputError("sample and max_events must be 1 or more, and seed 0 or more.")
    past, period = split_events(events, split, max_events)
    days = [(snapshot, questions(snapshot)) for snapshot in period.snapshots()]
    total = sum(len(asked) for _, asked in days)
    chosen = iter(np.random.default_rng(seed).permutation(total) < (sample or total))
    queries: list[Query] = []
    ranks: list[list[tuple[float, float]]] = []
    leads: list[tuple[float, bool]] = []
    consulted = 0
    # Benchmarks start with no rules, as in the paper. In multi-step mode that would be for good.
    forecaster.observe(past, mine=None if multi_step and mine else False)
    with tqdm(total=len(period), desc="Backtest", unit=" events", disable=None if progress else True) as bar:
        for snapshot, answers in days:
            asked = [query for query in answers if next(chosen)]
            for query, forecast in zip(asked, forecaster.predict(asked, allow_new=True, thrifty=True), strict=True):
                ranks.append(ranks_of(forecast, answers[query]))
                leads += [(sum(forecast.probabilities[:1]), a in forecast.entities[:1]) for a in answers[query]]
                consulted += forecast.consulted_model
                if on_forecast:
                    on_forecast(forecast, answers[query])
            queries += asked
            if not multi_step:
                forecaster.observe(snapshot, mine=mine)
            bar.update(len(snapshot))
    protocol = {
        "split": split,
        "from": events.clock.show(period.time[0]),
        "to": events.clock.show(period.time[-1]),
        "steps": "multi" if multi_step else "single",
        "directions": "both",
        "filter": "time-aware",
        "ties": "average",
        "sample": sample,
        "seed": seed,
        "mining": mine,
    }
    details = {
        "usage": asdict(forecaster.usage) | {"consulted_share": consulted / len(queries)},
        "protocol": protocol,
        "settings": asdict(forecaster.settings),
        "data_sha256": events.digest(),
        "model": forecaster.model.identity if forecaster.model else None,
    }
    query_of = np.repeat(np.arange(len(ranks)), [len(r) for r in ranks])
    filtered, raw = np.concatenate(ranks).T
    return Evaluation(queries, filtered, raw, query_of, np.array(leads), details)
