"""What a long run of the paper's method will cost, from a rehearsal without the model."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import frozen

from ..base.words import counted
from ..forecaster import Forecaster
from ..methods.onsep import Onsep
from ..scoring.scorer import Request, Scored, Scores
from ..scoring.uniform import UniformScorer
from ..scoring.usage import CountingScorer

REHEARSED = 200  # queries
_LONG = 500  # prompts
_TIMED = 32  # prompts


@frozen
class Cost:
    """Of the prompts that no cache has."""

    prompts: int
    tokens: int
    seconds: float

    def __str__(self) -> str:
        prompts, tokens = (int(float(f"{count:.2g}")) for count in (self.prompts, self.tokens))
        minutes = max(1, round(self.seconds / 60))
        duration = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
        of_tokens = f" of {tokens:,} tokens" if tokens else ""
        return f"This run will send about {prompts:,} prompts{of_tokens}, and take up to about {duration}."


class _StandIn(UniformScorer):
    """Answers from the model's cache where it can, and notes the other requests."""

    def __init__(self, model: CountingScorer) -> None:
        self._model = model
        self.missing: dict[Request, None] = {}
        self.stages: dict[str, str] = {}  # by prompt

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        known = self._model.known(requests)
        missing = [request for request in requests if request not in known]
        self.missing |= dict.fromkeys(missing)
        yield from known.items()
        yield from super().score(missing)

    def note_stage(self, line: dict[str, Any]) -> None:
        self.stages.setdefault(line["prompt"], line["stage"])


def cost_of(forecaster: Forecaster, rehearse: Callable[[Forecaster], float]) -> Cost | None:
    """None unless the run is long.

    `rehearse` does the run with up to `REHEARSED` of its queries, and returns how many times as many it really has.
    """
    model = forecaster.scorer
    if not model or not isinstance(forecaster.method, Onsep) or model.identity == UniformScorer.identity:
        return None
    stand_in = _StandIn(model)
    understudy = forecaster.variant(scorer=stand_in, on_prompt=stand_in.note_stage)
    scale = rehearse(understudy)
    if scale > 1 and forecaster.settings.lambda_:
        understudy.rules()  # many queries recall nearly all of them
    stages = {request: stand_in.stages[request.prompt] for request in stand_in.missing}
    weights = {request: 1 if stage == "cause" else scale for request, stage in stages.items()}
    if sum(weights.values()) < _LONG:
        return None
    # A long chain depends on the model's rules. The other prompts are the run's own, so a cache saves their scores.
    certain = [request for request, stage in stages.items() if stage != "long"] or list(stages)
    tokens, seconds = _per_character(model, certain[:: max(1, len(certain) // _TIMED)])
    characters = sum(weight * len(request.prompt) for request, weight in weights.items())
    return Cost(round(sum(weights.values())), round(tokens * characters), seconds * characters)


def _per_character(model: CountingScorer, requests: Sequence[Request]) -> tuple[float, float]:
    """Tokens and seconds."""
    list(model.inner.score(requests[:1]))  # the first also pays for loading
    start = time.perf_counter()
    results = dict(model.inner.score(requests))
    seconds, characters = time.perf_counter() - start, sum(len(request.prompt) for request in requests)
    tokens = sum(result.prompt_tokens for result in results.values() if isinstance(result, Scores))
    return tokens / characters, seconds / characters
