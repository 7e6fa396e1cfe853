"""What a run would ask of a server, without asking."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache

from attrs import define

from .scorer import LogitScorer, Request, Scored, Scores
from .walk import Top, Walk

CHAT_INSTRUCTION = "Continue the user's text with the number that comes next. Reply with that number only."
ROUTES = ("chat", "completions", "completions_unbilled")
_TEMPLATE_TOKENS = 14  # the marks that a chat template puts around two messages
_TOP_LOGPROBS = 20
# A token is a word, a pair of punctuation marks, a number or a digit of one, or any other character.
_WORD_OR_MARKS = r" ?[^\W\d]{1,12}| ?[^\w\s]{1,2}"
_TOKEN = {
    False: re.compile(rf"{_WORD_OR_MARKS}|.", re.DOTALL),
    True: re.compile(rf"{_WORD_OR_MARKS}|\d{{1,3}}|.", re.DOTALL),
}


@define
class Bill:
    requests: int = 0
    prompt_tokens: int = 0


class Estimator(LogitScorer):
    """Stands in for a model in a dry run, and tallies a bill for each route.

    `digits` is for tokenizers that split numbers, and `whole_numbers` for the rest.
    """

    identity = "dry run"

    def __init__(self) -> None:
        self.digits = {route: Bill() for route in ROUTES}
        self.whole_numbers = {route: Bill() for route in ROUTES}
        self._seen: set[int] = set()
        self._longest = 0

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        for request in sorted(dict.fromkeys(requests), key=lambda request: -len(request.prompt)):
            if hash(request) not in self._seen:
                self._seen.add(hash(request))
                checked, self._longest = len(request.prompt) > self._longest, max(len(request.prompt), self._longest)
                _charge(self.digits, request, checked, whole_numbers=False)
                _charge(self.whole_numbers, request, checked, whole_numbers=True)
            yield request, Scores(map(math.log, _typical(len(request.labels))))


def _charge(bills: dict[str, Bill], request: Request, checked: bool, whole_numbers: bool) -> None:
    """The longest prompt so far is `checked` for cuts, which takes a second request."""
    tokens = len(_TOKEN[whole_numbers].findall(request.prompt))
    billed, unbilled = _requests(request.labels, request.terminator, whole_numbers)
    chat, billed = 1 + checked, max(billed, 1 + checked)
    instruction = len(_TOKEN[whole_numbers].findall(CHAT_INSTRUCTION)) + _TEMPLATE_TOKENS
    # A server of one's own keeps the prompt in its cache, and computes it once.
    costs = [Bill(chat, chat * (tokens + instruction)), Bill(billed, billed * tokens), Bill(unbilled + checked, tokens)]
    for route, cost in zip(ROUTES, costs, strict=True):
        bills[route].requests += cost.requests
        bills[route].prompt_tokens += cost.prompt_tokens


def _typical(labels: int) -> list[float]:
    """Probabilities that fall with a label's place in the prompt, as a model's do."""
    weights = [1 / (2 + place) for place in range(labels)]
    return [weight / sum(weights) for weight in weights]


@cache
def _requests(labels: tuple[str, ...], terminator: str, whole_numbers: bool) -> tuple[int, int]:
    """How many requests the backend's own walks make of a typical model, where billed and where not."""
    following: dict[str, Top] = {}
    for label, probability in zip(labels, _typical(len(labels)), strict=True):
        text = ""
        for token in [*([label] if whole_numbers else label), terminator]:
            masses = following.setdefault(text, {})
            masses[token] = masses.get(token, 0.0) + probability
            text += token
    asked = []

    def next_tokens(texts: list[str]) -> list[Top]:
        asked.append(texts)
        return [{token: p / sum(following[text].values()) for token, p in following[text].items()} for text in texts]

    Walk(labels, terminator, _TOP_LOGPROBS, whole_numbers).sparingly(next_tokens)
    billed = len(asked)
    Walk(labels, terminator, _TOP_LOGPROBS, whole_numbers).in_full(next_tokens, look_ahead=True)
    return billed, len(asked) - billed
