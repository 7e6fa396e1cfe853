"""What the network is told of a cell's own past. None depends on its scale, so all can be learned on simulated logs."""

import math
from collections.abc import Collection

import numpy as np

from ..base.arrays import Array
from ..learning.signal_table import SignalTable
from .past import AGES, Past, Stretches, median, past_signal

_ZOOM = np.float32(12)  # on small differences, which are all that a steady cell shows
_TINY = np.float32(0.004)


def history(past: Past, whole: Past) -> list[Array]:
    value, exposure = (np.diff(column, axis=0, prepend=np.float32(0)) for column in past.since[:2])
    return list(_zoomed(past.log_ratio(value, exposure)))


def activity(past: Past, whole: Past) -> list[Array]:
    active = past.active[[AGES.index(age) for age in (1, 3, 7, 14, 28, 126, 10**6)]]
    ages = [np.log(past.age) / 3, np.log(past.idle + 0.1) / 2, np.log1p(past.idle * past.typical) / 2]
    mean_size = np.log((past.last(10**6).value[0] + 1) / (active[-1] + 1))
    return [*np.log1p(active) / 2, *ages, np.log(past.typical) / 3, mean_size]


def last_days(past: Past, whole: Past) -> list[Array]:
    ratios = _ratios(past, past.days)
    return [*_zoomed(_changes(past.days, ratios)[:7]), *_roughness(past.days, ratios)]


def last_weeks(past: Past, whole: Past) -> list[Array]:
    ratios = _ratios(past, past.weeks)
    return [*_zoomed(_changes(past.weeks, ratios)[:6]), *_roughness(past.weeks, ratios)]


def weekly_pattern(past: Past, whole: Past) -> list[Array]:
    ratios = _ratios(past, past.days)
    this, last = (week - week.mean(axis=0) for week in (ratios[:7], ratios[7:]))
    likeness = 2 * (this * last).sum(axis=0) / ((this**2 + last**2).sum(axis=0) + np.float32(1e-6))
    return [2 * likeness, _zoomed(this[-1]), _zoomed(last[-1])]


def earlier_years(past: Past, whole: Past) -> list[Array]:
    week, stops = past.timeline.week, past.origin - np.array([past.timeline.steps_ago(years) for years in (1, 2, 3)])
    before, after = past.between(stops - week, stops), past.between(stops, stops + week)
    both = before.is_known & after.is_known
    misses = (_ratios(past, before) - _ratios(past, past.weeks)[0]) * both
    changes = (_ratios(past, after) - _ratios(past, before)) * both
    spreads = [
        np.log(np.ptp(figures[both[:, 0]], axis=0) + _TINY) / 2 + 1 if both.sum() > 1 else np.ones(1)
        for figures in (misses, changes)
    ]
    return [*_zoomed(np.abs(misses)), *spreads]


def season(past: Past, whole: Past) -> list[Array]:
    timeline, weeks, last_year = past.timeline, past.weeks, past.weeks_last_year
    ratios, ratios_then = _ratios(past, weeks), _ratios(past, last_year)
    both = weeks._replace(is_known=weeks.is_known & last_year.is_known)
    stops = past.origin + np.array([0, 1, 2, 4, 8]) * timeline.week
    then = past.between(stops - timeline.week - timeline.steps_ago(1), stops - timeline.steps_ago(1))
    earlier = past.weeks_before(past.origin - timeline.steps_ago(2))
    twice = weeks._replace(is_known=last_year.is_known & earlier.is_known)
    coming = np.diff(timeline.running_seasonal_exposure[stops]) + 1e-9
    coming /= np.diff(timeline.running_exposure[stops]) + 1e-9
    return [
        *_roughness(weeks, ratios - np.log(weeks.season))[:2],
        *_roughness(both, ratios - ratios_then),
        *_roughness(twice, ratios_then - _ratios(past, earlier))[:2],
        *_zoomed(_changes(then, _ratios(past, then))),
        _zoomed(_ratios(past, then)[0]),
        *_zoomed(np.log(coming / weeks.season[0])),
        *_zoomed(np.log(past.last(1, 28).season)),
        both.is_known.mean(axis=0),
        twice.is_known.mean(axis=0),
    ]


def whole_log(past: Past, whole: Past) -> list[Array]:
    recent = whole.last(1 / 6, 1, 3, 7, 14, 56, 364)
    share = np.log(past.typical * past.size / (whole.typical * whole.size)) / 4
    return [
        *_zoomed(whole.log_ratio(recent.value, recent.exposure)),
        _roughness(whole.days, _ratios(whole, whole.days))[0],
        share,
    ]


def peers(past: Past, whole: Past) -> list[Array]:
    level = past.peers
    rate = np.log((past.typical + 1e-4) / np.float32(level.rate + 1e-4)) / 3
    figures = (math.log(level.cells) / 4, math.log(level.variety) / 2, math.log(level.births + 0.01) / 2)
    size = np.arcsinh(np.log(past.size) - level.log_size) / 2
    return [rate, np.log((past.active[-1] + 0.5) / np.float32(level.days)) / 2, size, *map(np.array, figures)]


def kind_of_log(past: Past, whole: Past) -> list[Array]:
    timeline, is_count = past.timeline, past.panel.is_count
    years = min(timeline.year, 2**20)
    length = timeline.running_exposure[past.origin]
    figures = (timeline.day > 1, timeline.week == 1, math.log(years / timeline.day / 52) / 3, math.log(length + 1) / 4)
    # How open the time around the origin is, by the day and by the hour.
    offsets = np.array([-timeline.day, -4, -1, 1, 3, 8, timeline.day, 2 * timeline.day])
    ends = np.maximum(past.origin + offsets.clip(-timeline.day, 2 * timeline.day), 0)
    exposure = (timeline.running_exposure[ends] - timeline.running_exposure[past.origin]) / (ends - past.origin + 1e-9)
    exposure = np.log((exposure * timeline.day).clip(0.05))
    grain = np.minimum(np.log(past.size), 9) / 4 if is_count else np.array(9 / 4)
    return [grain, *map(np.array, (is_count, *figures, min(past.origin / years, 4) / 2, *exposure / 3))]


FEATURES = SignalTable(
    past_signal(history, len(AGES), "own", "What it had in stretches of rising age, beside its typical rate."),
    past_signal(activity, 12, "own", "Its active days, its age, its idle time and its typical rate."),
    past_signal(last_days, 11, "own", "The changes between its last days, and how rough and how lasting they were."),
    past_signal(last_weeks, 10, "own", "The same for its last weeks."),
    past_signal(weekly_pattern, 3, "weeks", "How alike the shapes of its last two weeks were, and their first days."),
    past_signal(earlier_years, 5, "season", "How far its last week lay from earlier years', and how those differed."),
    past_signal(
        season, 21, "season", "How well earlier years and the log's season fit its last weeks, and what they foretell."
    ),
    past_signal(whole_log, 9, "peers", "The whole log's recent past, and its share of that."),
    past_signal(peers, 6, "peers", "How many cells its level has, how they differ, and how it stands among them."),
    past_signal(
        kind_of_log, 15, "kind", "The log's step and length, how open it is now, the measure, and a day's count."
    ),
)


def features_of(past: Past, whole: Past, without: Collection[str]) -> Array:
    """(features, cells)."""
    found = np.empty((FEATURES.width, len(past)), np.float32)
    for row, values in zip(found, (row for feature in FEATURES for row in feature.measure(past, whole)), strict=True):
        row[:] = values
    found[FEATURES.columns_of(without)] = 0
    return found.clip(-6, 6, out=found)


def _zoomed(differences: Array) -> Array:
    return np.asarray(np.arcsinh(_ZOOM * differences) / 3)


def _ratios(past: Past, stretches: Stretches) -> Array:
    return np.asarray(past.log_ratio(stretches.value, stretches.exposure) * stretches.is_known)


def _changes(stretches: Stretches, ratios: Array) -> Array:
    """From each stretch to the one before it in the list, where both are known."""
    return np.asarray((ratios[:-1] - ratios[1:]) * (stretches.is_known[:-1] & stretches.is_known[1:]))


def _roughness(stretches: Stretches, ratios: Array) -> list[Array]:
    """The median change, the stretches' spread, the mean change, and how far one change foretells the next."""
    ratios = ratios[stretches.is_known[:, 0]]
    if len(ratios) < 3:
        return [np.ones(1)] * 4
    changes = np.diff(ratios, axis=0)
    sizes = (median(np.abs(changes)), ratios.std(axis=0), np.abs(changes).mean(axis=0))
    lasting = (changes[1:] * changes[:-1]).sum(axis=0) / ((changes**2).sum(axis=0) + np.float32(1e-6))
    return [*(np.log(size + _TINY) / 2 + 1 for size in sizes), 2 * lasting]
