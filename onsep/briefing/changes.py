"""What is different since the last window."""

import numpy as np

from ..data.mentions import Namer
from ..outlook.answer import cells_to_list
from ..outlook.focus import Rows
from ..outlook.grain import Grain
from ..outlook.log import NONE, Array, Log, distinct, largest, places
from ..outlook.outlooker import Sight
from .records import Change, FirstMeeting, PastWindow

# A change is shown if it passes both. docs/outlook.md says how seldom a refit alone does.
_LEAST_CHANGE, _LEAST_ODDS_RATIO = 0.1, 2
_COMPARED = 300  # of the likeliest rows, then and now
_CHANGES, _BEHIND, _MEETINGS, _PAST_WINDOWS = 5, 2, 6, 12


def changes(namer: Namer, now: Sight, before: Sight, rows: Rows) -> tuple[list[Change], list[Change]]:
    """The rows that rose most, and those that fell most. Both sights have one model, so events alone differ."""
    grain = rows.grain
    keys = distinct(np.concatenate([cells_to_list(sight.view, grain, _COMPARED) for sight in (now, before)]))
    new, old = (sight.view.estimate(grain, keys, now.length).chance for sight in (now, before))
    real = is_a_change(old, new)
    lately, earlier = now.log.between(before.origin, None), before.log.between(before.origin - now.length, None)

    def listed(sign: int) -> list[Change]:
        sizes = sign * (new - old) * real
        chosen = sorted(largest(sizes, _CHANGES).tolist(), key=lambda i: -sizes[i])
        return [_change(namer, lately, earlier, rows, keys[i], float(old[i]), float(new[i])) for i in chosen]

    return listed(1), listed(-1)


def is_a_change(old: Array, new: Array) -> Array:
    odds_ratio = new / (1 - new) / (old / (1 - old))
    return np.asarray((np.abs(new - old) >= _LEAST_CHANGE) & (np.abs(np.log(odds_ratio)) >= np.log(_LEAST_ODDS_RATIO)))


def _change(namer: Namer, lately: Log, earlier: Log, rows: Rows, key: Array, before: float, now: float) -> Change:
    (own, related), (own_earlier, related_earlier) = (_bearing_on(rows.grain, key, log) for log in (lately, earlier))
    note = _how_often(len(own), len(own_earlier))
    if len(related) != len(related_earlier):
        note += f" Other events between the two went from {len(related_earlier):,} to {len(related):,}."
    # A fall comes from the absence of events, or from an awaited one having come.
    shown = [*own[::-1], *related[::-1]][:_BEHIND] if now > before else own[-1:]
    subject, relation, object_ = rows.labels_of(np.array([key]))[0]
    behind = [namer(*lately.event(row)) for row in shown]
    return Change(subject, relation, object_, round(before, 4), round(now, 4), behind, note)


def _bearing_on(grain: Grain, key: Array, log: Log) -> tuple[Array, Array]:
    """The rows of a cell's own events, and of the others of its pairs."""
    own, pair = grain.keys(log.triples) == key, grain.pair_of(key)
    of_pair = (grain.pair_keys(log.triples) == pair) | (grain.pair_keys(log.triples.reversed()) == pair)
    return np.flatnonzero(own), np.flatnonzero(of_pair & ~own)


def _how_often(last: int, before: int) -> str:
    if last:
        return f"It happened {_times(last)} in the last window, and {_times(before)} in the one before."
    if before:
        return f"It did not happen in the last window, but did {_times(before)} in the one before."
    return "It happened in neither of the last two windows."


def _times(count: int) -> str:
    return {0: "not at all", 1: "once", 2: "twice"}.get(count, f"{count:,} times")


def first_meetings(namer: Namer, sight: Sight, grain: Grain) -> tuple[list[FirstMeeting], int]:
    """Pairs with a matching event in the last window, and no event of any kind before it. Then how many there are."""
    log, start = sight.log, sight.origin - sight.length
    earlier, lately = log.between(None, start), log.between(start, None)
    if not len(earlier.time):
        return [], 0
    pairs = _pairs(lately)
    is_new = (places(distinct(_pairs(earlier)), pairs) == NONE) & (lately.triples.subject != lately.triples.object)
    rows = np.flatnonzero(is_new & (grain.keys(lately.triples) != NONE))
    new_pairs, firsts = np.unique(pairs[rows], return_index=True)
    counts = np.bincount(places(new_pairs, pairs) + 1, minlength=len(new_pairs) + 1)[1:]
    busiest = np.lexsort((-firsts, -counts))[:_MEETINGS]
    meetings = [
        FirstMeeting(namer(*lately.event(row)), int(count))
        for row, count in zip(rows[firsts[busiest]], counts[busiest], strict=True)
    ]
    return meetings, len(new_pairs)


def _pairs(log: Log) -> Array:
    subject, _, object_ = log.triples
    return np.asarray(np.minimum(subject, object_) * log.entities + np.maximum(subject, object_))


def timeline(namer: Namer, sight: Sight, grain: Grain) -> list[PastWindow]:
    """The count of matching events in each of the last whole windows."""
    count = min(_PAST_WINDOWS, (sight.origin - int(sight.log.time[0])) // sight.length)
    edges = sight.origin - sight.length * np.arange(count, -1, -1)
    log = sight.log.between(int(edges[0]), None)
    counts = np.diff(log.time[grain.keys(log.triples) != NONE].searchsorted(edges)).tolist()
    return [PastWindow(namer.history.clock.show(start), n) for start, n in zip(edges.tolist(), counts, strict=False)]
