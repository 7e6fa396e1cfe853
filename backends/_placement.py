"""Dealing out a cluster's nodes, CPUs and GPUs among workers."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from attrs import frozen

Gpus = Literal["none", "one", "all"]  # how many cards a worker can use
_PRECISION = 10_000  # Ray counts resources in such parts


@frozen
class Share:
    node: str
    cpus: int
    gpus: float


def deal(nodes: Mapping[str, Mapping[str, float]], workers: int, gpus: Gpus) -> list[Share]:
    """A share for each worker, given each node's resources. If GPUs are wanted, only nodes that have one count."""
    resource = "GPU" if gpus != "none" and any(own.get("GPU") for own in nodes.values()) else "CPU"
    sizes = {node: own[resource] for node, own in nodes.items() if own.get(resource)} or dict.fromkeys(nodes, 1.0)
    crews: Counter[str] = Counter()
    for _ in range(workers):
        # The least loaded node, so that no card is shared while another is idle.
        crews[min(sizes, key=lambda node: (crews[node] // sizes[node], crews[node] / sizes[node], -sizes[node]))] += 1
    shares = []
    for node, crew in crews.items():
        parts = _cards(int(sizes[node]), crew, gpus) if resource == "GPU" else [0.0] * crew
        shares += [Share(node, int(nodes[node].get("CPU", 0) // crew), part) for part in parts]
    return shares


def _cards(cards: int, workers: int, gpus: Gpus) -> list[float]:
    """Each worker's part of one node's cards."""
    if workers <= cards:
        return [cards // workers if gpus == "all" else 1] * workers
    if workers <= 2 * cards:
        alone = 2 * cards - workers
        return [1.0] * alone + [0.5] * (workers - alone)
    # Unequal fractions could be packed so that the last one fits on no card.
    return [_PRECISION // math.ceil(workers / cards) / _PRECISION] * workers
