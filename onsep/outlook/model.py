"""The learned model: networks from a cell's signals to its hazard and its count in each horizon."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import Array
from ..learning.fits import State, part_of, under
from ..learning.layers import Trace, backward, depth, f32, forward, two_sided_relu
from ..learning.optimizers import Adam, Muon
from .config import OutlookConfig
from .past import Scale, Scales
from .signals import Cells, measure, network_inputs
from .transitions import Transitions

LossGradient = Callable[[Array, Array], Array]  # with respect to some outputs, given them and their cases' rows
_LARGEST_LOG_RATE = 25
_LEAST_SPREAD = f32(0.3)
_ROWS_AT_ONCE = 4096  # which stay in the processor's cache
_LATELY = [Scale.MIDDLE, Scale.SLOW, Scale.SLOWER]


class Inputs(NamedTuple):
    """By cell."""

    signals: Array
    recent: Array  # (cells, horizons): the log count in each if the cell went on as lately

    @classmethod
    def of(cls, cells: Cells) -> "Inputs":
        past, signals = cells.past, measure(cells)
        half_lives, age = past.scales.half_lives[_LATELY], past.origin - int(past.log.time[0])
        exposure = half_lives / np.log(2) * (1 - np.exp2(-age / half_lives))
        rate = (signals["own_counts"][_LATELY] / exposure[:, None]).mean(axis=0) + past.config.rate_floor / exposure[-1]
        recent = np.log(np.outer(rate, np.diff(past.scales.edges))).astype(f32)
        return cls(network_inputs(cells, signals, past.config.without), recent)


class Network:
    """A `monotone` one has positive weights, so its outputs cannot fall when an input rises."""

    def __init__(self, arrays: State) -> None:
        self.arrays = arrays  # the layers' parameters, and the inputs' "mean" and "spread"

    @classmethod
    def untrained(cls, inputs: Array, widths: tuple[int, ...], start: Array, monotone: bool, seed: int) -> "Network":
        """It returns about `start` for any input."""
        rng, sizes = np.random.default_rng(seed), (inputs.shape[1], *widths, len(start))
        arrays = {"mean": inputs.mean(axis=0), "spread": np.maximum(inputs.std(axis=0), _LEAST_SPREAD)}
        for layer, shape in enumerate(pairwise(sizes)):
            weights = rng.exponential(1 / shape[0], shape) if monotone else rng.normal(0, shape[0] ** -0.5, shape)
            arrays[f"weights{layer}"] = weights.astype(f32)
            arrays[f"bias{layer}"] = rng.normal(0, 0.5 if monotone else 0, shape[1]).astype(f32)
        if not monotone:
            arrays[f"weights{len(widths)}"][:] = 0
        arrays[f"bias{len(widths)}"] = start.astype(f32)
        return cls(arrays)

    def __call__(self, inputs: Array) -> Array:
        starts = range(0, max(1, len(inputs)), _ROWS_AT_ONCE)
        return np.concatenate([self._forward(inputs[start : start + _ROWS_AT_ONCE]).outputs for start in starts])

    def fit(
        self, inputs: Array, loss: LossGradient, epochs: float, monotone: bool, noise: float, config: OutlookConfig
    ) -> None:
        """`noise` blurs each input by that share of its spread, so that a few cells cannot be learned by heart."""
        rng, arrays = np.random.default_rng(config.seed), self.arrays
        optimizers = self._optimizers(monotone, config)
        full_rates = {name: optimizer.rate for name, optimizer in optimizers.items()}
        batch = int(np.clip(epochs * len(inputs) / config.enough_updates, config.least_batch, config.most_batch))
        updates = int(epochs * len(inputs) / batch) + 1
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(int(epochs) + 2)])
        # Drawing from a stock of noise is as good as making it afresh, and far quicker.
        blur = rng.standard_normal((_ROWS_AT_ONCE, inputs.shape[1]), f32) * (f32(noise) * arrays["spread"])
        for update in range(1, updates + 1):
            rows = order[(update - 1) * batch : update * batch]
            trace = self._forward(inputs[rows] + blur[rng.integers(len(blur), size=len(rows))])
            gradients = backward(arrays, trace, loss(trace.outputs, rows).astype(f32) / batch)
            for name, gradient in gradients.parameters.items():
                optimizers[name].rate = full_rates[name] * (1 - update / (updates + 1))
                optimizers[name].step(arrays[name], gradient, update)
                if monotone and name.startswith("weights"):
                    np.maximum(arrays[name], 0, out=arrays[name])

    def _optimizers(self, monotone: bool, config: OutlookConfig) -> dict[str, Muon | Adam]:
        learned = {name: array for name, array in self.arrays.items() if name.startswith(("weights", "bias"))}
        optimizers: dict[str, Muon | Adam] = {name: Adam(array, config.outer_rate) for name, array in learned.items()}
        for name in (f"weights{layer}" for layer in range(depth(learned) - 1)):
            matrix = learned[name]
            optimizers[name] = Adam(matrix, config.monotone_rate) if monotone else Muon(matrix, config.matrix_rate)
        return optimizers

    def _forward(self, inputs: Array) -> Trace:
        return forward(self.arrays, (inputs - self.arrays["mean"]) / self.arrays["spread"], two_sided_relu)


class Rates(NamedTuple):
    """(cells, horizons)."""

    hazards: Array  # of the first event
    counts: Array


class Networks(NamedTuple):
    """Each corrects the recent counts."""

    events: Network  # for single events: the hazards, then the counts
    cell_hazards: Network  # for any cell, and monotone
    cell_counts: Network

    def of_events(self, inputs: Inputs, config: OutlookConfig) -> Rates:
        hazards, counts = np.hsplit(self.events(inputs.signals), 2)
        return _corrected(inputs.recent, hazards, counts, config)

    def of_cells(self, inputs: Inputs, config: OutlookConfig) -> Rates:
        return _corrected(inputs.recent, self.cell_hazards(inputs.signals), self.cell_counts(inputs.signals), config)


def _corrected(recent: Array, hazards: Array, counts: Array, config: OutlookConfig) -> Rates:
    return Rates(rates(config.hazard_power * recent + hazards), rates(recent + counts))


def rates(log_rates: Array) -> Array:
    return np.exp(np.minimum(log_rates, _LARGEST_LOG_RATE))


@frozen(eq=False)
class Model:
    start: int  # earlier events are not looked at
    scales: Scales
    transitions: Transitions
    networks: Networks
    shapes: Array  # (horizons, classes of size), for a window that ends with that horizon

    def to_state(self) -> State:
        state = {"start": np.array(self.start), "shapes": self.shapes}
        state |= self.scales._asdict() | self.transitions._asdict()
        for name, network in self.networks._asdict().items():
            state |= under(name, network.arrays)
        return state

    @classmethod
    def from_state(cls, state: State) -> "Model":
        scales = Scales._make(state[name] for name in Scales._fields)
        transitions = Transitions._make(state[name] for name in Transitions._fields)
        networks = Networks._make(Network(part_of(state, name)) for name in Networks._fields)
        return cls(int(state["start"]), scales, transitions, networks, state["shapes"])
