"""The language model's part in `plus`: it is tried on past facts, and consulted while its record pays."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from ..base.probability import Distribution, Parts
from ..data.history import ENTITY, LINK, OTHER, STEP, Chain, History, Key
from ..paper.mining import candidate_filter
from ..paper.templates import NameTemplates
from ..ranker.explaining import reliable_causes
from ..ranker.ranker import Ranker
from ..settings import MINING
from .fusion import Case, Fusion, LogLinear, Mixture
from .model_record import ModelRecord, gain
from .name_reader import NameReader
from .onsep import Onsep
from .protocol import Setup

_PROMPTS_PER_TRIAL = 3  # two chains and a causal selection
_TESTED = 0.02  # of a snapshot's facts, when every snapshot is learned from
_DRAWN_FROM = 10  # times as many of the latest facts as there are trials


class _WithMeasuredCauses(Onsep):
    """The long chain also takes the causes that the ranker found reliable."""

    ranker: Ranker

    def causes(self, history: History, link: int) -> list[str]:
        return super().causes(history, link) + reliable_causes(self.ranker, link)


class _Learned(NamedTuple):
    fusion: Fusion
    record: ModelRecord


class Adviser:
    def __init__(self, setup: Setup) -> None:
        self._settings = setup.settings
        # Fusion weighs the branches, so lambda must not turn the long one off.
        self.paper = _WithMeasuredCauses(evolve(setup, settings=evolve(setup.settings, lambda_=1)))
        named = setup.settings.prompt == "names"
        self._names = NameReader(self.paper.model, NameTemplates(setup.templates)) if named else None
        self.learned = _Learned(LogLinear() if named else Mixture(), ModelRecord())
        self.model_branches = frozenset({"names"}) if named else Onsep.model_branches
        self.template_names = NameTemplates.names if named else self.paper.template_names
        of_chains = () if named else ("history_length", "conf_min", *MINING)
        self.uses = frozenset({"prompt", "closeness", "mining_budget", *of_chains})
        self.mine: bool | None = None
        self._steps = 0

    def record(self) -> dict[str, Any]:
        fusion, record = self.learned
        return record.to_dict(always_asked=not self._settings.closeness) | {"weights": fusion.weights.tolist()}

    def learn(self, history: History, until: int, trained: Callable[[int], Ranker]) -> None:
        """Try the model on a sample of the new facts. `trained(n)` is the ranker after n snapshots."""
        self.paper.mined.respell(history.relations.names)
        spans = (
            [range(step, step + 1) for step in range(self._steps, until)] if self.mine else [range(self._steps, until)]
        )
        trials = None if self.mine else self._settings.mining_budget // _PROMPTS_PER_TRIAL
        for steps in spans if self.mine is not False else ():
            if len(facts := _sample(history, steps, trials)):
                learned = self._try(trained(int(facts[0, STEP])), facts)  # the ranker has learned from none of them
                snapshots = () if self._names else (facts[facts[:, STEP] == step] for step in np.unique(facts[:, STEP]))
                waiting = self.paper.waiting + [candidate_filter(history, snapshot) for snapshot in snapshots]
                self.learned, self.paper.waiting, self._steps = learned, waiting, steps.stop
        self._steps = until

    def advise(
        self, ranker: Ranker, keys: Sequence[Key], ranked: Sequence[Distribution], narrowed: bool = False
    ) -> list[Parts]:
        """In place of HMI: the model's opinions join the ranker's, where the ranker is unsure.

        If the question is `narrowed`, the model may add no candidate of its own.
        """
        parts, closeness = [{"ranker": distribution} for distribution in ranked], self._settings.closeness
        if closeness and not self.learned.record.pays:
            return parts
        asked = [i for i, each in enumerate(ranked) if _is_unsure(each, closeness)]
        read = self._read(ranker, [keys[i] for i in asked], [ranked[i] for i in asked])
        for i, opinions in zip(asked, read, strict=True):
            if opinions is None:
                continue
            heard = [_within(opinion, ranked[i]) for opinion in opinions] if narrowed else opinions
            parts[i] = self.learned.fusion.parts(ranked[i], heard)
        return parts

    def _read(
        self, ranker: Ranker, keys: Sequence[Key], ranked: Sequence[Distribution]
    ) -> Sequence[Sequence[Distribution] | None]:
        if self._names:
            return self._names.read(ranker.history, keys, ranked)
        self.paper.ranker = ranker
        return self.paper.read_chains(ranker.history, keys)

    def _try(self, ranker: Ranker, facts: Chain) -> _Learned:
        """Forecast some known facts, to learn what the model is worth."""
        history, (fusion, record) = ranker.history, self.learned
        keys = [
            Key(entity, link, int(history.times[step]), history.entities.names[entity])
            for entity, link, step in facts[:, [ENTITY, LINK, STEP]].tolist()
        ]
        ranked = ranker.rank(keys)
        tried = zip(ranked, self._read(ranker, keys, ranked), facts[:, OTHER].tolist(), strict=True)
        cases = [Case(alone, opinions, answer) for alone, opinions, answer in tried if opinions is not None]
        return _Learned(fusion.after(cases), record.after([gain(fusion, case) for case in cases]))


def _within(opinion: Distribution, ranked: Distribution) -> Distribution:
    total = sum(p for entity, p in opinion.items() if entity in ranked) or 1
    return {entity: p / total for entity, p in opinion.items() if entity in ranked}


def _is_unsure(ranked: Distribution, closeness: float) -> bool:
    """The runner-up is close to the leader, so a second opinion could change the answer."""
    second, first = sorted([0.0, 0.0, *ranked.values()])[-2:]
    return second >= closeness * first


def _sample(history: History, steps: range, size: int | None) -> Chain:
    """Facts to try the model on: `size` of the latest in `steps`, or else a small share of them all."""
    facts = history.between(min(max(1, steps.start), steps.stop), steps.stop)  # the first snapshot has no past
    if size is None:
        size = math.ceil(_TESTED * len(facts))
    elif size and len(facts) > _DRAWN_FROM * size:
        facts = facts[facts[:, STEP].searchsorted(facts[-_DRAWN_FROM * size, STEP]) :]
    return facts[np.sort(np.random.default_rng(steps.stop).permutation(len(facts))[:size])]
