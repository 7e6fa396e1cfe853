"""The language model's part in `plus`: the paper's two branches, fused with the ranker's forecast."""

from collections.abc import Callable, Sequence

from attrs import evolve

from ..data.history import ENTITY, LINK, OTHER, STEP, Chain, History, Key
from ..paper.mining import candidate_filter, mine_rules
from ..paper.rule_base import RuleBase
from ..probability import Distribution, Parts
from ..ranker.ranker import Ranker
from ..ranker.rules import reliable_causes
from .fusion import Fusion, is_unsure, sample_facts
from .onsep import Onsep
from .protocol import Setup

_PROMPTS_PER_TRIAL = 3  # two chains and a causal selection


class _WithMeasuredCauses(Onsep):
    """The long chain also takes the causes that the ranker found reliable."""

    ranker: Ranker

    def causes(self, history: History, link: int) -> list[str]:
        return super().causes(history, link) + reliable_causes(self.ranker, link)


class Adviser:
    uses = Onsep.uses - {"lambda_"} | {"closeness"}
    model_branches = Onsep.model_branches

    def __init__(self, setup: Setup) -> None:
        self._settings = setup.settings
        # Fusion weighs the branches, so lambda must not turn the long one off.
        self.paper = _WithMeasuredCauses(evolve(setup, settings=evolve(setup.settings, lambda_=1)))
        self.fusion = Fusion()
        self.mine: bool | None = None
        self._steps = 0

    def learn(self, history: History, until: int, trained: Callable[[int], Ranker]) -> None:
        """Try the model on a sample of the new facts. `trained(n)` is the ranker after n snapshots."""
        self.paper.rule_base.respell(history.relations.names)
        if self.mine:
            for step in range(self._steps, until):
                facts = sample_facts(history, range(step, step + 1), None)
                self.fusion, self.paper.rule_base, self._steps = *self._try(trained(step), facts), step + 1
        elif self.mine is None and self._settings.mining_budget and self._steps < until:
            trials = self._settings.mining_budget // _PROMPTS_PER_TRIAL
            facts = sample_facts(history, range(self._steps, until), trials)
            self.fusion, self.paper.rule_base, self._steps = *self._try(trained(until), facts), until
        self._steps = until

    def advise(self, ranker: Ranker, keys: Sequence[Key], ranked: Sequence[Distribution]) -> list[Parts]:
        """In place of HMI: the model's branches join the ranker's, where the ranker is unsure."""
        parts = [{"ranker": distribution} for distribution in ranked]
        unsure = [i for i, distribution in enumerate(ranked) if is_unsure(distribution, self._settings.closeness)]
        for i, branches in zip(unsure, self._read(ranker, [keys[i] for i in unsure]), strict=True):
            parts[i] = self.fusion.parts([ranked[i], *branches])
        return parts

    def _read(self, ranker: Ranker, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution]]:
        self.paper.ranker = ranker
        return self.paper.read_chains(ranker.history, keys)

    def _try(self, ranker: Ranker, facts: Chain) -> tuple[Fusion, RuleBase]:
        """Forecast some known facts, so that fusion learns what each branch is worth. Then mine them."""
        history, paper = ranker.history, self.paper
        asked = facts[:, [ENTITY, LINK, STEP]].tolist()
        keys = [Key(entity, link, int(history.times[step])) for entity, link, step in asked]
        trials = zip(ranker.rank(keys), self._read(ranker, keys), facts[:, OTHER].tolist(), strict=True)
        fusion = self.fusion.after([([ranked, *branches], answer) for ranked, branches, answer in trials])
        cases = [candidate_filter(history, facts[facts[:, STEP] == step]) for step in sorted(set(facts[:, STEP]))]
        return fusion, mine_rules(paper.rule_base, cases, paper.model, paper.templates)
