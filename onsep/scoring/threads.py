"""Scoring groups of prompts side by side."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .scorer import Scored

Job = TypeVar("Job")


def in_threads(work: Callable[[Job], Iterable[Scored]], jobs: Sequence[Job], threads: int) -> Iterator[Scored]:
    """Yield results as they come. After a failure no more work starts, but what was in flight is kept."""
    results: queue.SimpleQueue[Scored | BaseException | None] = queue.SimpleQueue()
    stop = threading.Event()

    def run(job: Job) -> None:
        try:
            stream = iter(work(job))
            while not stop.is_set() and (result := next(stream, None)):
                results.put(result)
        except BaseException as error:
            stop.set()
            results.put(error)
        results.put(None)

    pool, failure, running = ThreadPoolExecutor(threads), None, len(jobs)
    try:
        for job in jobs:
            pool.submit(run, job)
        while running:
            result = results.get()
            if result is None:
                running -= 1
            elif isinstance(result, BaseException):
                failure = failure or result
            else:
                yield result
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
    if failure:
        raise failure
