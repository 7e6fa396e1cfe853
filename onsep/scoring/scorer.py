"""The one interface between the forecaster and a language model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from attrs import field, frozen


def _texts(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, values))


@frozen(cache_hash=True)
class Request:
    """Asks how likely each of `labels`, followed by `terminator`, is to continue `prompt`.

    The terminator keeps "1" from collecting the probability of "12". A space before the label belongs
    at the end of the prompt; the backend moves it where its tokenizer wants it.
    """

    prompt: str
    labels: tuple[str, ...] = field(converter=_texts)
    terminator: str = "."


@frozen
class Scores:
    """Natural log-probabilities in the order of the request's labels, not renormalised."""

    logprobs: tuple[float, ...] = field(converter=_floats)
    prompt_tokens: int = 0
    computed_tokens: int = 0  # what the model really processed, after sharing and caching
    http_requests: int = 0
    unseen: float = 0.0  # the share of the labels' mass that was estimated, not read


@frozen
class TooLong:
    """The prompt does not fit the context. The caller shortens it to about `keep` of its length."""

    keep: float = 0.75


@frozen
class Declined:
    """The model will not read this prompt, as when a content filter stops it. The caller does without."""

    reason: str = ""


Scored = tuple[Request, Scores | TooLong | Declined]


class LogitScorer(ABC):
    """A language model that scores labels. Subclasses set `identity` and implement `score`."""

    identity: str
    """Everything that changes a score (weights, precision, route). It keys caches, so no secrets."""

    context_limit: int | None = None
    """The most tokens that a prompt and a label may take together, where known."""

    @abstractmethod
    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        """Yield each distinct request with its result, in any order, as soon as it is known."""

    def expect(self, tokens: int) -> None:  # noqa: B027 (few backends need it)
        """A long job says that about `tokens` are still to be computed, so a slow preparation may now be worth it."""


class Wrapper(LogitScorer):
    """A scorer that adds something to another and reports the same facts about itself."""

    def __init__(self, inner: LogitScorer) -> None:
        self.inner = inner
        self.identity = inner.identity
        self.context_limit = inner.context_limit

    def expect(self, tokens: int) -> None:
        self.inner.expect(tokens)

    def known(self, requests: Sequence[Request]) -> dict[Request, Scores]:
        """The scores that a cache has, here or further in. No model is asked."""
        return self.inner.known(requests) if isinstance(self.inner, Wrapper) else {}
