"""The rows of stores of format 1 and 2, which kept an event once in a snapshot, with no time of day and no amount.

A store keeps them apart from its other rows, until their files are observed again.
"""

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, group_numbers
from ..data.clock import Unit
from ..data.events import OLD_NAMELESS, EventTable
from ..data.merging import ADD, REPLACE, stacked
from ..data.names import Vocabulary, id_stem
from ..errors import InputError

COUNTED_AS_OF_OLD = (
    "Some of this store's events are from onsep 0.2 or earlier, which kept an event once in a snapshot. Forecasts "
    "count all of its events in that way, so that new ones do not pass for a surge. To count every row, observe the "
    "old files again."
)


def outlasting[Table: EventTable](old: Table, batch: Table, overlap: str | None) -> Table:
    """The old rows that a batch does not give again, in its names."""
    old = _in_names_of(batch, old)
    within = (old.time >= batch.time[0]) & (old.time <= batch.time[-1])
    if overlap == ADD or not within.any():
        return old
    both = stacked([old, batch])
    if OLD_NAMELESS in batch.relations:  # as in an export of 0.2
        both.relation[both.relation == NONE] = both.relations.index(OLD_NAMELESS)
    event = group_numbers(*both.arrays)
    return old.take(~within if overlap == REPLACE else ~np.isin(event[: len(old)], event[len(old) :]))


def _in_names_of[Table: EventTable](batch: Table, old: Table) -> Table:
    """An earlier onsep called an object `1` where the same file now gives `item 1`."""
    if not batch.reading.object_kind or old.reading.object_kind:
        return old
    prefix, names = f"{batch.reading.object_kind} ", Vocabulary()
    names.add(old.entities)
    stems = {id_stem(name.removeprefix(prefix)) for name in batch.entities if name.startswith(prefix)}
    object_ = names.add(prefix * (id_stem(name) in stems) + name for name in old.entities)[old.object]
    reading = evolve(old.reading, object_kind=batch.reading.object_kind)
    return evolve(old, object=object_, entities=names.names, reading=reading).compact()


def counted_as_of_old[Table: EventTable](events: Table) -> Table:
    """Each event once in a snapshot, with the whole of its amount."""
    once = events.once()
    if events.amount is None:
        return once
    amount = np.bincount(group_numbers(events.time, *events.arrays[:3]), np.nan_to_num(events.amount))
    return evolve(once, amount=amount.astype(np.float64))


def require_coarser(events: EventTable, unit: Unit) -> None:
    own, other = events.clock, events.clock.by(unit)
    starts, ends = (
        other.from_seconds(second) for second in (own.first_second(events.time), own.first_second(events.time + 1) - 1)
    )
    if Unit.NUMBER not in (unit, own.unit) and (starts != ends).any():
        raise InputError(
            f"An earlier onsep stored some of these events by {own.unit} alone, so they cannot be grouped by {unit}. "
            "Observe their files again to give them their exact times."
        )
