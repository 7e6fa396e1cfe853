"""Writing prompts while the model works."""

import threading

import pytest
from conftest import Scripted

from onsep.scoring.choose import Choice, choose
from onsep.scoring.usage import CountingScorer


def choices(count, wait=lambda size: None):
    def choice(number):
        def write(size):
            wait(size)
            return f"{number}\n" * size, list(range(1 + number % 4))

        return Choice(write, 2 + number % 30, ".", "abcd", dict)

    return [choice(number) for number in range(count)]


def test_the_model_starts_before_the_long_prompts_are_written():
    started, batches = threading.Event(), []

    class Model(Scripted):
        def score(self, requests):
            started.set()
            batches.append({request.prompt.count("\n") for request in requests})
            return super().score(requests)

    def wait(size):
        assert size < 31 or started.wait(30)

    together = choose(CountingScorer(Model()), choices(300, wait))
    assert together == [choose(CountingScorer(Scripted()), [choice])[0] for choice in choices(300)]
    assert len(batches) == 2 and not batches[0] & batches[1]  # chains of one size stay together


def test_prompts_that_are_too_long_are_shortened_in_either_part():
    scorer = CountingScorer(Scripted(max_lines=4))
    assert all(sum(result.values()) == pytest.approx(1) for result in choose(scorer, choices(300)))
    assert scorer.usage.shortened_prompts == sum(n % 4 > 0 and n % 30 > 2 for n in range(300))


def test_a_fault_in_writing_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        choose(CountingScorer(Scripted()), choices(300, lambda size: 1 / (size - 31)))
