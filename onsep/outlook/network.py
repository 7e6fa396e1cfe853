"""A small dense network, and its training."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..base.arrays import Array
from ..learning.fits import State
from ..learning.layers import Trace, backward, depth, f32, forward
from ..learning.optimizers import Adam, Muon
from .config import OutlookConfig

LossGradient = Callable[[Array, Array], Array]  # with respect to the outputs, given them and their cases' rows
_LEAST_SPREAD = f32(0.3)
_ROWS_AT_ONCE = 4096  # which stay in the processor's cache
_ROWS_FOR_SPREAD = 8000


class Network:
    def __init__(self, arrays: State) -> None:
        self.arrays = arrays  # the layers' parameters, and the inputs' "mean" and "spread"

    @classmethod
    def untrained(cls, inputs: Array, widths: tuple[int, ...], start: Array, seed: int) -> "Network":
        """It returns `start` for any input."""
        rng = np.random.default_rng(seed)
        sizes = (inputs.shape[1], *widths, len(start))
        sample = inputs[:: len(inputs) // _ROWS_FOR_SPREAD + 1]
        arrays = {"mean": sample.mean(axis=0), "spread": np.maximum(sample.std(axis=0), _LEAST_SPREAD)}
        for layer, shape in enumerate(pairwise(sizes)):
            arrays[f"weights{layer}"] = rng.normal(0, shape[0] ** -0.5, shape).astype(f32)
            arrays[f"bias{layer}"] = np.zeros(shape[1], f32)
        arrays[f"weights{len(widths)}"][:] = 0
        arrays[f"bias{len(widths)}"] = start.astype(f32)
        return cls(arrays)

    def __call__(self, inputs: Array) -> Array:
        starts = range(0, max(1, len(inputs)), _ROWS_AT_ONCE)
        return np.concatenate([self._forward(inputs[start : start + _ROWS_AT_ONCE]).outputs for start in starts])

    def fit(self, inputs: Array, loss: LossGradient, epochs: float, noise: float, config: OutlookConfig) -> None:
        """`noise` blurs each input by that share of its spread, so that a few cells cannot be learned by heart."""
        rng, arrays = np.random.default_rng(config.seed), self.arrays
        optimizers = self._optimizers(config)
        full_rates = {name: optimizer.rate for name, optimizer in optimizers.items()}
        batch = int(np.clip(epochs * len(inputs) / config.enough_updates, config.least_batch, config.most_batch))
        updates = int(epochs * len(inputs) / batch) + 1
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(int(epochs) + 2)])
        # Drawing from a stock of noise is as good as making it afresh, and far quicker.
        blur = rng.standard_normal((_ROWS_AT_ONCE, inputs.shape[1]), f32) * (f32(noise) * arrays["spread"])
        for update in range(1, updates + 1):
            rows = order[(update - 1) * batch : update * batch]
            start = rng.integers(len(blur) - batch)
            trace = self._forward(inputs[rows] + blur[start : start + len(rows)])
            gradients = backward(arrays, trace, loss(trace.outputs, rows).astype(f32) / batch)
            for name, gradient in gradients.parameters.items():
                optimizers[name].rate = full_rates[name] * (1 - update / (updates + 1))
                optimizers[name].step(arrays[name], gradient, update)

    def _optimizers(self, config: OutlookConfig) -> dict[str, Muon | Adam]:
        learned = {name: array for name, array in self.arrays.items() if name.startswith(("weights", "bias"))}
        optimizers: dict[str, Muon | Adam] = {name: Adam(array, config.outer_rate) for name, array in learned.items()}
        for name in (f"weights{layer}" for layer in range(depth(learned) - 1)):
            optimizers[name] = Muon(learned[name], config.matrix_rate, rounds=3)
        return optimizers

    def _forward(self, inputs: Array) -> Trace:
        return forward(self.arrays, (inputs - self.arrays["mean"]) / self.arrays["spread"], _relu)


def _relu(sums: Array) -> tuple[Array, Array]:
    return np.maximum(sums, 0, out=sums), sums > 0
