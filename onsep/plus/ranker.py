"""The learned ranker: it forecasts each snapshot from the ones before, then learns from its errors.

Its state is a function of the events and the seed alone. How they were divided among calls cannot matter,
because lessons are cut by the count of facts so far, never by the call.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from ..data.history import ENTITY, LINK, OTHER, STEP, Chain, History, Key
from ..probability import Distribution
from ..rules.base import Pattern, Rule
from .candidates import Candidates
from .checkpoint import Fit, learn_cached, resume
from .evidence import suspects
from .network import Lesson, Network, prepare
from .rules import measured_rules, reliable_causes
from .statistics import Statistics

ALL_UNTIL = 400_000  # every fact teaches until there are this many; later ones at this many / their count
_BLOCK, _BATCH = 256, 64
Hide = tuple[int, int, int]  # entity, link or -1, other
_NOTHING: Hide = (-1, -1, -1)


class Ranker:
    def __init__(self, history: History, seed: int) -> None:
        self.history, self.seed = history, seed
        self.candidates, self.statistics, self.network = Candidates(history), Statistics(), Network(seed)
        self.steps = 1  # snapshots learned from; the first has no past to be forecast from
        self.on_progress: Callable[[int, int], None] | None = None

    def start(self, fits: Sequence[Fit], folder: str | Path | None) -> None:
        """Skip what was learned before from the same events, by a store or by an earlier run."""
        resume(self, fits)
        if folder and self.steps == 1 and len(self.history.times) > 1:
            learn_cached(self, Path(folder))

    def learn(self, until: int | None = None) -> None:
        """Learn from the snapshots before step `until`. A last few that do not fill a block wait for more."""
        self.candidates.catch_up()
        # Two spare links stand for a relation that was never observed.
        self.statistics.make_room(2 * len(self.history.relations) + 2, len(self.candidates.vocabulary))
        blocks = list(self._blocks(len(self.history.times) if until is None else until))
        if not blocks:
            return
        lessons = (lesson for done, block in enumerate(blocks) for lesson in self._lessons(block, done, len(blocks)))
        # One core gathers the next lesson while another learns. More threads in the products only wait.
        with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(1) as pool:
            ahead = [pool.submit(next, lessons, None) for _ in range(4)]
            while (lesson := ahead.pop(0).result()) is not None:
                ahead.append(pool.submit(next, lessons, None))
                self.network.learn(lesson)
        self.steps = blocks[-1].stop

    def rank(self, keys: Sequence[Key], names: Sequence[str], hide: Sequence[Hide] = ()) -> list[Distribution]:
        """Each query's candidates. What their probabilities leave of 1 is for someone else."""
        history, pairs = self.history, zip(keys, hide or [_NOTHING] * len(keys), strict=True)
        listed = [(e, link, 0, t, history.starts[history.step_of(t)], 0, 0, *hidden) for (e, link, t), hidden in pairs]
        table = np.array(listed, dtype=np.int64).reshape(-1, 10)
        is_new = table[:, 0] >= len(history.entities)
        known = np.flatnonzero(~is_new)
        known = known[np.argsort(table[known, 1], kind="stable")]
        results: list[Distribution] = [{} for _ in keys]
        for rows in [*np.split(known, range(_BATCH, len(known), _BATCH)), *np.flatnonzero(is_new)[:, None]]:
            if not len(rows):
                continue
            questions = table[rows]
            effects, questions[:, 2] = np.unique(questions[:, 1], return_inverse=True)
            measures = self.statistics.measures(effects)
            batch = self.candidates.gather(questions, history.gap(), measures, np.zeros(0, np.int32), names[rows[0]])
            probabilities = self.network.probabilities(prepare(batch))
            for row, entities, p in zip(rows, batch.candidates, probabilities, strict=True):
                results[row] = dict(zip(entities[entities >= 0].tolist(), p.tolist(), strict=False))
        return results

    def influences(self, key: Key, name: str, candidate: int) -> list[tuple[Chain, Pattern | None, float]]:
        """Groups of like events that raise a candidate's probability, each with the figure without it."""
        groups = suspects(self.history, key, candidate)
        hide = [_NOTHING, *((int(facts[0, ENTITY]), int(facts[0, LINK]), candidate) for facts, _ in groups)]
        whole, *without = (d.get(candidate, 0.0) for d in self.rank([key] * len(hide), [name] * len(hide), hide))
        found = [(*group, p) for group, p in zip(groups, without, strict=True) if p < 0.98 * whole]
        return sorted(found, key=lambda influence: influence[2])

    def rules(self, link: int) -> Iterator[Rule]:
        return measured_rules(self.statistics, self.history.relations.names, link)

    def reliable_causes(self, link: int) -> list[str]:
        return reliable_causes(self.statistics, self.history.relations.names, link)

    def _blocks(self, until: int) -> Iterator[range]:
        """Runs of whole snapshots that are learned from together. They start small, for short logs."""
        starts, first = self.history.starts, self.steps
        while first < until:
            seen = int(starts[first])
            stop = int(starts.searchsorted(seen + min(_BLOCK, 16 + seen // 40) * max(1, seen / ALL_UNTIL)))
            if stop > until:
                return
            yield range(first, stop)
            first = stop

    def _lessons(self, block: range, done: int, total: int) -> Iterator[Lesson]:
        history, rng = self.history, np.random.default_rng([self.seed, block.start])
        seen, end = int(history.starts[block.start]), int(history.starts[block.stop])
        facts = history.facts[seen:end]
        facts = facts[np.lexsort((facts[:, LINK], facts[:, ENTITY], facts[:, STEP]))]
        firsts = np.flatnonzero(np.diff(facts[:, [STEP, ENTITY, LINK]], axis=0, prepend=-1).any(axis=1))
        bounds = np.stack([firsts, np.append(firsts[1:], len(facts))], axis=1)
        bounds = rng.permutation(bounds)[: math.ceil(len(bounds) * min(1, ALL_UNTIL / end))]
        asked = facts[bounds[:, 0]]
        effects, rows = np.unique(asked[:, LINK], return_inverse=True)
        times, limits = history.times[asked[:, STEP]], history.starts[asked[:, STEP]]
        questions = np.column_stack([asked[:, :2], rows, times, limits, bounds, np.full((len(asked), 3), -1)])
        # The whole block reads the same rules, so that no answer in it informs another.
        measures, answers, gap = self.statistics.measures(effects), facts[:, OTHER].copy(), history.gap(block.start + 1)
        for part in np.array_split(questions, max(1, round(len(questions) / _BATCH))):
            yield prepare(self.candidates.gather(np.ascontiguousarray(part), gap, measures, answers), rng)
        self.statistics.add(effects, measures, block.stop, asked, self.candidates.words)
        if self.on_progress:
            self.on_progress(done + 1, total)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
