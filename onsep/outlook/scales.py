"""The time scales at which a log is remembered, and the horizons into which its future is cut."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..data.log import Log
from .config import OutlookConfig

_DAYS = (1 / 24, 1 / 6, 1, 2, 4, 7, *(14 * 2**power for power in range(14)))  # at which horizons end
_UNITS_IN_A_LOG = 120  # in a shorter one, less than a day plays the part of a day
_INSTANTS_IN_A_UNIT = 6


class Scale(IntEnum):
    """The half-lives, from a few hours or the last step, through a day, to the log's whole span."""

    INSTANT = 0
    FASTEST = 1
    FAST = 2
    MIDDLE = 3
    SLOW = 4
    SLOWER = 5
    SLOWEST = 6


class Scales(NamedTuple):
    """A window's figures add up over the horizons, each of which is about as long as all before it."""

    half_lives: Array  # in exposure, which is 1 for a usual step
    edges: Array  # of the horizons, in steps from 0

    @classmethod
    def of(cls, log: Log, config: OutlookConfig) -> "Scales":
        a_day, span = log.grid.steps_a_day or 1, max(2, log.steps)
        unit = max(1, min(a_day, span / _UNITS_IN_A_LOG))
        half_lives = np.append(max(0.35, unit / _INSTANTS_IN_A_UNIT), np.geomspace(unit, span, len(Scale) - 1))
        furthest = max(1, span // config.spans_per_horizon)
        has_days = a_day >= 1 and furthest >= 4 * a_day
        ends = np.array(_DAYS) * a_day if has_days else 2.0 ** np.arange(furthest.bit_length())
        ends = np.unique(np.append(ends[(ends > 0.99) & (1.4 * ends <= furthest)].round(), furthest)).astype(np.int64)
        while len(ends) > config.most_horizons:
            ends = np.append(ends[:-1:2], ends[-1]) if len(ends) > 1.5 * config.most_horizons else np.delete(ends, -2)
        return cls(half_lives, np.append(0, ends))

    @property
    def horizons(self) -> int:
        return len(self.edges) - 1

    @property
    def unit(self) -> float:
        """A day, or what plays its part."""
        return float(self.half_lives[Scale.FASTEST])


def left_after(ages: Array, half_lives: Array | float) -> Array:
    """The share of a weight that has not faded. It stops falling before numbers would be denormal, and slow."""
    return np.asarray(np.exp2(-np.minimum(ages / half_lives, 60)))
