"""Spreading any backend over the workers of a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from onsep.errors import BackendError, InputError, OnsepError
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import prefix_groups

from ._local_ray import start_local_cluster
from ._placement import Gpus, Share, deal

_JOB = 64  # the most requests sent to a worker at once, unless one group is larger


class _Worker:
    def __init__(self, make: Callable[[], LogitScorer]) -> None:
        self._make = make
        self._scorer: LogitScorer | None = None

    def placed(self) -> None:
        """Returns as soon as the worker has a process, before any model is loaded."""

    def score(self, requests: list[Request]) -> tuple[str, int | None, list[Scored]]:
        self._scorer = self._scorer or self._make()
        return self._scorer.identity, self._scorer.context_limit, list(self._scorer.score(requests))

    def expect(self, tokens: int) -> None:
        if self._scorer:
            self._scorer.expect(tokens)


class RayScorer(LogitScorer):
    """Runs `make()` on each of `workers` actors. A worker that dies is started again, and its job redone.

    It uses the cluster that Ray is connected to, or the one at RAY_ADDRESS, or else starts a local one.
    If the cluster has GPUs, the workers share those nodes' cards and CPUs. `gpus` is how many cards a worker can
    use: "none", "one" or "all". Workers that find no room within `patience` seconds are given up.
    """

    def __init__(
        self, make: Callable[[], LogitScorer], workers: int, gpus: Gpus = "one", patience: float = 120
    ) -> None:
        if workers < 1 or gpus not in get_args(Gpus):
            raise InputError("workers must be 1 or more, and gpus must be none, one or all.")
        _connect()
        nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
        self.workers = [_start(make, share) for share in deal(nodes, workers, gpus)]
        _, waiting = ray.wait(
            [worker.placed.remote() for worker in self.workers], num_returns=workers, timeout=patience
        )
        if waiting:
            for worker in self.workers:
                ray.kill(worker)
            raise BackendError(
                f"Ray found no room for {len(waiting)} of {workers} workers in {patience:g} s. Other jobs may hold "
                "the cluster's CPUs or GPUs: see `ray status`, and end them or wait."
            )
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

    def expect(self, tokens: int) -> None:
        for worker in self.workers:
            worker.expect.remote(tokens // len(self.workers))


def _start(make: Callable[[], LogitScorer], share: Share) -> Any:
    actor: Any = ray.remote(_Worker)
    return actor.options(
        num_cpus=share.cpus,
        num_gpus=share.gpus,
        scheduling_strategy=NodeAffinitySchedulingStrategy(share.node, soft=True),  # elsewhere if that node dies
        max_restarts=3,
        max_task_retries=3,
    ).remote(make)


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
    if not os.environ.get("RAY_ADDRESS"):
        start_local_cluster()
        return
    try:
        ray.init(logging_level=logging.ERROR)
    except (ray.exceptions.RayError, ConnectionError, RuntimeError, ValueError) as error:
        raise _cannot_join(error) from None


def _cannot_join(error: Exception) -> BackendError:
    reason = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, ray.exceptions.AuthenticationError):  # which is a ConnectionError too
        remedy = "Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the cluster's token."
    elif "version mismatch" in reason.lower():
        remedy = "Install the cluster's versions of Ray and Python here."
    else:
        remedy = "Start it, or correct or unset the variable."
    return BackendError(f"Cannot join the Ray cluster at RAY_ADDRESS: {reason}. {remedy}")
