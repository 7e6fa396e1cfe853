"""Rules over a window: how often an event of a pair was followed by another of the same pair."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.index import ranges_of
from ..data.links import SIDES, link_count, link_of
from .grain import Field
from .log import NONE, Array, Log, starts_of_runs

_CHUNK = 2**22  # pairs of events in memory at a time


class Follows(NamedTuple):
    """A cause is a link: side 0 has the effect's subject and object, and side 1 has them swapped."""

    cases: Array  # (links,): cause events whose window has passed
    followed: Array  # (links, effects): those after which the pair had the effect within it
    latest: Array  # (links, effects): the last such cause and its effect, as cause row * events + effect row
    usual: Array  # (sides, effects): the share to set it against


def count_follows(log: Log, effects: Field, length: int) -> Follows:
    """The window after a cause at time t is the `length` of time after t."""
    last_cause = log.time[-1] - length
    followed = np.zeros(link_count(log.relations) * effects.groups, np.int64)
    latest = np.zeros_like(followed)
    for found in first_effects(log, effects, length):
        passed = log.time[found[0]] <= last_cause
        cause, effect, link = (column[passed] for column in found)
        cells = link * effects.groups + effects.group_of[log.triples.relation[effect]]
        np.add.at(followed, cells, 1)
        np.maximum.at(latest, cells, cause * len(log.time) + effect)
    cases = np.bincount(log.triples.relation[log.time <= last_cause], minlength=log.relations)
    # The usual share is that of all events, whatever their relation. With only one, that would be the rule itself.
    usual = followed.reshape(-1, len(SIDES), effects.groups).sum(axis=0) / max(1, cases.sum())
    if log.relations == 1:
        usual[:] = _share_of_windows(log, length)
    return Follows(
        cases.repeat(len(SIDES)), followed.reshape(-1, effects.groups), latest.reshape(-1, effects.groups), usual
    )


def _share_of_windows(log: Log, length: int) -> float:
    """How often a pair has an event in any window after the one in which it first did."""
    pair, window = log.triples.subject * log.entities + log.triples.object, (log.time - log.time[0]) // length
    order = np.argsort(pair, kind="stable")
    firsts, busy = starts_of_runs(pair[order]), starts_of_runs(pair[order], window[order])
    return float((busy.sum() - firsts.sum()) / max(1, (window[-1] - window[order][firsts]).sum()))


def first_effects(log: Log, effects: Field, length: int) -> Iterator[tuple[Array, Array, Array]]:
    """Each event with the first effect of each kind that its pair had within `length`, as rows of the log.

    The third array has the cause as a link.
    """
    subject, relation, object_ = log.triples
    is_new_time = starts_of_runs(log.time)
    times, step = log.time[is_new_time], np.cumsum(is_new_time) - 1
    pair = np.minimum(subject, object_) * log.entities + np.maximum(subject, object_)
    order = np.argsort(pair, kind="stable")
    # One rising number for a pair and a time, so that a search finds a pair's events in a span.
    pair_start = np.empty(len(order), np.int64)
    pair_start[order] = np.cumsum(starts_of_runs(pair[order])) * len(times)
    positions = (pair_start + step)[order]

    effect = order[effects.group_of[relation[order]] != NONE]
    directed = link_of(effects.group_of[relation[effect]], subject[effect] > object_[effect])
    kind = pair_start[effect] // len(times) * link_count(effects.groups) + directed
    by_kind = np.argsort(kind, kind="stable")
    effect, kind = effect[by_kind], kind[by_kind]
    # Causes before the previous effect of the kind have that one as their first.
    previous = np.where(starts_of_runs(kind), 0, np.roll(step[effect], 1))
    earliest = np.maximum(previous, times.searchsorted(times - length)[step[effect]])
    starts = positions.searchsorted(pair_start[effect] + earliest)
    sizes = positions.searchsorted(pair_start[effect] + step[effect]) - starts
    cuts = np.cumsum(sizes).searchsorted(np.arange(_CHUNK, sizes.sum(), _CHUNK))
    for part in np.split(np.arange(len(effect)), cuts):
        causes, caused = order[ranges_of(starts[part], sizes[part])], effect[part].repeat(sizes[part])
        yield causes, caused, link_of(relation[causes], subject[causes] != subject[caused])
