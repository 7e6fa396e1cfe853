"""Turning a projection into an outlook's rows."""

import math

import numpy as np

from ..base.arrays import NONE, Array, distinct
from ..data.log import Triples
from ..results.outlooks import Cause, Focus, Outlook, Prospect
from .causes import find_causes
from .partition import Partition
from .patterns import notes_on, rows_of
from .projection import Projection
from .ranges import Estimates

_PLENTY = 2000  # rows; with so many likely ones, the faint rest is not looked at
_DIGITS = 6


def cells_to_list(projection: Projection, partition: Partition, count: int) -> Array:
    """The sorted keys among which the `count` likeliest cells are sought."""
    keys = _inside(partition.keys(projection.predictor.likely_events))
    if len(keys) < max(_PLENTY, 2 * count):
        keys = _inside(np.concatenate([keys, partition.keys(projection.predictor.known_events)]))
    chosen = [_inside(field.group_of) for field in (partition.subject, partition.relation, partition.object)]
    if len(keys) < count and partition.involved is None and math.prod(map(len, chosen)) <= _PLENTY:
        keys = distinct(partition.key_of(Triples._make(axis.ravel() for axis in np.meshgrid(*chosen))))
    return keys


def _inside(keys: Array) -> Array:
    return distinct(keys[keys != NONE])


def make_outlook(projection: Projection, focus: Focus, top: int, explain: int) -> Outlook:
    log, namer, span, window = projection.log, projection.namer, projection.span, projection.window
    rows = rows_of(focus, log)  # before the fit, which takes time
    partition = rows.partition
    keys = cells_to_list(projection, partition, top)
    estimates = projection.estimate(partition, keys)
    best = np.lexsort((-estimates.expected, -estimates.chance))[:top]
    labels = rows.labels_of(keys[best])
    evidence: list[list[Cause]] = [[] for _ in best]
    if explain and len(best):
        effects = [relation or " or ".join(focus.relation) or None for _, relation, _ in labels[:explain]]
        evidence[:explain] = find_causes(namer, projection.log, partition, keys[best[:explain]], effects, span, window)
    listed = _prospects(projection, partition, keys, estimates, best, labels, evidence)

    whole, only = partition.pooled(), np.zeros(1, np.int64)
    (total,) = _prospects(projection, whole, only, projection.estimate(whole, only), only, [(None,) * 3], [[]])
    start, end = log.clock.show(window.start), log.clock.show_end(window.stop - 1)
    notes = [*projection.notes, *notes_on(focus, log)]
    return Outlook(
        start,
        end,
        listed,
        total,
        _past_windows(projection),
        projection.learned,
        notes,
        focus,
        window,
        log.clock,
        span,
        style=projection.style,
    )


def _past_windows(projection: Projection) -> int:
    """How many windows fit into the log, back to back from its end."""
    return projection.log.span // projection.length


def _prospects(
    projection: Projection,
    partition: Partition,
    keys: Array,
    estimates: Estimates,
    chosen: Array,
    labels: list[tuple[str | None, ...]],
    evidence: list[list[Cause]],
) -> list[Prospect]:
    log, windows, wanted = projection.log, _past_windows(projection), np.sort(keys[chosen])
    cell, ages = partition.ages_by_cell(wanted, log, log.end)
    latest, back = dict(zip(cell.tolist(), (log.end - ages).tolist(), strict=True)), (ages - 1) // projection.length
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
                last=log.clock.show(latest[place]) if place in latest else None,
                evidence=causes,
                fields=log.fields,
            )
        )
    return prospects


def _rounded(value: float) -> float:
    """Further digits are only the rounding of the arithmetic."""
    return float(f"{value:.{_DIGITS - 1}g}")
