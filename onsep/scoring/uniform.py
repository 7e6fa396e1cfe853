"""The control for every claim about a model."""

import math
from collections.abc import Iterator, Sequence

from .scorer import LogitScorer, Request, Scored, Scores


class UniformScorer(LogitScorer):
    """Reads nothing, and finds all labels equally likely. What a method achieves with it is not a model's doing."""

    identity = "uniform"

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        for request in dict.fromkeys(requests):
            yield request, Scores([-math.log(len(request.labels))] * len(request.labels))
