"""Where Ray's workers go. The cluster is real and on loopback, and its GPUs are only declared."""

import inspect
import os
from collections import Counter

import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from onsep.backends._local_ray import NO_TPU, kept_to_this_machine
from onsep.backends._placement import deal
from onsep.backends.ray import RayScorer
from ray.cluster_utils import Cluster

from onsep import LogitScorer, OnsepError

NODES = st.dictionaries(
    st.sampled_from("abcd"), st.fixed_dictionaries({"CPU": st.integers(0, 64), "GPU": st.integers(0, 8)}), min_size=1
)


@given(NODES, st.integers(1, 40), st.sampled_from(["none", "one", "all"]))
def test_shares_fit_their_nodes(nodes, workers, gpus):
    shares = deal(nodes, workers, gpus)
    cards = sum(node["GPU"] for node in nodes.values()) if gpus != "none" else 0
    assert len(shares) == workers and all(bool(share.gpus) == bool(cards) for share in shares)
    assert workers > cards or all(share.gpus >= 1 for share in shares)
    for name, node in nodes.items():
        own = [share for share in shares if share.node == name]
        assert (
            sum(share.cpus for share in own) <= node["CPU"] and sum(share.gpus for share in own) <= node["GPU"] + 1e-9
        )


def test_workers_that_span_cards_get_them_all():
    assert [share.gpus for share in deal({"a": {"CPU": 8, "GPU": 4}}, 2, "all")] == [2, 2]


@pytest.fixture(scope="module")
def mixed_cluster():
    """A head with many CPUs and no GPU, and a small node with two."""
    no_token_file = {"enable_token_auth": False} if "enable_token_auth" in inspect.signature(Cluster).parameters else {}
    with kept_to_this_machine():
        cluster = Cluster(**no_token_file)
        for resources in ({"num_cpus": 16}, {"num_cpus": 3, "num_gpus": 2}):
            cluster.add_node(**resources, resources=NO_TPU, include_dashboard=False)
        ray.init(cluster.address, log_to_driver=False)
    assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
    assert "dashboard" not in cluster.head_node.all_processes
    yield
    ray.shutdown()
    cluster.shutdown()


def test_workers_share_the_gpu_nodes_cards_and_a_full_cluster_is_reported(mixed_cluster):
    class Idle(LogitScorer):
        identity = "idle"

        def score(self, requests):
            return iter(())

    scorer = RayScorer(Idle, workers=3)
    cards = ray.get([w.__ray_call__.remote(lambda _: os.environ["CUDA_VISIBLE_DEVICES"]) for w in scorer.workers])
    assert sorted(Counter(cards).values()) == [1, 2] and set(cards) == {"0", "1"}
    with pytest.raises(OnsepError, match="no room for 1 of 1 workers"):
        RayScorer(Idle, workers=1, patience=0.5)
