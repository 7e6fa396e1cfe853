"""Baselines that only count."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..base.probability import Distribution, Floats, Parts
from ..data.history import LINK, OTHER, Among, Chain, History, Key, PairKey
from ..paper.chains import frequency, in_chains, recency
from ..paper.dhag import short_term
from ..results.rules import Influence, reached
from .protocol import Extras, Setup
from .relations import common_relations

_BEST_SELLERS = 256  # the rest are "someone else"


class _ChainCounter(Extras, ABC):
    """Counts in the short-term chain, which is what the language model of `icl` reads."""

    uses = frozenset({"history_length"})

    def __init__(self, setup: Setup) -> None:
        self._length = setup.settings.history_length

    def learn(self, history: History, until: int) -> None:
        """The history is all that it needs."""

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        return [{"short": self._count(short_term(history, key, self._length), history, key)} for key in keys]

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        return in_chains([short_term(history, key, self._length)], candidate)

    @abstractmethod
    def _count(self, chain: Chain, history: History, key: Key) -> Distribution: ...


class Frequency(_ChainCounter):
    def _count(self, chain: Chain, history: History, key: Key) -> Distribution:
        return frequency(chain)


class Recency(_ChainCounter):
    def _count(self, chain: Chain, history: History, key: Key) -> Distribution:
        return recency(chain, history, key)


class Popularity(Extras):
    """The link's commonest answers, whoever asks: a best-seller list."""

    uses: frozenset[str] = frozenset()

    def __init__(self) -> None:
        self._answers: defaultdict[int, Counter[int]] = defaultdict(Counter)  # by link
        self._steps: int | None = 0

    def learn(self, history: History, until: int) -> None:
        start, self._steps = self._steps, None  # counts that were interrupted are made again
        if start is None:
            self._answers.clear()
        facts = history.between(start or 0, until)
        pairs, counts = np.unique(facts[:, LINK].astype(np.int64) << 32 | facts[:, OTHER], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            link, other = divmod(pair, 2**32)
            self._answers[link][other] += count
        self._steps = until

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        lists = {link: self._best_sellers(link) for link in {key.link for key in keys}}
        return [{"popularity": lists[key.link]} for key in keys]

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        return [Influence(reached(history, key, candidate), reason="popular")]

    def rank_relations(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        by_time = {time: common_relations(history, time) for time in {key.time for key in keys}}
        return [by_time[key.time] for key in keys]

    def _best_sellers(self, link: int) -> Distribution:
        answers = self._answers.get(link, Counter())
        # Of equals, the lower id stays, whichever was counted first.
        leaders, total = sorted(sorted(answers), key=answers.__getitem__, reverse=True), answers.total()
        return {other: answers[other] / total for other in leaders[:_BEST_SELLERS]}
