"""The learned outlook: from what is known at an origin to each cell's chance and count in a window."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from attrs import frozen

from ..fits import State
from .candidates import Candidates, find_candidates
from .cell_signals import cell_signals
from .event_signals import event_signals
from .grain import Grain
from .log import NONE, Array, Log, Triples, places
from .network import Network, squashed
from .past import Past, Replay
from .ranges import Estimates
from .scales import MIDDLE, SLOW, SLOWER, Scales
from .steady import steadied
from .transitions import Transitions

SUREST = 0.999
HAZARD_POWER = 0.2  # events come in bursts, so the hazard of a first one starts out growing slower than their count
_LARGEST_LOG_RATE = 25
_RATE_FLOOR = 0.3  # events, added to a cell's counts


class View(Protocol):
    """The future as seen from one origin."""

    @property
    def likely_events(self) -> Triples:
        """The single events that are worth listing."""

    @property
    def known_events(self) -> Triples:
        """Those that have happened."""

    def estimate(self, grain: Grain, keys: Array, length: int) -> Estimates:
        """For the sorted and distinct `keys`, in a window of that `length`."""


class Rates(NamedTuple):
    """(cells, stretches)."""

    hazards: Array  # of the first event
    counts: Array


class Networks(NamedTuple):
    """Each corrects `log_recent_counts`."""

    events: Network  # for single events: the hazards, then the counts
    cell_hazards: Network  # for any cell; it rises with every signal
    cell_counts: Network

    def of_events(self, inputs: Array, recent: Array) -> Rates:
        hazards, counts = np.hsplit(self.events(inputs), 2)
        return _corrected(recent, hazards, counts)

    def of_cells(self, inputs: Array, recent: Array) -> Rates:
        return _corrected(recent, self.cell_hazards(inputs), self.cell_counts(inputs))


def _corrected(recent: Array, hazards: Array, counts: Array) -> Rates:
    return Rates(rates(HAZARD_POWER * recent + hazards), rates(recent + counts))


@frozen(eq=False)
class Model:
    start: int  # earlier events are not looked at
    scales: Scales
    transitions: Transitions
    networks: Networks
    shapes: Array  # (stretches, classes of size), for a window that ends with that stretch

    def to_state(self) -> State:
        state = {"start": np.array(self.start), "shapes": self.shapes}
        state |= self.scales._asdict() | self.transitions._asdict()
        for name, network in self.networks._asdict().items():
            state |= {f"{name}.{key}": array for key, array in network.arrays.items()}
        return state

    @classmethod
    def from_state(cls, state: State) -> "Model":
        def network(name: str) -> Network:
            return Network({key.partition(".")[2]: array for key, array in state.items() if key.startswith(name + ".")})

        scales = Scales._make(state[name] for name in Scales._fields)
        transitions = Transitions._make(state[name] for name in Transitions._fields)
        networks = Networks._make(map(network, Networks._fields))
        return cls(int(state["start"]), scales, transitions, networks, state["shapes"])


def rates(log_rates: Array) -> Array:
    return np.exp(np.minimum(log_rates, _LARGEST_LOG_RATE))


def chance_of(hazard: Array) -> Array:
    return np.minimum(-np.expm1(-hazard), SUREST)


def log_recent_counts(signals: Array, scales: Scales, age: int) -> Array:
    """(cells, stretches): the log count in each stretch if a cell went on as lately. `age` is the log's."""
    rows = [MIDDLE, SLOW, SLOWER]
    half_lives = scales.half_lives[rows]
    exposure = half_lives / np.log(2) * (1 - np.exp2(-age / half_lives))
    rate = (signals[rows] / exposure[:, None]).mean(axis=0) + _RATE_FLOOR / exposure[-1]
    return np.asarray(np.log(np.outer(rate, np.diff(scales.edges))), np.float32)


class LearnedView:
    def __init__(self, model: Model, log: Log, origin: int, country_of: Array) -> None:
        self._model, self._country_of = model, country_of
        self._past: Past = Replay(log.between(model.start, None), model.scales).before(origin)

    @cached_property
    def _candidates(self) -> Candidates:
        return find_candidates(self._past, self._model.transitions)

    @cached_property
    def likely_events(self) -> Triples:
        return self._past.finest.groups_of(self._candidates.keys)

    @property
    def known_events(self) -> Triples:
        return self._past.triples

    def estimate(self, grain: Grain, keys: Array, length: int) -> Estimates:
        model, past, shares = self._model, self._past, self._model.scales.shares(length)
        # The likely events set a floor under every cell that holds them.
        cell_of = places(keys, grain.keys(self.likely_events))
        inside = np.flatnonzero(cell_of != NONE)
        own_hazard, own_count = (part[inside] @ shares for part in self._event_rates)
        hazard, expected = np.zeros(len(keys)), np.zeros(len(keys))
        np.maximum.at(hazard, cell_of[inside], own_hazard)
        np.add.at(expected, cell_of[inside], np.maximum(own_count, chance_of(own_hazard)))

        others = np.flatnonzero((hazard == 0) | ~grain.is_one_event(keys))
        if len(others):
            found = model.networks.of_cells(*self._inputs(cell_signals(past, grain, keys[others], model.transitions)))
            hazard[others] = np.maximum(hazard[others], found.hazards @ shares)
            expected[others] = np.maximum(expected[others], found.counts @ shares)
        chance = chance_of(hazard)
        estimates = Estimates.of(chance, np.maximum(expected, chance), model.shapes[np.flatnonzero(shares)[-1]])
        return steadied(estimates, past.log, past.origin, grain, keys, length)

    @cached_property
    def _event_rates(self) -> Rates:
        """Of all the likely events at once, so that no question can change their rounding."""
        signals = event_signals(self._past, self._candidates, self._model.transitions, self._country_of)
        return self._model.networks.of_events(*self._inputs(signals))

    def _inputs(self, signals: Array) -> tuple[Array, Array]:
        return squashed(signals), log_recent_counts(signals, self._model.scales, self._past.origin - self._model.start)
