"""The learned ranker: its parts, and how they answer a query. `training.py` trains it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.cores import one_blas_thread, spread
from ..base.probability import Distribution
from ..data.history import Among, History, Key
from ..data.links import link_count
from ..results.rules import Rule
from .candidates import Candidates
from .config import Config
from .kernels.structures import NOBODY, SOMEONE_ELSE_PLACE, Lists, Measures, Scanned
from .network import Minibatch, Network, prepare
from .roles import AllowedAnswers
from .statistics import CarriedRules, Statistics

_BATCH = 8  # queries that are ranked together: few enough for their signals to stay in the cache


class Hidden(NamedTuple):
    """A kind of fact to leave out of a query's history."""

    entity: int = NOBODY  # or ANYONE_ELSE
    link: int = NOBODY
    other: int = NOBODY
    name: bool = False  # whether to leave out the words of the asked entity's name


class Ranker:
    def __init__(self, history: History, config: Config, rules: Sequence[Rule] = ()) -> None:
        self.history, self.config = history, config
        self.candidates, self.statistics = Candidates(history), Statistics()
        self.networks = [Network(config, member) for member in range(config.networks)]
        self.carried = CarriedRules(rules)
        self.steps = 1  # snapshots learned from; the first has no past to be forecast from
        self._last_read: tuple[object, Measures] | None = None

    def catch_up(self) -> None:
        """Index what was added to the history."""
        self.candidates.catch_up()
        self.carried.catch_up(self.history.relations.names)
        # The spare relation stands for one that was never observed.
        self.statistics.make_room(link_count(len(self.history.relations) + 1), len(self.candidates.vocabulary))

    def rank(
        self, keys: Sequence[Key], hidden: Sequence[Hidden] = (), among: Among | None = None
    ) -> list[Distribution]:
        """Each query's candidates. What their probabilities leave of 1 is for someone else.

        `hidden` is empty, or has an entry for each key. With `among`, the candidates are chosen from those that it
        allows, and the probabilities hold given that the answer is one of them.
        """
        questions = self._questions(keys, hidden)
        with one_blas_thread():
            if among is not None:
                allowed = lru_cache(1)(lambda key: AllowedAnswers(self.history, key, among))  # evidence repeats a key
                return [self._rank_among(questions[[number]], allowed(key)) for number, key in enumerate(keys)]
            batches = list(_batches(questions))
            ranked = spread(lambda numbers: self._rank_batch(questions[numbers]), batches)
        results: dict[int, Distribution] = {}
        for numbers, distributions in zip(batches, ranked, strict=True):
            results.update(zip(numbers, distributions, strict=True))
        return [results[number] for number in range(len(keys))]

    def _questions(self, keys: Sequence[Key], hidden: Sequence[Hidden]) -> Array:
        entities, links, times = np.array([(key.entity, key.link, key.time) for key in keys], np.int64).reshape(-1, 3).T
        questions = self.candidates.questions(entities, links, times, self.history.cadence().usual_gap)
        questions["role_needed"] = self.statistics.closed[links]
        for number, key in enumerate(keys):
            if key.entity == len(self.history.entities):
                questions["words"][number] = self.candidates.known_words(key.name)
        if hidden:
            *kinds, nameless = np.array(hidden).T
            questions["hidden_entity"], questions["hidden_link"], questions["hidden_other"] = kinds
            questions["words"][nameless.astype(bool)] = 0
        return questions

    def _rank_batch(self, questions: Array) -> list[Distribution]:
        scanned = self._gather(questions, self.candidates.lists())
        return self._distributions(scanned, prepare(scanned))

    def _rank_among(self, question: Array, allowed: AllowedAnswers) -> Distribution:
        usual = self._gather(question, self.candidates.lists())
        narrowed = self._gather(question, allowed.narrow(question))
        # With the usual summary, each candidate keeps the weight that it has when anyone may answer.
        minibatch = prepare(narrowed._replace(summary=usual.summary))
        left = allowed.share_left(usual.candidates, narrowed.candidates, self.statistics.newcomers_among_misses())
        minibatch.prior[:, SOMEONE_ELSE_PLACE] += np.log(left)
        return self._distributions(narrowed, minibatch)[0]

    def _gather(self, questions: Array, lists: Lists) -> Scanned:
        effects, statistics = number_effects(questions), self.statistics
        # A log with few relations asks for the same measures again and again, until the next block is learned.
        wanted, last = (effects.tolist(), self.steps, len(statistics.totals), len(statistics.affinity)), self._last_read
        if not last or last[0] != wanted:
            self._last_read = last = wanted, statistics.measures(effects, self.carried.causes)
        return self.candidates.gather(questions, last[1], lists, int(questions["room"][0]) + 1)

    def _distributions(self, scanned: Scanned, minibatch: Minibatch) -> list[Distribution]:
        first, *others = (network.probabilities(minibatch) for network in self.networks)
        probabilities, distributions = sum(others, first) / len(self.networks), []
        for entities, shares in zip(scanned.candidates.tolist(), probabilities.tolist(), strict=True):
            distributions.append(dict(zip(entities, shares, strict=True)))
            del distributions[-1][NOBODY]
        return distributions


def number_effects(questions: Array) -> Array:
    """The links that the questions ask about. Each question is given its row among them."""
    effects = np.array(sorted(set(questions["link"].tolist())))
    questions["effect"] = effects.searchsorted(questions["link"])
    return effects


def _batches(questions: Array) -> Iterator[list[int]]:
    """Numbers of questions with the same room, and with few links, so that a batch needs few effects' rules."""
    by_link, rooms = questions["link"].argsort(kind="stable").tolist(), questions["room"].tolist()
    for room in set(rooms):
        numbers = [number for number in by_link if rooms[number] == room]
        yield from (numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH))
