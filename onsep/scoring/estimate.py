"""What a run would ask of a model, without asking."""

import math
import re
from collections.abc import Iterator, Sequence

from .scorer import LogitScorer, Request, Scored, Scores

# A word, or any other character alone: close for tokenizers that split digits, and high for the rest.
_TOKEN = re.compile(r" ?[^\W\d]{1,8}|.", re.DOTALL)


class Estimator(LogitScorer):
    """Stands in for a model in a dry run, and tallies the bounds of what a server would bill."""

    identity = "dry run"

    def __init__(self) -> None:
        self.requests = [0, 0]  # on the chat route, and at most on the completions route
        self.tokens = [0, 0]
        self._seen: set[int] = set()

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        for request in dict.fromkeys(requests):
            if hash(request) not in self._seen:
                self._seen.add(hash(request))
                tokens = len(_TOKEN.findall(request.prompt))
                for route, calls in enumerate((1, 2 + len(request.labels) * len(request.terminator))):
                    self.requests[route] += calls
                    self.tokens[route] += calls * tokens
            yield request, Scores(-math.log(2 + label) for label in range(len(request.labels)))
