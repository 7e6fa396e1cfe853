"""Between the user's names and the history's numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..base.words import event_text
from ..data.citations import Page, in_brackets, sources_of
from ..data.clock import Clock, Time
from ..data.events import NAMELESS, EventTable
from ..data.history import History, Key, PairKey
from ..data.links import DIRECTIONS, link_of
from ..data.names import Speller, Vocabulary, as_object
from ..data.observed import NO_EARLIER_EVENTS
from ..errors import InputError
from .forecasts import Mention, PairQuery, Query


class Resolver:
    """Gives a query as the events spell it and with its time filled in, and its key."""

    def __init__(self, history: History, object_kind: str | None, allow_new: bool, exact: bool = False) -> None:
        _require_events(history)
        self._history, self._allow_new, self._exact = history, allow_new, exact
        self._object_kind = None if exact else object_kind
        self._spellers: dict[str, Speller] = {}
        self._times: dict[Time | None, tuple[Time, int]] = {}

    def who(self, query: Query) -> tuple[Query, Key]:
        if not isinstance(query, Query):
            raise InputError(f"A question is a Query, such as Query('Avaria', 'Consult'), not {query!r}.")
        entities, relations = self._history.entities, self._history.relations
        if query.relation is not None and relations.names == [NAMELESS]:
            raise InputError(f"These events have no relations, so leave out {query.relation!r}.")
        if query.relation is None and len(relations) > 1:
            raise InputError(
                f"Name a relation too. These events have {len(relations)}, such as {relations.names[0]!r}."
            )
        entity = self._spell(
            self._as_object(query.entity) if query.direction == "subject" else query.entity, entities, "entity"
        )
        relation = relations.names[0] if query.relation is None else self._spell(query.relation, relations, "relation")
        shown, time = self._time(query.time)
        link = link_of(relations.get(relation), DIRECTIONS.index(query.direction))
        return Query(entity, relation or None, query.direction, shown), Key(entities.get(entity), link, time, entity)

    def what(self, query: PairQuery) -> tuple[PairQuery, PairKey]:
        entities = self._history.entities
        if self._history.relations.names == [NAMELESS]:
            raise InputError(
                "These events have no relations, so there is nothing to rank. Give only one of the two names."
            )
        subject, object_ = (
            self._spell(name, entities, "entity") for name in (query.subject, self._as_object(query.object))
        )
        shown, time = self._time(query.time)
        return PairQuery(subject, object_, shown), PairKey(entities.get(subject), entities.get(object_), time)

    def listed(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """By entity id. A name that was never observed cannot be ranked, and is left out."""
        entities = self._history.entities
        speller = Speller(entities.names, "entity")
        listed = np.zeros(len(entities) + 1, np.bool_)
        listed[[entities.get(speller(name, True)) for name in ([names] if isinstance(names, str) else names)]] = True
        return listed[:-1]

    def _as_object(self, name: str) -> str:
        return as_object(name, self._object_kind, self._history.entities.ids) if self._object_kind else name

    def _spell(self, name: str, known: Vocabulary, kind: str) -> str:
        if self._exact or name in known.ids:
            return name
        if kind not in self._spellers:
            self._spellers[kind] = Speller(known.names, kind)
        return self._spellers[kind](name, self._allow_new)

    def _time(self, asked: Time | None) -> tuple[Time, int]:
        if asked not in self._times:
            time = future_time(self._history, asked)
            self._times[asked] = self._history.clock.show(time), time
        return self._times[asked]


def future_time(history: History, asked: Time | None) -> int:
    """The time asked for, which must follow all events, or else the next snapshot's."""
    _require_events(history)
    last = int(history.times[-1])
    if asked is None:
        return history.cadence().next_snapshot(last)
    if (time := history.clock.parse(asked)) <= last:
        raise InputError(
            f"Cannot forecast {asked}: events up to {history.clock.show(last)} were already observed. "
            "To look from the past, give --at."
        )
    return time


def require_pairs(events: EventTable) -> None:
    if lacking := [end for end in ("subject", "object") if end not in events.fields]:
        raise InputError(
            f"These events have no {' and no '.join(lacking)}, so there is nothing to rank: that takes events between "
            "two names. An outlook says whether and how often they will happen."
        )


def _require_events(history: History) -> None:
    if not history.steps:
        raise InputError(NO_EARLIER_EVENTS)


@frozen
class Namer:
    """Gives a past event in names, with the rows that it can be cited by."""

    clock: Clock
    citations: Sequence[Page]

    def __call__(self, names: tuple[str, str, str], time: int) -> Mention:
        """A name that the event lacks is empty."""
        sources = sources_of(self.citations, names, self.clock.first_second(time), self.clock.first_second(time + 1))
        subject, relation, object_ = (name or None for name in names)
        text = f"{event_text(*names)} {self.clock.phrase(time)}{in_brackets(sources)}"
        return Mention(subject, relation, object_, self.clock.show(time), sources, text)
