"""Why a row expects what it does."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from ..base.arrays import Array
from ..data.fields import AMOUNT, COUNT
from ..results.outlooks import Figures, Focus, Makeup, Prospect
from .causes import find_causes
from .partition import Partition
from .projection import Projection

_MIN_RAISED = 0.05  # of a row's count; events that add less are no reason for it
_RECENT_WINDOWS = (1, 2)
_PLACES = 6


def explained(
    projection: Projection, partition: Partition, keys: Array, rows: Sequence[Prospect], focus: Focus | None
) -> list[Prospect]:
    """With no `focus`, they get no evidence."""
    if not rows:
        return []
    effects = [row.relation or " or ".join(focus.relation) or None for row in rows] if focus else []
    has_entities = focus and not {"subject", "object"}.isdisjoint(partition.level)
    evidence = find_causes(projection, partition, keys, effects) if has_entities else [[] for _ in rows]
    order, predictor, earlier = np.argsort(keys), projection.predictor, projection.earlier
    calendar, raised = {measure: np.ones(len(keys)) for measure in projection.log.measures}, np.zeros(len(keys))
    begins, ends = np.append([projection.positions], np.c_[earlier.begins, earlier.ends], axis=0).T
    for measure, ratios in calendar.items() if len(earlier.begins) else ():
        ratios[order] = predictor.calendar_effect(partition, keys[order], measure, begins, ends)
    if any(evidence):
        raised[order] = predictor.raised_by_others(partition, keys[order], *projection.positions)
    found = []
    for number, (row, causes) in enumerate(zip(rows, evidence, strict=True)):
        share = min(1, raised[number] / (row.expected + 1e-30))
        causes, share = (causes, share) if causes and share >= _MIN_RAISED else ([], 0)
        makeups = {
            measure: _makeup(row.figures(measure), ratios[number], share) for measure, ratios in calendar.items()
        }
        found.append(evolve(row, evidence=causes, makeup=makeups[COUNT], amount_makeup=makeups.get(AMOUNT)))
    return found


def _makeup(figures: Figures, calendar_ratio: float, share_of_events: float) -> Makeup:
    usual, events = figures.usual, figures.expected * share_of_events
    without_events = figures.expected - events
    # What the calendar takes off is a share of the usual, and what it adds a share of the rest.
    calendar = usual * (calendar_ratio - 1) if calendar_ratio < 1 else without_events * (1 - 1 / calendar_ratio)
    rest = without_events - usual - calendar
    # The latest windows explain a change only in their own direction, and only as far as they went themselves.
    lately = [float(np.mean(figures.past[-count:])) - usual for count in _RECENT_WINDOWS] if figures.past else [0]
    recent = np.clip(rest, min(0, *lately), max(0, *lately))
    return Makeup(usual, *(round(float(part), _PLACES) + 0.0 for part in (calendar, recent, events, rest - recent)))
