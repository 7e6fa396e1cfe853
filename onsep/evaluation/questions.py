"""Kinds of question: how each draws its questions and answers from a period, and how it is scored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from attrs import evolve, field, frozen

from ..data.events import Row
from ..data.frames import FrameStyle
from ..data.links import DIRECTIONS
from ..data.names import Speller
from ..errors import InputError
from ..forecaster import Forecaster
from ..reading.rows import Events
from ..results.forecasts import PairQuery, Query
from .ranks import KINDS, Evaluation, kinds_of_events, ranks_of

_NEW_PAIR = KINDS.index("new pair")


class Round(NamedTuple):
    """Questions that are asked together, and the events that answer them, which are observed afterwards."""

    answers: Mapping[Any, Any]  # by question
    events: Events


class Kind[Result](Protocol):
    asks_the_method: bool  # if not, the forecaster's method need not be fitted

    def draw(self, past: Events, period: Events) -> list[Round]:
        """Divide the period into rounds, in time order."""

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        """Put a round's questions to the forecaster, and note the scores."""

    def result(self, details: dict[str, Any]) -> Result:
        """`details` says how the backtest was run."""


@frozen(kw_only=True)
class Asking:
    """Which of a period's queries are asked, and how. `evaluate` says what each field means."""

    sample: int | None = None
    seed: int = 0
    direction: str = "both"
    queries: Collection[Query | PairQuery] | None = None
    candidates: Collection[str] | None = None
    only_new: bool = False
    multi_step: bool = False
    rank_the_rest: bool = False  # an unranked answer ties with all other unranked ones, and is no miss
    copies: Mapping[Row, int] = field(factory=dict)  # events that are scored more than once
    on_forecast: Callable[[Any, list[str]], None] | None = None
    on_prediction: Callable[[dict[str, Any]], None] | None = None

    def __attrs_post_init__(self) -> None:
        if (self.sample is not None and self.sample < 1) or self.seed < 0:
            raise InputError("sample must be 1 or more, and seed 0 or more.")
        if self.direction not in ("both", *DIRECTIONS):
            raise InputError(f"direction must be both, object or subject, not {self.direction!r}.")


class _Answer(NamedTuple):
    kind: int
    copies: int


class _Ranked(NamedTuple):
    forecast: Any
    names: Sequence[str]
    probabilities: Sequence[float]


class _Ranking(ABC):
    """Questions that leave out one part of an event. A round is a snapshot, and an answer's score is its rank."""

    asks_the_method = True
    name: str

    def __init__(self, asking: Asking) -> None:
        self._asking = asking
        self._queries: list[Query | PairQuery] = []
        self._ranks: list[list[tuple[float, float]]] = []
        self._leads: list[tuple[float, bool]] = []
        self._kinds: list[int] = []
        self.available = 0  # the period's queries, before any sample is drawn
        self._consulted, self._style = 0, FrameStyle()
        self._field: dict[str, int] = {}  # by direction: how many entities can be the answer

    @abstractmethod
    def _questions(self, subject: Any, relation: Any, object_: Any, time: int | str) -> Iterator[tuple[Any, str]]:
        """The queries that one event answers, each with its answer."""

    @abstractmethod
    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]: ...

    def draw(self, past: Events, period: Events) -> list[Round]:
        asking, rounds = self._asking, []
        self._style = past.frame_style
        watched = None if asking.queries is None else _spelled(asking.queries, period)
        entities = Speller(period.entities, "entity")
        listed = None if asking.candidates is None else {entities(name, True) for name in asking.candidates}
        kinds = iter(kinds_of_events(past, period, asking.multi_step).tolist())
        for snapshot in period.snapshots():
            answers: dict[Any, dict[str, _Answer]] = {}
            # By name, so that a sample does not depend on ids.
            for event, kind in sorted(zip(snapshot, kinds, strict=False)):
                copies = asking.copies.get(event, 1)
                for query, answer in self._questions(*event):
                    wanted = watched is None or evolve(query, time=None) in watched
                    if wanted and (listed is None or answer in listed) and not (asking.only_new and kind < _NEW_PAIR):
                        answers.setdefault(query, {})[answer] = _Answer(kind, copies)
            rounds.append(Round(answers, snapshot))
        if not (total := sum(len(round_.answers) for round_ in rounds)):
            raise InputError("No event of the period answers these questions. Widen them, or choose an earlier --from.")
        self.available = total
        if asking.rank_the_rest:
            ends = {end: np.concatenate([getattr(past, end), getattr(period, end)]) for end in DIRECTIONS}
            self._field = {end: len(np.unique(ids)) for end, ids in ends.items()}
        if not asking.sample:
            return rounds
        chosen = iter(np.random.default_rng(asking.seed).permutation(total) < asking.sample)
        return [Round({q: a for q, a in answers.items() if next(chosen)}, events) for answers, events in rounds]

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        if not (queries := list(round_.answers)):
            return
        model = forecaster.run.model
        for query, (forecast, names, probabilities) in zip(queries, self._forecast(forecaster, queries), strict=True):
            answers = round_.answers[query]
            ranks = ranks_of(names, probabilities, answers, self._field.get(getattr(query, "direction", "")))
            scored = [
                (name, rank) for name, rank in zip(answers, ranks, strict=True) for _ in range(answers[name].copies)
            ]
            self._ranks.append([rank for _, rank in scored])
            self._leads += [(sum(probabilities[:1]), name in names[:1]) for name, _ in scored]
            self._kinds += [answers[name].kind for name, _ in scored]
            if self._asking.on_forecast:
                self._asking.on_forecast(forecast, list(answers))
            if self._asking.on_prediction:
                filtered = [None if math.isinf(rank) else rank for rank, _ in ranks]
                outcome = {"answers": list(answers), "ranks": filtered, "method": forecaster.method_name}
                self._asking.on_prediction(forecast.to_dict() | outcome | {"model": model})
        self._queries += queries

    def result(self, details: dict[str, Any]) -> Evaluation:
        asking = self._asking
        details["usage"]["consulted_share"] = self._consulted / len(self._queries)
        details["protocol"] |= {
            "question": self.name,
            "directions": asking.direction if self.name == "who" else "relation",
            "filter": "time-aware",
            "ties": "average",
            "unranked": "tied" if asking.rank_the_rest else "missed",
            "sample": asking.sample,
            "seed": asking.seed,
            "watchlist": None if asking.queries is None else len(asking.queries),
            "candidates": None if asking.candidates is None else len(asking.candidates),
            "only_new": asking.only_new,
        }
        query_of = np.repeat(np.arange(len(self._ranks)), [len(ranks) for ranks in self._ranks])
        filtered, raw = np.concatenate(self._ranks).T
        return Evaluation(
            self._queries,
            filtered,
            raw,
            query_of,
            np.array(self._leads),
            np.array(self._kinds),
            details,
            style=self._style,
        )


class Who(_Ranking):
    name = "who"

    def _questions(self, subject: Any, relation: Any, object_: Any, time: int | str) -> Iterator[tuple[Any, str]]:
        if self._asking.direction != "subject":
            yield Query(subject, relation, "object", time), object_
        if self._asking.direction != "object":
            yield Query(object_, relation, "subject", time), subject

    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]:
        asking = self._asking
        for forecast in forecaster.predict(queries, exact=True, candidates=asking.candidates, only_new=asking.only_new):
            self._consulted += forecast.consulted_model
            yield _Ranked(forecast, forecast.entities, forecast.probabilities)


class What(_Ranking):
    name = "what"

    def __init__(self, asking: Asking) -> None:
        if asking.candidates is not None or asking.direction != "both" or asking.rank_the_rest:
            raise InputError("Candidates, a direction and TGB's protocol are for the question who, not what.")
        super().__init__(asking)

    def _questions(self, subject: Any, relation: Any, object_: Any, time: int | str) -> Iterator[tuple[Any, str]]:
        yield PairQuery(subject, object_, time), relation

    def _forecast(self, forecaster: Forecaster, queries: list[Any]) -> Iterator[_Ranked]:
        for forecast in forecaster.predict_relations(queries, exact=True):
            yield _Ranked(forecast, [name for name, _ in forecast.ranking], [p for _, p in forecast.ranking])


def _spelled(queries: Collection[Query | PairQuery], events: Events) -> set[Query | PairQuery]:
    """As the events spell them, with no time."""
    entities, relations = Speller(events.entities, "entity"), Speller(events.relations, "relation")
    return {
        Query(
            entities(query.entity),
            relations(query.relation) if query.relation else events.relations[0] or None,
            query.direction,
        )
        if isinstance(query, Query)
        else PairQuery(entities(query.subject), entities(query.object))
        for query in queries
    }
