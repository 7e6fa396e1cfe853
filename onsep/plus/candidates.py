"""Wide candidates for a batch of queries, with everything that the network reads about them."""

import re
import threading
from typing import NamedTuple

import numpy as np

from ..data.history import ENTITY, LINK, History
from ..data.index import Groups, with_room
from ..data.names import Vocabulary, loosely
from . import signals as S
from .compiled import TOUCHED, Array, Graph, Measures, Scratch
from .scans import gather

_WORD = re.compile(r"\w+")
_CHUNK = 2**22  # facts indexed at a time, to bound temporary arrays


class Batch(NamedTuple):
    """Arrays by query, then by candidate. The last candidate is "someone else", and -1 pads."""

    candidates: Array
    signals: Array
    bags: Array
    weights: Array
    hits: Array
    query_bags: Array


class Candidates:
    """Indexes the history by link and by the words of names, and runs the scans over it."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.vocabulary = Vocabulary()
        self.vocabulary.add([""])
        self.words: Array = np.zeros((1, S.WORDS), dtype=np.int32)
        self.by_link, self._by_word = Groups(), Groups()
        self._entities = self._facts = 0
        self._lock = threading.Lock()  # for the scratch arrays
        self._scratch = self._new_scratch()

    def catch_up(self) -> None:
        names, facts = self.history.entities.names, self.history.facts
        if len(names) > self._entities:
            self.words = with_room(self.words, len(names) + 1)  # the spare row is for a new entity's name
            spelled = [word for name in names[self._entities :] for word in _words(name)]
            self.words[self._entities : len(names)] = self.vocabulary.add(spelled).reshape(-1, S.WORDS)
            self._entities, self._scratch = len(names), self._new_scratch()
        for start in range(self._facts, len(facts), _CHUNK):
            new = facts[start : start + _CHUNK]
            self.by_link.extend(new[:, LINK], start + np.arange(len(new)))
            words = self.words.take(new[:, ENTITY], axis=0).ravel()
            used = np.flatnonzero(words)
            self._by_word.extend(words[used], start + used // S.WORDS)
        self._facts = len(facts)

    def gather(self, questions: Array, gap: int, measures: Measures, answers: Array, name: str = "") -> Batch:
        """`questions` has the columns that `scans.gather` reads. `name` is that of an entity never observed."""
        history, n = self.history, len(questions)
        out = (
            np.full((n, S.ROWS), -1, dtype=np.int32),
            np.zeros((n, S.ROWS, S.COLUMNS), dtype=np.float32),
            np.zeros((n, S.ROWS, S.BAG), dtype=np.int32),
            np.zeros((n, S.ROWS, S.BAG), dtype=np.float32),
            np.zeros((n, S.ROWS), dtype=np.float32),
        )
        groups = [array for g in (history.by_entity, self.by_link, self._by_word) for array in (g.values, g.spans)]
        graph = Graph._make([history.facts, history.times, *groups, self.words])
        with self._lock:
            ids = [self.vocabulary.ids[word] for word in _words(name) if word in self.vocabulary.ids]
            self.words[self._entities] = ids + [0] * (S.WORDS - len(ids))
            gather(graph, self._scratch, measures, questions, 1 / gap, answers, out)
            words = self.words[questions[:, 0]]
        out[-1][:, -1] = questions[:, 6] - questions[:, 5] - out[-1].sum(axis=1)
        links = S.TOKEN_KINDS * questions[:, 1:2] + S.QUERY_LINK
        query_bags = np.hstack([links, (S.TOKEN_KINDS * words + S.QUERY_WORD) * (words > 0)]).astype(np.int32)
        return Batch(*out, query_bags[:, None])

    def _new_scratch(self) -> Scratch:
        return Scratch(
            slot_of=np.zeros(len(self.words), dtype=np.int32),
            entity_of=np.zeros(S.SLOTS, dtype=np.int32),
            sums=np.zeros((S.SLOTS, S.GATHERED), dtype=np.float32),
            latest=np.zeros((S.SLOTS, S.PAIR_TOKENS, 2), dtype=np.int32),
            correct=np.zeros(len(self.words), dtype=np.float32),
            profile=np.zeros((len(self.vocabulary), TOUCHED + 1), dtype=np.float32),
            touched=np.zeros((S.SLOTS + 1) * S.WORDS, dtype=np.int32),
            used=np.zeros(2, dtype=np.int64),
            best=np.zeros(S.ROWS, dtype=np.int32),
            best_score=np.zeros(S.ROWS, dtype=np.float32),
        )


def _words(name: str) -> list[str]:
    """The first and last words of a name, padded with empty ones."""
    words = list(dict.fromkeys(_WORD.findall(loosely(name))))
    if len(words) > S.WORDS:
        return words[: S.WORDS // 2] + words[-S.WORDS // 2 :]
    return words + [""] * (S.WORDS - len(words))
