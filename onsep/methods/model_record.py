"""What a language model has added to `plus` on this log: the figures, the verdict, and what follows from it."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import frozen

from ..base.probability import added
from .fusion import Case, Fusion

Verdict = Literal["helped", "hurt", "too early", "no difference"]
_LATEST_TRIALS = 500  # trials
_MIN_TRIALS = 30  # for a verdict
_STANDARD_ERRORS = 1.96  # a 95% interval
_CREDIT = 1.0  # in log likelihood: the benefit of the doubt that a model starts with
_VERDICTS: dict[Verdict, str] = {
    "helped": "The model has helped on this log",
    "hurt": "The model has hurt on this log",
    "too early": "It is too early to tell whether the model helps on this log",
    "no difference": "The model has made no clear difference on this log",
}


class Gain(NamedTuple):
    """What the model added to one forecast, by weights that had not seen its answer."""

    log_likelihood: float
    reciprocal_rank: float


def gain(fusion: Fusion, case: Case) -> Gain:
    alone, fused = case.ranked, added(fusion.parts(case.ranked, case.opinions))
    if not alone.get(case.answer) or not fused[case.answer]:
        return Gain(0, 0)
    before, after = (sum(p >= each[case.answer] for p in each.values()) for each in (alone, fused))
    return Gain(math.log(fused[case.answer] / alone[case.answer]), 1 / after - 1 / before)


@frozen
class ModelRecord:
    """The gains in the latest trials. They are judged by log likelihood, which is far less noisy than rank."""

    gains: tuple[Gain, ...] = ()

    def after(self, gains: Sequence[Gain]) -> ModelRecord:
        return ModelRecord((*self.gains, *gains)[-_LATEST_TRIALS:])

    @property
    def mean(self) -> Gain:
        return Gain(*np.mean(self.gains, axis=0).tolist()) if self.gains else Gain(0.0, 0.0)

    @property
    def verdict(self) -> Verdict:
        trials, mean = len(self.gains), self.mean.log_likelihood
        if trials < _MIN_TRIALS:
            return "too early"
        standard_error = np.std([each.log_likelihood for each in self.gains], ddof=1) / math.sqrt(trials)
        if abs(mean) > _STANDARD_ERRORS * standard_error:
            return "helped" if mean > 0 else "hurt"
        return "too early" if trials < _LATEST_TRIALS else "no difference"

    @property
    def pays(self) -> bool:
        """Whether the model is worth consulting."""
        return self.verdict != "hurt" and _CREDIT + len(self.gains) * self.mean.log_likelihood > 0

    def to_dict(self, always_asked: bool) -> dict[str, Any]:
        return {
            "trials": len(self.gains),
            "log_likelihood_gain": self.mean.log_likelihood,
            "mrr_gain": self.mean.reciprocal_rank,
            "pays": self.pays,
            "verdict": self.verdict,
            "summary": f"{_VERDICTS[self.verdict]}. {self._evidence()} {self._action(always_asked)}",
        }

    def _evidence(self) -> str:
        change = math.expm1(self.mean.log_likelihood)
        size = f"{abs(change):.1%}" if abs(change) >= 0.001 else "under 0.1%"
        trials = "1 trial" if len(self.gains) == 1 else f"{len(self.gains):,} trials"
        doubt = "" if self.verdict in ("helped", "hurt") else ", which could be chance"
        return (
            f"In {trials} on past events, it {'raised' if change > 0 else 'lowered'} the "
            f"probability of the right answer by {size} on average{doubt}."
        )

    def _action(self, always_asked: bool) -> str:
        if always_asked:
            return "onsep asks it about every query, whatever its record, because --closeness is 0."
        if not self.pays:
            return "While it is behind, onsep forecasts without it, and only tests it on new events."
        return "onsep keeps asking it about close calls, and will stop if it starts to hurt."
