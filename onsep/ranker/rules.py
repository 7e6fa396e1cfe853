"""The ranker's measured rules, in names."""

from collections.abc import Iterator

import numpy as np

from ..data.links import DIRECTIONS, SUBJECT_SIDE, link_count, link_of, relation_of, side_of
from ..rules import Pattern, Rule
from .ages import FAST, MID
from .ranker import Ranker
from .records import HITS, TWO_HOP, Array
from .statistics import NO_CAUSES, summed

_LEAST_SUPPORT = 1.0


def measured_rules(ranker: Ranker, effect: int) -> Iterator[Rule]:
    """The rules for one link that were carried here, or have come true at least once, counted with their ages."""
    names, carried = ranker.history.relations.names, ranker.carried.causes.get(effect, NO_CAUSES)
    causes = summed(ranker.statistics.causes.get(effect, NO_CAUSES), carried)
    reliability = ranker.statistics.measures(np.array([effect]), ranker.carried.causes).reliability[0]
    for channel in (MID, TWO_HOP):
        support = causes.counts[:, channel, HITS]
        is_carried = np.isin(causes.links, carried.links[carried.counts[:, channel, HITS] > 0])
        listed = (support >= _LEAST_SUPPORT) | is_carried
        for cause, hits in zip(causes.links[listed].tolist(), support[listed].tolist(), strict=True):
            yield Rule(
                names[relation_of(effect)],
                names[relation_of(cause)],
                DIRECTIONS[side_of(effect)],
                pattern=pattern_of(effect, cause, two_hop=channel == TWO_HOP),
                reliability=round(float(reliability[cause, channel]), 4),
                support=round(hits, 1),
            )


def pattern_of(effect: int, cause: int, two_hop: bool) -> Pattern:
    inverse = side_of(effect) != side_of(cause)
    if two_hop:
        return "two-hop inverse" if inverse else "two-hop"
    return "inverse" if inverse else "direct"


def reliable_causes(ranker: Ranker, effect: int) -> list[str]:
    """The relations whose direct rule for `effect` does better than the effect's rules together."""
    causes = ranker.statistics.causes.get(effect, NO_CAUSES)
    direct = side_of(causes.links) == side_of(effect)
    hits, tries = causes.counts[direct, MID].T
    better = (hits >= _LEAST_SUPPORT) & (hits * tries.sum(dtype=np.float64) >= tries * hits.sum(dtype=np.float64))
    return [ranker.history.relations.names[relation] for relation in relation_of(causes.links[direct][better])]


def followed_counts(ranker: Ranker) -> Array:
    """(2, links, relations): how often a pair's link came before a relation, within a short and a longer time."""
    relations = len(ranker.history.relations)
    counts = np.zeros((2, link_count(relations), relations), np.float32)
    for relation in range(relations):
        causes = ranker.statistics.causes.get(link_of(relation, SUBJECT_SIDE), NO_CAUSES)
        counts[:, causes.links, relation] = causes.counts[:, [FAST, MID], HITS].T
    return counts
