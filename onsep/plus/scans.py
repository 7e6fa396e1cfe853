"""Compiled scans of the history index, which gather a query's candidates and their signals.

Every scan reads a bounded number of facts, all from before the query's snapshot. When a query comes with
its answers, the scans also count each rule's hits and tries.
"""

from . import signals as S
from .compiled import (
    HOME,
    LINKED,
    OWN,
    PEERS,
    TOUCHED,
    Array,
    Graph,
    Measures,
    Question,
    Scratch,
    at_home,
    credit,
    kernel,
    known,
    offer,
    read,
    slot,
    step,
)


@step
def _direct(g: Graph, w: Scratch, m: Measures, q: Question) -> None:
    """The entity's own events, in both directions."""
    for side in range(2):
        start, stop = known(g.entity_rows, g.entity_spans, 2 * q.entity + side, q.limit)
        for i in range(stop - 1, max(start, stop - S.OWN_EVENTS) - 1, -1):
            _, link, other, b = read(g.facts, g.times, g.entity_rows[i], q)
            if b == S.HIDDEN:
                continue
            at = slot(w, other)
            x, age, rule = w.sums[at], S.WEIGHTS[b], m.reliability[q.effect, link]
            kind = (link ^ q.link) if link // 2 == q.link // 2 else 2 + ((link ^ q.link) & 1)
            for scale in range(S.SCALES):
                x[S.DIRECT + kind * S.SCALES + scale] += age[scale]
            x[S.LATEST + kind] = max(x[S.LATEST + kind], age[S.INVERSE])
            x[S.EARLIEST + min(kind, 1)] = max(x[S.EARLIEST + min(kind, 1)], age[S.AGE])
            x[S.NEAR] += age[S.INVERSE]
            x[S.NEAR_FAST] += age[S.FAST]
            x[S.RULE_BEST] = max(x[S.RULE_BEST], rule[S.MID] * age[S.INVERSE])
            x[S.BY_AGE] += m.by_age[kind, b] * rule[S.SLOW]
            for scale in range(3):
                x[S.RULE + scale] += rule[scale] * age[scale]
            place = 2 * side + (w.latest[at, 2 * side, 0] > 0)
            if not w.latest[at, place, 0]:
                w.latest[at, place, 0] = S.TOKEN_KINDS * link + (S.FRESH_PAIR if b < 2 else S.OLD_PAIR)
                w.latest[at, place, 1] = b
            if q.learning:
                for scale in range(3):
                    m.counts[q.effect, link, scale, S.HITS] += age[scale] * w.correct[other]
                    m.counts[q.effect, link, scale, S.TRIES] += age[scale]
                m.age_counts[kind, b, S.HITS] += w.correct[other]
                m.age_counts[kind, b, S.TRIES] += 1


@step
def _two_hop(g: Graph, w: Scratch, m: Measures, q: Question) -> None:
    """The latest events of the entity's closest partners."""
    size, total = 0, 1e-9
    for at in range(1, w.used[0] + 1):
        total += w.sums[at, S.NEAR]
        size = offer(w.best, w.best_score, size, S.BRIDGES, at, w.sums[at, S.NEAR])
    for at in range(1, w.used[0] + 1):
        w.sums[at, S.NEAR] /= total
        credit(g.words, w, w.entity_of[at] + 0, HOME, w.sums[at, S.NEAR] + 0.0)
        credit(g.words, w, w.entity_of[at] + 0, OWN, w.sums[at, S.DIRECT + S.INVERSE] + 0.0)
    for n in range(2 * size):
        bridge = w.sums[w.best[n // 2]]
        start, stop = known(g.entity_rows, g.entity_spans, 2 * w.entity_of[w.best[n // 2]] + n % 2, q.limit)
        start, busy = max(start, stop - S.BRIDGE_EVENTS), 1.0
        for i in range(start, stop):
            busy += S.WEIGHTS[read(g.facts, g.times, g.entity_rows[i], q)[3], S.INVERSE]
        for i in range(stop - 1, start - 1, -1):
            _, link, other, b = read(g.facts, g.times, g.entity_rows[i], q)
            if other == q.entity:
                continue
            x, age = w.sums[slot(w, other)], S.WEIGHTS[b]
            share = age[S.INVERSE] / busy
            x[S.HOP] += bridge[S.NEAR] * share
            x[S.HOP_FAST] += bridge[S.NEAR_FAST] * age[S.FAST] / busy
            x[S.HOP_SAME] += bridge[S.NEAR] * share * (link == q.link)
            x[S.HOP_RULE] += bridge[S.NEAR] * share * 30 * m.reliability[q.effect, link, S.TWO_HOP]
            x[S.HOP_FIRST] += bridge[S.DIRECT + S.INVERSE] / total * share
            if q.learning:
                m.counts[q.effect, link, S.TWO_HOP, S.HITS] += age[S.MID] * w.correct[other]
                m.counts[q.effect, link, S.TWO_HOP, S.TRIES] += age[S.MID]


@step
def _by_name(g: Graph, w: Scratch, m: Measures, q: Question) -> None:
    """The events of entities whose names carry the entity's home words, such as its country."""
    credit(g.words, w, q.entity, HOME, 1.0)
    size = 0
    for i in range(w.used[1]):
        word = w.touched[i] + 0
        size = offer(w.best, w.best_score, size, S.HOME_WORDS, word, w.profile[word, HOME] * m.affinity[word])
    for n in range(size):
        start, stop = known(g.word_rows, g.word_spans, w.best[n] + 0, q.limit)
        start, busy = max(start, stop - S.WORD_EVENTS), 1.0
        for i in range(start, stop):
            busy += S.WEIGHTS[read(g.facts, g.times, g.word_rows[i], q)[3], S.SOFT]
        for i in range(stop - 1, start - 1, -1):
            entity, link, other, b = read(g.facts, g.times, g.word_rows[i], q)
            weight = w.best_score[n] * S.WEIGHTS[b, S.SOFT] / busy
            x, y = w.sums[slot(w, entity)], w.sums[slot(w, other)]
            x[S.HOME] += weight
            x[S.HOME_SAME] += weight * (link == q.link ^ 1)
            y[S.HOME_PARTNER] += weight
            y[S.HOME_PARTNER_SAME] += weight * (link == q.link)


@step
def _popular(g: Graph, w: Scratch, m: Measures, q: Question) -> None:
    """The relation's latest events, also weighted by how like the query's entity their own is."""
    start, stop = known(g.link_rows, g.link_spans, q.link, q.limit)
    for i in range(stop - 1, max(start, stop - S.LINK_EVENTS) - 1, -1):
        peer, _, other, b = read(g.facts, g.times, g.link_rows[i], q)
        x, weight = w.sums[slot(w, other)], S.WEIGHTS[b, S.SOFT] + 0.0
        x[S.POPULAR] += weight
        x[S.POPULAR_FAST] += S.WEIGHTS[b, S.FAST]
        if peer != q.entity:
            x[S.POPULAR_PEERS] += weight * w.sums[w.slot_of[peer], S.HOP]
            x[S.POPULAR_HOME] += weight * at_home(g.words, w.profile, m.affinity, peer)
            if g.words[q.entity, 0] == g.words[peer, 0]:
                x[S.POPULAR_KIN] += weight
                credit(g.words, w, other, PEERS, weight)
    for row in range(q.limit - 1, max(q.limit - S.RECENT_EVENTS, 0) - 1, -1):
        _, _, other, b = read(g.facts, g.times, row, q)
        w.sums[slot(w, other), S.RECENT] += S.WEIGHTS[b, S.SOFT]


@step
def _select(g: Graph, w: Scratch, m: Measures) -> int:
    """Keep the best by a fixed mix, which is also the forecast before anything is learned."""
    rule = hop = popular = home = recent = 1e-9
    for at in range(1, w.used[0] + 1):
        x = w.sums[at]
        rule += x[S.BY_AGE]
        hop += x[S.HOP]
        popular += x[S.POPULAR]
        recent += x[S.RECENT]
        home += x[S.HOME] + x[S.HOME_PARTNER]
        credit(g.words, w, w.entity_of[at] + 0, LINKED, x[S.POPULAR] + 0.0)
    size = 0
    for at in range(1, w.used[0] + 1):
        x = w.sums[at]
        x[S.PRIOR] = (
            0.5 * x[S.BY_AGE] / rule
            + 0.1 * x[S.NEAR]
            + 0.1 * x[S.HOP] / hop
            + 0.15 * (x[S.HOME] + x[S.HOME_PARTNER] + 3 * x[S.HOME_SAME]) / (home + 0.3)
            + 0.005 * x[S.RECENT] / recent
        )
        if x[S.POPULAR]:
            x[S.PRIOR] += x[S.POPULAR] / popular * (0.04 + at_home(g.words, w.profile, m.affinity, w.entity_of[at] + 0))
        size = offer(w.best, w.best_score, size, S.ROWS - 1, at, x[S.PRIOR])
    return size


@step
def _own_past(
    g: Graph, w: Scratch, m: Measures, q: Question, entity: int, x: Array, bag: Array, weights: Array
) -> None:
    """A kept candidate's latest events with anyone."""
    for side in range(2):
        start, stop = known(g.entity_rows, g.entity_spans, 2 * entity + (side ^ (q.link & 1)), q.limit)
        x[S.DEGREE + side] = (stop - start) / 100
        if stop > start:
            x[S.SENIORITY] = max(x[S.SENIORITY], S.WEIGHTS[read(g.facts, g.times, g.entity_rows[start], q)[3], S.AGE])
        for i in range(stop - 1, max(start, stop - S.CANDIDATE_EVENTS) - 1, -1):
            _, link, other, b = read(g.facts, g.times, g.entity_rows[i], q)
            age = S.WEIGHTS[b]
            if age[S.INVERSE] > x[S.ACTIVE_LATEST + side]:
                x[S.ACTIVE_LATEST + side] = weights[S.BAG - 1 - side] = age[S.INVERSE]
                bag[S.BAG - 1 - side] = S.TOKEN_KINDS * link + S.OWN_LINK
            x[S.ACTIVE_FAST + side] += age[S.FAST]
            x[S.ACTIVE_MID + side] += age[S.MID]
            x[S.ACTIVE_SPAN + side] = age[S.INVERSE]
            if link == q.link ^ 1:
                x[S.ACTIVE_SAME] += age[S.ONE]
                x[S.ACTIVE_SAME_LATEST] = max(x[S.ACTIVE_SAME_LATEST], age[S.INVERSE])
            if other != q.entity:
                rule, near = 30 * m.reliability[q.effect, link, S.ANY_PARTNER], w.sums[w.slot_of[other], S.NEAR]
                x[S.ACTIVE_RULE] += rule * age[S.SOFT]
                x[S.ACTIVE_RULE_FAST] += rule * age[S.FAST]
                x[S.COMMON] += near * age[S.SOFT]
                x[S.COMMON_FAST] += near * age[S.FAST]
                x[S.COMMON_HOME] += at_home(g.words, w.profile, m.affinity, other) * age[S.SOFT]
                if q.learning:
                    m.counts[q.effect, link, S.ANY_PARTNER, S.HITS] += age[S.SOFT] * w.correct[entity]
                    m.counts[q.effect, link, S.ANY_PARTNER, S.TRIES] += age[S.SOFT]


@step
def _name(g: Graph, w: Scratch, m: Measures, q: Question, entity: int, x: Array, bag: Array, weights: Array) -> None:
    """A kept candidate's name. Its first word often says what kind of thing it is."""
    first = g.words[entity, 0]
    kind = 1 - m.affinity[first]
    x[S.IS_SELF] = entity == q.entity
    x[S.WORD_HOME] = at_home(g.words, w.profile, m.affinity, entity)
    x[S.WORD_OWN] = w.profile[first, OWN] * kind
    x[S.WORD_LINK] = w.profile[first, LINKED] * kind / 10
    x[S.WORD_PEERS] = w.profile[first, PEERS] * kind
    for i in range(S.WORDS):
        word = g.words[entity, i]
        if word:
            bag[i], weights[i] = S.TOKEN_KINDS * word + S.CANDIDATE_WORD, 1
            x[S.AFFINITY] = max(x[S.AFFINITY], m.affinity[word])
            for j in range(S.WORDS):
                if word == g.words[q.entity, j]:
                    x[S.SHARED_WORDS] += 1
                    x[S.SHARED_AFFINITY] += m.affinity[word]


@step
def _wipe(w: Scratch) -> None:
    for at in range(1, w.used[0] + 1):
        w.slot_of[w.entity_of[at]] = 0
        for column in range(S.GATHERED):
            w.sums[at, column] = 0
        for place in range(S.PAIR_TOKENS):
            w.latest[at, place, 0] = 0
    for i in range(w.used[1]):
        for column in range(TOUCHED + 1):
            w.profile[w.touched[i], column] = 0
    w.used[0] = w.used[1] = 0


@kernel
def gather(
    g: Graph, w: Scratch, m: Measures, questions: Array, rate: float, answers: Array, out: tuple[Array, ...]
) -> None:
    """Fill in `out` for each row of `questions`, whose columns 5 and 6 bound its slice of `answers`."""
    candidates, signals, bags, weights, hits = out
    for n in range(len(questions)):
        a = questions[n]
        q = Question(a[0], a[1], a[2], a[3], a[4], rate, a[6] > a[5], a[7], a[8], a[9])
        for i in range(a[5], a[6]):
            w.correct[answers[i]] = 1
        _direct(g, w, m, q)
        _two_hop(g, w, m, q)
        _by_name(g, w, m, q)
        _popular(g, w, m, q)
        for i in range(_select(g, w, m)):
            at = w.best[i]
            entity = candidates[n, i] = w.entity_of[at] + 0
            hits[n, i] = w.correct[entity]
            for column in range(S.GATHERED):
                signals[n, i, column] = w.sums[at, column]
            for place in range(S.PAIR_TOKENS):
                bags[n, i, S.WORDS + place] = w.latest[at, place, 0]
                weights[n, i, S.WORDS + place] = S.WEIGHTS[w.latest[at, place, 1], S.SOFT]
            _own_past(g, w, m, q, entity, signals[n, i], bags[n, i], weights[n, i])
            _name(g, w, m, q, entity, signals[n, i], bags[n, i], weights[n, i])
        for i in range(a[5], a[6]):
            w.correct[answers[i]] = 0
        _wipe(w)
