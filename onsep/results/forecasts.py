"""Questions and answers, in names."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

from attrs import asdict, evolve, field, frozen

from ..base.words import event_text
from ..data.citations import Source
from ..data.clock import Time
from ..data.frames import FrameStyle, Tabular, pandas
from ..data.links import DIRECTIONS, Direction
from ..data.names import text_of
from ..errors import InputError
from .plain import INNER, as_json
from .rules import Reason, Rule

RANKING_MEANING = (
    "This ranks who (or what), given that the event happens. For whether it will, use `onsep outlook`. "
    "Rules are associations, not proof of cause."
)


def _name(value: object) -> str:
    """A number is the name that a file gives to an id."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not text_of(value):
        raise InputError(f"An entity or a relation is named by text, such as 'Avaria', not by {value!r}.")
    return text_of(value)


def _optional_name(value: object) -> str | None:
    return None if value is None else _name(value)


@frozen
class Query:
    """(entity, relation, ?) if `direction` is "object", and (?, relation, entity) if it is "subject".

    Without a time, it asks about the snapshot after the last one observed. The relation may be left out if
    the log has only one.
    """

    entity: str = field(converter=_name)
    relation: str | None = field(default=None, converter=_optional_name)
    direction: Direction = field(default="object")
    time: Time | None = None

    @direction.validator
    def _check(self, _: object, value: str) -> None:
        if value not in DIRECTIONS:
            raise InputError(f"direction must be 'object' or 'subject', not {value!r}.")

    def __str__(self) -> str:
        subject, object_ = (self.entity, "?") if self.direction == "object" else ("?", self.entity)
        return f"{self.time}: {event_text(subject, self.relation, object_)}"


@frozen
class PairQuery:
    """(subject, ?, object): what one entity does to another."""

    subject: str = field(converter=_name)
    object: str = field(converter=_name)
    time: Time | None = None

    def __str__(self) -> str:
        return f"{self.time}: {self.subject} | ? | {self.object}"


def questions_of(queries: Any, subject: Any, relation: Any, object_: Any, time: Time | None) -> list[Any]:
    """`queries`, or one for each combination of the names. Those without a time get `time`."""
    subjects, relations, objects = (
        [None] if names is None else _several(names) for names in (subject, relation, object_)
    )
    ends = (subject is not None) + (object_ is not None)
    if (queries is not None) == bool(ends) or (relation is not None and ends != 1):
        raise InputError("Give either queries, or two of subject, relation and object. The third is forecast.")
    if queries is not None:
        return [
            evolve(q, time=time) if time is not None and isinstance(q, Query) and q.time is None else q
            for q in _several(queries)
        ]
    if ends == 2:
        return [PairQuery(*pair, time) for pair in product(subjects, objects)]
    entities, direction = (subjects, DIRECTIONS[0]) if object_ is None else (objects, DIRECTIONS[1])
    return [Query(entity, kind, direction, time) for entity, kind in product(entities, relations)]


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


@frozen
class Run:
    """What made some forecasts."""

    method: str
    model: str | None = None
    prompt: str | None = None
    templates: Mapping[str, Mapping[str, Any]] = field(factory=dict)  # by file: whether it is edited, and its digest

    def __str__(self) -> str:
        if self.model is None:
            return f"{self.method} with no model"
        edited = [name for name, template in self.templates.items() if template["edited"]]
        own = f" (edited: {', '.join(edited)})" if edited else ""
        return f"{self.method} with the model {self.model} and {self.prompt} prompts{own}"


class Candidate(NamedTuple):
    entity: str
    probability: float


@frozen
class Mention:
    """One past event, as evidence mentions it. A field that it lacks is None."""

    subject: str | None
    relation: str | None
    object: str | None
    time: int | str
    sources: list[Source]  # of the columns that were kept
    text: str

    def __str__(self) -> str:
        return self.text


@frozen
class Evidence:
    """Past events of one kind that speak for a candidate."""

    subject: str | None
    relation: str | None
    object: str | None
    times: list[int | str]  # the latest few, newest first
    count: int
    rule: Rule | None = None
    probability_without: float | None = None  # `plus` only: the ranker's probability with these events hidden
    reason: Reason = "pair"
    via: Mention | None = None  # the first step of a path
    sources: list[Source] = field(factory=list)  # of the latest
    text: str = ""

    def __str__(self) -> str:
        return self.text


@frozen
class Explanation:
    shares: dict[str, float]  # each branch's share of the candidate's probability
    evidence: list[Evidence]


@frozen
class Forecast(Tabular):
    """Who the missing entity is, given that the event happens. The likeliest comes first."""

    query: Query
    entities: Sequence[str]
    probabilities: Sequence[float]
    consulted_model: bool = False
    explanations: Mapping[str, Explanation] = field(factory=dict)  # by entity, for the leaders
    note: str | None = None
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    @property
    def ranking(self) -> list[Candidate]:
        return list(map(Candidate, self.entities, self.probabilities, strict=True))

    @property
    def someone_else(self) -> float:
        """The probability that the answer is not in the ranking. `plus` and `popularity` estimate it."""
        return round(max(0.0, 1 - sum(self.probabilities)), 12)

    def why(self, entity: str) -> str:
        """A leader's evidence as one text."""
        return " ".join(map(str, self.explanations[entity].evidence)) if entity in self.explanations else ""

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        ranking = [
            {"entity": entity, "probability": p}
            for entity, p in zip(self.entities[:top], self.probabilities, strict=False)
        ]
        for row, explanation in zip(ranking, self.explanations.values(), strict=False):
            row |= as_json(explanation)
        return asdict(self.query) | {
            "ranking": ranking,
            "someone_else": self.someone_else + sum(self.probabilities[len(ranking) :]),
            "consulted_model": self.consulted_model,
            "note": self.note,
        }

    def to_frame(self) -> Any:
        """The ranking as a pandas data frame."""
        given = "subject" if self.query.direction == "object" else "object"
        roles = {"entity": self.query.direction, "query_entity": given, "query_relation": "relation"}
        return _frame(self, "entity", roles).assign(evidence=list(map(self.why, self.entities)))

    def first(self, count: int | None) -> Forecast:
        return evolve(self, entities=self.entities[:count], probabilities=self.probabilities[:count])


@frozen
class RelationForecast(Tabular):
    """What `subject` does to `object`, given that it does something. The likeliest relation comes first."""

    subject: str
    object: str
    time: Time | None
    ranking: list[tuple[str, float]]
    note: str | None = None
    evidence: Sequence[Evidence] = ()  # the pair's latest kinds of event
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    @property
    def query(self) -> PairQuery:
        return PairQuery(self.subject, self.object, self.time)

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        ranking = [{"relation": relation, "probability": p} for relation, p in self.ranking[:top]]
        details = {"note": self.note, "evidence": [as_json(item) for item in self.evidence]}
        return asdict(self.query) | {"direction": "relation", "ranking": ranking, **details}

    def to_frame(self) -> Any:
        """The ranking as a pandas data frame."""
        return _frame(self, "relation", {"query_subject": "subject", "query_object": "object"})

    def first(self, count: int | None) -> RelationForecast:
        return evolve(self, ranking=self.ranking[:count])


class Forecasts[Ranking: (Forecast, RelationForecast)](list[Ranking], Tabular):
    def to_frame(self) -> Any:
        """One pandas data frame, with a row for each candidate of each forecast."""
        frames = [forecast.to_frame() for forecast in self]
        return pandas().concat(frames, ignore_index=True) if frames else pandas().DataFrame()


def _frame(forecast: Forecast | RelationForecast, ranked: str, roles: Mapping[str, str]) -> Any:
    asked = {f"query_{name}": value for name, value in asdict(forecast.query).items()}
    rows = ({ranked: name, "probability": probability} | asked for name, probability in forecast.ranking)
    return forecast.style.frame(rows, [ranked, "probability", *asked], **roles)
