"""Plain estimates of a cell's rate in each horizon, which the network weighs.

A function returns a list of them, each of which broadcasts to (horizons, cells). One that is NaN takes no part.
"""

from collections.abc import Collection

import numpy as np

from ..base.arrays import Array
from ..learning.signal_table import SignalTable
from .past import Past, Stretches, median, past_signal

_WEEKS, _YEARS = 3, 3  # that are copied
_MAX_CHANGE = 3  # a ratio of two stretches is kept within this factor
_MAX_SPANS_AHEAD = 2.5  # a trend is carried on for so many times the span in which it was seen
_SMOOTHING = np.float32(0.05)  # of a day's size, added to both sides of a ratio


def typical(past: Past, whole: Past) -> list[Array]:
    return [past.typical]


def recent_rates(past: Past, whole: Past) -> list[Array]:
    return list(past.last(1 / 24, 1 / 6, 1, 2, 4, 7, 14).rate)


def long_rates(past: Past, whole: Past) -> list[Array]:
    return list(past.last(28, 56, 126, 364).rate)


def rates_since_launch(past: Past, whole: Past) -> list[Array]:
    return list(past.rates_while_alive(14, 56, 10**6))


def medians(past: Past, whole: Past) -> list[Array]:
    days, weeks = past.days.rate, past.weeks.rate
    return [median(days[:3]), median(days[:7]), median(days), median(weeks[:5]), median(weeks)]


def trends(past: Past, whole: Past) -> list[Array]:
    found = []
    for span, twice in ((1, 2), (2, 4), (7, 14), (28, 56)):
        both = past.last(span, twice)
        value, exposure = (np.diff(column, axis=0, prepend=np.float32(0)) for column in both[:2])
        rate, change = value[0] / (exposure[0] + np.float32(1e-9)), _change(value, exposure)
        found.append(rate * change ** np.minimum(0.5 + past.middles / (span * past.timeline.day), _MAX_SPANS_AHEAD))
    return found


def seasonal_rates(past: Past, whole: Past) -> list[Array]:
    recent = past.last(1, 7, 28, 364)
    return [rate * past.ahead.season for rate in recent.rate / recent.season]


def same_time_last_weeks(past: Past, whole: Past) -> list[Array]:
    week = past.timeline.week
    latest = -(-past.edges[1:] // week) * week
    copies = [past.earlier(latest + week * number) for number in range(_WEEKS)]
    stops = past.origin - week * np.arange(_WEEKS + 1)
    day, step = (past.between(stops - span, stops) for span in (past.timeline.day, 1))
    grown = [copy.rate * _growth(step.take([0, number + 1])) for number, copy in enumerate(copies)]
    return [copies[0].rate, copies[0].rate * _growth(day.take([0, 1])), _pooled(copies), _mean(grown)]


def same_time_last_years(past: Past, whole: Past) -> list[Array]:
    timeline, origin = past.timeline, past.origin
    shifts = [timeline.steps_ago(years + 1) for years in range(_YEARS)]
    margin = timeline.week * (timeline.year > 20 * timeline.week)
    copies, wide = ([past.earlier(shift, extra) for shift in shifts] for extra in (0, margin))
    found = [_pooled(copies), wide[0].rate]
    for weeks in (1, 4, 12):
        stops = origin - np.array([0, *shifts])
        before = past.between(stops - weeks * timeline.week, stops)
        grown = [copy.rate * _growth(before.take([0, number + 1]), 100) for number, copy in enumerate(wide)]
        found.append(_mean(grown))
    return found


def shares_of_the_whole(past: Past, whole: Past) -> list[Array]:
    (rate,), (day, week, quarter) = past.last(56).rate, whole.last(1, 7, 56).rate + _SMOOTHING
    return [rate * day / quarter, rate * week / quarter]


def like_its_peers(past: Past, whole: Past) -> list[Array]:
    peers, days = past.peers, past.active[-1]
    strength = 1 / peers.variety
    size = (past.last(10**6).value[0] + 1) / (days + 1)
    return [size * np.float32(peers.rate) * (days + np.float32(strength)) / np.float32(peers.days + strength)]


ESTIMATES = SignalTable(
    past_signal(typical, 1, "level", "The median of its rates over four spans. It stands in if all else is hidden."),
    past_signal(recent_rates, 7, "level", "Its rates over the last hour to the last 14 days."),
    past_signal(long_rates, 4, "level", "Its rates over the last 28 to 364 days."),
    past_signal(rates_since_launch, 3, "level", "The same, without the time before its first event."),
    past_signal(medians, 5, "level", "The median of its last 3, 7 and 14 days, and of its last 5 and 12 weeks."),
    past_signal(trends, 4, "trend", "Its last 1, 2, 7 and 28 days, with their change carried on."),
    past_signal(seasonal_rates, 4, "season", "Its rates, moved by the whole log's time of year."),
    past_signal(same_time_last_weeks, 4, "weeks", "The same time in up to three weeks, also with the change since."),
    past_signal(same_time_last_years, 5, "season", "The same time in up to three years, also with its growth since."),
    past_signal(shares_of_the_whole, 2, "peers", "Its share of the whole log's last day and week."),
    past_signal(
        like_its_peers, 1, "peers", "How often it is active, drawn toward its level's mean, times its own size."
    ),
)


def estimates_of(past: Past, whole: Past, without: Collection[str]) -> Array:
    """(estimates, horizons, cells): rates, in units of the typical one."""
    found = np.empty((ESTIMATES.width, len(past.edges) - 1, len(past)), np.float32)
    for row, rate in zip(
        found, (rate for estimate in ESTIMATES for rate in estimate.measure(past, whole)), strict=True
    ):
        row[:] = rate / past.typical
    found[[column for column in ESTIMATES.columns_of(without) if column]] = np.nan
    return found


def _change(value: Array, exposure: Array, limit: int = _MAX_CHANGE) -> Array:
    """From the second stretch's rate to the first's. It is 1 if the second had no time."""
    due = value[1] * exposure[0] / (exposure[1] + np.float32(1e-9))
    smoothing = _SMOOTHING * exposure[0].clip(_SMOOTHING, 1)
    ratio = np.where(exposure[1] > 0.2 * exposure[0], (value[0] + smoothing) / (due + smoothing), np.float32(1))
    return ratio.clip(1 / limit, limit)


def _growth(pair: Stretches, limit: int = _MAX_CHANGE) -> Array:
    return _change(pair.value, pair.exposure, limit) if pair.is_known.all() else np.full(1, np.nan, np.float32)


def _pooled(stretches: list[Stretches]) -> Array:
    return _mean([stretch.rate for stretch in stretches])


def _mean(rates: list[Array]) -> Array:
    """Of those that are not NaN. That depends on the horizon alone."""
    known = [~np.isnan(rate[:, :1]) for rate in rates]
    total = sum(np.where(is_known, rate, np.float32(0)) for rate, is_known in zip(rates, known, strict=True))
    return np.asarray(total / np.where(sum(known) > 0, sum(known), np.nan).astype(np.float32))
