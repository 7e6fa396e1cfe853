"""Several logs as one. Exports overlap, so by default a row that stands in two of them is one row."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, Array, group_numbers, starts_of_runs
from ..base.words import counted, event_text
from ..errors import InputError
from .clock import Unit
from .dates import SECONDS_A_DAY
from .events import TEXT_TYPE, UNKNOWN, EventTable
from .fields import FIELDS, OVERLAPS
from .intake import Reading
from .names import MergedVocabulary

ADD, REPLACE = OVERLAPS
BY_AMOUNT = "by amount"  # rows with other amounts are other rows, as in the batches that onsep 0.3 stored
_FILLERS: dict[str, tuple[Any, Any]] = {  # for a log that lacks the column: its type, and each row's value
    "count": (np.int64, 1),
    "amount": (np.float64, np.nan),
    "id": (TEXT_TYPE, ""),
}
_REMEDY = (
    "If the later rows are from another source, such as a second till, add --overlap add. If they are a corrected "
    "export, add --overlap replace, and they hold for the times that they cover. Nothing was changed."
)


class Merged[Table: EventTable](NamedTuple):
    events: Table
    notes: list[str]


def merge[Table: EventTable](
    parts: Sequence[Table], overlaps: Sequence[str | None], strict: bool = True
) -> Merged[Table]:
    """Each part joins those before it as its entry in `overlaps` says.

    With None, it is a fuller export: its rows replace those with their ids, or with their names and exact time. If
    it has less of a row, that is an error, unless `strict` is off, and the earlier row then stays.
    """
    _require_alike([part for part in parts if len(part)] or parts[:1])
    events = stacked(parts)
    by_time = np.argsort(events.exact, kind="stable")
    times, ids = events.exact[by_time], _Ids(events)
    kept, fuller, corrected, replaced, start = np.ones(len(events), np.bool_), 0, 0, 0, 0
    for part, overlap in zip(parts, overlaps, strict=True):
        batch, start = np.arange(start, start + len(part)), start + len(part)
        if not len(batch):
            continue
        holders = ids.take_over(batch, kept, renounce=overlap == ADD)
        known = holders != NONE
        changed = _changed_by_id(events, holders[known], batch[known], strict and not overlap)
        kept[holders[known]], corrected = False, corrected + changed
        earlier = by_time[times.searchsorted(part.exact[0]) : times.searchsorted(part.exact[-1], "right")]
        earlier = earlier[(earlier < batch[0]) & kept[earlier]]
        if overlap == REPLACE:
            kept[earlier], replaced = False, replaced + len(earlier)
        elif overlap != ADD:
            if events.id is not None and part.id is not None:  # rows with two ids are two rows
                earlier = earlier[events.id[earlier] == ""]
            fuller += _keep_fuller(events, earlier, batch[~known], kept, strict, by_amount=overlap == BY_AMOUNT)
    said = {
        "took the place of an earlier one with the same id": corrected,
        "gave way to a fuller export with the same names and time": fuller,
        "of the times that a corrected export covers gave way to it": replaced,
    }
    notes = [f"{counted(count, 'row')} {what}." for what, count in said.items() if count]
    return Merged(events.take(by_time[kept[by_time]]), notes)


def joined[Table: EventTable](parts: Sequence[Table]) -> Table:
    """Logs that follow each other in time."""
    return parts[0] if len(parts) == 1 else stacked(parts)


def latest_of_each_id(ids: Array) -> Array:
    """By row: whether no later one has its id. Rows without an id all stay."""
    order = np.argsort(ids, kind="stable")[::-1]
    latest = np.empty(len(ids), np.bool_)
    latest[order] = starts_of_runs(ids[order])
    return np.asarray(latest | (ids == ""))


class _Ids:
    """Which row has each id so far."""

    def __init__(self, events: EventTable) -> None:
        self._ids, self._holders = events.id, np.full(len(events), NONE)
        if events.id is not None:
            order = np.argsort(events.id, kind="stable")
            self._numbers = np.empty(len(order), np.int64)
            self._numbers[order] = np.cumsum(starts_of_runs(events.id[order])) - 1

    def take_over(self, rows: Array, kept: Array, renounce: bool) -> Array:
        """The earlier row with each one's id, or NONE. Another source's rows `renounce` the ids that are taken."""
        if self._ids is None:
            return np.full(len(rows), NONE)
        holders = self._holders[self._numbers[rows]]
        taken = (holders != NONE) & kept[holders] & (self._ids[rows] != "")
        self._ids[rows[taken & renounce]] = ""
        own = rows[self._ids[rows] != ""]
        self._holders[self._numbers[own]] = own
        return np.where(taken & (not renounce), holders, NONE)


def _cells(events: EventTable, rows: Array) -> list[Array]:
    """All but the time and the id."""
    amount = [] if events.amount is None else [np.nan_to_num(events.amount[rows], nan=np.inf)]
    count = [] if events.count is None else [events.count[rows]]
    return [*(column[rows] for column in events.arrays[:3]), *count, *amount]


def _changed_by_id(events: EventTable, earlier: Array, later: Array, strict: bool) -> int:
    """How many of the later rows differ. A correction keeps its time or all else, and a new numbering does not."""
    same_time = events.exact[earlier] == events.exact[later]
    same_cells = np.logical_and.reduce(
        [a == b for a, b in zip(*map(partial(_cells, events), (earlier, later)), strict=True)]
    )
    if strict and not same_time.all():
        telling = any((column != column[0]).any() for column in _cells(events, np.arange(len(events))))
        if 2 * (strangers := ~same_time & ~(same_cells & telling)).sum() > len(later):
            assert events.id is not None
            first, second = earlier[strangers][0], later[strangers][0]
            raise InputError(
                f"The id {events.id[second]} stands for {_described(events, first)} in the earlier rows, and for "
                f"{_described(events, second)} in the later ones. If the ids start again in each file, add --overlap "
                "add. If these are corrections, add --overlap replace. Nothing was changed."
            )
    return int((~(same_time & same_cells)).sum())


def _keep_fuller(events: EventTable, earlier: Array, later: Array, kept: Array, strict: bool, by_amount: bool) -> int:
    """Of the two sides' rows with the same names and exact time, one side's go from `kept`. Returns how many grew."""
    if not len(earlier) or not len(later):
        return 0
    begins, ends = events.exact[later[[0, -1]]]
    rows = np.concatenate([earlier, later[events.exact[later] <= events.exact[earlier[-1]]]])
    part, is_later = events.take(rows), np.arange(len(rows)) >= len(earlier)
    amounts = np.zeros(len(rows)) if part.amount is None else np.nan_to_num(part.amount)
    key = group_numbers(part.exact, *part.arrays[:3], *([amounts] if by_amount else []))

    def sides(values: Array | bool) -> list[Array]:
        """By row: the sum over the earlier rows of its key, and over the later ones."""
        return [np.bincount(key, side * values)[key] for side in (~is_later, is_later)]

    (count_before, count), (amount_before, amount) = sides(part.counts), sides(amounts)
    in_earlier, in_later = (side > 0 for side in sides(True))
    known_before, known = (side > 0 for side in sides(True if part.count is None else part.count != UNKNOWN))
    growth = np.where(
        count == count_before,
        (amount - amount_before) * ~np.isclose(amount, amount_before, 1e-12),
        count - count_before,
    )
    more = in_earlier & known & (~known_before | (growth > 0))
    less = known_before & known & (growth < 0)
    if strict:
        # A day on which it repeats some rows and brings news, but lacks others, is no fuller day either.
        day = group_numbers(part.exact if part.clock.unit is Unit.NUMBER else part.exact // SECONDS_A_DAY)
        repeats, news = (np.bincount(day, each)[day] > 0 for each in (in_earlier & in_later, more | ~in_earlier))
        lacking = ~in_later & (count_before > 0) & repeats & news
        if (less & (part.exact == begins)).any() and ends > begins:  # it may begin among the rows of its first time
            same_row = group_numbers(part.exact, *_cells(events, rows))
            extra = np.bincount(same_row, np.where(is_later, 1, -1))[same_row] > 0
            less_by_fault = less & ((part.exact != begins) | (extra & (part.exact == begins)).any())
        else:
            less_by_fault = less
        if len(faulty := np.flatnonzero(less_by_fault | lacking)):
            row = faulty[0]
            now, before = (amount, amount_before) if count[row] == count_before[row] else (count, count_before)
            raise InputError(
                f"For {_described(part, row)}, the later rows have {now[row]:,.10g} where the earlier ones have "
                f"{before[row]:,.10g}. {_REMEDY}"
            )
    brings_ids = False if part.id is None else sides(part.id != "")[1] > 0
    later_holds = ~in_earlier | more | (known & ~less & brings_ids)
    kept[rows] = later_holds == is_later
    return int((more & ~is_later).sum())


def _described(events: EventTable, row: int) -> str:
    ((*names, _),) = events[row : row + 1]
    clock = events.clock.exact if events.exact[row] % SECONDS_A_DAY else events.clock
    return f"{event_text(*names)} {clock.phrase(clock.from_seconds(int(events.exact[row])))}"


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
    shapes = list(dict.fromkeys(_columns_of(part) for part in parts))
    if len(shapes) > 1:
        raise InputError(
            f"The earlier events have {', '.join(shapes[0])}, and the later ones {', '.join(shapes[1])}, so a row in "
            "both would count twice. Read them with the same --columns, or start a new store."
        )


def _columns_of(events: EventTable) -> tuple[str, ...]:
    return (*events.fields, "time") if events.amount is None else (*events.fields, "time", "amount")


def stacked[Table: EventTable](parts: Sequence[Table]) -> Table:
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
