"""Counting what a run asks of its model."""

from collections.abc import Callable, Iterator, Sequence

from attrs import define

from .scorer import LogitScorer, Request, Scored, Scores, Wrapper


@define
class Usage:
    prompts: int = 0
    prompt_tokens: int = 0
    computed_tokens: int = 0
    http_requests: int = 0
    unseen_mass: float = 0.0  # mean over prompts of the label mass that a server never showed
    shortened_prompts: int = 0  # lost their oldest events to the context limit


class CountingScorer(Wrapper):
    """Adds up `usage`, and tells `on_progress` (done, total) within each batch."""

    def __init__(self, inner: LogitScorer) -> None:
        super().__init__(inner)
        self.usage = Usage()
        self.on_progress: Callable[[int, int], None] | None = None

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        usage, distinct = self.usage, list(dict.fromkeys(requests))
        for done, (request, result) in enumerate(self.inner.score(distinct), start=1):
            if isinstance(result, Scores):
                usage.prompts += 1
                usage.prompt_tokens += result.prompt_tokens
                usage.computed_tokens += result.computed_tokens
                usage.http_requests += result.http_requests
                usage.unseen_mass += (result.unseen - usage.unseen_mass) / usage.prompts
            if self.on_progress:
                self.on_progress(done, len(distinct))
            yield request, result

    def count_shortened(self, prompts: int) -> None:
        self.usage.shortened_prompts += prompts
        if isinstance(self.inner, CountingScorer):
            self.inner.count_shortened(prompts)
