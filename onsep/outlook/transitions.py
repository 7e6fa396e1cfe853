"""The rules as the outlook's signals read them: tables from a pair's links to its next relations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.links import SIDES, link_count, link_of, relation_of, side_of
from .following import first_effects
from .grain import Field
from .log import NONE, Array, Log, largest
from .scales import FAST, SLOW, Scales

SOON, LATER, JUDGED = range(3)  # measured over a short and a long window, and the language model's confidence
_WINDOWS = (FAST, SLOW)  # as half-lives
_MOST_RELATIONS = 256  # the commonest get rules, which bounds the tables
_SMOOTHING = 10  # cases' worth of the usual rate


class Transitions(NamedTuple):
    relations: Array  # the ids of those that have rules; a place in this list is a slot
    tables: Array  # (3, links of slots, slots)

    def slots(self, relations: int) -> Field:
        slot_of = np.full(relations, NONE)
        slot_of[self.relations] = np.arange(len(self.relations))
        return Field(slot_of, len(self.relations))


def transitions_before(log: Log, scales: Scales, origins: Array, judged: Array) -> Iterator[Transitions]:
    """For each of the rising `origins`, from the events before it alone. `judged` lists (cause, effect, confidence)."""
    relations = largest(np.bincount(log.triples.relation), _MOST_RELATIONS)
    count = len(relations)
    slots = Transitions(relations, np.zeros(0)).slots(log.relations)
    slot = slots.group_of[log.triples.relation]
    period = origins.searchsorted(log.time, side="right")  # the first origin that knows of each event

    followed = np.zeros((len(_WINDOWS), len(origins) + 1, link_count(count), count), np.float32)
    for counts, window in zip(followed, _WINDOWS, strict=True):
        for cause, effect, link in first_effects(log, slots, int(scales.half_lives[window])):
            cells = (period[effect] * link_count(count) + link_of(slot[cause], side_of(link))) * count + slot[effect]
            np.add.at(counts.reshape(-1), cells[slot[cause] != NONE], np.float32(1))
    confidence = np.zeros((1, link_count(count), count), np.float32)
    causes, effects = (slots.group_of[ids.astype(np.int64)] for ids in judged.T[:2])
    both = (causes != NONE) & (effects != NONE)
    confidence[0, link_of(causes[both], 0), effects[both]] = judged[both, 2]

    so_far, links = np.zeros_like(followed[:, 0]), np.arange(link_count(count))
    for number, origin in enumerate(origins):
        so_far += followed[:, number]
        cases = np.bincount(slot[: log.time.searchsorted(origin)] + 1, minlength=count + 1)[1:]
        usual = np.stack([so_far[:, side :: len(SIDES)].sum(axis=1) for side in SIDES], axis=1) / max(1, cases.sum())
        rates = (so_far + _SMOOTHING * usual[:, side_of(links)]) / (cases[relation_of(links), None] + _SMOOTHING)
        yield Transitions(relations, np.concatenate([rates, confidence]).astype(np.float32))
