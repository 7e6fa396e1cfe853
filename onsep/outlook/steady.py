"""A busy cell's own latest windows, which say more of its level and spread than the model can."""

import numpy as np

from .grain import Grain
from .log import NONE, Array, Log, places
from .ranges import Estimates

_MOST_WINDOWS, _FEWEST_WINDOWS = 12, 3
_BUSY = 5  # events in a window, under which a cell is left to the model
_HALF_TRUSTED = 25  # at so many more, its own windows count as much as the model
_FADING = 0.4  # each window's weight in the level, against the one after it
_PRIOR_CHANGES = 1  # the model's spread counts as so many changes from one window to the next
_LEAST_SPREAD = 0.004


def steadied(estimates: Estimates, log: Log, origin: int, grain: Grain, keys: Array, length: int) -> Estimates:
    """With the counts and ranges of busy cells drawn toward their own. The chances stay."""
    windows = min(_MOST_WINDOWS, (origin - int(log.time[0])) // length)
    busy = np.flatnonzero(estimates.expected > _BUSY)
    if windows < _FEWEST_WINDOWS or not len(busy):
        return estimates
    lately = log.between(origin - windows * length, None)
    cell, back = places(keys[busy], grain.keys(lately.triples)), (origin - 1 - lately.time) // length
    counts = np.bincount((cell * windows + back)[cell != NONE], minlength=len(busy) * windows).reshape(-1, windows)

    # A cell must be busy by both accounts, or a single burst would pass for its level.
    excess = np.maximum(np.minimum(np.median(counts, axis=1), estimates.expected[busy]) - _BUSY, 0)
    trust = excess / (excess + _HALF_TRUSTED)
    level = np.average(counts, axis=1, weights=_FADING ** np.arange(windows))
    expected, shapes = estimates.expected.copy(), estimates.shapes.copy()
    expected[busy] += trust * (level - expected[busy])
    # The spread is 1 / shape: the relative size of the changes, beyond a Poisson distribution's variance.
    means = np.maximum(counts[:, 1:] + counts[:, :-1], 1) / 2
    own = ((np.diff(counts) ** 2 - means) / means**2).mean(axis=1)
    trust *= (windows - 1) / (windows - 1 + _PRIOR_CHANGES)
    shapes[busy] = 1 / ((1 - trust) / shapes[busy] + trust * np.maximum(own, _LEAST_SPREAD))
    return Estimates(estimates.chance, expected, shapes)
