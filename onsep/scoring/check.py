"""A short trial of a backend, on prompts whose answer any working model can see."""

import math
import time
from collections.abc import Sequence

from attrs import evolve, frozen

from ..errors import BackendError
from .scorer import LogitScorer, Request, Scores

LABELS = tuple(map(str, range(14)))
_ALL_UNSEEN = 0.99


def pattern(answer: str, repeats: int = 8) -> Request:
    """A chain in the paper's format in which relation 7 always goes to `answer`."""
    lines = [f"{t}:[3,7,{answer}.25]\n{t}:[3,4,{LABELS[t % 5 + 2]}.{t % 5 + 30}]\n" for t in range(repeats)]
    return Request("".join(lines) + f"{repeats}:[3,7,", LABELS)


def scores_of(scorer: LogitScorer, requests: Sequence[Request]) -> list[Scores]:
    results = dict(scorer.score(requests))
    scores = [result for request in requests if isinstance(result := results.get(request), Scores)]
    if len(scores) < len(requests):
        raise BackendError("The backend left a short prompt unscored. Give the model a context of 512 or more.")
    return scores


def require_scores(scorer: LogitScorer) -> None:
    """The essential part, for the start of a long job: one short prompt must get two probabilities."""
    (scores,) = scores_of(scorer, [evolve(pattern("0", 1), labels=LABELS[:2])])
    if len(scores.logprobs) != 2 or not math.isfinite(sum(scores.logprobs)):
        raise BackendError("The backend does not give each label a log-probability. Try it with `onsep check`.")
    if scores.unseen > _ALL_UNSEEN:
        raise BackendError(
            "The model shows none of the labels, so its scores would be guesses. Try a base model, or another --route."
        )


@frozen
class Check:
    model: str  # the identity, which names the route
    context_limit: int | None
    finds_pattern: bool  # it tells the label "12" from "1"
    label_mass: float  # near 0 if the prompt and its labels do not join as the model expects
    unseen_mass: float
    repeat_error: float  # the largest change in a probability when a prompt is asked again, alone
    http_requests_per_prompt: float
    prompt_tokens_per_second: float


def check(scorer: LogitScorer) -> Check:
    answers = ("12", "1", "0")
    require_scores(scorer)  # the first call also pays for loading
    start = time.perf_counter()
    scores = scores_of(scorer, [pattern(answer) for answer in answers])
    seconds = time.perf_counter() - start
    (again,) = scores_of(scorer, [pattern(answers[0])])
    return Check(
        scorer.identity,
        scorer.context_limit,
        tuple(LABELS[s.logprobs.index(max(s.logprobs))] for s in scores) == answers,
        min(sum(map(math.exp, s.logprobs)) * (1 - s.unseen) for s in scores),
        max(s.unseen for s in scores),
        max(abs(math.exp(a) - math.exp(b)) for a, b in zip(again.logprobs, scores[0].logprobs, strict=True)),
        sum(s.http_requests for s in scores) / len(scores),
        sum(s.prompt_tokens for s in scores) / seconds,
    )
