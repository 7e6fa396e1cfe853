"""Between the user's names and the history's numbers."""

import numpy as np
from attrs import evolve

from ..data.history import DIRECTIONS, History, Key
from ..data.names import Speller
from ..errors import InputError
from .records import Query


def resolve(history: History, query: Query, allow_new: bool) -> tuple[Query, Key]:
    """The query as the events spell it and with its time filled in, and its key."""
    entities, relations = history.entities, history.relations
    if not len(history.times):
        raise InputError("There are no earlier events to forecast from. Observe some, or ask about a later time.")
    entity, relation = query.entity, query.relation
    if not allow_new:
        entity = entity if entity in entities.ids else Speller(entities.names, "entity")(entity)
        relation = relation if relation in relations.ids else Speller(relations.names, "relation")(relation)
    last = int(history.times[-1])
    # The shortest recent gap, since a few back-dated rows would stretch the usual one.
    time = (
        last + min(np.diff(history.times[-64:]).tolist(), default=1)
        if query.time is None
        else history.clock.parse(query.time)
    )
    if time <= last:
        raise InputError(
            f"Cannot forecast {query.time}: events up to {history.clock.show(last)} were already observed. "
            "Observe only `events.before(time)`."
        )
    key = Key(entities.get(entity), 2 * relations.get(relation) + DIRECTIONS.index(query.direction), time)
    return evolve(query, entity=entity, relation=relation, time=history.clock.show(time)), key
