"""Wide candidates for a batch of queries, with everything that the network reads about them."""

import re
from contextlib import suppress

import numpy as np

from ..base.arrays import NONE, Array, places, unordered_pairs, with_room
from ..data.history import ENTITY, LINK, OTHER, Chain, History, subject_views
from ..data.index import Groups
from ..data.links import SIDES
from ..data.names import Vocabulary, loosely
from . import signals
from .kernels import structures as records
from .kernels.scans import gather
from .kernels.structures import BAG, NOBODY, QUERY_BAG, SLOTS, WORDS, Graph, Index, Lists, Measures, Scanned, Scratch
from .roles import Pools

_WORD = re.compile(r"\w+")
_CHUNK = 2**21  # facts indexed at a time, to bound temporary arrays
_NO_ANSWERS, _EVERYONE = np.zeros(0, np.int32), np.zeros(0, np.bool_)


class Candidates:
    """Indexes the history by link and by the words of names, and runs the scans over it."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.vocabulary = Vocabulary()
        self.vocabulary.add([""])
        self.words: Array = np.zeros((1, WORDS), dtype=np.int32)
        self.pools = Pools()
        self._by_link, self._by_word = Groups(), Groups()
        self._pairs: Array = np.zeros(0, np.int64)  # the sorted codes of those that have met
        self._is_new_pair: Array = np.zeros(0, np.bool_)  # by fact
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
            self._entities = len(names)
        for start in range(self._facts, len(facts), _CHUNK):
            self._index(start, min(start + _CHUNK, len(facts)))
        self._facts = len(facts)

    def _index(self, start: int, stop: int) -> None:
        facts, rows = self.history.facts[start:stop], np.arange(start, stop, dtype=np.int32)
        self._by_link.extend(facts[:, LINK], rows)
        words = self.words.take(facts[:, ENTITY], axis=0).ravel()
        used = words.nonzero()[0]
        self._by_word.extend(words[used], start + used // WORDS)
        self._is_new_pair = with_room(self._is_new_pair, stop)
        self._is_new_pair[start:stop] = self._meet(subject_views(facts)).repeat(len(SIDES))
        self.pools.extend(self.history, start, stop)

    def _meet(self, events: Chain) -> Array:
        """Note each event's pair, and return whether the event is the pair's first."""
        codes = unordered_pairs(events[:, ENTITY], events[:, OTHER], 2**32)  # they must hold as entities are added
        pairs, firsts = np.unique(codes, return_index=True)
        is_first, is_new = np.zeros(len(events), np.bool_), places(self._pairs, pairs) == NONE
        if is_new.any():
            self._pairs = np.insert(self._pairs, self._pairs.searchsorted(pairs[is_new]), pairs[is_new])
            is_first[firsts[is_new]] = True
        return is_first

    def questions(self, entities: Array, links: Array, times: Array, gap: int) -> Array:
        """An array of QUESTION, with no answers and nothing hidden. Ages are counted in `gap`."""
        questions = np.zeros(len(entities), records.QUESTION)
        questions["entity"], questions["link"], questions["time"] = entities, links, times
        questions["words"] = self.words[entities]
        questions["known_facts"] = self.history.starts[self.history.times.searchsorted(times)]
        questions["pace"] = 1 / gap
        questions["hidden_entity"] = NOBODY
        self.pools.invite(questions)
        return questions

    def known_words(self, name: str) -> list[int]:
        """The words of a new entity's name that other names have too."""
        ids = [self.vocabulary.ids[word] for word in _words(name) if word in self.vocabulary.ids]
        return ids + [0] * (WORDS - len(ids))

    def lists(self, answers: Array = _NO_ANSWERS) -> Lists:
        """Those of questions that anyone may answer."""
        return Lists(answers, self.pools.entities.ravel(), _EVERYONE)

    def gather(self, questions: Array, measures: Measures, lists: Lists, rows: int) -> Scanned:
        """A question with more candidates than `rows` can hold gets a sample of them."""
        history, scanned = self.history, _nothing_scanned(len(questions), rows)
        by_role, by_link, by_word = (
            Index(groups.values, groups.spans) for groups in (history.by_role, self._by_link, self._by_word)
        )
        graph = Graph(history.facts, history.times, by_role, by_link, by_word, self.words, self._is_new_pair)
        scratch = self._take_scratch()
        gather(graph, scratch, measures, questions, lists, scanned)
        self._idle.append(scratch)
        return scanned

    def _take_scratch(self) -> Scratch:
        with suppress(IndexError):
            scratch = self._idle.pop()
            if len(scratch.slot_of) == len(self.words):
                return scratch
        sums, pairs = np.zeros(SLOTS, signals.GATHERED_RECORD), np.zeros(SLOTS, signals.PAIR_RECORD)
        return Scratch(
            slot_of=np.zeros(len(self.words), np.int32),
            entity_of=np.zeros(SLOTS, np.int32),
            sums=sums,
            sum_columns=sums.view(np.float32).reshape(SLOTS, -1),
            pairs=pairs,
            pair_columns=pairs.view(np.float32).reshape(SLOTS, -1),
            pair_events=np.zeros((SLOTS, records.PAIR_TOKENS), records.PAIR_EVENT),
            correct=np.zeros(len(self.words), np.float32),
            profile=np.zeros(self.words.size + 1, records.WORD_PROFILE),  # as many words as those names can have
            touched_words=np.zeros(SLOTS * WORDS, np.int32),
            used=np.zeros(1, records.USED),
            entries=np.zeros(SLOTS * WORDS, np.int64),
            chances=np.zeros(records.WIDE_ROWS),
        )


def _nothing_scanned(queries: int, rows: int) -> Scanned:
    columns = np.zeros((queries, rows, signals.SIGNAL_COLUMNS), np.float32)
    return Scanned(
        candidates=np.full((queries, rows), NOBODY, np.int32),
        signals=columns.view(signals.RECORD).reshape(queries, rows),
        columns=columns,
        summary=np.zeros((queries, 2, signals.SUMMED_COLUMNS), np.float32),
        bags=np.zeros((queries, rows, BAG), np.int32),
        weights=np.zeros((queries, rows, BAG), np.float32),
        query_bags=np.zeros((queries, 1, QUERY_BAG), np.int32),
        query_weights=np.zeros((queries, 1, QUERY_BAG), np.float32),
        hits=np.zeros((queries, rows), np.float32),
        chances=np.ones((queries, rows), np.float32),
    )


def _words(name: str) -> list[str]:
    """The first and last words of a name, padded with empty ones."""
    words = list(dict.fromkeys(_WORD.findall(loosely(name))))
    if len(words) > WORDS:
        return words[: WORDS // 2] + words[-WORDS // 2 :]
    return words + [""] * (WORDS - len(words))
