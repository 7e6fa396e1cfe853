"""Several logs as one. Exports overlap, so a row that stands in two of them is one row."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, Array, group_numbers, sort_order, starts_of_runs
from ..base.words import counted
from ..errors import InputError
from .clock import Unit
from .dates import SECONDS_A_DAY
from .events import TEXT_TYPE, EventTable
from .fields import FIELDS
from .intake import Reading
from .names import MergedVocabulary, id_stem

Table = TypeVar("Table", bound=EventTable)
OLD_NAMELESS = "links"  # what onsep 0.2 called the relation of a log that has none
_FILLERS: dict[str, tuple[Any, Any]] = {  # for a log that lacks the column: its type, and each row's value
    "count": (np.int64, 1),
    "amount": (np.float64, np.nan),
    "id": (TEXT_TYPE, ""),
    "rough": (np.bool_, False),
}


class Merged(NamedTuple, Generic[Table]):
    events: Table
    notes: list[str]


def merge(parts: Sequence[Table]) -> Merged[Table]:
    """Rows with the same fields, exact time and amount are the same rows, and the larger number of them holds.

    Where rows have ids, a later one replaces an earlier one. A rough row gives way to any exact row of its event.
    """
    filled = [part for part in parts if len(part)] or [parts[0]]
    _require_alike(filled)
    stacked, notes = _stacked(parts), []
    part_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    kept = np.ones(len(stacked), np.bool_) if stacked.id is None else latest_of_each_id(stacked.id)
    if replaced := len(kept) - int(kept.sum()):
        notes.append(f"{counted(replaced, 'row')} took the place of an earlier one with the same id.")
    if stacked.rough is not None and not stacked.rough.all():
        stacked = _in_todays_names(stacked, stacked.rough)
        kept &= ~_superseded(stacked)

    shared = np.flatnonzero(kept & _in_overlap(filled, stacked.exact))
    kept[shared], fewer = _larger_numbers(stacked.take(shared), part_of[shared])
    if fewer:
        notes.append(
            f"For {counted(fewer, 'event')}, later rows gave a smaller count on some day, and the larger was kept. "
            "Rows with only a date cannot be told apart. If those are further events, name a column of ids, as in "
            "--columns id=COLUMN."
        )
    rows = np.flatnonzero(kept)
    events = stacked.take(rows[np.argsort(stacked.exact[rows], kind="stable")])
    return Merged(events if events.rough is None or events.rough.any() else evolve(events, rough=None), notes)


def joined(parts: Sequence[Table]) -> Table:
    """Logs that follow each other in time."""
    return parts[0] if len(parts) == 1 else _stacked(parts)


def latest_of_each_id(ids: Array) -> Array:
    """By row: whether no later one has its id. Rows without an id all stay."""
    order = np.argsort(ids, kind="stable")[::-1]
    latest = np.empty(len(ids), np.bool_)
    latest[order] = starts_of_runs(ids[order])
    return np.asarray(latest | (ids == ""))


def _require_alike(parts: Sequence[EventTable]) -> None:
    if len(units := {part.clock.unit for part in parts}) > 1:
        raise InputError(
            f"These events count time in different units ({' and '.join(sorted(units))}). "
            "Use the same kind of time, and the same --snapshot, for all of them."
        )
    if len(zones := {part.clock.tzinfo for part in parts} - {None}) > 1:
        raise InputError(
            f"These events are in different time zones ({' and '.join(sorted(map(str, zones)))}). "
            "Read them all with the same --timezone."
        )
    exact = [part for part in parts if part.rough is None or not part.rough.all()]
    shapes = list(dict.fromkeys(_columns_of(part) for part in exact))
    if len(shapes) > 1:
        raise InputError(
            f"The earlier events have {', '.join(shapes[0])}, and the later ones {', '.join(shapes[1])}, so a row in "
            "both would count twice. Read them with the same --columns, or start a new store."
        )


def _columns_of(events: EventTable) -> tuple[str, ...]:
    return (*events.fields, "time") if events.amount is None else (*events.fields, "time", "amount")


def _stacked(parts: Sequence[Table]) -> Table:
    """One below another, with their names matched."""
    filled = [part for part in parts if len(part)] or [parts[0]]
    first, ids = filled[0], [part.arrays[:3] for part in parts]
    entities, relations = first.entities, first.relations
    if any(part.entities is not entities or part.relations is not relations for part in parts):
        all_entities = MergedVocabulary()
        all_relations = MergedVocabulary()
        ids = []
        for part in parts:
            entity = np.append(all_entities.add_log(part.entities), np.int32(NONE))
            relation = np.append(all_relations.add_log(part.relations), np.int32(NONE))
            ids.append((entity[part.subject], relation[part.relation], entity[part.object]))
        entities, relations = all_entities.names, all_relations.names
    columns: dict[str, Any] = dict(zip(FIELDS, map(np.concatenate, zip(*ids, strict=True)), strict=True))
    for name in ("time", "exact"):
        columns[name] = np.concatenate([getattr(part, name) for part in parts])
    for name, (kind, filler) in _FILLERS.items():
        if any(getattr(part, name) is not None for part in filled):
            own = [(getattr(part, name), len(part)) for part in filled]
            columns[name] = np.concatenate([np.full(n, filler, kind) if cells is None else cells for cells, n in own])
    return evolve(
        first,
        **columns,
        entities=entities,
        relations=relations,
        fields=tuple(name for name in FIELDS if any(name in part.fields for part in filled)),
        reading=reduce(Reading.then, (part.reading for part in filled)),
        splits=None,
        intake=tuple({id(intake): intake for part in parts for intake in part.intake}.values()),
        citations=tuple({id(page): page for part in parts for page in part.citations}.values()),
        are_facts=all(part.are_facts for part in parts) and entities is first.entities,
    )


def _in_todays_names(events: Table, rough: Array) -> Table:
    """An earlier onsep called an object `1` where the same file now gives `item 1`."""
    if OLD_NAMELESS in events.relations:
        relation = np.where(rough & (events.relation == NONE), events.relations.index(OLD_NAMELESS), events.relation)
        events = evolve(events, relation=relation.astype(np.int32))
    if not events.reading.object_kind:
        return events
    prefix, names = f"{events.reading.object_kind} ", MergedVocabulary()
    names.add(events.entities)
    stems = {id_stem(name.removeprefix(prefix)) for name in events.entities if name.startswith(prefix)}
    old = np.unique(events.object[rough])
    renamed = [prefix * (id_stem(name) in stems) + name for name in map(events.entities.__getitem__, old.tolist())]
    object_ = events.object.copy()
    object_[rough] = names.add(renamed)[old.searchsorted(object_[rough])]
    return evolve(events, object=object_, entities=names.names)


def _superseded(events: EventTable) -> Array:
    assert events.rough is not None
    event = group_numbers(*events.arrays)
    return np.asarray(events.rough & (np.bincount(event, ~events.rough) > 0)[event])


def _in_overlap(parts: Sequence[EventTable], exact: Array) -> Array:
    """Whether each time lies in the span of more than one part."""
    firsts, lasts = (np.sort([part.exact[end] for part in parts if len(part)]) for end in (0, -1))
    return np.asarray(firsts.searchsorted(exact, "right") - lasts.searchsorted(exact) > 1)


def _larger_numbers(events: EventTable, part_of: Array) -> tuple[Array, int]:
    """Which rows stay. Then for how many events with only a date a later part has a smaller count than an earlier."""
    if not len(events):
        return np.zeros(0, np.bool_), 0
    amount = [] if events.amount is None else [np.nan_to_num(events.amount, nan=np.inf)]
    same = group_numbers(events.exact, *events.arrays[:3], *amount)
    has_id = np.zeros(len(events), np.bool_) if events.id is None else events.id != ""
    # A lot is one part's rows of one kind.
    lot = group_numbers(same, part_of)
    totals = np.bincount(lot, events.counts * ~has_id).astype(np.int64)
    row_of_lot = np.empty(len(totals), np.int64)
    row_of_lot[lot] = np.arange(len(lot))
    order = sort_order(same[row_of_lot], -totals, np.arange(len(totals)))
    winner = order[starts_of_runs(same[row_of_lot][order])][same]

    # Rows with ids all stay, and each stands for one that was read without its id.
    by_lot = np.argsort(lot, kind="stable")
    so_far = np.empty(len(lot), np.int64)
    so_far[by_lot] = np.cumsum((events.counts * ~has_id)[by_lot])
    so_far -= (np.cumsum(totals) - totals)[lot]
    with_ids = np.bincount(same, events.counts * has_id)[same]
    kept = has_id | ((lot == winner) & ((so_far > with_ids) | (with_ids == 0)))

    dated = (events.exact % SECONDS_A_DAY == 0) & (events.clock.unit is not Unit.NUMBER) & (events.count is None)
    fewer = dated & ~has_id & (lot > winner) & (totals[lot] < totals[winner])
    return kept, len(np.unique(same[fewer]))
