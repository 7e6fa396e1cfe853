"""The fixed mix that chooses the candidates. It is also the forecast before anything is learned."""

from ..data.links import inverse_of, role_of, side_of
from .compiled import step, wide_float, wide_int
from .records import Graph, Lists, Question, Scratch
from .steps import at_home, credit, entry_of, has_known, keep_best, slot

# The weight of a candidate's share of each kind of evidence.
RULES, NEAR, HOP, PEERS, HOME, RECENT, POPULAR = 0.5, 0.1, 0.08, 0.03, 0.15, 0.005, 0.04
HOME_SAME_BONUS = 3  # for a name from home that was reached by the very link
HOME_DOUBT = 0.3  # keeps a few weak home words from taking their whole weight
SOMEONE_ELSE = 0.2
LEAST_PRIOR = 1e-5  # added to every candidate's
_AHEAD_OF_ALL = 64.0  # more than any prior
TINY = 1e-9  # the start of a sum that is divided by


@step
def weigh(graph: Graph, scratch: Scratch) -> None:
    """Give each entity that was met its prior."""
    slots = scratch.used[0].slots
    all_rules = all_hops = all_peers = all_popular = all_home = all_recent = TINY
    for at in range(1, slots + 1):
        sums = scratch.sums[at]
        all_rules += sums.rule_by_age
        all_hops += sums.hop
        all_peers += sums.peers
        all_popular += sums.popular
        all_recent += sums.recent
        all_home += sums.home + sums.home_partner
    for at in range(1, slots + 1):
        sums = scratch.sums[at]
        sums.prior = (
            RULES * sums.rule_by_age / all_rules
            + NEAR * sums.near
            + HOP * sums.hop / all_hops
            + PEERS * sums.peers / all_peers
            + HOME * (sums.home + sums.home_partner + HOME_SAME_BONUS * sums.home_same) / (all_home + HOME_DOUBT)
            + RECENT * sums.recent / all_recent
        )
        if sums.popular:
            entity = wide_int(scratch.entity_of[at])
            sums.prior += sums.popular / all_popular * (POPULAR + at_home(graph.words, scratch.profile, entity))
            credit(scratch, graph.words[entity], 0.0, 0.0, wide_float(sums.popular))


@step
def choose_candidates(graph: Graph, scratch: Scratch, question: Question, lists: Lists) -> int:
    """Put the best slots at the front of `scratch.entries`, and return their number."""
    entries, answer_side, size = scratch.entries, side_of(inverse_of(question.link)), 0
    for at in range(1, scratch.used[0].slots + 1):
        entity, prior = wide_int(scratch.entity_of[at]), wide_float(scratch.sums[at].prior)
        possible = prior > 0 and (len(lists.allowed) == 0 or lists.allowed[entity])
        if possible and question.role_needed:
            possible = has_known(graph.by_role, role_of(entity, answer_side), question.known_facts)
        entries[at - 1] = entry_of(at, prior) if possible else 0
    for i in range(question.invited_start, question.invited_stop):
        at = slot(scratch, wide_int(lists.invited[i]))
        entries[at - 1] = entry_of(at, scratch.sums[at].prior + _AHEAD_OF_ALL * question.invited_first)
    for i in range(scratch.used[0].slots):
        entries[size] = entries[i]
        size += entries[i] > 0
    return keep_best(entries, size, question.room)
