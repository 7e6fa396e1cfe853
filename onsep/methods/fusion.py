"""HMI as learned fusion: a mixture of the ranker and the model's two branches, weighted by their record."""

import math
from collections import deque
from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from ..data.history import STEP, Chain, History
from ..probability import Distribution, Floats, Parts

_BRANCHES = ("ranker", "short", "long")
_PRIOR = np.array([9.0, 0.5, 0.5])  # pseudo-cases: the model has to earn its weight
_MEMORY = 2000  # cases
_ROUNDS = 200
_TESTED = 0.02  # of a snapshot's facts, when every snapshot is learned from


class Fusion:
    def __init__(self) -> None:
        self.weights: Floats = _PRIOR / _PRIOR.sum()
        self._record: deque[tuple[float, ...]] = deque(maxlen=_MEMORY)

    def after(self, cases: Sequence[tuple[Sequence[Distribution], int]]) -> "Fusion":
        """With the weights refitted, by expectation-maximisation, on each branch's probability of past answers."""
        fusion = deepcopy(self)
        fusion._learn(cases)
        return fusion

    def _learn(self, cases: Sequence[tuple[Sequence[Distribution], int]]) -> None:
        for branches, answer in cases:
            likelihoods = tuple(branch.get(answer, 0.0) for branch in _comparable(branches))
            if len(set(likelihoods)) > 1:  # a case that all score alike says nothing
                self._record.append(likelihoods)
        record = np.array(self._record).reshape(-1, len(_BRANCHES))
        for _ in range(_ROUNDS):
            credit = record * self.weights
            totals = (credit / credit.sum(axis=1, keepdims=True)).sum(axis=0) + _PRIOR
            self.weights = totals / totals.sum()

    def parts(self, branches: Sequence[Distribution]) -> Parts:
        weighted = zip(_BRANCHES, _comparable(branches), self.weights.tolist(), strict=True)
        return {name: {entity: weight * p for entity, p in branch.items()} for name, branch, weight in weighted}


def _comparable(branches: Sequence[Distribution]) -> list[Distribution]:
    """The model only knows its chain, so it divides anew what the ranker gave to the chain's entities."""
    ranked, *read = branches
    masses = [sum(ranked.get(entity, 0.0) for entity in branch) for branch in read]
    return [ranked] + [
        ranked | {entity: mass * p for entity, p in branch.items()} if mass else ranked
        for branch, mass in zip(read, masses, strict=True)
    ]


def is_unsure(ranked: Distribution, closeness: float) -> bool:
    """The runner-up is close to the leader, so a second opinion could change the answer."""
    second, first = sorted([0.0, 0.0, *ranked.values()])[-2:]
    return second >= closeness * first


def sample_facts(history: History, steps: range, size: int | None) -> Chain:
    """Facts to test the branches on: `size` of the latest in `steps`, or else a small share of them all."""
    facts = history.between(min(max(1, steps.start), steps.stop), steps.stop)  # the first snapshot has no past
    if size is None:
        size = math.ceil(_TESTED * len(facts))
    elif size and len(facts) > 10 * size:
        facts = facts[facts[:, STEP].searchsorted(facts[-10 * size, STEP]) :]
    return facts[np.sort(np.random.default_rng(steps.stop).permutation(len(facts))[:size])]
