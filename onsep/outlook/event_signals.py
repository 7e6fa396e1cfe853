"""What is known of a single event, besides what is known of any cell."""

import numpy as np

from ..data.links import SIDES, link_of
from .candidates import Candidates
from .cell_signals import block_counts, cell_signals
from .log import NONE, Array, sums_at
from .past import DISTINCT, Past
from .scales import FAST, FASTEST, MIDDLE, SLOW, SLOWER, SLOWEST
from .transitions import LATER, SOON, Transitions

_ENTITY_ROWS = [FASTEST, FAST, MIDDLE, SLOWER, SLOWEST, DISTINCT]
_HABIT_ROWS = [FAST, SLOW, SLOWEST, DISTINCT]


def event_signals(past: Past, candidates: Candidates, transitions: Transitions, country_of: Array) -> Array:
    """(signals, candidates)."""
    events, known, relations = past.finest.groups_of(candidates.keys), past.triples, past.log.relations
    ends = (events.subject, events.object)
    # Each end's events in both roles: all of them, and those with this relation.
    activity = [table[_ENTITY_ROWS][:, end] for table in (past.as_subject, past.as_object) for end in ends]
    wanted = np.concatenate([end * relations + events.relation for end in ends])
    habits = [
        half
        for role in (known.subject, known.object)
        for half in np.hsplit(sums_at(role * relations + known.relation, past.counts[_HABIT_ROWS], wanted), len(ends))
    ]
    steadiness = block_counts(past, [past.log.triples.subject, past.log.triples.object], past.log.entities)
    slot = transitions.slots(relations).group_of[events.relation]
    recurrence = [
        transitions.tables[table, link_of(slot, side), slot] * (slot != NONE)
        for table in (SOON, LATER)
        for side in SIDES
    ]
    others = [
        candidates.guess,
        candidates.paths.between(events),
        country_of[events.subject] == country_of[events.object],
        events.subject == events.object,
    ]
    own = cell_signals(past, past.finest, candidates.keys, transitions)
    return np.vstack(
        [own, *activity, *habits, *(steadiness[:, end] for end in ends), *recurrence, *others], dtype=np.float32
    )
