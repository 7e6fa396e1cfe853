"""The small compiled steps that the scans share."""

from ..data.history import ENTITY, LINK, OTHER, STEP
from ..data.index import LENGTH, START
from ..data.links import inverse_of
from .ages import BUCKET_OF, HIDDEN, OLDEST
from .compiled import UNSIGNED, inlined, step, wide_int
from .records import NOBODY, PAIR_TOKENS, WORDS, Array, Fact, Graph, Index, Question, Scratch


@inlined
def known(index: Index, key: int, known_facts: int) -> tuple[int, int]:
    """Where in `index.rows` a key's facts from before the question start and stop."""
    if key >= len(index.spans):
        return 0, 0
    start = low = index.spans[key, START]
    high = start + index.spans[key, LENGTH]
    while low < high:
        middle = (low + high) // 2
        if index.rows[middle] < known_facts:
            low = middle + 1
        else:
            high = middle
    return start, low


@inlined
def read(graph: Graph, row: int, question: Question) -> Fact:
    """A fact, with its age when the question is asked."""
    fact = graph.facts[row & UNSIGNED]
    entity, link, other = fact[ENTITY] & UNSIGNED, fact[LINK] & UNSIGNED, fact[OTHER] & UNSIGNED
    if question.hidden_entity != NOBODY:
        one, hidden_link, two = question.hidden_entity, question.hidden_link, question.hidden_other
        forward = entity == one and link == hidden_link and other == two
        backward = entity == two and link == inverse_of(hidden_link) and other == one
        if forward or backward:
            return Fact(entity, link, other, HIDDEN)
    age = (question.time - graph.times[fact[STEP] & UNSIGNED]) * question.pace
    return Fact(entity, link, other, wide_int(BUCKET_OF[int(min(age + 0.5, float(OLDEST))) & UNSIGNED]))


@inlined
def slot(scratch: Scratch, entity: int) -> int:
    """The entity's slot, which it gets when it is first met."""
    if not scratch.slot_of[entity]:
        used = scratch.used[0]
        used.slots += 1
        scratch.slot_of[entity], scratch.entity_of[used.slots] = used.slots, entity
    return int(scratch.slot_of[entity] & UNSIGNED)


@inlined
def credit(scratch: Scratch, words: Array, home: float, own: float, linked: float, kin: float) -> None:
    """Add to the profile of each word of a name."""
    if not (home or own or linked or kin):
        return
    for i in range(WORDS):
        word = words[i] & UNSIGNED
        if not word:
            break
        profile, used = scratch.profile[word], scratch.used[0]
        if not profile.touched:
            profile.touched, scratch.touched_words[used.words] = True, word
            used.words += 1
        profile.home += home
        profile.own += own
        profile.linked += linked
        profile.kin += kin


@inlined
def at_home(graph: Graph, scratch: Scratch, affinity: Array, entity: int) -> float:
    """How well a name fits the words that surround the query's entity."""
    fit = 0.0
    for i in range(WORDS):
        word = graph.words[entity, i] & UNSIGNED
        fit = max(fit, scratch.profile[word].home * affinity[word])
    return fit


@inlined
def offer(scratch: Scratch, size: int, room: int, item: int, score: float) -> int:
    """Insert into the `room` best so far, where the earlier of two equals stays ahead. Returns their number."""
    best, scores = scratch.best, scratch.best_score
    if score <= 0 or (size == room and score <= scores[size - 1]):
        return size
    i = min(size, room - 1)
    while i and scores[i - 1] < score:
        best[i], scores[i] = best[i - 1], scores[i - 1]
        i -= 1
    best[i], scores[i] = item, score
    return min(size + 1, room)


@step
def wipe(scratch: Scratch) -> None:
    """Clear only what the last question touched."""
    used = scratch.used[0]
    for at in range(1, used.slots + 1):
        scratch.slot_of[scratch.entity_of[at]] = 0
        for column in range(scratch.sum_columns.shape[1]):
            scratch.sum_columns[at, column] = 0
        for place in range(PAIR_TOKENS):
            scratch.pair_events[at, place].token = 0
    for i in range(used.words):
        profile = scratch.profile[scratch.touched_words[i]]
        profile.home = profile.own = profile.linked = profile.kin = 0
        profile.touched = False
    used.slots = used.words = 0
