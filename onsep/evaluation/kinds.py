"""Kinds of question: how each draws its questions and answers from a period, and how it is scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..data.events import Events
from ..errors import InputError
from ..forecaster import Forecaster
from ..records import PairQuery, Query
from .metrics import ranks_of
from .ranks import Evaluation

Result_co = TypeVar("Result_co", covariant=True)


class Round(NamedTuple):
    """Questions that are asked together, and the events that answer them, which are observed afterwards."""

    answers: Mapping[Any, Any]  # by question
    events: Events


class Kind(Protocol[Result_co]):
    asks_the_method: bool  # if not, the forecaster's method need not be fitted

    def draw(self, period: Events) -> list[Round]:
        """Divide the period into rounds, in time order."""

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        """Put a round's questions to the forecaster, and note the scores."""

    def result(self, details: dict[str, Any]) -> Result_co:
        """`details` says how the backtest was run."""


class _Ranked(NamedTuple):
    forecast: Any
    names: Sequence[str]
    probabilities: Sequence[float]


class _Ranking(ABC):
    """Questions that leave out one part of an event. A round is a snapshot, and an answer's score is its rank."""

    asks_the_method = True
    name: str
    directions: str

    def __init__(self, sample: int | None, seed: int, on_forecast: Callable[[Any, list[str]], None] | None) -> None:
        if (sample is not None and sample < 1) or seed < 0:
            raise InputError("sample must be 1 or more, and seed 0 or more.")
        self._sample, self._seed, self._on_forecast = sample, seed, on_forecast
        self._queries: list[Query | PairQuery] = []
        self._ranks: list[list[tuple[float, float]]] = []
        self._leads: list[tuple[float, bool]] = []
        self._consulted = 0

    @abstractmethod
    def _questions(self, subject: str, relation: str, object_: str, time: int | str) -> Iterator[tuple[Any, str]]:
        """The queries that one event answers, each with its answer."""

    @abstractmethod
    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]: ...

    def draw(self, period: Events) -> list[Round]:
        rounds = []
        for snapshot in period.snapshots():
            answers: dict[Any, list[str]] = {}
            for event in sorted(snapshot):  # by name, so that a sample does not depend on ids
                for query, answer in self._questions(*event):
                    answers.setdefault(query, []).append(answer)
            rounds.append(Round(answers, snapshot))
        if not self._sample:
            return rounds
        total = sum(len(round_.answers) for round_ in rounds)
        chosen = iter(np.random.default_rng(self._seed).permutation(total) < self._sample)
        return [Round({q: a for q, a in answers.items() if next(chosen)}, events) for answers, events in rounds]

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        queries = list(round_.answers)
        for query, (forecast, names, probabilities) in zip(queries, self._forecast(forecaster, queries), strict=True):
            answers = round_.answers[query]
            self._ranks.append(ranks_of(names, probabilities, answers))
            self._leads += [(sum(probabilities[:1]), answer in names[:1]) for answer in answers]
            if self._on_forecast:
                self._on_forecast(forecast, answers)
        self._queries += queries

    def result(self, details: dict[str, Any]) -> Evaluation:
        details["usage"]["consulted_share"] = self._consulted / len(self._queries)
        details["protocol"] |= {
            "question": self.name,
            "directions": self.directions,
            "filter": "time-aware",
            "ties": "average",
        }
        details["protocol"] |= {"sample": self._sample, "seed": self._seed}
        query_of = np.repeat(np.arange(len(self._ranks)), [len(ranks) for ranks in self._ranks])
        filtered, raw = np.concatenate(self._ranks).T
        return Evaluation(self._queries, filtered, raw, query_of, np.array(self._leads), details)


class Who(_Ranking):
    name, directions = "who", "both"

    def _questions(self, subject: str, relation: str, object_: str, time: int | str) -> Iterator[tuple[Any, str]]:
        yield Query(subject, relation, "object", time), object_
        yield Query(object_, relation, "subject", time), subject

    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]:
        for forecast in forecaster.predict(queries, exact=True):
            self._consulted += forecast.consulted_model
            yield _Ranked(forecast, forecast.entities, forecast.probabilities)


class What(_Ranking):
    name, directions = "what", "relation"

    def _questions(self, subject: str, relation: str, object_: str, time: int | str) -> Iterator[tuple[Any, str]]:
        yield PairQuery(subject, object_, time), relation

    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]:
        for forecast in forecaster.predict_relations(queries, exact=True):
            yield _Ranked(forecast, [name for name, _ in forecast.ranking], [p for _, p in forecast.ranking])
