"""Telling a table of totals from a log of events, and its series from their sums."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from ..base.arrays import Array, group_numbers, sort_order, starts_of_runs
from .text_table import Column

_ROWS_TRIED = 100_000
_FEWEST_TIMES, _TELLING_TIMES = 3, 8
_LIKE_GAP, _REGULAR_SHARE = 0.15, 0.7  # months differ in length, and working days skip a weekend
_NEARLY_ALL = 0.9
_ROUNDING = 0.01
_CALLED_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|summe|all|gesamt|insgesamt|totaal|totale)\W*", re.IGNORECASE
)


def are_totals(times: Array, names: Sequence[Array]) -> bool:
    """Whether the times are regular, and most rows are followed by as many with their names at the next time."""
    times, names = times[-_ROWS_TRIED:], [column[-_ROWS_TRIED:] for column in names]
    moments, step = np.unique(times, return_inverse=True)
    gaps = np.diff(moments)
    if len(moments) < _FEWEST_TIMES or np.isclose(gaps, np.median(gaps), _LIKE_GAP).mean() < _REGULAR_SHARE:
        return False
    series = group_numbers(np.zeros_like(step), *names)
    order = sort_order(series, step)
    firsts = np.flatnonzero(starts_of_runs(series[order], step[order]))
    rows, series, step = np.diff(firsts, append=len(order)), series[order[firsts]], step[order[firsts]]
    followed = (np.diff(series) == 0) & (np.diff(step) == 1)
    return bool(2 * followed.sum() >= len(rows) and (np.diff(rows)[followed] == 0).mean() >= _NEARLY_ALL)


def never_falls(values: Array, names: Sequence[Array]) -> bool:
    """Whether figures in time order look like running totals. Even those are revised now and then."""
    values, names = values[-_ROWS_TRIED:], [column[-_ROWS_TRIED:] for column in names]
    series = group_numbers(*names)
    order = np.argsort(series, kind="stable")
    changes = np.diff(values[order])[np.diff(series[order]) == 0]
    rises = (changes > 0).sum()
    return bool(rises >= max(2 * _TELLING_TIMES, len(changes) / 10) and (changes < 0).sum() <= 2 * _ROUNDING * rises)


def totals_among(names: Column, times: Array, values: Array, known: Collection[str]) -> list[str]:
    """The names whose rows add up the others', or did so in the files before.

    A name's figures must show that, since a firm may be called Total.
    """
    found = [name for name in known if name in names.texts] if known else []
    sums = np.bincount(names.codes, values, len(names.texts))
    largest = int(sums.argmax())
    name, rest = names.texts[largest], sums.sum() - sums[largest]
    if found or not name or rest <= 0 or sums[largest] < _NEARLY_ALL * rest:
        return found
    step = group_numbers(times)
    own, others = (np.bincount(step, values * side) for side in (names.codes == largest, names.codes != largest))
    if _CALLED_TOTAL.fullmatch(name):  # some of its parts may not be listed
        return [name] if (own >= _NEARLY_ALL * others).mean() >= _NEARLY_ALL else []
    agree = np.isclose(own, others, _ROUNDING)[others > 0]
    return [name] if (sums > 0).sum() > 2 and len(agree) >= _TELLING_TIMES and agree.mean() >= _NEARLY_ALL else []
