"""The compiled scans that are made only for the candidates that were chosen."""

from ...data.links import role_of, side_of
from ..signals import GATHERED_COLUMNS, PAIR_COLUMNS
from . import structures as limits
from .jit import UNSIGNED, step, wide_int
from .steps import at_home, item_of, known, read
from .structures import (
    AGE,
    ANY_PARTNER,
    BAG,
    CANDIDATE_WORD,
    FAST,
    HIDDEN,
    HITS,
    INDIRECT_GAIN,
    INVERSE,
    MID,
    OWN_LINK,
    PAIR_TOKENS,
    QUERY_LINK,
    QUERY_WORD,
    SOFT,
    TOKEN_KINDS,
    TRIES,
    WEIGHTS,
    WORDS,
    Graph,
    Measures,
    Question,
    Scanned,
    Scratch,
)


@step
def summarise(scratch: Scratch, question: Question, candidates: int, scanned: Scanned, row: int) -> None:
    """What the network is told of the query as a whole."""
    total, largest = scanned.summary[row, 0], scanned.summary[row, 1]
    for i in range(candidates):
        at = item_of(scratch.entries[i])
        for column in range(GATHERED_COLUMNS):
            total[column] += scratch.sum_columns[at, column]
            largest[column] = max(largest[column], scratch.sum_columns[at, column])
        if at <= scratch.used[0].partners:
            for column in range(PAIR_COLUMNS):
                place = GATHERED_COLUMNS + column
                total[place] += scratch.pair_columns[at, column]
                largest[place] = max(largest[place], scratch.pair_columns[at, column])
    bag, weights = scanned.query_bags[row, 0], scanned.query_weights[row, 0]
    for i in range(WORDS):
        if question.words[i]:
            bag[i], weights[i] = TOKEN_KINDS * question.words[i] + QUERY_WORD, 1
    bag[WORDS], weights[WORDS] = TOKEN_KINDS * question.link + QUERY_LINK, 1


@step
def copy_sums(scratch: Scratch, scanned: Scanned, row: int, place: int) -> None:
    at, columns = scratch.slot_of[scanned.candidates[row, place]], scanned.columns[row, place]
    for column in range(GATHERED_COLUMNS):
        columns[column] = scratch.sum_columns[at, column]
    if at <= scratch.used[0].partners:
        for column in range(PAIR_COLUMNS):
            columns[GATHERED_COLUMNS + column] = scratch.pair_columns[at, column]
        for i in range(PAIR_TOKENS):
            event = scratch.pair_events[at, i]
            scanned.bags[row, place, WORDS + i] = event.token
            scanned.weights[row, place, WORDS + i] = WEIGHTS[event.age, SOFT]


@step
def scan_candidate_events(
    graph: Graph, scratch: Scratch, measures: Measures, question: Question, scanned: Scanned, row: int, place: int
) -> None:
    """A candidate's latest events with anyone."""
    candidate, signals = wide_int(scanned.candidates[row, place]), scanned.signals[row, place]
    learning, hits = question.answers_stop > question.answers_start, scanned.hits[row, place]
    tries = hits if hits else 1 / scanned.chances[row, place]  # the candidates that it stands for
    reliability, counts = measures.reliability[question.effect], measures.counts[question.effect]
    rows = graph.by_role.rows
    for turn in range(2):
        side = (side_of(question.link) + turn) % 2
        start, stop = known(graph.by_role, role_of(candidate, side), question.known_facts)
        signals.degree[turn] = stop - start
        if stop > start:
            signals.seniority = max(signals.seniority, WEIGHTS[read(graph, rows[start], question).age, AGE])
        if stop - start >= limits.LONG_AGO:
            signals.active_long[turn] = WEIGHTS[read(graph, rows[stop - limits.LONG_AGO], question).age, SOFT]
        for i in range(stop - 1, max(start, stop - limits.CANDIDATE_EVENTS) - 1, -1):
            fact = read(graph, rows[i & UNSIGNED], question)
            if fact.age == HIDDEN:
                signals.degree[turn] -= 1
                continue
            weight = WEIGHTS[fact.age]
            if not signals.active_latest[turn]:
                signals.active_latest[turn] = weight[SOFT]
                scanned.weights[row, place, BAG - 1 - turn] = weight[INVERSE]
                scanned.bags[row, place, BAG - 1 - turn] = TOKEN_KINDS * fact.link + OWN_LINK
            signals.active_fast[turn] += weight[FAST]
            signals.active_mid[turn] += weight[MID]
            signals.active_span[turn] = weight[SOFT]
            signals.active_new[turn] += graph.is_new_pair[rows[i & UNSIGNED] & UNSIGNED]
            if fact.other == question.entity:
                signals.mutual[turn] += 1 / (stop - i)
                continue
            rule = INDIRECT_GAIN * reliability[fact.link, ANY_PARTNER]
            near = scratch.sums[scratch.slot_of[fact.other] & UNSIGNED].near
            signals.active_rule += rule * weight[SOFT]
            signals.active_rule_fast += rule * weight[FAST]
            signals.common += near * weight[SOFT]
            signals.common_fast += near * weight[FAST]
            signals.common_home += at_home(graph.words, scratch.profile, fact.other) * weight[SOFT]
            if learning:
                counts[fact.link, ANY_PARTNER, HITS] += weight[SOFT] * hits
                counts[fact.link, ANY_PARTNER, TRIES] += weight[SOFT] * tries


@step
def scan_candidate_name(
    graph: Graph, scratch: Scratch, measures: Measures, question: Question, scanned: Scanned, row: int, place: int
) -> None:
    """A candidate's name. Its first word often says what kind of thing it is, unless it is a place."""
    candidate, signals = wide_int(scanned.candidates[row, place]), scanned.signals[row, place]
    first_word = graph.words[candidate, 0]
    profile, names_a_kind = scratch.profile[first_word], 1 - measures.affinity[first_word]
    signals.is_self = candidate == question.entity
    signals.word_home = at_home(graph.words, scratch.profile, candidate)
    signals.word_own = profile.own * names_a_kind
    signals.word_link = profile.linked * names_a_kind
    for i in range(WORDS):
        word = graph.words[candidate, i]
        if word:
            scanned.bags[row, place, i], scanned.weights[row, place, i] = TOKEN_KINDS * word + CANDIDATE_WORD, 1
            signals.affinity = max(signals.affinity, measures.affinity[word])
            for j in range(WORDS):
                if word == question.words[j]:
                    signals.shared_affinity += measures.affinity[word]
