"""Asking a model to choose among numbered options, whatever its context limit."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from ..errors import BackendError
from ..probability import Distribution, softmax
from .scorer import Request, TooLong
from .usage import CountingScorer


@frozen
class Choice:
    """`write(n)` gives a prompt of n lines (at most `size`) and the options that labels 0, 1, ... mean."""

    write: Callable[[int], tuple[str, list[int]]]
    size: int
    terminator: str


def choose(scorer: CountingScorer, choices: Sequence[Choice]) -> list[Distribution]:
    """Each choice's distribution over its options. A single option needs no model."""
    results: list[Distribution] = [{} for _ in choices]
    sizes = {i: choice.size for i, choice in enumerate(choices) if choice.size}
    shortened: set[int] = set()
    while sizes:
        asked = {}
        for i, size in sizes.items():
            prompt, options = choices[i].write(size)
            if len(options) == 1:
                results[i] = {options[0]: 1.0}
            else:
                asked[i] = (
                    Request(prompt, [str(label) for label in range(len(options))], choices[i].terminator),
                    options,
                )
        answers = dict(scorer.score([request for request, _ in asked.values()]))
        retry = {}
        for i, (request, options) in asked.items():
            answer = answers.get(request)
            if not isinstance(answer, TooLong):
                if not answer or len(answer.logprobs) != len(options) or not np.isfinite(np.max(answer.logprobs)):
                    raise BackendError("The backend gave no usable score for each label. Try it with `onsep check`.")
                results[i] = dict(zip(options, softmax(answer.logprobs).tolist(), strict=True))
            elif sizes[i] > 2:
                retry[i] = max(2, min(sizes[i] - 1, int(sizes[i] * answer.keep)))
            else:
                raise BackendError("Not even two events fit in the model's context. Use a longer context.")
        shortened.update(retry)
        sizes = retry
    scorer.count_shortened(len(shortened))
    return results
