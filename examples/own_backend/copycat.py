"""A fourth backend: a tiny language model that expects the prompt to repeat itself."""

import math
from collections.abc import Iterator, Sequence

import click

from onsep import LogitScorer, Request, Scores


class CopycatScorer(LogitScorer):
    # With `--backend copycat`, these join the command line and reach the constructor.
    command_options = (click.Option(["--reach"], type=click.IntRange(min=1), help="copycat: characters to match."),)

    def __init__(self, reach: int = 4) -> None:
        self.lengths = range(1, reach + 1)
        self.identity = f"copycat:1:{reach}"

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        for request in dict.fromkeys(requests):
            prompt = request.prompt
            # A label counts for more, the longer the text before it matches the prompt's end.
            counts = [
                0.1 + sum(n * prompt.count(prompt[-n:] + label + request.terminator) for n in self.lengths)
                for label in request.labels
            ]
            yield request, Scores(math.log(count / sum(counts)) for count in counts)
