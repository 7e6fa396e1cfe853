"""The fixed mix that chooses the candidates. It is also the forecast before anything is learned."""

from .compiled import step, wide_float, wide_int
from .records import ROWS, Graph, Measures, Scratch
from .steps import at_home, credit, offer

# The weight of a candidate's share of each kind of evidence.
RULES, NEAR, HOP, HOME, RECENT, POPULAR = 0.5, 0.1, 0.1, 0.15, 0.005, 0.04
HOME_SAME_BONUS = 3  # for a name from home that was reached by the very link
HOME_DOUBT = 0.3  # keeps a few weak home words from taking their whole weight
SOMEONE_ELSE = 0.2
TINY = 1e-9  # the start of a sum that is divided by


@step
def choose_candidates(graph: Graph, scratch: Scratch, measures: Measures) -> int:
    """Put the best slots in `scratch.best`, and return their number."""
    slots = scratch.used[0].slots
    all_rules = all_hops = all_popular = all_home = all_recent = TINY
    for at in range(1, slots + 1):
        sums = scratch.sums[at]
        all_rules += sums.rule_by_age
        all_hops += sums.hop
        all_popular += sums.popular
        all_recent += sums.recent
        all_home += sums.home + sums.home_partner
        credit(scratch, graph.words[scratch.entity_of[at]], 0.0, 0.0, wide_float(sums.popular), 0.0)
    size = 0
    for at in range(1, slots + 1):
        sums = scratch.sums[at]
        sums.prior = (
            RULES * sums.rule_by_age / all_rules
            + NEAR * sums.near
            + HOP * sums.hop / all_hops
            + HOME * (sums.home + sums.home_partner + HOME_SAME_BONUS * sums.home_same) / (all_home + HOME_DOUBT)
            + RECENT * sums.recent / all_recent
        )
        if sums.popular:
            home = at_home(graph, scratch, measures.affinity, wide_int(scratch.entity_of[at]))
            sums.prior += sums.popular / all_popular * (POPULAR + home)
        size = offer(scratch, size, ROWS - 1, at, sums.prior)
    return size
