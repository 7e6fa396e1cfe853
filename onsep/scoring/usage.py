"""Counting and tracing what a run asks of its model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import define

from ..base.probability import softmax
from ..errors import BackendError
from .scorer import Declined, LogitScorer, Request, Scored, Scores, Wrapper

OnPrompt = Callable[[dict[str, Any]], None]  # is given a line of the trace
_FEW_REFUSALS = 20  # fewer never stop a run, even if they are most of a small one


@define
class Usage:
    prompts: int = 0
    prompt_tokens: int = 0
    computed_tokens: int = 0
    http_requests: int = 0
    unseen_mass: float = 0.0  # mean over prompts of the label mass that a server never showed
    shortened_prompts: int = 0  # lost their oldest events to the context limit
    declined_prompts: int = 0  # refused, as by a content filter, and not among `prompts`

    def refusals(self) -> str:
        return (
            f"The server refused {self.declined_prompts:,} of {self.declined_prompts + self.prompts:,} prompts. "
            "Those queries were answered without the model, and those events gave no rules."
        )


class CountingScorer(Wrapper):
    """Adds up `usage`, and tells `on_progress` (done, total) within each batch.

    It stops a run in which most prompts are declined, since the results would not be the model's.
    """

    def __init__(self, inner: LogitScorer, on_prompt: OnPrompt | None = None) -> None:
        super().__init__(inner)
        self.usage, self.on_prompt = Usage(), on_prompt
        self.on_progress: Callable[[int, int], None] | None = None

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        usage, distinct = self.usage, list(dict.fromkeys(requests))
        declined: Declined | None = None
        for done, (request, result) in enumerate(self.inner.score(distinct), start=1):
            if isinstance(result, Scores):
                usage.prompts += 1
                usage.prompt_tokens += result.prompt_tokens
                usage.computed_tokens += result.computed_tokens
                usage.http_requests += result.http_requests
                usage.unseen_mass += (result.unseen - usage.unseen_mass) / usage.prompts
            elif isinstance(result, Declined):
                usage.declined_prompts += 1
                declined = result
            if self.on_progress:
                self.on_progress(done, len(distinct))
            yield request, result
        # Only a whole batch is judged, since similar prompts come together.
        if declined and usage.declined_prompts > max(usage.prompts, _FEW_REFUSALS):
            raise BackendError(
                f"The server refused {usage.declined_prompts:,} of {usage.declined_prompts + usage.prompts:,} "
                f"prompts: {declined.reason or 'it gave no reason'}. Choose a model or server without such a filter. "
                "With --no-mining and --prompt compact, the prompts hold only numbers."
            )

    def trace(self, topic: dict[str, Any], request: Request, names: Sequence[str], answer: object) -> None:
        """`topic` says what the prompt is about, and `names` what its labels stand for."""
        if self.on_prompt:
            shares = softmax(answer.logprobs).tolist() if isinstance(answer, Scores) else [None] * len(names)
            labels = [
                {"label": label, "name": name, "probability": share}
                for label, name, share in zip(request.labels, names, shares, strict=True)
            ]
            self.on_prompt(topic | {"prompt": request.prompt, "labels": labels})

    def count_shortened(self, prompts: int) -> None:
        self.usage.shortened_prompts += prompts
        if isinstance(self.inner, CountingScorer):
            self.inner.count_shortened(prompts)
