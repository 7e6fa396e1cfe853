"""Wide candidates for a batch of queries, with everything that the network reads about them."""

import re

import numpy as np

from ..data.history import ENTITY, LINK, History
from ..data.index import Groups, with_room
from ..data.names import Vocabulary, loosely
from . import records, signals
from .records import BAG, NOBODY, ROWS, SLOTS, TOKEN_KINDS, WORDS, Array, Batch, Graph, Index, Measures, Scratch
from .scans import gather

_WORD = re.compile(r"\w+")
_CHUNK = 2**22  # facts indexed at a time, to bound temporary arrays
_NO_ANSWERS = np.zeros(0, np.int32)


class Candidates:
    """Indexes the history by link and by the words of names, and runs the scans over it."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.vocabulary = Vocabulary()
        self.vocabulary.add([""])
        self.words: Array = np.zeros((1, WORDS), dtype=np.int32)
        self._by_link, self._by_word = Groups(), Groups()
        self._entities = self._facts = 0
        self._idle: list[Scratch] = []  # each thread takes its own

    def __getstate__(self) -> dict[str, object]:
        """A copy makes its own scratch, whose arrays must share memory."""
        return vars(self) | {"_idle": []}

    def catch_up(self) -> None:
        names, facts = self.history.entities.names, self.history.facts
        if len(names) > self._entities:
            self.words = with_room(self.words, len(names) + 1)  # the spare row is for an entity never observed
            spelled = [word for name in names[self._entities :] for word in _words(name)]
            self.words[self._entities : len(names)] = self.vocabulary.add(spelled).reshape(-1, WORDS)
            self._entities, self._idle = len(names), []
        for start in range(self._facts, len(facts), _CHUNK):
            new = facts[start : start + _CHUNK]
            self._by_link.extend(new[:, LINK], start + np.arange(len(new)))
            words = self.words.take(new[:, ENTITY], axis=0).ravel()
            used = np.flatnonzero(words)
            self._by_word.extend(words[used], start + used // WORDS)
        self._facts = len(facts)

    def questions(self, entities: Array, links: Array, times: Array, gap: int) -> Array:
        """An array of QUESTION, with no answers and nothing hidden. Ages are counted in `gap`."""
        questions = np.zeros(len(entities), records.QUESTION)
        questions["entity"], questions["link"], questions["time"] = entities, links, times
        questions["words"] = self.words[entities]
        questions["known_facts"] = self.history.starts[self.history.times.searchsorted(times)]
        questions["pace"] = 1 / gap
        questions["hidden_entity"] = NOBODY
        return questions

    def known_words(self, name: str) -> list[int]:
        """The words of a new entity's name that other names have too."""
        ids = [self.vocabulary.ids[word] for word in _words(name) if word in self.vocabulary.ids]
        return ids + [0] * (WORDS - len(ids))

    def gather(self, questions: Array, measures: Measures, answers: Array = _NO_ANSWERS) -> Batch:
        history, batch = self.history, _empty_batch(questions)
        indexes = (Index(groups.values, groups.spans) for groups in (history.by_role, self._by_link, self._by_word))
        graph = Graph._make([history.facts, history.times, *indexes, self.words])
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = self._new_scratch()
        gather(graph, scratch, measures, questions, answers, batch)
        self._idle.append(scratch)
        batch.hits[:, -1] = questions["answers_stop"] - questions["answers_start"] - batch.hits.sum(axis=1)
        return batch

    def _new_scratch(self) -> Scratch:
        sums = np.zeros(SLOTS, signals.GATHERED_RECORD)
        return Scratch(
            slot_of=np.zeros(len(self.words), np.int32),
            entity_of=np.zeros(SLOTS, np.int32),
            sums=sums,
            sum_columns=sums.view(np.float32).reshape(SLOTS, -1),
            pair_events=np.zeros((SLOTS, records.PAIR_TOKENS), records.PAIR_EVENT),
            correct=np.zeros(len(self.words), np.float32),
            profile=np.zeros(len(self.vocabulary), records.WORD_PROFILE),
            touched_words=np.zeros((SLOTS + 1) * WORDS, np.int32),
            used=np.zeros(1, records.USED),
            best=np.zeros(ROWS, np.int32),
            best_score=np.zeros(ROWS, np.float32),
        )


def _empty_batch(questions: Array) -> Batch:
    shape, words = (len(questions), ROWS), questions["words"]
    link_tokens = TOKEN_KINDS * questions["link"][:, None] + records.QUERY_LINK
    word_tokens = np.where(words > 0, TOKEN_KINDS * words + records.QUERY_WORD, 0)
    columns = np.zeros((*shape, signals.COLUMNS), np.float32)
    return Batch(
        candidates=np.full(shape, NOBODY, np.int32),
        signals=columns.view(signals.RECORD).reshape(shape),
        columns=columns,
        bags=np.zeros((*shape, BAG), np.int32),
        weights=np.zeros((*shape, BAG), np.float32),
        hits=np.zeros(shape, np.float32),
        query_bags=np.hstack([link_tokens, word_tokens]).astype(np.int32)[:, None],
    )


def _words(name: str) -> list[str]:
    """The first and last words of a name, padded with empty ones."""
    words = list(dict.fromkeys(_WORD.findall(loosely(name))))
    if len(words) > WORDS:
        return words[: WORDS // 2] + words[-WORDS // 2 :]
    return words + [""] * (WORDS - len(words))
