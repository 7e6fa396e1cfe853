"""Spreading any backend over the workers of a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import ray

from onsep.errors import BackendError, InputError, OnsepError
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import prefix_groups

_JOB = 64  # the most requests sent to a worker at once, unless one group is larger


class _Worker:
    def __init__(self, make: Callable[[], LogitScorer]) -> None:
        self._make = make
        self._scorer: LogitScorer | None = None

    def score(self, requests: list[Request]) -> tuple[str, int | None, list[Scored]]:
        self._scorer = self._scorer or self._make()
        return self._scorer.identity, self._scorer.context_limit, list(self._scorer.score(requests))


class RayScorer(LogitScorer):
    """Runs `make()` on each of `workers` actors. A worker that dies is started again, and its job redone.

    It uses the cluster that Ray is connected to, or the one at RAY_ADDRESS, or else starts a local one.
    Each worker gets a GPU if the cluster has enough, and an equal part of the CPUs.
    """

    def __init__(self, make: Callable[[], LogitScorer], workers: int) -> None:
        if workers < 1:
            raise InputError("workers must be 1 or more.")
        _connect()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        cpus = [node["CPU"] for node in nodes if "CPU" in node] or [0]
        gpus = min(1, sum(node.get("GPU", 0) for node in nodes) // workers)
        share = min(cpus) / -(-workers // len(cpus))
        options = {"num_cpus": int(share), "num_gpus": gpus, "max_restarts": 3, "max_task_retries": 3}
        actor: Any = ray.remote(_Worker)
        self.workers = [actor.options(**options).remote(make) for _ in range(workers)]
        facts = {_get(call)[:2] for call in [worker.score.remote([]) for worker in self.workers]}
        if len(facts) > 1:
            raise BackendError(
                f"The workers loaded different models: {sorted(facts)}. Give all the same files and --dtype."
            )
        ((self.identity, self.context_limit),) = facts

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        distinct = list(dict.fromkeys(requests))
        size = min(_JOB, len(distinct) // (4 * len(self.workers)) + 1)
        jobs: list[list[Request]] = []
        for group in prefix_groups(distinct, len(self.workers)):
            if jobs and len(jobs[-1]) + len(group) <= size:
                jobs[-1] += group
            else:
                jobs.append(group)
        idle = list(self.workers)
        running: dict[Any, Any] = {}
        while jobs or running:
            while jobs and idle:
                worker = idle.pop()
                running[worker.score.remote(jobs.pop(0))] = worker
            (done,), _ = ray.wait(list(running))
            idle.append(running.pop(done))
            yield from _get(done)[2]


def _get(call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, OnsepError) else error) from None
    except ray.exceptions.RayError:
        raise BackendError("A Ray worker keeps dying. It may lack memory: try fewer --workers.") from None


def _connect() -> None:
    if ray.is_initialized():
        return
    if os.environ.get("RAY_ADDRESS"):
        with suppress(ConnectionError):
            ray.init(logging_level=logging.ERROR)
            return
        raise BackendError("Cannot reach the Ray cluster at RAY_ADDRESS. Start it, or unset the variable.")
    # A local cluster stays on the loopback interface. Its API server is left out, because that asks cloud
    # metadata addresses and reports to Ray's makers even with usage statistics off.
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
