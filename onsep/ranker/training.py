"""Teaching the ranker: it forecasts each snapshot from the ones before, then learns from its errors.

Its state is a function of the events and its configuration alone. How the events were divided among calls
cannot matter, because blocks are cut by the count of facts so far, never by the call.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..data.history import ENTITY, LINK, OTHER, STEP
from ..threads import one_blas_thread
from .lessons import Lesson, thinned
from .ranker import BATCH, Ranker

Progress = Callable[[int, int], None]  # done, total
# A block holds at least this many facts. They start small, so that a short log is learned from at all.
_FIRST_BLOCK, _FULL_BLOCK, _FACTS_PER_GROWTH = 16, 256, 40
_AHEAD = 4  # lessons that are gathered before they are needed
_MOST_EFFECTS = 512  # whose rules are laid out in memory at once
_SMALL_PART = 2 * BATCH  # questions that are taken at once from a block with more effects


def train(ranker: Ranker, until: int, on_progress: Progress | None = None) -> None:
    """Learn from the snapshots before step `until`. A last few that do not fill a block wait for more."""
    ranker.catch_up()
    blocks = list(_blocks(ranker, until))
    if not blocks:
        return

    def all_lessons() -> Iterator[Lesson]:
        for done, block in enumerate(blocks, start=1):
            yield from lessons_of(ranker, block)
            if on_progress:
                on_progress(done, len(blocks))

    # One core gathers the next lessons while another learns.
    lessons = all_lessons()
    with one_blas_thread(), ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next, lessons, None) for _ in range(_AHEAD))
        while (lesson := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, lessons, None))
            ranker.network.learn(lesson)
    ranker.steps = blocks[-1].stop


def _blocks(ranker: Ranker, until: int) -> Iterator[range]:
    """Runs of whole snapshots that are learned from together."""
    starts, first = ranker.history.starts, ranker.steps
    while first < until:
        seen = int(starts[first])
        size = min(_FULL_BLOCK, _FIRST_BLOCK + seen // _FACTS_PER_GROWTH) * max(1, seen / ranker.config.all_until)
        stop = int(starts.searchsorted(math.ceil(seen + size)))
        if stop > until:
            return
        yield range(first, stop)
        first = stop


def lessons_of(ranker: Ranker, block: range) -> Iterator[Lesson]:
    """A block's queries with their answers, in random order. The statistics count them on the way."""
    history, statistics, candidates = ranker.history, ranker.statistics, ranker.candidates
    rng, known_after = np.random.default_rng([ranker.config.seed, block.start]), int(history.starts[block.stop])

    # Once sorted, each query's facts lie side by side.
    facts = history.between(block.start, block.stop)
    facts = facts[np.lexsort((facts[:, LINK], facts[:, ENTITY], facts[:, STEP]))]
    firsts = np.flatnonzero(np.diff(facts[:, [STEP, ENTITY, LINK]], axis=0, prepend=-1).any(axis=1))
    stops = np.append(firsts[1:], len(facts))
    drawn = rng.permutation(len(firsts))[: math.ceil(len(firsts) * min(1, ranker.config.all_until / known_after))]
    asked, answers = facts[firsts[drawn]], facts[:, OTHER].copy()
    times, gap = history.times[asked[:, STEP]], history.gap(block.start + 1)
    questions = candidates.questions(asked[:, ENTITY], asked[:, LINK], times, gap)
    questions["answers_start"], questions["answers_stop"] = firsts[drawn], stops[drawn]

    # The whole block reads the same rules, so that no answer in it informs another.
    before = statistics.frozen()
    many_effects = len(np.unique(questions["link"])) > _MOST_EFFECTS
    for part in np.array_split(questions, math.ceil(len(questions) / _SMALL_PART) if many_effects else 1):
        effects, measures = ranker.measures(part, before)
        for batch in np.array_split(part, max(1, round(len(part) / BATCH))):
            yield thinned(ranker.lesson(candidates.gather(batch, measures, answers)), rng)
        statistics.add_rules(effects, measures, block.stop)
        del measures  # with thousands of relations, two of these are too many
        statistics.drop_weak_rules(known_after)
    statistics.add_words(asked, candidates.words)
