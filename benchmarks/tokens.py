"""Computed tokens a query over a whole test split, mining included.

python benchmarks/tokens.py EVENTS

Which prompts are written depends on the model only through its causal judgements. So those are really scored,
and the forecast prompts are only tokenized, ordered and counted as the hf backend does it.
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Forecaster, LogitScorer, Request, Scores, Settings, evaluate, read_events
from onsep.scoring.scorer import Scored
from onsep.scoring.tree import TokenTree, score_trees, shared_length


class Tally(LogitScorer):
    identity = "tally"

    def __init__(self) -> None:
        self.model = HFScorer()

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        causal = dict(CachedScorer(self.model).score([r for r in requests if r.prompt[0].isalpha()]))
        for request, counted in score_trees(requests, self.model._encode, None, self._count):
            logprobs = causal.get(request, counted).logprobs
            yield request, Scores(logprobs, counted.prompt_tokens, counted.computed_tokens)

    def _count(self, trees: list[TokenTree]) -> Iterator[Scored]:
        previous: list[int] = []
        for tree in trees:
            new = max(1, len(tree.context) - shared_length(previous, tree.context))
            yield tree.scored(np.zeros(len(tree.sources)), new + len(tree.tokens))
            previous = tree.context


def main(source: str) -> None:
    events, tally = read_events(source), Tally()
    for method, prompt in (("onsep", "compact"), ("plus", "compact"), ("onsep", "paper")):
        run = evaluate(Forecaster(tally, Settings(method=method, prompt=prompt)), events, progress=True)
        usage = run.details["usage"]
        tokens = usage["computed_tokens"] / len(run.queries)
        print(
            f"{method}, {prompt}: {tokens:.0f} tokens a query, the model saw {usage['consulted_share']:.0%}", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
