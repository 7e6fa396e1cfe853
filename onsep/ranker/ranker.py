"""The learned ranker: its parts, and how they answer a query. `training.py` teaches it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.history import History, Key
from ..data.links import link_count
from ..probability import Distribution
from ..rules import Rule
from ..threads import one_blas_thread
from .candidates import Candidates
from .carried import CarriedRules
from .config import Config
from .lessons import Lesson, prepare
from .network import Network
from .records import NOBODY, Array, Batch, Measures
from .signals import columns_of
from .statistics import Statistics

BATCH = 64  # queries


class Hidden(NamedTuple):
    """A kind of fact to leave out of a query's history."""

    entity: int = NOBODY
    link: int = NOBODY
    other: int = NOBODY


class Ranker:
    def __init__(self, history: History, config: Config, rules: Sequence[Rule] = ()) -> None:
        self.history, self.config = history, config
        self.candidates, self.statistics, self.network = Candidates(history), Statistics(), Network(config)
        self.carried = CarriedRules(rules)
        self.steps = 1  # snapshots learned from; the first has no past to be forecast from
        self._left_out = columns_of(config.without)

    def catch_up(self) -> None:
        """Index what was added to the history."""
        self.candidates.catch_up()
        self.carried.catch_up(self.history.relations.names)
        # The spare relation stands for one that was never observed.
        self.statistics.make_room(link_count(len(self.history.relations) + 1), len(self.candidates.vocabulary))

    def rank(self, keys: Sequence[Key], hidden: Sequence[Hidden] = ()) -> list[Distribution]:
        """Each query's candidates. What their probabilities leave of 1 is for someone else."""
        questions = self._questions(keys, hidden)
        by_link = np.argsort(questions["link"], kind="stable")  # so that a batch needs few effects' rules
        results: list[Distribution] = [{} for _ in keys]
        with one_blas_thread():
            for start in range(0, len(keys), BATCH):
                rows = by_link[start : start + BATCH]
                asked = questions[rows]
                batch = self.candidates.gather(asked, self.measures(asked, self.statistics)[1])
                probabilities = self.network.probabilities(self.lesson(batch))
                for row, entities, row_probabilities in zip(rows, batch.candidates, probabilities, strict=True):
                    found = entities[entities != NOBODY].tolist()
                    results[row] = dict(zip(found, row_probabilities.tolist(), strict=False))
        return results

    def measures(self, questions: Array, statistics: Statistics) -> tuple[Array, Measures]:
        """The questions' effects and their measures. Each question is given its row among them."""
        effects, questions["effect"] = np.unique(questions["link"], return_inverse=True)
        return effects, statistics.measures(effects, self.carried.causes)

    def lesson(self, batch: Batch) -> Lesson:
        return prepare(batch, self._left_out)

    def _questions(self, keys: Sequence[Key], hidden: Sequence[Hidden]) -> Array:
        entities, links, times = np.array([(key.entity, key.link, key.time) for key in keys], np.int64).reshape(-1, 3).T
        questions = self.candidates.questions(entities, links, times, self.history.gap())
        for new in np.flatnonzero(entities == len(self.history.entities)).tolist():
            questions["words"][new] = self.candidates.known_words(keys[new].name)
        if hidden:
            questions["hidden_entity"], questions["hidden_link"], questions["hidden_other"] = np.array(hidden).T
        return questions
