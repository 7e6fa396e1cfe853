"""The rules as the outlook's signals read them: tables from a pair's links to its next relations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import NONE, Array, chunks, largest, ranges_of, starts_of_runs, unordered_pairs
from ..data.links import SIDES, link_count, link_of, relation_of, side_of
from ..data.log import MISSING, Log
from .config import OutlookConfig
from .partition import Grouping

SOON, LATER = range(2)  # measured over a short and a long window
_WINDOWS = (3, 28)  # in days
_SMOOTHING = 10  # cases' worth of the usual rate, toward which a rule is drawn
_PAIRS_AT_ONCE = 2**22  # of events, which bounds memory


class Transitions(NamedTuple):
    relations: Array  # the ids of those that have rules; a place in this list is a slot
    tables: Array  # (windows, links of slots, slots)

    def slots(self, relations: int) -> Grouping:
        if len(self.relations) == 1 and relations <= MISSING + 2:  # a log's only relation is pooled in its cells
            return Grouping.pooled(relations)
        slot_of = np.full(relations, NONE)
        slot_of[self.relations] = np.arange(len(self.relations))
        return Grouping(slot_of, len(self.relations))


def transitions_before(log: Log, day: int, origins: Array, config: OutlookConfig) -> Iterator[Transitions]:
    """For each of the rising `origins`, from the events before it alone. A `day` is so many steps."""
    log = log.take(
        np.flatnonzero((log.triples.subject != MISSING) & (log.triples.object != MISSING))[-config.rule_events :]
    )
    relations = largest(np.bincount(log.triples.relation), config.rule_relations)
    count = len(relations)
    slots = Transitions(relations, np.zeros(0)).slots(log.relations)
    slot = slots.group_of[log.triples.relation]
    period = origins.searchsorted(log.time, side="right")  # the first origin that knows of each event

    followed = np.zeros((len(_WINDOWS), len(origins) + 1, link_count(count), count), np.float32)
    for counts, window in zip(followed, _WINDOWS, strict=True):
        for cause, effect, link in first_effects(log, slots, window * day):
            cells = (period[effect] * link_count(count) + link_of(slot[cause], side_of(link))) * count + slot[effect]
            np.add.at(counts.reshape(-1), cells[slot[cause] != NONE], np.float32(1))

    so_far, links = np.zeros_like(followed[:, 0]), np.arange(link_count(count))
    for number, origin in enumerate(origins):
        so_far += followed[:, number]
        cases = np.bincount(slot[: log.time.searchsorted(origin)] + 1, minlength=count + 1)[1:]
        usual = np.stack([so_far[:, side :: len(SIDES)].sum(axis=1) for side in SIDES], axis=1) / max(
            1, int(cases.sum())
        )
        rates = (so_far + _SMOOTHING * usual[:, side_of(links)]) / (cases[relation_of(links), None] + _SMOOTHING)
        yield Transitions(relations, rates.astype(np.float32))


def first_effects(log: Log, effects: Grouping, length: int) -> Iterator[tuple[Array, Array, Array]]:
    """Each event with the first effect of each kind that its pair had within `length`, as rows of the log.

    The third array has the cause as a link.
    """
    subject, relation, object_ = log.triples
    is_new_time = starts_of_runs(log.time)
    times, step = log.time[is_new_time], np.cumsum(is_new_time) - 1
    pair = unordered_pairs(subject, object_, log.entities)
    order = np.argsort(pair, kind="stable")
    # One rising number for a pair and a time, so that a search finds a pair's events in a span.
    pair_start = np.empty(len(order), np.int64)
    pair_start[order] = np.cumsum(starts_of_runs(pair[order])) * len(times)
    positions = (pair_start + step)[order]

    effect = order[effects.group_of[relation[order]] != NONE]
    directed = link_of(effects.group_of[relation[effect]], subject[effect] > object_[effect])
    pair_number = pair_start[effect] // len(times)
    kind = pair_number * link_count(effects.groups) + directed
    by_kind = np.argsort(kind, kind="stable")
    effect, kind = effect[by_kind], kind[by_kind]
    # Causes before the previous effect of the kind have that one as their first.
    previous = np.where(starts_of_runs(kind), 0, np.roll(step[effect], 1))
    earliest = np.maximum(previous, times.searchsorted(times - length)[step[effect]])
    starts = positions.searchsorted(pair_start[effect] + earliest)
    sizes = positions.searchsorted(pair_start[effect] + step[effect]) - starts
    for part in chunks(sizes, _PAIRS_AT_ONCE):
        causes, caused = order[ranges_of(starts[part], sizes[part])], effect[part].repeat(sizes[part])
        yield causes, caused, link_of(relation[causes], subject[causes] != subject[caused])
