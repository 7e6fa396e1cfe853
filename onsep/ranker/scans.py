"""Compiled scans of the history index, which gather a query's candidates and fill in `signals.py`.

Every scan reads a bounded number of facts, newest first, all from before the query's snapshot.
`tests/reference.py` computes the same signals in plain Python.
"""

from ..data.links import inverse_of, relation_of, role_of, side_of
from . import records as limits
from .ages import AGE, DECAYS, FAST, FRESH, HIDDEN, INVERSE, MID, ONE, SCALES, SLOW, SOFT, WEIGHTS
from .compiled import kernel, step, wide_float, wide_int
from .prior import TINY, choose_candidates
from .records import (
    ANY_PARTNER,
    BAG,
    CANDIDATE_WORD,
    FRESH_PAIR,
    HITS,
    OLD_PAIR,
    OWN_LINK,
    PAIR_TOKENS,
    TOKEN_KINDS,
    TRIES,
    TWO_HOP,
    WORDS,
    Array,
    Batch,
    Graph,
    Measures,
    Question,
    Scratch,
)
from .signals import SAME_LINK, SAME_SIDE
from .steps import at_home, credit, known, offer, read, slot, wipe

# These bring signals to a like size.
INDIRECT_GAIN = 30  # indirect rules come true far less often than direct ones
DEGREE_UNIT = 100
LINKED_UNIT = 10


@kernel
def gather(graph: Graph, scratch: Scratch, measures: Measures, questions: Array, answers: Array, batch: Batch) -> None:
    """Fill in a row of `batch` for each of `questions`."""
    for row in range(len(questions)):
        question = questions[row]
        for i in range(question.answers_start, question.answers_stop):
            scratch.correct[answers[i]] = 1
        _scan_own_events(graph, scratch, measures, question)
        _scan_partners(graph, scratch, measures, question)
        _scan_home_words(graph, scratch, measures, question)
        _scan_popular(graph, scratch, measures, question)
        for place in range(choose_candidates(graph, scratch, measures)):
            _copy_gathered(scratch, batch, row, place)
            _scan_candidate_events(graph, scratch, measures, question, batch, row, place)
            _scan_candidate_name(graph, scratch, measures, question, batch, row, place)
        for i in range(question.answers_start, question.answers_stop):
            scratch.correct[answers[i]] = 0
        wipe(scratch)


@step
def _scan_own_events(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The entity's own events, on both sides."""
    asked, learning = question.link, question.answers_stop > question.answers_start
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    for side in range(2):
        start, stop = known(graph.by_role, role_of(question.entity, side), question.known_facts)
        for i in range(stop - 1, max(start, stop - limits.OWN_EVENTS) - 1, -1):
            fact = read(graph, graph.by_role.rows[i], question)
            if fact.age == HIDDEN:
                continue
            at = slot(scratch, fact.other)
            sums, weight, rule = scratch.sums[at], WEIGHTS[fact.age], reliability[fact.link]
            kind = SAME_LINK if relation_of(fact.link) == relation_of(asked) else SAME_SIDE
            kind += side != side_of(asked)  # each of those two is followed by its opposite
            for scale in range(SCALES):
                sums.direct[kind, scale] += weight[scale]
            sums.latest[kind] = max(sums.latest[kind], weight[INVERSE])
            by_another = int(kind != SAME_LINK)
            sums.earliest[by_another] = max(sums.earliest[by_another], weight[AGE])
            sums.near += weight[INVERSE]
            sums.near_fast += weight[FAST]
            sums.rule_best = max(sums.rule_best, rule[MID] * weight[INVERSE])
            sums.rule_by_age += measures.by_age[kind, fact.age] * rule[SLOW]
            for decay in range(DECAYS):
                sums.rule[decay] += rule[decay] * weight[decay]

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


@step
def _scan_partners(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The latest events of the entity's closest partners, which bridge to others."""
    learning = question.answers_stop > question.answers_start
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    partners, bridges, all_near = scratch.used[0].slots, 0, TINY
    for at in range(1, partners + 1):
        all_near += scratch.sums[at].near
        bridges = offer(scratch, bridges, limits.BRIDGES, at, scratch.sums[at].near)
    for at in range(1, partners + 1):
        partner = scratch.sums[at]
        partner.near /= all_near
        by_link = wide_float(partner.direct[SAME_LINK, INVERSE])
        credit(scratch, graph.words[scratch.entity_of[at]], wide_float(partner.near), by_link, 0.0, 0.0)

    for number in range(bridges):
        bridge, bridge_entity = scratch.sums[scratch.best[number]], wide_int(scratch.entity_of[scratch.best[number]])
        for side in range(2):
            start, stop = known(graph.by_role, role_of(bridge_entity, side), question.known_facts)
            start, busy = max(start, stop - limits.BRIDGE_EVENTS), 1.0
            for i in range(start, stop):
                busy += WEIGHTS[read(graph, graph.by_role.rows[i], question).age, INVERSE]
            for i in range(stop - 1, start - 1, -1):
                fact = read(graph, graph.by_role.rows[i], question)
                if fact.other == question.entity:
                    continue
                sums, weight = scratch.sums[slot(scratch, fact.other)], WEIGHTS[fact.age]
                share = weight[INVERSE] / busy
                sums.hop += bridge.near * share
                sums.hop_fast += bridge.near_fast * weight[FAST] / busy
                sums.hop_same += bridge.near * share * (fact.link == question.link)
                sums.hop_rule += bridge.near * share * INDIRECT_GAIN * reliability[fact.link, TWO_HOP]
                sums.hop_first += bridge.direct[SAME_LINK, INVERSE] / all_near * share
                if learning:
                    counts[fact.link, TWO_HOP, HITS] += weight[MID] * scratch.correct[fact.other]
                    counts[fact.link, TWO_HOP, TRIES] += weight[MID]


@step
def _scan_home_words(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The events of entities whose names carry the entity's home words, such as its country."""
    credit(scratch, question.words, 1.0, 0.0, 0.0, 0.0)
    words = 0
    for i in range(scratch.used[0].words):
        word = wide_int(scratch.touched_words[i])
        words = offer(scratch, words, limits.HOME_WORDS, word, scratch.profile[word].home * measures.affinity[word])
    for number in range(words):
        start, stop = known(graph.by_word, wide_int(scratch.best[number]), question.known_facts)
        start, busy = max(start, stop - limits.WORD_EVENTS), 1.0
        for i in range(start, stop):
            busy += WEIGHTS[read(graph, graph.by_word.rows[i], question).age, SOFT]
        for i in range(stop - 1, start - 1, -1):
            fact = read(graph, graph.by_word.rows[i], question)
            weight = scratch.best_score[number] * WEIGHTS[fact.age, SOFT] / busy
            local, partner = scratch.sums[slot(scratch, fact.entity)], scratch.sums[slot(scratch, fact.other)]
            local.home += weight
            local.home_same += weight * (fact.link == inverse_of(question.link))
            partner.home_partner += weight
            partner.home_partner_same += weight * (fact.link == question.link)


@step
def _scan_popular(graph: Graph, scratch: Scratch, measures: Measures, question: Question) -> None:
    """The link's latest events, also weighted by how like the query's entity their own is. Then any latest events."""
    start, stop = known(graph.by_link, question.link, question.known_facts)
    for i in range(stop - 1, max(start, stop - limits.LINK_EVENTS) - 1, -1):
        fact = read(graph, graph.by_link.rows[i], question)
        sums, weight = scratch.sums[slot(scratch, fact.other)], wide_float(WEIGHTS[fact.age, SOFT])
        sums.popular += weight
        sums.popular_fast += WEIGHTS[fact.age, FAST]
        if fact.entity != question.entity:
            sums.popular_peers += weight * scratch.sums[scratch.slot_of[fact.entity]].hop
            sums.popular_home += weight * at_home(graph, scratch, measures.affinity, fact.entity)
            if question.words[0] == graph.words[fact.entity, 0]:
                sums.popular_kin += weight
                credit(scratch, graph.words[fact.other], 0.0, 0.0, 0.0, weight)
    for row in range(question.known_facts - 1, max(question.known_facts - limits.RECENT_EVENTS, 0) - 1, -1):
        fact = read(graph, row, question)
        scratch.sums[slot(scratch, fact.other)].recent += WEIGHTS[fact.age, SOFT]


@step
def _copy_gathered(scratch: Scratch, batch: Batch, row: int, place: int) -> None:
    at = scratch.best[place]
    batch.candidates[row, place] = scratch.entity_of[at]
    batch.hits[row, place] = scratch.correct[scratch.entity_of[at]]
    for column in range(scratch.sum_columns.shape[1]):
        batch.columns[row, place, column] = scratch.sum_columns[at, column]
    for i in range(PAIR_TOKENS):
        event = scratch.pair_events[at, i]
        batch.bags[row, place, WORDS + i] = event.token
        batch.weights[row, place, WORDS + i] = WEIGHTS[event.age, SOFT]


@step
def _scan_candidate_events(
    graph: Graph, scratch: Scratch, measures: Measures, question: Question, batch: Batch, row: int, place: int
) -> None:
    """A chosen candidate's latest events with anyone."""
    candidate, signals = wide_int(batch.candidates[row, place]), batch.signals[row, place]
    learning, correct = question.answers_stop > question.answers_start, scratch.correct[candidate]
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    for turn in range(2):
        side = (side_of(question.link) + turn) % 2
        start, stop = known(graph.by_role, role_of(candidate, side), question.known_facts)
        signals.degree[turn] = (stop - start) / DEGREE_UNIT
        if stop > start:
            first = read(graph, graph.by_role.rows[start], question)
            signals.seniority = max(signals.seniority, WEIGHTS[first.age, AGE])
        for i in range(stop - 1, max(start, stop - limits.CANDIDATE_EVENTS) - 1, -1):
            fact = read(graph, graph.by_role.rows[i], question)
            weight = WEIGHTS[fact.age]
            if weight[INVERSE] > signals.active_latest[turn]:
                signals.active_latest[turn] = batch.weights[row, place, BAG - 1 - turn] = weight[INVERSE]
                batch.bags[row, place, BAG - 1 - turn] = TOKEN_KINDS * fact.link + OWN_LINK
            signals.active_fast[turn] += weight[FAST]
            signals.active_mid[turn] += weight[MID]
            signals.active_span[turn] = weight[INVERSE]
            if fact.link == inverse_of(question.link):
                signals.active_same += weight[ONE]
                signals.active_same_latest = max(signals.active_same_latest, weight[INVERSE])
            if fact.other != question.entity:
                rule = INDIRECT_GAIN * reliability[fact.link, ANY_PARTNER]
                near = scratch.sums[scratch.slot_of[fact.other]].near
                signals.active_rule += rule * weight[SOFT]
                signals.active_rule_fast += rule * weight[FAST]
                signals.common += near * weight[SOFT]
                signals.common_fast += near * weight[FAST]
                signals.common_home += at_home(graph, scratch, measures.affinity, fact.other) * weight[SOFT]
                if learning:
                    counts[fact.link, ANY_PARTNER, HITS] += weight[SOFT] * correct
                    counts[fact.link, ANY_PARTNER, TRIES] += weight[SOFT]


@step
def _scan_candidate_name(
    graph: Graph, scratch: Scratch, measures: Measures, question: Question, batch: Batch, row: int, place: int
) -> None:
    """A chosen candidate's name. Its first word often says what kind of thing it is, unless it is a place."""
    candidate, signals = wide_int(batch.candidates[row, place]), batch.signals[row, place]
    first_word = graph.words[candidate, 0]
    profile, names_a_kind = scratch.profile[first_word], 1 - measures.affinity[first_word]
    signals.is_self = candidate == question.entity
    signals.word_home = at_home(graph, scratch, measures.affinity, candidate)
    signals.word_own = profile.own * names_a_kind
    signals.word_link = profile.linked * names_a_kind / LINKED_UNIT
    signals.word_kin = profile.kin * names_a_kind
    for i in range(WORDS):
        word = graph.words[candidate, i]
        if word:
            batch.bags[row, place, i], batch.weights[row, place, i] = TOKEN_KINDS * word + CANDIDATE_WORD, 1
            signals.affinity = max(signals.affinity, measures.affinity[word])
            for j in range(WORDS):
                if word == question.words[j]:
                    signals.shared_words += 1
                    signals.shared_affinity += measures.affinity[word]
