"""Choosing a query's candidates by the prior, a fixed mix, and sampling a few of them for training."""

from ...data.links import inverse_of, role_of, side_of
from .jit import step, wide_float, wide_int
from .steps import at_home, credit, entry_of, has_known, item_of, keep_best, slot
from .structures import SOMEONE_ELSE_PLACE, Graph, Lists, Question, Scanned, Scratch

# The weight of a candidate's share of each kind of evidence.
BY_RULES, BY_NEAR, BY_HOP, BY_PEERS, BY_HOME, BY_RECENT, BY_POPULAR = 0.5, 0.1, 0.08, 0.03, 0.15, 0.005, 0.04
HOME_SAME_BONUS = 3  # for a name from home that was reached by the very link
HOME_DOUBT = 0.3  # keeps a few weak home words from taking their whole weight
SOMEONE_ELSE = 0.2
MIN_PRIOR = 1e-5  # added to every candidate's
_AHEAD_OF_ALL = 64.0  # more than any prior
TINY = 1e-9  # the start of a sum that is divided by
_ROUNDS = 4  # of sharing out the rows that the likeliest candidates cannot use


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
            BY_RULES * sums.rule_by_age / all_rules
            + BY_NEAR * sums.near
            + BY_HOP * sums.hop / all_hops
            + BY_PEERS * sums.peers / all_peers
            + BY_HOME * (sums.home + sums.home_partner + HOME_SAME_BONUS * sums.home_same) / (all_home + HOME_DOUBT)
            + BY_RECENT * sums.recent / all_recent
        )
        if sums.popular:
            entity = wide_int(scratch.entity_of[at])
            sums.prior += sums.popular / all_popular * (BY_POPULAR + at_home(graph.words, scratch.profile, entity))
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


@step
def take_sample(scratch: Scratch, question: Question, candidates: int, scanned: Scanned, row: int) -> int:
    """Fill in the entities, hits and chances of a row of `scanned`, and return the number of places used.

    Answers have places of their own, up to half of them. The others go to candidates at even steps along their
    chances, which follow the square root of the prior. Where all fit, every chance is 1.
    """
    places, found = scanned.candidates.shape[1] - 1, 0.0
    for i in range(candidates):
        at = item_of(scratch.entries[i])
        found += scratch.correct[scratch.entity_of[at]]
        scratch.chances[i] = (scratch.sums[at].prior + MIN_PRIOR) ** 0.5
    scanned.hits[row, SOMEONE_ELSE_PLACE] = question.answers_stop - question.answers_start - found

    scale, answer_chance = 1 / TINY, 1.0
    if candidates > places:
        answer_places = found if found < places // 2 else places // 2
        scale, answer_chance = 0.0, answer_places / found if found else 1.0
        for _ in range(_ROUNDS):
            free, others = places - answer_places, TINY
            for i in range(candidates):
                certain = scale * scratch.chances[i] >= 1
                free -= certain
                others += 0.0 if certain else scratch.chances[i]
            scale = free / others

    place, rivals, answers = 0, wide_float(question.draw), wide_float(question.draw)
    for i in range(candidates):
        entity, chance = scratch.entity_of[item_of(scratch.entries[i])], scale * scratch.chances[i]
        chance = chance if chance < 1 else 1.0
        rivals += chance
        taken = rivals >= 1
        rivals -= taken
        if scratch.correct[entity]:
            answers += answer_chance
            taken = answers >= 1
            answers -= taken
        if taken and place < places:
            place += 1
            scanned.candidates[row, place], scanned.chances[row, place] = entity, chance
            scanned.hits[row, place] = 1 / answer_chance if scratch.correct[entity] else 0.0
    return place
