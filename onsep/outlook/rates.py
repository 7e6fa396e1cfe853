"""Plain estimates of a cell's rate and of its events' size. A level's mix weighs them."""

import numpy as np

from ..base.arrays import Array
from .cells import Cells
from .scales import Scale
from .tallies import AMOUNT_SCALES, DAY_SCALES

_EVIDENCE_BOUNDS = (0, 1.3, 4, 14, 40)  # days with events, which part the classes that each get their own mix
CLASSES = len(_EVIDENCE_BOUNDS) + 1
NO_PAST = 0  # the class of cells that have had no event
_YOUNG_SCALES = [Scale.FAST, Scale.SLOW, Scale.SLOWEST]
_LEVEL_PAIRS = [(Scale.FASTEST, Scale.SLOW), (Scale.FAST, Scale.SLOWER), (Scale.MIDDLE, Scale.SLOWEST)]
_SHARE_PAIRS = [(Scale.FASTEST, Scale.MIDDLE), (Scale.FAST, Scale.MIDDLE), (Scale.MIDDLE, Scale.SLOWER)]
_LAGS, _LAGGED = 4, 5  # turns, and the estimates made from them
_STOCK = 0.05  # exposure at the usual rate that is added to a short time, as a share of it
_STEEPEST_TREND = 2
_GROUP_RISE = 4  # the most times by which a group's latest level raises a member
_DISCOUNT = 0.6  # days that a cell's record loses to luck
_TRACE = np.float32(1e-12)


def rates_of(cells: Cells) -> Array:
    """(cells, estimates), in events for each unit of the cell's own exposure."""
    past, own, behind = cells.past, cells.own, cells.behind + _TRACE
    # Where a cell's own rhythm leaves little exposure at one half-life, the slowest fills in.
    slowest = own.counts[Scale.SLOWEST] / behind[Scale.SLOWEST]
    stock = np.float32(_STOCK) * past.behind[:, None].astype(np.float32)
    plain = (own.counts + stock * slowest) / (behind + stock + _TRACE)
    half_lives = past.scales.half_lives[_YOUNG_SCALES, None].astype(np.float32)
    own_life, whole_life = (1 - np.exp2(-(age + past.scales.unit) / half_lives) for age in (own.age, past.whole().age))
    whole = (past.whole().counts[:, 0] + 1) / (past.behind + 1e-9)
    levels = np.array([whole[fast] / whole[slow] for fast, slow in _LEVEL_PAIRS], np.float32)
    calmer = np.array([whole[slow] / whole[fast] for fast, slow in _SHARE_PAIRS], np.float32)
    trend = np.clip(
        (plain[Scale.MIDDLE] + _TRACE) / (plain[Scale.SLOWER] + _TRACE), _STEEPEST_TREND**-3, _STEEPEST_TREND
    )
    discount = np.maximum(1 - _DISCOUNT / (np.maximum(own.days[-1], own.novelty[-1]) + _TRACE), 0.1)
    estimates = [
        plain[Scale.SLOWER] * discount,
        np.full(len(cells), whole[Scale.SLOW] / (cells.tallies.count_known() + 1)),
        *plain,
        *(plain[_YOUNG_SCALES] * whole_life / own_life),  # since it first appeared
        *(plain[[slow for _, slow in _LEVEL_PAIRS]] * levels[:, None]),  # its share of the log's latest level
        *(plain[[fast for fast, _ in _SHARE_PAIRS]] * calmer[:, None]),  # its latest share of the log's usual level
        *(own.days / behind[DAY_SCALES] * own.day_size),  # its days with events, at their usual size
        plain[Scale.MIDDLE] * np.sqrt(trend),
    ]
    for level in cells.groups:  # its share of each group's latest level
        group = cells.wider(level)
        of_group = group.counts / past.behind[:, None] + whole[Scale.SLOW] * 1e-4
        estimates.append(plain[Scale.SLOWER] * np.minimum(of_group[Scale.FAST] / of_group[Scale.SLOWER], _GROUP_RISE))
    return np.array(estimates, np.float32).T


def lagged_rates(cells: Cells, usual: Array) -> Array:
    """(cells, estimates, horizons): the rates at the same time in the last turns of the log's main cycle.

    `usual` stands in where that time is not known.
    """
    past, edges = cells.past, cells.past.scales.edges
    lagged = np.broadcast_to(usual[:, None, None], (len(cells), _LAGGED, len(edges) - 1)).copy()
    period = next((round(cycle.length) for cycle in past.calendar.cycles if cycle.own_memory), 0)
    # For sparse cells, one turn says nothing.
    busy = np.flatnonzero(cells.own.days[0] > 1.5)
    horizons = int(np.count_nonzero(edges[1:] <= period))
    if not horizons or not len(busy):
        return lagged
    steps = np.maximum(past.origin + edges[: horizons + 1] - period * np.arange(1, _LAGS + 1)[:, None], 0)
    counts = np.diff(cells.tallies.series.counts_before(cells.index[busy], steps.ravel()).reshape(len(busy), _LAGS, -1))
    ahead = cells.ahead[busy, None, :horizons]
    exposure = np.diff(past.calendar.elapsed[steps])
    worth = ahead * exposure / (past.ahead()[:horizons, 0] + _TRACE)
    stock = _STOCK * ahead + _TRACE
    # A turn in which the whole log was quiet or busy, as under a storm, says little of the cell's own schedule.
    totals = np.diff(past.tallies(()).series.counts_before(np.zeros(1, np.int64), steps.ravel()).reshape(_LAGS, -1))
    typical = np.median((totals + 1) / (exposure + _TRACE), axis=0) * exposure
    in_turn = (counts + stock * usual[busy, None, None]) / (worth + stock)
    as_share = (counts + stock * usual[busy, None, None]) / (worth * (totals + 1) / (typical + 1) + stock)
    estimates = [
        in_turn[:, 0],
        (counts.sum(axis=1) + stock[:, 0] * usual[busy, None]) / (worth.sum(axis=1) + stock[:, 0]),
        as_share[:, 0],
        np.median(as_share[:, :3], axis=1),
        np.maximum(as_share[:, 0], as_share[:, 1]),
    ]
    lagged[busy, :, :horizons] = np.stack(estimates, axis=1)
    return lagged


def usual_of(rates: Array) -> Array:
    """The plain rate at the middle half-life."""
    return rates[:, 2 + Scale.MIDDLE]


def usual_rate_weights(count: int) -> Array:
    """Before anything is learned: the discounted rate, and a little for any cell."""
    weights = np.zeros(count, np.float32)
    weights[:2] = 1, 0.002
    return weights


def sizes_of(cells: Cells) -> Array:
    """(cells, estimates) of the amount of one event, without its sign."""
    own, whole = cells.own, cells.past.whole()
    usual = np.full(len(cells), whole.gross[1, 0] / (whole.counts[AMOUNT_SCALES[1], 0] + _TRACE), np.float32)
    groups = [cells.wider(level) for level in cells.groups]
    of_groups = [(group.gross[-1] + usual) / (group.counts[Scale.SLOWEST] + 1) for group in groups]
    prior = np.mean(of_groups, axis=0) if groups else usual
    slowest = (own.gross[-1] + 0.05 * prior) / (own.counts[Scale.SLOWEST] + 0.05)
    recent = (own.gross[:-1] + own.day_size * slowest) / (own.counts[AMOUNT_SCALES[:-1]] + own.day_size)
    return np.array([slowest, *recent, np.sqrt(slowest * prior), usual, *of_groups], np.float32).T


def class_of(cells: Cells) -> Array:
    return np.asarray(np.searchsorted(_EVIDENCE_BOUNDS, cells.own.days[-1]))
