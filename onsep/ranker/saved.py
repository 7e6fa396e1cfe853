"""A ranker's learned state as plain named arrays."""

import hashlib

import numpy as np

from ..fits import State
from .compiled import source_digest
from .ranker import Ranker
from .statistics import NO_CAUSES, Causes


def kind_of(ranker: Ranker) -> str:
    """States of one kind, fitted on the same events, are the same. Any change to the ranker makes another kind."""
    facts = ascii([source_digest(), ranker.config, ranker.carried.rules])
    return "ranker-" + hashlib.sha256(facts.encode()).hexdigest()[:32]


def dump(ranker: Ranker) -> State:
    network, statistics = ranker.network, ranker.statistics
    used = np.flatnonzero(network.vector_optimizer.variance)  # most vectors never are
    causes = [NO_CAUSES, *statistics.causes.values()]
    return {
        **_fixed_arrays(ranker),
        **{name: getattr(statistics, name) for name in statistics.SAVED},
        "steps": np.array(ranker.steps),
        "updates": np.array(network.updates),
        "vector_rows": used,
        "vectors": network.vectors[used],
        "vector_variance": network.vector_optimizer.variance[used],
        "effects": np.array(list(statistics.causes), np.int64),
        "cause_bounds": np.cumsum([len(part.links) for part in causes]),
        "cause_links": np.concatenate([part.links for part in causes]).astype(np.int16),
        "cause_counts": np.concatenate([part.counts for part in causes]),
    }


def restore(ranker: Ranker, state: State) -> None:
    """`state` must be of this new ranker's kind, and fitted on the start of its history."""
    network, statistics = ranker.network, ranker.statistics
    for name, array in _fixed_arrays(ranker).items():
        array[:] = state[name]
    for name in statistics.SAVED:
        setattr(statistics, name, state[name])
    network.vectors[state["vector_rows"]] = state["vectors"]
    network.vector_optimizer.variance[state["vector_rows"]] = state["vector_variance"]
    bounds, links, counts = state["cause_bounds"], state["cause_links"].astype(np.int64), state["cause_counts"]
    for effect, start, stop in zip(state["effects"].tolist(), bounds, bounds[1:], strict=False):
        statistics.causes[effect] = Causes(links[start:stop], counts[start:stop])
    ranker.steps, network.updates = int(state["steps"]), int(state["updates"])


def _fixed_arrays(ranker: Ranker) -> State:
    """The network's arrays whose shape never changes, so that they can be filled in place."""
    network = ranker.network
    arrays = {f"live.{name}": value for name, value in network.live.items()}
    arrays |= {f"average.{name}": value for name, value in network.average.items()}
    for name, part in (*network.optimizers.items(), *network.scalers.items()):
        arrays |= {f"{name}.{field}": getattr(part, field) for field in part.SAVED}
    return arrays
