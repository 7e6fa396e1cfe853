"""HMI as learned fusion: the ranker's forecast and the model's opinions, weighted by their record."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import Array
from ..base.probability import Distribution, Floats, Parts, softmax

_LATEST_CASES = 2000
_MAX_ROUNDS, _SETTLED = 30, 1e-4  # of Newton's method, and the fall in the loss at which it stops


class Case(NamedTuple):
    """A forecast that was made before its answer was learned."""

    ranked: Distribution
    opinions: Sequence[Distribution]
    answer: int


class Fusion(Protocol):
    @property
    def weights(self) -> Floats: ...

    def after(self, cases: Sequence[Case]) -> Self:
        """With its weights fitted to these cases too."""

    def parts(self, ranked: Distribution, opinions: Sequence[Distribution]) -> Parts: ...


@frozen(eq=False)
class Mixture:
    """For the paper's two branches, fitted by expectation-maximisation."""

    BRANCHES = ("ranker", "short", "long")
    _PRIOR = np.array([9.0, 0.5, 0.5])  # pseudo-cases: the model has to earn its weight
    _ROUNDS = 200

    weights: Floats = _PRIOR / _PRIOR.sum()
    _record: tuple[tuple[float, ...], ...] = ()  # each branch's probability of each answer

    def after(self, cases: Sequence[Case]) -> Self:
        new = (tuple(branch.get(case.answer, 0.0) for branch in _comparable(*case[:2])) for case in cases)
        # A case that all score alike says nothing.
        record = (*self._record, *(likelihoods for likelihoods in new if len(set(likelihoods)) > 1))[-_LATEST_CASES:]
        likelihoods, weights = np.array(record).reshape(-1, len(self.BRANCHES)), self.weights
        for _ in range(self._ROUNDS):
            credit = likelihoods * weights
            totals = (credit / credit.sum(axis=1, keepdims=True)).sum(axis=0) + self._PRIOR
            weights = totals / totals.sum()
        return evolve(self, weights=weights, record=record)

    def parts(self, ranked: Distribution, opinions: Sequence[Distribution]) -> Parts:
        weighted = zip(self.BRANCHES, _comparable(ranked, opinions), self.weights.tolist(), strict=True)
        return {name: {entity: weight * p for entity, p in branch.items()} for name, branch, weight in weighted}


def _comparable(ranked: Distribution, opinions: Sequence[Distribution]) -> list[Distribution]:
    """The model only knows its chain, so it redistributes what the ranker gave to the chain's entities."""
    masses = [sum(ranked.get(entity, 0.0) for entity in branch) for branch in opinions]
    return [ranked] + [
        ranked | {entity: mass * p for entity, p in branch.items()} if mass else ranked
        for branch, mass in zip(opinions, masses, strict=True)
    ]


@frozen(eq=False)
class LogLinear:
    """For opinions from names: each is raised to its weight, and multiplies the ranker's leaders."""

    # The weights that suited short stretches of two logs' training splits, and how far a log may be from them.
    _GUESS, _SPREAD = np.array([0.04, 0.3]), np.array([0.04, 0.25])
    _MIN_OPINION = 1e-12

    weights: Floats = _GUESS
    _record: tuple[tuple[Floats, int], ...] = ()  # each case's `_logs`, and the place of its answer

    def after(self, cases: Sequence[Case]) -> Self:
        """An answer that is no leader says nothing about the weights."""
        new = [
            (self._logs(ranked, opinions), list(opinions[0]).index(answer))
            for ranked, opinions, answer in cases
            if answer in opinions[0]
        ]
        if not new:
            return self
        record = (*self._record, *new)[-_LATEST_CASES:]
        logs = np.zeros((len(record), 1 + len(self._GUESS), max(table.shape[1] for table, _ in record)))
        logs[:, 0] = -np.inf  # for the places that a case with fewer leaders leaves
        for padded, (table, _) in zip(logs, record, strict=True):
            padded[:, : table.shape[1]] = table
        answers = np.array([answer for _, answer in record])
        weights = fit_log_linear(logs[:, 1:], answers, self._GUESS, self._SPREAD, offsets=logs[:, 0])
        return evolve(self, weights=weights, record=record)

    def parts(self, ranked: Distribution, opinions: Sequence[Distribution]) -> Parts:
        """The leaders redistribute their mass. What one gains is the names' part."""
        if not (leaders := list(opinions[0])):
            return {"ranker": ranked}
        logs, mass = self._logs(ranked, opinions), sum(ranked[entity] for entity in leaders)
        fused = dict(zip(leaders, (mass * softmax(logs[0] + self.weights @ logs[1:])).tolist(), strict=True))
        kept = {entity: min(p, ranked[entity]) for entity, p in fused.items()}
        return {"ranker": ranked | kept, "names": {entity: p - kept[entity] for entity, p in fused.items()}}

    def _logs(self, ranked: Distribution, opinions: Sequence[Distribution]) -> Floats:
        """(1 + opinions, leaders)."""
        table = [[each[entity] for entity in opinions[0]] for each in (ranked, *opinions)]
        return np.log(np.maximum(table, self._MIN_OPINION))


def fit_log_linear(
    features: Floats, answers: Array, guess: Floats, spread: Floats, offsets: Floats | float = 0
) -> Floats:
    """The weights of softmax(offsets + weights @ features), drawn toward a guess, by Newton's method.

    `features` is (cases, features, options), and `answers` gives each case's option.
    """
    cases = np.arange(len(answers))

    def judged(weights: Floats) -> tuple[float, Floats]:
        """The loss, and each option's chance."""
        logits = offsets + weights @ features
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(logits)
        totals = chances.sum(axis=1)
        loss = (np.log(totals) - logits[cases, answers]).sum() + (((weights - guess) / spread) ** 2).sum() / 2
        return float(loss), chances / totals[:, None]

    weights, of_answers = guess, features[cases, :, answers].sum(axis=0, dtype=np.float64)
    loss, chances = judged(weights)
    for _ in range(_MAX_ROUNDS):
        weighted = features * chances[:, None]
        means = weighted.sum(axis=2)
        gradient = means.sum(axis=0) - of_answers + (weights - guess) / spread**2
        curvature = (weighted @ features.mT).sum(axis=0) - means.T @ means + np.diag(spread**-2)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < _SETTLED:
            break
        while (trial := judged(weights - step))[0] > loss:  # a whole step can overshoot
            step /= 2
        weights, (loss, chances) = weights - step, trial
    return weights
