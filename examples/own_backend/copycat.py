"""A fourth backend: a tiny language model that expects the prompt to repeat itself."""

import math
from collections.abc import Iterator, Sequence

from onsep import LogitScorer, Request, Scores


class CopycatScorer(LogitScorer):
    identity = "copycat:1"

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        for request in dict.fromkeys(requests):
            prompt = request.prompt
            # A label counts for more, the longer the text before it matches the prompt's end.
            counts = [
                0.1 + sum(n * prompt.count(prompt[-n:] + label + request.terminator) for n in (1, 2, 3, 4))
                for label in request.labels
            ]
            yield request, Scores(math.log(count / sum(counts)) for count in counts)
