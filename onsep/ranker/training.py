"""Training the ranker: it forecasts each snapshot from the ones before, then learns from its errors.

Its state is a function of the events and its configuration alone. How the events were divided among calls
cannot matter, because blocks are cut by the count of facts so far, never by the call.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, ranges_of, reuse_freed_memory
from ..base.cores import ahead, one_blas_thread
from ..data.history import ENTITY, LINK, OTHER, STEP, Chain
from ..learning.fits import Fits, Progress, State, fit_kind, under
from .kernels.jit import KERNEL_SOURCES
from .kernels.structures import SOMEONE_ELSE_PLACE, Scanned
from .network import Network, prepare
from .ranker import Ranker, number_effects
from .statistics import NO_CAUSES, Causes

_RANKER_SOURCES = [
    *KERNEL_SOURCES,
    *(
        Path(__file__).with_name(f"{name}.py")
        for name in ("candidates", "network", "ranker", "roles", "statistics", "training")
    ),
]
# A block holds at least this many facts. They start small, so that a short log is learned from at all.
_FIRST_BLOCK, _FULL_BLOCK, _FACTS_PER_GROWTH = 16, 256, 40
_MIN_BATCH, _FACTS_PER_QUERY = 48, 1800  # the queries in an update grow in the same way
_MAX_EFFECTS = 512  # whose rules are laid out in memory at once
_SMALL_PART = 128  # questions that are taken at once from a block with more effects


class TrainingScan(NamedTuple):
    member: int  # the number of the network that learns from it
    scanned: Scanned
    elapsed: float  # the share of the log's span so far that it stands for


def train(ranker: Ranker, until: int, on_progress: Progress | None = None, frozen: bool = False) -> None:
    """Learn from the snapshots before step `until`. A last few that do not fill a block wait for more.

    If `frozen`, their events are indexed and their rules are counted, but the networks stay as they are.
    """
    ranker.catch_up()
    blocks = list(_blocks(ranker, until))
    if not blocks:
        return

    def all_scans() -> Iterator[TrainingScan]:
        for done, block in enumerate(blocks, start=1):
            yield from scans_of(ranker, block)
            if on_progress:
                on_progress(done, len(blocks))

    reuse_freed_memory()
    with one_blas_thread(), ahead(all_scans()) as scans:
        for member, scanned, elapsed in scans:
            if not frozen:
                ranker.networks[member].learn(prepare(scanned), elapsed)
    ranker.steps = blocks[-1].stop


def _blocks(ranker: Ranker, until: int) -> Iterator[range]:
    """Runs of whole snapshots that are learned from together."""
    starts, first = ranker.history.starts, ranker.steps
    while first < until:
        seen = int(starts[first])
        size = min(_FULL_BLOCK, _FIRST_BLOCK + seen // _FACTS_PER_GROWTH) * max(1, seen / ranker.config.all_until)
        stop = int(starts.searchsorted(math.ceil(seen + size)))
        if stop > until:
            return
        yield range(first, stop)
        first = stop


def scans_of(ranker: Ranker, block: range) -> Iterator[TrainingScan]:
    """A block's scans, one for each minibatch. The statistics count them on the way."""
    history, statistics, candidates, config = ranker.history, ranker.statistics, ranker.candidates, ranker.config
    rng, known_after = np.random.default_rng([config.seed, block.start]), int(history.starts[block.stop])
    facts = history.between(block.start, block.stop)
    facts = facts[np.lexsort((facts[:, LINK], facts[:, ENTITY], facts[:, STEP]))]
    questions, lists = _questions(ranker, block, facts, rng), candidates.lists(facts[:, OTHER].copy())
    batch_size = min(config.batch, _MIN_BATCH + known_after // _FACTS_PER_QUERY)
    first_time, time_before, last_time = history.times[[0, block.start - 1, block.stop - 1]].tolist()
    elapsed = (last_time - time_before) / (last_time - first_time)

    # The whole block reads the same rules, so that no answer in it informs another.
    many_effects = len(set(questions["link"].tolist())) > _MAX_EFFECTS
    before, missed = statistics.frozen() if many_effects else statistics, 0.0
    for part in np.array_split(questions, math.ceil(len(questions) / _SMALL_PART) if many_effects else 1):
        effects = number_effects(part)
        measures = before.measures(effects, ranker.carried.causes)
        for member in range(config.networks):
            # Each network has its own order and its own samples, so that their errors differ.
            part["draw"] = rng.random(len(part))
            for some in np.array_split(rng.permutation(len(part)), max(1, round(len(part) / batch_size))):
                # Questions about the same entity read the same memory, so they go side by side.
                in_order = some[part["answers_start"][some].argsort()]
                scanned = candidates.gather(part[in_order], measures, lists, config.sample_rows)
                missed += float(scanned.hits[:, SOMEONE_ELSE_PLACE].sum()) / config.networks
                yield TrainingScan(member, scanned, elapsed * len(some) / len(questions))
        statistics.add_rules(effects, measures, block.stop, config.networks)
        del measures  # with thousands of relations, two of these are too many
        statistics.drop_weak_rules(known_after)
    asked = facts[ranges_of(questions["answers_start"], questions["answers_stop"] - questions["answers_start"])]
    statistics.add_words(facts[questions["answers_start"]], candidates.words)
    statistics.add_arrivals(history, asked, missed)


def _questions(ranker: Ranker, block: range, facts: Chain, rng: np.random.Generator) -> Array:
    """The queries to train on. `facts` are the block's, sorted so that each query's answers lie side by side."""
    history = ranker.history
    firsts = np.flatnonzero(np.diff(facts[:, [STEP, ENTITY, LINK]], axis=0, prepend=-1).any(axis=1))
    stops, share = np.append(firsts[1:], len(facts)), min(1, ranker.config.all_until / history.starts[block.stop])
    drawn = rng.permutation(len(firsts))[: math.ceil(len(firsts) * share)]
    asked, gap = facts[firsts[drawn]], history.cadence(block.start + 1).usual_gap
    questions = ranker.candidates.questions(asked[:, ENTITY], asked[:, LINK], history.times[asked[:, STEP]], gap)
    questions["answers_start"], questions["answers_stop"] = firsts[drawn], stops[drawn]
    questions["role_needed"] = ranker.statistics.closed[questions["link"]]
    return questions


def first_fit(ranker: Ranker, until: int, fits: Fits, on_progress: Progress | None) -> None:
    """Train a new ranker, going on from the furthest saved fit, and offer the new states to be saved."""
    history, kind = ranker.history, fit_kind("ranker", _RANKER_SOURCES, [ranker.config, ranker.carried.rules])
    if state := fits.find(kind, history, range(until + 1)):
        restore(ranker, state)
    for steps in fits.checkpoints(history, until):
        saved_steps = ranker.steps
        train(ranker, steps, on_progress)
        if ranker.steps > saved_steps:
            fits.keep(kind, history, ranker.steps, dump(ranker))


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
        state |= under(str(member), arrays)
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
