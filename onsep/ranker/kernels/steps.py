"""The small compiled steps that the scans share."""

from ...base.arrays import Array
from ...data.history import ENTITY, LINK, OTHER, STEP
from ...data.index import LENGTH, START
from ...data.links import inverse_of
from ..signals import GATHERED_COLUMNS, PAIR_COLUMNS
from .jit import UNSIGNED, inlined, step, wide_int
from .structures import (
    ANYONE_ELSE,
    BUCKET_OF,
    COARSE,
    HIDDEN,
    NOBODY,
    OLDEST,
    PAIR_TOKENS,
    WORDS,
    YOUNG,
    Fact,
    Graph,
    Index,
    Question,
    Scratch,
)

# An entry in a choice is one integer, which is quick to compare and to move: its score, then its item.
_ITEM_BITS, _SCORE_UNIT = 16, 2.0**40
_ITEM_MASK = (1 << _ITEM_BITS) - 1


@step
def known(index: Index, key: int, known_facts: int) -> tuple[int, int]:
    """Where in `index.rows` a key's facts from before the question start and stop."""
    if key >= len(index.spans):
        return 0, 0
    start = low = index.spans[key, START]
    high = start + index.spans[key, LENGTH]
    if high > low and index.rows[high - 1] < known_facts:
        return start, high
    while low < high:
        middle = (low + high) // 2
        if index.rows[middle] < known_facts:
            low = middle + 1
        else:
            high = middle
    return start, low


@inlined
def has_known(index: Index, key: int, known_facts: int) -> bool:
    """Whether a key has any fact from before the question."""
    return key < len(index.spans) and index.spans[key, LENGTH] > 0 and index.rows[index.spans[key, START]] < known_facts


@inlined
def read(graph: Graph, row: int, question: Question) -> Fact:
    """A fact, with its age when the question is asked."""
    fact = graph.facts[row & UNSIGNED]
    entity, link, other = fact[ENTITY] & UNSIGNED, fact[LINK] & UNSIGNED, fact[OTHER] & UNSIGNED
    step = fact[STEP] & UNSIGNED
    if question.hidden_entity != NOBODY:
        one, hidden_link, two = question.hidden_entity, question.hidden_link, question.hidden_other
        forward = link == hidden_link and other == two
        backward = link == inverse_of(hidden_link) and entity == two
        source = entity if forward else other
        if (forward or backward) and (source != question.entity if one == ANYONE_ELSE else source == one):
            return Fact(entity, link, other, step, HIDDEN)
    age = (question.time - graph.times[step]) * question.pace + 0.5
    return Fact(entity, link, other, step, bucket_of(wide_int(age if age < OLDEST else OLDEST)))


@inlined
def bucket_of(age: int) -> int:
    """See `BUCKET_OF`."""
    age &= UNSIGNED
    coarse = YOUNG + age // COARSE
    return wide_int(BUCKET_OF[age if age < coarse else coarse])


@inlined
def slot(scratch: Scratch, entity: int) -> int:
    """The entity's slot, which it gets when it is first met."""
    if not scratch.slot_of[entity]:
        used = scratch.used[0]
        used.slots += 1
        scratch.slot_of[entity], scratch.entity_of[used.slots] = used.slots, entity
    return int(scratch.slot_of[entity] & UNSIGNED)


@inlined
def credit(scratch: Scratch, words: Array, home: float, own: float, linked: float) -> None:
    """Add to the profile of each word of a name."""
    if not (home or own or linked):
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


@inlined
def at_home(words: Array, profile: Array, entity: int) -> float:
    """How well a name fits the words that surround the query's entity."""
    fit: float = profile[words[entity, 0] & UNSIGNED].home
    for i in range(1, WORDS):
        fit = max(fit, profile[words[entity, i] & UNSIGNED].home)
    return fit


@inlined
def entry_of(item: int, score: float) -> int:
    """Entries sort by score, which must be under 128. Of two equals, the lower item is ahead."""
    return wide_int(score * _SCORE_UNIT) << _ITEM_BITS | (_ITEM_MASK - item)


@inlined
def item_of(entry: int) -> int:
    return _ITEM_MASK - (entry & _ITEM_MASK)


@step
def keep_best(entries: Array, size: int, room: int) -> int:
    """Move the `room` largest of the first `size` entries to the front, in any order. Returns their number."""
    low, high = 0, size
    while low < room < high:
        middle, last, ahead = (low + high) // 2, high - 1, low
        pivot = entries[middle]
        entries[middle] = entries[last]
        for i in range(low, last):
            # Always swapping is quicker than a branch that cannot be foreseen.
            entry = entries[i & UNSIGNED]
            entries[i & UNSIGNED] = entries[ahead & UNSIGNED]
            entries[ahead & UNSIGNED] = entry
            ahead += entry > pivot
        entries[last] = entries[ahead]
        entries[ahead] = pivot
        if ahead < room:
            low = ahead + 1
        else:
            high = ahead
    return size if size < room else room


@step
def wipe(scratch: Scratch) -> None:
    """Clear only what the last question touched."""
    used = scratch.used[0]
    for at in range(1, used.slots + 1):
        scratch.slot_of[scratch.entity_of[at]] = 0
        for column in range(GATHERED_COLUMNS):
            scratch.sum_columns[at, column] = 0
    for at in range(1, used.partners + 1):
        for column in range(PAIR_COLUMNS):
            scratch.pair_columns[at, column] = 0
        for place in range(PAIR_TOKENS):
            scratch.pair_events[at, place].token = 0
    for i in range(used.words):
        profile = scratch.profile[scratch.touched_words[i]]
        profile.home = profile.own = profile.linked = 0
        profile.touched = False
    used.slots = used.partners = used.words = 0
