"""Questions and answers, in names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import field, frozen

from ..data.clock import Time
from ..data.history import DIRECTIONS, Direction
from ..errors import InputError


@frozen
class Query:
    """(entity, relation, ?) if `direction` is "object", and (?, relation, entity) if it is "subject".

    Without a time, it asks about the snapshot after the last one observed.
    """

    entity: str
    relation: str
    direction: Direction = field(default="object")
    time: Time | None = None

    @direction.validator
    def _check(self, _: object, value: str) -> None:
        if value not in DIRECTIONS:
            raise InputError(f"direction must be 'object' or 'subject', not {value!r}.")


class Candidate(NamedTuple):
    entity: str
    probability: float


@frozen
class Forecast:
    """Who the missing entity is, given that the event happens. The likeliest comes first."""

    query: Query
    entities: Sequence[str]
    probabilities: Sequence[float]
    note: str | None = None

    @property
    def ranking(self) -> list[Candidate]:
        return list(map(Candidate, self.entities, self.probabilities))

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        query = self.query
        ranking = zip(self.entities[:top], self.probabilities, strict=False)
        return {
            "entity": query.entity,
            "relation": query.relation,
            "direction": query.direction,
            "time": query.time,
            "ranking": [{"entity": entity, "probability": p} for entity, p in ranking],
            "note": self.note,
        }
