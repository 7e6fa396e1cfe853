"""The records that compiled code reads, and its smallest steps.

numba notices a change only in a function's own file. After editing this file or `signals.py`, delete
`__pycache__`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numpy.typing import NDArray

from ..data.history import ENTITY, LINK, OTHER, STEP
from . import signals as S

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
OWN, HOME, LINKED, PEERS, TOUCHED = range(5)  # columns of `Scratch.profile`
_UNSIGNED = 2**31 - 1  # masking with it spares each later index the check for a negative number
# Nothing here allocates, and reference counts would double the time to compile and to run.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"arcp"}}


def kernel(function: Function) -> Function:
    """Compiled, and called from Python."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compiled, and called from kernels only."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step for inner loops, where passing its arrays would cost more than its work."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


class Graph(NamedTuple):
    facts: Array
    times: Array
    entity_rows: Array
    entity_spans: Array
    link_rows: Array
    link_spans: Array
    word_rows: Array
    word_spans: Array
    words: Array  # of each entity; 0 is no word


class Scratch(NamedTuple):
    """Reused between queries, and wiped by the lists of what each one touched."""

    slot_of: Array  # by entity; 0 is none
    entity_of: Array  # by slot, like the next two
    sums: Array
    latest: Array
    correct: Array  # by entity
    profile: Array  # by word
    touched: Array
    used: Array  # how many slots, and how many words
    best: Array
    best_score: Array


class Measures(NamedTuple):
    """Rule reliabilities to read, and counts to add to. Rows are the effects that are being asked about."""

    reliability: Array
    counts: Array
    by_age: Array
    age_counts: Array
    affinity: Array  # by word: how often an entity with it meets another with it


class Question(NamedTuple):
    entity: int
    link: int
    effect: int  # the link's row in `Measures`
    time: int
    limit: int  # facts from this row on are not yet known
    rate: float  # 1 / the usual gap
    learning: bool
    hide_entity: int  # -1 hides nothing
    hide_link: int  # -1 is any
    hide_other: int


@inlined
def known(rows: Array, spans: Array, key: int, limit: int) -> tuple[int, int]:
    """Where a group's rows under `limit` start and stop."""
    if key >= len(spans):
        return 0, 0
    start = low = spans[key, 0]
    high = start + spans[key, 1]
    while low < high:
        middle = (low + high) // 2
        if rows[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return start, low


@inlined
def read(facts: Array, times: Array, row: int, q: Question) -> tuple[int, int, int, int]:
    """A fact's entity, link, other and age bucket."""
    fact = facts[row & _UNSIGNED]
    entity, link, other = fact[ENTITY] & _UNSIGNED, fact[LINK] & _UNSIGNED, fact[OTHER] & _UNSIGNED
    if q.hide_entity >= 0:
        forward = entity == q.hide_entity and other == q.hide_other and (q.hide_link < 0 or link == q.hide_link)
        backward = other == q.hide_entity and entity == q.hide_other and (q.hide_link < 0 or link ^ 1 == q.hide_link)
        if forward or backward:
            return entity, link, other, S.HIDDEN
    age = (q.time - times[fact[STEP] & _UNSIGNED]) * q.rate
    return entity, link, other, int(S.BUCKET_OF[int(min(age + 0.5, 65535.0)) & _UNSIGNED]) + 0


@inlined
def slot(w: Scratch, entity: int) -> int:
    if not w.slot_of[entity]:
        w.used[0] += 1
        w.slot_of[entity], w.entity_of[w.used[0]] = w.used[0], entity
    return int(w.slot_of[entity] & _UNSIGNED)


@inlined
def credit(words: Array, w: Scratch, entity: int, column: int, weight: float) -> None:
    """Add `weight` to each word of an entity's name."""
    for i in range(S.WORDS):
        word = words[entity, i] & _UNSIGNED
        if not word or not weight:
            break
        if not w.profile[word, TOUCHED]:
            w.profile[word, TOUCHED], w.touched[w.used[1]] = 1, word
            w.used[1] += 1
        w.profile[word, column] += weight


@inlined
def at_home(words: Array, profile: Array, affinity: Array, entity: int) -> float:
    """How well a name fits the words that surround the query's entity."""
    fit = 0.0
    for i in range(S.WORDS):
        word = words[entity, i] & _UNSIGNED
        fit = max(fit, profile[word, HOME] * affinity[word])
    return fit


@inlined
def offer(best: Array, scores: Array, size: int, room: int, item: int, score: float) -> int:
    """Insert into the `room` best so far, where the earlier of two equals stays ahead. Returns their number."""
    if score <= 0 or (size == room and score <= scores[size - 1]):
        return size
    i = min(size, room - 1)
    while i and scores[i - 1] < score:
        best[i], scores[i] = best[i - 1], scores[i - 1]
        i -= 1
    best[i], scores[i] = item, score
    return min(size + 1, room)
