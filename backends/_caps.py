"""Limits on what a run may ask of a server."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from attrs import define

from onsep.errors import BackendError


@define
class Cost:
    requests: float = 0
    tokens: float = 0


class Caps:
    """Counts requests and prompt tokens, and lets whole prompts through, so that little is paid for and lost."""

    def __init__(self, max_requests: int | None, max_tokens: int | None) -> None:
        self._most = Cost(max_requests or math.inf, max_tokens or math.inf)
        self._used, self._reserved = Cost(), Cost()
        self._running = self._finished = 0  # prompts
        self._needed: Cost | None = None  # caps under which the first prompt is sure to finish
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, worst: Cost) -> Iterator[None]:
        """Surrounds the requests for one prompt. Near a cap, prompts go one at a time."""
        with self._changed:
            self._changed.wait_for(lambda: not self._running or self._has_room(worst))
            self._needed = self._needed or Cost(self._used.requests + worst.requests, self._used.tokens + 1)
            if self._used.tokens >= self._most.tokens:
                raise self._stopped("--max-tokens", self._most.tokens, self._needed.tokens)
            self._reserve(worst, +1)
        try:
            yield
            with self._changed:
                self._finished += 1
        finally:
            with self._changed:
                self._reserve(worst, -1)
                self._changed.notify_all()

    def count_request(self) -> None:
        with self._changed:
            if self._used.requests >= self._most.requests:
                needed = self._needed.requests if self._needed else None
                raise self._stopped("--max-requests", self._most.requests, needed)
            self._used.requests += 1

    def count_tokens(self, tokens: int) -> None:
        with self._changed:
            self._used.tokens += tokens

    def _has_room(self, worst: Cost) -> bool:
        requests = self._used.requests + self._reserved.requests + worst.requests
        tokens = self._used.tokens + self._reserved.tokens + worst.tokens
        return requests <= self._most.requests and tokens <= self._most.tokens

    def _reserve(self, cost: Cost, sign: int) -> None:
        self._running += sign
        self._reserved.requests += sign * cost.requests
        self._reserved.tokens += sign * cost.tokens

    def _stopped(self, option: str, cap: float, needed: float | None) -> BackendError:
        if self._finished:
            return BackendError(
                f"Stopped at {option} {cap}, after {self._finished:,} more prompts. Their scores are in the cache "
                "unless it is off, so the same command goes on from here."
            )
        enough = f" to {needed} or more" if needed and needed > cap else ""
        return BackendError(
            f"Stopped at {option} {cap} before one prompt was finished, so the same command would get no further. "
            f"Each run first spends a few short requests on trying the server. Raise {option}{enough}."
        )
