"""Turning a view of the future into an outlook's rows."""

import math

import numpy as np

from ..data.history import History
from ..data.mentions import Namer
from .causes import find_causes
from .focus import Focus, Rows
from .grain import Grain
from .log import NONE, Array, Triples, distinct, places
from .model import View
from .outlooker import Sight
from .ranges import Estimates
from .records import Cause, Outlook, Prospect
from .window import Span, Window

_PLENTY = 2000  # rows; with so many likely ones, the faint rest is not looked at
_DIGITS = 6


def cells_to_list(view: View, grain: Grain, count: int) -> Array:
    """The sorted keys among which the `count` likeliest cells are sought."""
    keys = _inside(grain.keys(view.likely_events))
    if len(keys) < max(_PLENTY, 2 * count):
        keys = _inside(np.concatenate([keys, grain.keys(view.known_events)]))
    chosen = [_inside(field.group_of) for field in (grain.subject, grain.relation, grain.object)]
    if len(keys) < count and grain.involved is None and math.prod(map(len, chosen)) <= _PLENTY:
        keys = distinct(grain.key_of(Triples._make(axis.ravel() for axis in np.meshgrid(*chosen))))
    return keys


def _inside(keys: Array) -> Array:
    return distinct(keys[keys != NONE])


def answer(
    namer: Namer, sight: Sight, focus: Focus, rows: Rows, span: Span, window: Window, top: int, explain: int
) -> Outlook:
    history, grain, view = namer.history, rows.grain, sight.view
    keys = cells_to_list(view, grain, top)
    estimates = view.estimate(grain, keys, sight.length)
    best = np.lexsort((-estimates.expected, -estimates.chance))[:top]
    labels = rows.labels_of(keys[best])
    evidence: list[list[Cause]] = [[] for _ in best]
    if explain and len(best):
        effects = [relation or " or ".join(focus.relation) or "another event" for _, relation, _ in labels[:explain]]
        evidence[:explain] = find_causes(namer, sight.log, grain, keys[best[:explain]], effects, span, window)
    listed = _prospects(history, sight, grain, keys, estimates, best, labels, evidence)

    whole, only = grain.pooled(), np.zeros(1, np.int64)
    (total,) = _prospects(
        history, sight, whole, only, view.estimate(whole, only, sight.length), only, [(None,) * 3], [[]]
    )
    start, end = history.clock.show(window.start), history.clock.show_end(window.stop - 1)
    notes = [*sight.notes, *focus.notes(history.entities.names, history.relations.names)]
    return Outlook(start, end, listed, total, past_windows(sight), sight.learned, notes, focus, window, history.clock)


def past_windows(sight: Sight) -> int:
    """How many windows fit into the log, back to back from its end."""
    return int(sight.log.time[-1] - sight.log.time[0] + sight.log.tick) // sight.length


def _prospects(
    history: History,
    sight: Sight,
    grain: Grain,
    keys: Array,
    estimates: Estimates,
    chosen: Array,
    labels: list[tuple[str | None, ...]],
    evidence: list[list[Cause]],
) -> list[Prospect]:
    log, windows, wanted = sight.log, past_windows(sight), np.sort(keys[chosen])
    cell = places(wanted, grain.keys(log.triples))
    cell, time = cell[cell != NONE], log.time[cell != NONE]
    latest = dict(zip(cell.tolist(), time.tolist(), strict=True))
    back = (log.time[-1] - time) // sight.length
    busy_windows = np.bincount(distinct((cell * windows + back)[back < windows]) // windows, minlength=len(wanted))

    prospects = []
    for i, low, high, (subject, relation, object_), causes in zip(
        chosen, *estimates.ranges(chosen), labels, evidence, strict=True
    ):
        place = int(wanted.searchsorted(keys[i]))
        prospects.append(
            Prospect(
                subject,
                relation,
                object_,
                probability=_rounded(estimates.chance[i]),
                expected=_rounded(estimates.expected[i]),
                low=int(low),
                high=int(high),
                usual=float(busy_windows[place] / windows),
                last=history.clock.show(latest[place]) if place in latest else None,
                evidence=causes,
            )
        )
    return prospects


def _rounded(value: float) -> float:
    """Further digits are only the rounding of the arithmetic."""
    return float(f"{value:.{_DIGITS - 1}g}")
