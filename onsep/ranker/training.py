"""Teaching the ranker: it forecasts each snapshot from the ones before, then learns from its errors.

Its state is a function of the events and its configuration alone. How the events were divided among calls
cannot matter, because blocks are cut by the count of facts so far, never by the call.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..data.history import ENTITY, LINK, OTHER, STEP, Chain
from ..data.index import ranges_of
from ..threads import ahead, one_blas_thread
from .lessons import Lesson
from .ranker import Ranker, number_effects
from .records import SOMEONE_ELSE_PLACE, Array

Progress = Callable[[int, int], None]  # done, total
# A block holds at least this many facts. They start small, so that a short log is learned from at all.
_FIRST_BLOCK, _FULL_BLOCK, _FACTS_PER_GROWTH = 16, 256, 40
_LEAST_BATCH, _FACTS_PER_QUERY = 48, 1800  # the queries in an update grow in the same way
_MOST_EFFECTS = 512  # whose rules are laid out in memory at once
_SMALL_PART = 128  # questions that are taken at once from a block with more effects


def train(ranker: Ranker, until: int, on_progress: Progress | None = None, frozen: bool = False) -> None:
    """Learn from the snapshots before step `until`. A last few that do not fill a block wait for more.

    If `frozen`, their events are indexed and their rules are counted, but the networks stay as they are.
    """
    ranker.catch_up()
    blocks = list(_blocks(ranker, until))
    if not blocks:
        return

    def all_lessons() -> Iterator[tuple[int, Lesson]]:
        for done, block in enumerate(blocks, start=1):
            yield from lessons_of(ranker, block)
            if on_progress:
                on_progress(done, len(blocks))

    with one_blas_thread(), ahead(all_lessons()) as lessons:
        for member, lesson in lessons:
            if not frozen:
                ranker.networks[member].learn(lesson)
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


def lessons_of(ranker: Ranker, block: range) -> Iterator[tuple[int, Lesson]]:
    """A block's lessons, each with the number of the network that it is for. The statistics count them on the way."""
    history, statistics, candidates, config = ranker.history, ranker.statistics, ranker.candidates, ranker.config
    rng, known_after = np.random.default_rng([config.seed, block.start]), int(history.starts[block.stop])
    facts = history.between(block.start, block.stop)
    facts = facts[np.lexsort((facts[:, LINK], facts[:, ENTITY], facts[:, STEP]))]
    questions, lists = _questions(ranker, block, facts, rng), candidates.lists(facts[:, OTHER].copy())
    batch_size = min(config.batch, _LEAST_BATCH + known_after // _FACTS_PER_QUERY)

    # The whole block reads the same rules, so that no answer in it informs another.
    many_effects = len(set(questions["link"].tolist())) > _MOST_EFFECTS
    before, missed = statistics.frozen() if many_effects else statistics, 0.0
    for part in np.array_split(questions, math.ceil(len(questions) / _SMALL_PART) if many_effects else 1):
        effects = number_effects(part)
        measures = before.measures(effects, ranker.carried.causes)
        for member in range(config.networks):
            # Each network has its own order and its own samples, so that their errors differ.
            part["draw"] = rng.random(len(part))
            for some in np.array_split(rng.permutation(len(part)), max(1, round(len(part) / batch_size))):
                # Questions about the same entity read the same memory, so they go side by side.
                in_order = some[part["answers_start"][some].argsort()]
                batch = candidates.gather(part[in_order], measures, lists, config.sample_rows)
                missed += float(batch.hits[:, SOMEONE_ELSE_PLACE].sum()) / config.networks
                yield member, ranker.lesson(batch)
        statistics.add_rules(effects, measures, block.stop, config.networks)
        del measures  # with thousands of relations, two of these are too many
        statistics.drop_weak_rules(known_after)
    asked = facts[ranges_of(questions["answers_start"], questions["answers_stop"] - questions["answers_start"])]
    statistics.add_words(facts[questions["answers_start"]], candidates.words)
    statistics.add_arrivals(history, asked, missed)


def _questions(ranker: Ranker, block: range, facts: Chain, rng: np.random.Generator) -> Array:
    """The queries that teach. `facts` are the block's, sorted so that each query's answers lie side by side."""
    history = ranker.history
    firsts = np.flatnonzero(np.diff(facts[:, [STEP, ENTITY, LINK]], axis=0, prepend=-1).any(axis=1))
    stops, share = np.append(firsts[1:], len(facts)), min(1, ranker.config.all_until / history.starts[block.stop])
    drawn = rng.permutation(len(firsts))[: math.ceil(len(firsts) * share)]
    asked, gap = facts[firsts[drawn]], history.gap(block.start + 1)
    questions = ranker.candidates.questions(asked[:, ENTITY], asked[:, LINK], history.times[asked[:, STEP]], gap)
    questions["answers_start"], questions["answers_stop"] = firsts[drawn], stops[drawn]
    questions["role_needed"] = ranker.statistics.closed[questions["link"]]
    return questions
