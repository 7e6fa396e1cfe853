"""Compiled scans of the history index, which gather a query's candidates and fill in `signals.py`.

Every scan reads a bounded number of facts, newest first, all from before the query's snapshot.
`chosen.py` has the scans that follow the choice. `tests/reference.py` computes the same signals in plain Python.
"""

from ...base.arrays import Array
from ...data.links import inverse_of, relation_of, role_of, side_of
from ..signals import EARLIER_EVENTS, SAME_LINK, SAME_SIDE
from . import structures as limits
from .choice import TINY, choose_candidates, take_sample, weigh
from .chosen import copy_sums, scan_candidate_events, scan_candidate_name, summarise
from .jit import UNSIGNED, kernel, step, wide_float, wide_int
from .steps import bucket_of, credit, entry_of, item_of, keep_best, known, read, slot, wipe
from .structures import (
    AGE,
    DECAYS,
    FAST,
    FRESH,
    FRESH_PAIR,
    HIDDEN,
    HITS,
    INDIRECT_GAIN,
    INVERSE,
    MID,
    NOBODY,
    OLD_PAIR,
    PAIR_TOKENS,
    SCALES,
    SLOW,
    SOFT,
    TOKEN_KINDS,
    TRIES,
    TWO_HOP,
    WEIGHTS,
    Graph,
    Lists,
    Measures,
    Question,
    Scanned,
    Scratch,
)


@kernel
def gather(
    graph: Graph, scratch: Scratch, measures: Measures, questions: Array, lists: Lists, scanned: Scanned
) -> None:
    """Fill in a row of `scanned` for each of `questions`."""
    for row in range(len(questions)):
        question = questions[row]
        for i in range(question.answers_start, question.answers_stop):
            scratch.correct[lists.answers[i]] = 1
        _scan_own_events(graph, scratch, measures, question)
        _scan_partners(graph, scratch, measures, question)
        _scan_peers(graph, scratch, question)
        _scan_home_words(graph, scratch, measures, question)
        _scan_popular(graph, scratch, question)
        weigh(graph, scratch)
        candidates = choose_candidates(graph, scratch, question, lists)
        summarise(scratch, question, candidates, scanned, row)
        for place in range(1, take_sample(scratch, question, candidates, scanned, row) + 1):
            copy_sums(scratch, scanned, row, place)
            scan_candidate_events(graph, scratch, measures, question, scanned, row, place)
            scan_candidate_name(graph, scratch, measures, question, scanned, row, place)
        for i in range(question.answers_start, question.answers_stop):
            scratch.correct[lists.answers[i]] = 0
        wipe(scratch)


@step
def _scan_own_events(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The entity's own events, on both sides. A turn is a snapshot in which it had any."""
    asked, learning = question.link, question.answers_stop > question.answers_start
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    for side in range(2):
        opposite = int(side != side_of(asked))
        turn = link_turn = 0
        latest = newer = 0  # the slots of its latest partner, and of the one in the event that was read before
        turn_step = link_step = NOBODY
        start, stop = known(graph.by_role, role_of(question.entity, side), question.known_facts)
        for i in range(stop - 1, max(start, stop - limits.OWN_EVENTS) - 1, -1):
            fact = read(graph, graph.by_role.rows[i & UNSIGNED], question)
            if fact.age == HIDDEN:
                continue
            at = slot(scratch, fact.other)
            sums, pair, weight, rule = scratch.sums[at], scratch.pairs[at], WEIGHTS[fact.age], reliability[fact.link]
            # Each of those two kinds is followed by its opposite.
            kind = (SAME_LINK if relation_of(fact.link) == relation_of(asked) else SAME_SIDE) + opposite
            for scale in range(SCALES):
                pair.direct[kind, scale] += weight[scale]
            pair.latest[kind] = max(pair.latest[kind], weight[SOFT])
            by_another = int(kind != SAME_LINK)
            pair.earliest[by_another] = max(pair.earliest[by_another], weight[AGE])
            if 0 < pair.pair_count[opposite] <= EARLIER_EVENTS:
                pair.earlier[opposite, wide_int(pair.pair_count[opposite]) - 1] = weight[SOFT]
            pair.pair_count[opposite] += 1
            sums.near += weight[INVERSE]
            pair.rule_best = max(pair.rule_best, rule[MID] * weight[INVERSE])
            sums.rule_by_age += measures.by_age[kind, fact.age] * rule[SLOW]
            for decay in range(DECAYS):
                pair.rule[decay] += rule[decay] * weight[decay]

            turn += fact.step != turn_step
            turn_step, by_turn = fact.step, WEIGHTS[bucket_of(turn)]
            pair.turns[opposite, 0] += by_turn[FAST]
            pair.turns[opposite, 1] += by_turn[MID]
            pair.turns[opposite, 2] = max(pair.turns[opposite, 2], by_turn[INVERSE])
            if kind == SAME_LINK:
                link_turn += fact.step != link_step
                link_step, by_turn = fact.step, WEIGHTS[bucket_of(link_turn)]
                pair.link_turns[0] += by_turn[FAST]
                pair.link_turns[1] += by_turn[MID]
                pair.link_turns[2] = max(pair.link_turns[2], by_turn[INVERSE])
            if at == latest and not opposite:
                scratch.pairs[newer].follows += WEIGHTS[bucket_of(turn), SOFT]
            latest, newer = latest or at, at

            first_place = side * (PAIR_TOKENS // 2)
            event = scratch.pair_events[at, first_place + (scratch.pair_events[at, first_place].token > 0)]
            if not event.token:
                event.token = TOKEN_KINDS * fact.link + (FRESH_PAIR if fact.age < FRESH else OLD_PAIR)
                event.age = fact.age
            if learning:
                correct = scratch.correct[fact.other]
                for decay in range(DECAYS):
                    counts[fact.link, decay, HITS] += weight[decay] * correct
                    counts[fact.link, decay, TRIES] += weight[decay]
                measures.age_counts[kind, fact.age, HITS] += correct
                measures.age_counts[kind, fact.age, TRIES] += 1
    scratch.used[0].partners = scratch.used[0].slots


@step
def _scan_partners(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The latest events of the entity's closest partners, which bridge to others."""
    learning = question.answers_stop > question.answers_start
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    partners, all_near = scratch.used[0].partners, TINY
    for at in range(1, partners + 1):
        all_near += scratch.sums[at].near
    for at in range(1, partners + 1):
        scratch.sums[at].near /= all_near
        near, by_link = wide_float(scratch.sums[at].near), wide_float(scratch.pairs[at].direct[SAME_LINK, INVERSE])
        scratch.entries[at - 1] = entry_of(at, near)
        credit(scratch, graph.words[scratch.entity_of[at]], near, by_link, 0.0)

    for number in range(keep_best(scratch.entries, partners, wide_int(limits.BRIDGES))):
        at = item_of(scratch.entries[number])
        bridge, near = scratch.pairs[at], scratch.sums[at].near
        last_met = max(max(bridge.latest[0], bridge.latest[1]), max(bridge.latest[2], bridge.latest[3]))
        by_link = bridge.direct[SAME_LINK, INVERSE] / all_near
        for side in range(2):
            start, stop = known(graph.by_role, role_of(wide_int(scratch.entity_of[at]), side), question.known_facts)
            start, busy = max(start, stop - limits.BRIDGE_EVENTS), 1.0
            for i in range(start, stop):
                busy += WEIGHTS[read(graph, graph.by_role.rows[i & UNSIGNED], question).age, INVERSE]
            for i in range(stop - 1, start - 1, -1):
                fact = read(graph, graph.by_role.rows[i & UNSIGNED], question)
                if fact.other == question.entity:
                    continue
                sums, weight = scratch.sums[slot(scratch, fact.other)], WEIGHTS[fact.age]
                share, rule = weight[INVERSE] / busy, INDIRECT_GAIN * reliability[fact.link, TWO_HOP]
                sums.hop += near * share
                sums.hop_same += near * share * (fact.link == question.link)
                sums.hop_rule += near * share * rule
                sums.hop_first += by_link * share
                sums.hop_together += share * (weight[SOFT] == last_met)
                if learning:
                    counts[fact.link, TWO_HOP, HITS] += weight[MID] * scratch.correct[fact.other]
                    counts[fact.link, TWO_HOP, TRIES] += weight[MID]


@step
def _scan_peers(graph: Graph, scratch: Scratch, question: Question) -> None:
    """The latest events of those that share most partners with the entity: what do customers like this one buy?"""
    met = scratch.used[0].slots
    for at in range(1, met + 1):
        scratch.entries[at - 1] = entry_of(at, wide_float(scratch.sums[at].hop))
    for number in range(keep_best(scratch.entries, met, wide_int(limits.PEERS))):
        at = item_of(scratch.entries[number])
        role, likeness = role_of(wide_int(scratch.entity_of[at]), side_of(question.link)), scratch.sums[at].hop
        start, stop = known(graph.by_role, role, question.known_facts)
        for i in range(stop - 1, max(start, stop - limits.PEER_EVENTS) - 1, -1):
            fact = read(graph, graph.by_role.rows[i & UNSIGNED], question)
            if fact.other != question.entity:
                sums, weight = scratch.sums[slot(scratch, fact.other)], likeness * WEIGHTS[fact.age, SOFT]
                sums.peers += weight
                sums.peers_same += weight * (fact.link == question.link)


@step
def _scan_home_words(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The events of entities whose names carry the entity's home words, such as its country."""
    credit(scratch, question.words, 1.0, 0.0, 0.0)
    words = scratch.used[0].words
    for i in range(words):
        word = scratch.touched_words[i]
        scratch.profile[word].home *= measures.affinity[word]
        scratch.entries[i] = entry_of(i, wide_float(scratch.profile[word].home))
    for number in range(keep_best(scratch.entries, words, wide_int(limits.HOME_WORDS))):
        word = wide_int(scratch.touched_words[item_of(scratch.entries[number])])
        start, stop = known(graph.by_word, word, question.known_facts)
        start, busy = max(start, stop - limits.WORD_EVENTS), 1.0
        for i in range(start, stop):
            busy += WEIGHTS[read(graph, graph.by_word.rows[i & UNSIGNED], question).age, SOFT]
        share = scratch.profile[word].home / busy
        for i in range(stop - 1, start - 1, -1):
            fact = read(graph, graph.by_word.rows[i & UNSIGNED], question)
            weight = share * WEIGHTS[fact.age, SOFT]
            local, partner = scratch.sums[slot(scratch, fact.entity)], scratch.sums[slot(scratch, fact.other)]
            local.home += weight
            local.home_same += weight * (fact.link == inverse_of(question.link))
            partner.home_partner += weight


@step
def _scan_popular(graph: Graph, scratch: Scratch, question: Question) -> None:
    """The link's latest events, also weighted by how like the query's entity their own is. Then any latest events."""
    start, stop = known(graph.by_link, question.link, question.known_facts)
    for i in range(stop - 1, max(start, stop - limits.LINK_EVENTS) - 1, -1):
        fact = read(graph, graph.by_link.rows[i & UNSIGNED], question)
        sums, weight = scratch.sums[slot(scratch, fact.other)], WEIGHTS[fact.age, SOFT]
        sums.popular += weight
        sums.popular_fast += WEIGHTS[fact.age, FAST]
        sums.popular_new += weight * graph.is_new_pair[graph.by_link.rows[i & UNSIGNED] & UNSIGNED]
        if fact.entity != question.entity:
            sums.popular_peers += weight * scratch.sums[scratch.slot_of[fact.entity] & UNSIGNED].hop
    for row in range(question.known_facts - 1, max(question.known_facts - limits.RECENT_EVENTS, 0) - 1, -1):
        fact = read(graph, row, question)
        scratch.sums[slot(scratch, fact.other)].recent += WEIGHTS[fact.age, SOFT]
