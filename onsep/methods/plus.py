"""The default method: a learned ranker, which a language model can advise where it is unsure."""

from collections.abc import Sequence
from typing import Any

from ..base.probability import Distribution, Floats, Parts
from ..data.history import Among, History, Key, PairKey
from ..data.links import link_count, relation_of
from ..ranker.config import Config
from ..ranker.explaining import influences, measured_rules
from ..ranker.ranker import Ranker
from ..ranker.training import first_fit, train
from ..results.rules import Influence, Rule, combined
from .adviser import Adviser
from .learned_relations import LearnedRelations
from .protocol import Extras, Method, Setup


class Plus(Extras):
    has_rules = True

    def __init__(self, setup: Setup, config: Config | None = None) -> None:
        self._setup = setup
        self._config = config or Config(seed=setup.settings.ranker_seed, networks=setup.settings.networks)
        self._frozen_from: int | None = None  # the first snapshot that the networks do not learn from
        self._ranker: Ranker | None = None
        self._relations = LearnedRelations(setup.fits)
        self.adviser = Adviser(setup) if setup.model else None
        self.uses = frozenset({"ranker_seed", "networks"})
        if self.adviser:
            self.uses |= self.adviser.uses
            self.model_branches, self.template_names = self.adviser.model_branches, self.adviser.template_names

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

    def freeze(self, history: History) -> None:
        if self._frozen_from is None:
            self._frozen_from = history.steps

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        return self._advised(keys, self.ranker.rank(keys))

    def rank_among(self, method: Method, history: History, keys: Sequence[Key], among: Among) -> list[Parts]:
        return self._advised(keys, self.ranker.rank(keys, among=among), narrowed=True)

    def model_record(self) -> dict[str, Any] | None:
        return self.adviser.record() if self.adviser else None

    def rules(self, history: History, link: int | None = None) -> list[Rule]:
        links = range(link_count(len(history.relations))) if link is None else [link]
        observed = [link for link in links if relation_of(link) < len(history.relations)]
        measured = (rule for link in observed for rule in measured_rules(self.ranker, link))
        return combined(self.adviser.paper.rules(history, link) if self.adviser else (), measured)

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        return influences(self.ranker, key, candidate, among)

    def rank_relations(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        return self._relations.rank(history, keys)

    def _advised(self, keys: Sequence[Key], ranked: Sequence[Distribution], narrowed: bool = False) -> list[Parts]:
        if self.adviser:
            return self.adviser.advise(self.ranker, keys, ranked, narrowed)
        return [{"ranker": distribution} for distribution in ranked]

    def _trained(self, history: History, until: int) -> Ranker:
        # The ranker is put back only when it is whole. After an interruption, it starts from a saved fit again.
        ranker, self._ranker = self._ranker, None
        unfrozen = until if self._frozen_from is None else min(until, self._frozen_from)
        if ranker is None:
            ranker = Ranker(history, self._config, self._setup.rules)
            first_fit(ranker, unfrozen, self._setup.fits, self._setup.on_progress)
        train(ranker, until, self._setup.on_progress, frozen=until > unfrozen)
        self._ranker = ranker
        return ranker
