"""The default method: a learned ranker, which a language model can advise where it is unsure."""

from collections.abc import Sequence
from typing import Any

from ..data.history import History, Key, PairKey
from ..data.links import link_count, relation_of
from ..probability import Floats, Parts
from ..ranker.config import Config
from ..ranker.evidence import influences
from ..ranker.ranker import Ranker
from ..ranker.rules import followed_counts, measured_rules
from ..ranker.saved import dump, kind_of, restore
from ..ranker.training import train
from ..rules import Influence, Rule, combined
from .adviser import Adviser
from .protocol import Extras, Setup
from .relations import rank_relations


class Plus(Extras):
    has_rules = True

    def __init__(self, setup: Setup, config: Config | None = None) -> None:
        self._setup, self._config = setup, config or Config(seed=setup.settings.ranker_seed)
        self._ranker: Ranker | None = None
        self.adviser = Adviser(setup) if setup.model else None
        self.uses = frozenset({"ranker_seed"})
        if self.adviser:
            self.uses |= self.adviser.uses
            self.model_branches = self.adviser.model_branches

    @property
    def ranker(self) -> Ranker:
        assert self._ranker, "learn comes first"
        return self._ranker

    def plan_mining(self, mine: bool | None) -> None:
        if self.adviser:
            self.adviser.mine = mine

    def learn(self, history: History, until: int) -> None:
        if self.adviser:
            self.adviser.learn(history, until, lambda steps: self._trained(history, steps))
        self._trained(history, until)

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        ranked = self.ranker.rank(keys)
        if self.adviser:
            return self.adviser.advise(self.ranker, keys, ranked)
        return [{"ranker": distribution} for distribution in ranked]

    def model_record(self) -> dict[str, Any] | None:
        return self.adviser.record() if self.adviser else None

    def rules(self, history: History, link: int | None = None) -> list[Rule]:
        links = range(link_count(len(history.relations))) if link is None else [link]
        observed = [link for link in links if relation_of(link) < len(history.relations)]
        measured = (rule for link in observed for rule in measured_rules(self.ranker, link))
        return combined(self.adviser.paper.rules(history, link) if self.adviser else (), measured)

    def influences(self, history: History, key: Key, candidate: int) -> list[Influence]:
        return influences(self.ranker, key, candidate)

    def rank_relations(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        return rank_relations(history, keys, followed_counts(self.ranker)) if keys else []

    def _trained(self, history: History, until: int) -> Ranker:
        # The ranker is put back only when it is whole. After an interruption, it starts from a saved fit again.
        ranker, self._ranker = self._ranker, None
        if ranker:
            train(ranker, until, self._setup.on_progress)
        self._ranker = ranker or self._first_fit(history, until)
        return self._ranker

    def _first_fit(self, history: History, until: int) -> Ranker:
        ranker, fits = Ranker(history, self._config, self._setup.rules), self._setup.fits
        if state := fits.find(kind_of(ranker), history, until):
            restore(ranker, state)
        saved_steps = ranker.steps
        train(ranker, until, self._setup.on_progress)
        if ranker.steps > saved_steps:
            fits.keep(kind_of(ranker), history, ranker.steps, dump(ranker))
        return ranker
