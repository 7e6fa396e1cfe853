"""Scoring groups of prompts side by side."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from .scorer import Scored

_POLL = 0.2  # seconds; on Windows, Ctrl-C does not end a wait that has no time limit


def in_threads[Job](
    work: Callable[[Job, int], Iterable[Scored]],
    jobs: Sequence[Job],
    lanes: int,
    abandoned: threading.Event | None = None,
) -> Iterator[Scored]:
    """Run `work(job, lane)` on `lanes` threads, and yield results as they come.

    After a failure no more work starts, but what was in flight is kept. `abandoned` is set when the caller
    stops listening, as after Ctrl-C. Work that watches it does not hold up the end of the process.
    """
    waiting = deque(jobs)
    results: queue.SimpleQueue[Scored | BaseException | None] = queue.SimpleQueue()
    stop = threading.Event()

    def take() -> Iterator[Job]:
        with suppress(IndexError):
            while not stop.is_set():
                yield waiting.popleft()

    def run(lane: int) -> None:
        try:
            for job in take():
                for result in work(job, lane):
                    results.put(result)
                    if stop.is_set():
                        break
        except BaseException as error:
            stop.set()
            results.put(error)
        results.put(None)

    failure, running = None, min(lanes, len(jobs))
    try:
        for lane in range(running):
            threading.Thread(target=run, args=(lane,), daemon=abandoned is not None).start()
        while running:
            try:
                result = results.get(timeout=_POLL)
            except queue.Empty:
                continue
            if result is None:
                running -= 1
            elif isinstance(result, BaseException):
                failure = failure or result
            else:
                yield result
    finally:
        stop.set()
        if abandoned:
            abandoned.set()
    if failure:
        raise failure
