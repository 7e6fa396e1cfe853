"""A ranker's learned state as plain named arrays."""

import hashlib

import numpy as np

from ..fits import State
from .compiled import source_digest
from .network import Network
from .ranker import Ranker
from .statistics import NO_CAUSES, Causes


def kind_of(ranker: Ranker) -> str:
    """States of one kind, fitted on the same events, are the same. Any change to the ranker makes another kind."""
    facts = ascii([source_digest(), ranker.config, ranker.carried.rules])
    return "ranker-" + hashlib.sha256(facts.encode()).hexdigest()[:32]


def dump(ranker: Ranker) -> State:
    statistics = ranker.statistics
    causes = [NO_CAUSES, *statistics.causes.values()]
    state = {
        **{name: getattr(statistics, name) for name in statistics.SAVED},
        "steps": np.array(ranker.steps),
        "effects": np.array(list(statistics.causes), np.int64),
        "cause_bounds": np.cumsum([len(part.links) for part in causes]),
        "cause_links": np.concatenate([part.links for part in causes]).astype(np.int16),
        "cause_counts": np.concatenate([part.counts for part in causes]),
    }
    for member, network in enumerate(ranker.networks):
        used = np.flatnonzero(network.vector_optimizer.variance)  # most vectors never are
        arrays = {
            **_fixed_arrays(network),
            "updates": np.array(network.updates),
            "vector_rows": used,
            "vectors": network.vectors[used],
            "vector_variance": network.vector_optimizer.variance[used],
        }
        state |= {f"{member}.{name}": array for name, array in arrays.items()}
    return state


def restore(ranker: Ranker, state: State) -> None:
    """`state` must be of this new ranker's kind, and fitted on the start of its history."""
    statistics = ranker.statistics
    for name in statistics.SAVED:
        setattr(statistics, name, state[name])
    bounds, links, counts = state["cause_bounds"], state["cause_links"].astype(np.int64), state["cause_counts"]
    for effect, start, stop in zip(state["effects"].tolist(), bounds, bounds[1:], strict=False):
        statistics.causes[effect] = Causes(links[start:stop], counts[start:stop])
    for member, network in enumerate(ranker.networks):
        for name, array in _fixed_arrays(network).items():
            array[:] = state[f"{member}.{name}"]
        used = state[f"{member}.vector_rows"]
        network.vectors[used] = state[f"{member}.vectors"]
        network.vector_optimizer.variance[used] = state[f"{member}.vector_variance"]
        network.updates = int(state[f"{member}.updates"])
    ranker.steps = int(state["steps"])


def _fixed_arrays(network: Network) -> State:
    """The arrays whose shape never changes, so that they can be filled in place."""
    arrays = {f"live.{name}": value for name, value in network.live.items()}
    arrays |= {f"average.{name}": value for name, value in network.average.items()}
    for name, part in (*network.optimizers.items(), *network.scalers.items()):
        arrays |= {f"{name}.{field}": getattr(part, field) for field in part.SAVED}
    return arrays
