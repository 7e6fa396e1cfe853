"""A local cluster of two workers against one process."""

import os
import signal
from functools import partial

import pytest
import ray
from conftest import SMOL
from onsep.backends._local_ray import start_local_cluster
from onsep.backends.hf import HFScorer
from onsep.backends.ray import RayScorer
from ray._private.utils import check_version_info

from onsep import OnsepError
from onsep.scoring.check import pattern
from onsep.scoring.registry import make_scorer
from onsep.testing import ScorerContract

REQUESTS = [pattern(answer, repeats) for answer in "0123" for repeats in (2, 3)]


@pytest.fixture(scope="module")
def scorer():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        yield RayScorer(partial(HFScorer, SMOL, dtype="float32", device="cpu"), workers=2)
    ray.shutdown()


class TestRay(ScorerContract):
    pass


def test_a_local_cluster_keeps_to_this_machine(scorer):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes


@pytest.mark.parametrize("kill", [False, True])
def test_the_same_results_as_one_process(scorer, smol, kill):
    victim = ray.get(scorer.workers[0].__ray_call__.remote(lambda _: os.getpid()))
    stream = scorer.score(REQUESTS)
    results = dict([next(stream)])
    if kill:
        os.kill(victim, signal.SIGKILL)
    results |= dict(stream)
    assert scorer.identity == smol.identity
    for request, scores in smol.score(REQUESTS):
        assert results[request].logprobs == pytest.approx(scores.logprobs, abs=1e-4)
    assert sum(s.computed_tokens for s in results.values()) < sum(s.prompt_tokens + 14 for s in results.values())
    assert (ray.get(scorer.workers[0].__ray_call__.remote(lambda _: os.getpid())) != victim) == kill


def test_a_workers_error_arrives_as_one_message(scorer):
    for worker in scorer.workers:
        ray.kill(worker)
    with pytest.raises(OnsepError, match=r"^There is no backend"):
        RayScorer(partial(make_scorer, "nothing"), workers=1)


def test_no_cluster_starts_if_it_cannot_be_kept_to_this_machine(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("a cluster would have started"))
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(OnsepError, match="no cluster was started"):
        start_local_cluster()


@pytest.mark.parametrize("fault", ["version", "token", "absent"])
def test_a_cluster_that_cannot_be_joined_gives_its_reason(monkeypatch, fault):
    def init(**_):
        if fault == "version":
            check_version_info({"ray_version": "2.0.0", "python_version": "3.8.1"}, "node 127.0.0.1")
        raise ray.exceptions.AuthenticationError("Invalid token") if fault == "token" else ConnectionError("No GCS")

    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", init)
    said = {"version": r"2\.0\.0.*Install", "token": "Invalid token.*RAY_AUTH_TOKEN", "absent": "No GCS.*Start it"}
    with pytest.raises(OnsepError, match=said[fault]):
        RayScorer(partial(make_scorer, "nothing"), workers=1)
