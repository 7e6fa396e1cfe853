"""The ranker's measured rules, in names."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..data.history import DIRECTIONS
from ..rules.base import Pattern, Rule
from . import signals as S
from .statistics import Statistics

_LEAST_SUPPORT = 1.0


def measured_rules(statistics: Statistics, names: Sequence[str], effect: int) -> Iterator[Rule]:
    """The rules for one link that have come true at least once, counted with their ages."""
    relation, side = divmod(effect, 2)
    reliability = statistics.measures(np.array([effect])).reliability[0]
    for channel in (S.MID, S.TWO_HOP):
        support = statistics.counts[effect, :, channel, S.HITS]
        for cause in np.flatnonzero(support >= _LEAST_SUPPORT).tolist():
            yield Rule(
                names[relation],
                names[cause // 2],
                DIRECTIONS[side],
                pattern=pattern_of(effect, cause, two_hop=channel == S.TWO_HOP),
                reliability=round(float(reliability[cause, channel]), 4),
                support=round(float(support[cause]), 1),
            )


def pattern_of(effect: int, cause: int, two_hop: bool) -> Pattern:
    inverse = (effect ^ cause) & 1
    if two_hop:
        return "two-hop inverse" if inverse else "two-hop"
    return "inverse" if inverse else "direct"


def reliable_causes(statistics: Statistics, names: Sequence[str], effect: int) -> list[str]:
    """The relations whose direct rule for `effect` does better than the effect's rules together."""
    hits, tries = statistics.counts[effect, effect % 2 :: 2, S.MID].T
    better = (hits >= _LEAST_SUPPORT) & (hits * tries.sum(dtype=np.float64) >= tries * hits.sum(dtype=np.float64))
    return [names[relation] for relation in np.flatnonzero(better).tolist()]
