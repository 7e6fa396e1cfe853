"""Putting a briefing together: the outlook, and what is different since the last window."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base.arrays import NONE, Array, distinct, largest, places, unordered_pairs
from ..base.cores import one_blas_thread
from ..data.clock import Time
from ..data.log import MISSING, Log
from ..data.spans import Span, SpanLike
from ..errors import InputError
from ..forecaster import Forecaster
from ..outlook import Partition, Projection, Rows, cells_to_list, rows_of
from ..results.naming import Namer
from ..store.contents import StoredEvents
from ..store.sources import to_events
from ..store.store import Store
from . import track_record
from .sections import Briefing, Change, FirstMeeting, PastWindow, Section

MOST_SECTIONS = 50
# A change is shown if it passes both. docs/outlook.md says how seldom a refit alone does.
_LEAST_CHANGE, _LEAST_ODDS_RATIO = 0.1, 2
_COMPARED = 300  # of the likeliest rows, then and now
_CHANGES, _BEHIND, _SHOWN_MEETINGS, _PAST_WINDOWS = 5, 2, 6, 12


def brief(
    events: Any,
    within: SpanLike,
    *,
    at: Time | None = None,
    top: int = 10,
    watchlist: Sequence[Mapping[str, Any]] = ({},),
    record: bool = False,
    forecaster: Forecaster | None = None,
    **pattern: Any,
) -> Briefing:
    """A briefing on a store, or on anything that `read_events` takes, though only a store has a track record.

    `pattern` is as for `Forecaster.outlook`. Each entry of `watchlist` adds to it, and gets its own section. With
    `record`, the outlooks are kept in the store. `forecaster` is a new one, to give a scorer or a cache folder.
    """
    if not 0 < len(watchlist) <= MOST_SECTIONS:
        raise InputError(
            f"A briefing takes 1 to {MOST_SECTIONS} rows of a watchlist, not {len(watchlist):,}. Split it."
        )
    events = events.read() if isinstance(events, Store) else to_events(events)
    store = Store(events.store) if isinstance(events, StoredEvents) else None
    if record and not store:
        raise InputError("Only a store can keep a record. Make one with `onsep observe`.")
    forecaster = forecaster or Forecaster()
    forecaster.observe(events, defer=True)
    now = forecaster.projector.project(events, Span.parse(within), at)
    past, namer = events.earlier_than(now.log.clock.first_second(now.window.start)), now.namer
    earlier = track_record.score(store, past).records if store else []

    sections = []
    for entry in watchlist:
        outlook = forecaster.outlook(within, at=at, top=top, explain=top, **pattern | dict(entry))
        rows = rows_of(outlook.focus, now.log)
        with one_blas_thread():
            before = forecaster.projector.previous(now)
            rose, fell = changes(namer, now, before, rows) if before else ([], [])
        own = [r for r in reversed(earlier) if r.settled and r.is_about(outlook.focus)]
        title = str(outlook.focus)
        sections.append(
            Section(
                title,
                outlook,
                rose,
                fell,
                *first_meetings(namer, now, rows.partition),
                timeline(namer, now, rows.partition),
                own,
            )
        )
    for section in sections if record and store else ():
        assert store
        track_record.record(store, forecaster, section.outlook)
    title = sections[0].title if len(sections) == 1 else f"a watchlist of {len(sections)}"
    return Briefing(title, str(Span.parse(within)), past.clock.show(past.time[-1]), sections)


def changes(namer: Namer, now: Projection, before: Projection, rows: Rows) -> tuple[list[Change], list[Change]]:
    """The rows that rose most, and those that fell most. Both projections have one model, so events alone differ."""
    partition = rows.partition
    keys = distinct(np.concatenate([cells_to_list(projection, partition, _COMPARED) for projection in (now, before)]))
    new, old = (projection.estimate(partition, keys).chance for projection in (now, before))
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
    (own, related), (own_earlier, related_earlier) = (
        _bearing_on(rows.partition, key, log) for log in (lately, earlier)
    )
    note = _how_often(len(own), len(own_earlier))
    if len(related) != len(related_earlier):
        note += f" Other events between the two went from {len(related_earlier):,} to {len(related):,}."
    # A fall comes from the absence of events, or from an awaited one having come.
    shown = [*own[::-1], *related[::-1]][:_BEHIND] if now > before else own[-1:]
    subject, relation, object_ = rows.labels_of(np.array([key]))[0]
    behind = [namer(lately.names_of(row), lately.time[row]) for row in shown]
    return Change(subject, relation, object_, round(before, 4), round(now, 4), behind, note, fields=lately.fields)


def _bearing_on(partition: Partition, key: Array, log: Log) -> tuple[Array, Array]:
    """The rows of a cell's own events, and of the others of its pairs."""
    own, pair = partition.keys(log.triples) == key, partition.pair_of(key)
    of_pair = (partition.pair_keys(log.triples) == pair) | (partition.pair_keys(log.triples.reversed()) == pair)
    return np.flatnonzero(own), np.flatnonzero(of_pair & ~own)


def _how_often(last: int, before: int) -> str:
    if last:
        return f"It happened {_times(last)} in the last window, and {_times(before)} in the one before."
    if before:
        return f"It did not happen in the last window, but did {_times(before)} in the one before."
    return "It happened in neither of the last two windows."


def _times(count: int) -> str:
    return {0: "not at all", 1: "once", 2: "twice"}.get(count, f"{count:,} times")


def first_meetings(namer: Namer, projection: Projection, partition: Partition) -> tuple[list[FirstMeeting], int]:
    """Pairs with a matching event in the last window, and no event of any kind before it. Then how many there are."""
    log, start = projection.log, projection.origin - projection.length
    earlier, lately = log.between(None, start), log.between(start, None)
    if not len(earlier.time):
        return [], 0
    pairs = _pairs(lately)
    is_new = (places(distinct(_pairs(earlier)), pairs) == NONE) & (lately.triples.subject != lately.triples.object)
    is_new &= (lately.triples.subject != MISSING) & (lately.triples.object != MISSING)
    rows = np.flatnonzero(is_new & (partition.keys(lately.triples) != NONE))
    new_pairs, firsts = np.unique(pairs[rows], return_index=True)
    counts = np.bincount(places(new_pairs, pairs) + 1, minlength=len(new_pairs) + 1)[1:]
    busiest = np.lexsort((-firsts, -counts))[:_SHOWN_MEETINGS]
    meetings = [
        FirstMeeting(namer(lately.names_of(row), lately.time[row]), int(count))
        for row, count in zip(rows[firsts[busiest]], counts[busiest], strict=True)
    ]
    return meetings, len(new_pairs)


def _pairs(log: Log) -> Array:
    subject, _, object_ = log.triples
    return unordered_pairs(subject, object_, log.entities)


def timeline(namer: Namer, projection: Projection, partition: Partition) -> list[PastWindow]:
    """The count of matching events in each of the last whole windows."""
    count = min(_PAST_WINDOWS, (projection.origin - int(projection.log.time[0])) // projection.length)
    edges = projection.origin - projection.length * np.arange(count, -1, -1)
    log = projection.log.between(int(edges[0]), None)
    counts = np.histogram(log.time, edges - 0.5, weights=log.count * (partition.keys(log.triples) != NONE))[0].tolist()
    return [PastWindow(namer.clock.show(start), n) for start, n in zip(edges.tolist(), counts, strict=False)]
