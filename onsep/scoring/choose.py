"""Asking a model to choose among numbered options, whatever its context limit."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from attrs import frozen

from ..base.probability import Distribution, softmax
from ..errors import BackendError
from .scorer import Declined, Request, Scores, TooLong
from .usage import CountingScorer

_WORTH_A_HEAD_START = 256  # prompts
_TIE_BREAK = 1e-9  # of a log-probability, for each place in the list: far less than a model can express
_HEAD_SHARE = 1 / 8  # of all lines: scoring so many takes a model longer than writing the rest takes us


@frozen
class Choice:
    """`write(n)` gives a prompt of n lines (at most `size`) and the options that labels 0, 1, ... mean.

    It may be called from another thread. It lists the options by their evidence, and equal scores keep that order.
    """

    write: Callable[[int], tuple[str, list[int]]]
    size: int
    terminator: str
    names: Sequence[str]  # by option
    topic: Callable[[], dict[str, Any]]  # for the trace


@frozen
class _Question:
    index: int  # of its choice
    request: Request
    options: list[int]


_Answered = tuple[_Question, Scores | TooLong | Declined | None]


def choose(scorer: CountingScorer, choices: Sequence[Choice]) -> list[Distribution | None]:
    """Each choice's distribution over its options, or None if it was declined. A single option needs no model."""
    results: list[Distribution | None] = [{} for _ in choices]
    sizes = {i: choice.size for i, choice in enumerate(choices) if choice.size}
    shortened: set[int] = set()
    while sizes:
        retry = {}
        for question, answer in _ask(scorer, choices, sizes):
            choice, size = choices[question.index], sizes[question.index]
            if not isinstance(answer, TooLong):
                declined = isinstance(answer, Declined)
                results[question.index] = None if declined else _distribution(question.options, answer)
                if answer and scorer.on_prompt:
                    scorer.trace(choice.topic(), question.request, [choice.names[i] for i in question.options], answer)
            elif size > 2:
                retry[question.index] = max(2, min(size - 1, int(size * answer.keep)))
            else:
                raise BackendError("Not even two events fit in the model's context. Use a longer context.")
        shortened.update(retry)
        sizes = retry
    scorer.count_shortened(len(shortened))
    return results


def _ask(scorer: CountingScorer, choices: Sequence[Choice], sizes: dict[int, int]) -> list[_Answered]:
    """The model starts on the shortest prompts while the rest are being written."""

    def write(indices: list[int]) -> list[_Question]:
        questions = []
        for i in indices:
            prompt, options = choices[i].write(sizes[i])
            questions.append(_Question(i, Request(prompt, _labels(len(options)), choices[i].terminator), options))
        return questions

    def score(questions: list[_Question]) -> list[_Answered]:
        answers = dict(scorer.score([question.request for question in questions if len(question.options) > 1]))
        return [(question, answers.get(question.request)) for question in questions]

    cut = _first_size_of_the_rest(list(sizes.values()))
    head, rest = [i for i in sizes if sizes[i] < cut], [i for i in sizes if sizes[i] >= cut]
    if not head:
        return score(write(rest))
    first = write(head)
    with ThreadPoolExecutor(1) as writer:
        later = writer.submit(write, rest)
        return score(first) + score(later.result())


def _first_size_of_the_rest(sizes: list[int]) -> int:
    """Prompts on the same chain share their start and have the same size, so a cut by size never parts them."""
    if len(sizes) < _WORTH_A_HEAD_START:
        return 0
    ordered = np.sort(sizes)
    lines = ordered.cumsum()
    return int(ordered[lines.searchsorted(_HEAD_SHARE * lines[-1])])


@cache
def _labels(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _distribution(options: list[int], answer: object) -> Distribution:
    if len(options) == 1:
        return {options[0]: 1.0}
    if (
        not isinstance(answer, Scores)
        or len(answer.logprobs) != len(options)
        or not np.isfinite(np.max(answer.logprobs))
    ):
        raise BackendError("The backend gave no usable score for each label. Try it with `onsep check`.")
    logprobs = answer.logprobs - _TIE_BREAK * np.arange(len(options))
    return dict(zip(options, softmax(logprobs).tolist(), strict=True))
