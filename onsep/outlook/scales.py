"""The time scales of a log: how far back its counts look, and how far ahead it can be learned from."""

from typing import NamedTuple

import numpy as np

from .log import Array, Log

HALF_LIVES = 6
FASTEST, FAST, MIDDLE, SLOW, SLOWER, SLOWEST = range(HALF_LIVES)
_MOST_STRETCHES = 10
_SPANS_PER_HORIZON = 4  # the log must be this many times as long as anything that is learned about it


class Scales(NamedTuple):
    """The future is cut into stretches, each as long as all before it. A window's figures add up over them."""

    half_lives: Array
    edges: Array  # of the stretches, from 0

    @classmethod
    def of(cls, log: Log) -> "Scales":
        tick = log.tick
        span = int(log.time[-1] - log.time[0]) + tick
        doublings = max(0, (span // tick // _SPANS_PER_HORIZON).bit_length() - 1)
        ends = tick * 2 ** np.arange(doublings + 1)[-_MOST_STRETCHES:]
        return cls(np.geomspace(ends[0], span, HALF_LIVES), np.append(0, ends))

    @property
    def stretches(self) -> int:
        return len(self.edges) - 1

    def shares(self, length: int) -> Array:
        """How much of each stretch a window covers. The last stretch goes on for as long as is needed."""
        covered: Array = np.maximum(length - self.edges[:-1], 0) / np.diff(self.edges)
        covered[:-1] = np.minimum(covered[:-1], 1)
        return covered
