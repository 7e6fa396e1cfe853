"""A small network from signals to log rates, one for each stretch of the future."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..fits import State
from ..optimizers import Adam, Muon
from .log import Array

f32 = np.float32
_FLOOR = f32(0.02)  # signals under this are about zero
_BATCHES, _ENOUGH_STEPS = (256, 768), 600  # a batch grows within these bounds once there are enough steps
_MUON_RATE, _RISING_RATE, _OUTER_RATE = 0.008, 0.0075, 0.025  # for hidden matrices of both kinds, and for the rest
_LEAST_SPREAD = f32(0.3)
_ROWS = 4096  # at a time, which stay in the processor's cache


def squashed(signals: Array) -> Array:
    """From (signals, rows) to (rows, signals), as logarithms."""
    return np.ascontiguousarray(np.log(signals + _FLOOR).T)


class Network:
    """Half of each hidden layer keeps what is above zero, and half what is below.

    Both rise with their input, and together they can bend either way. So with positive weights, the network can
    follow any function that rises with every signal, and no other.
    """

    def __init__(self, arrays: State) -> None:
        self.arrays = arrays
        self._layers = sum(name.startswith("weights") for name in arrays)

    @classmethod
    def untrained(cls, inputs: Array, widths: tuple[int, ...], start: Array, rising: bool) -> "Network":
        """It returns about `start` for any input."""
        rng, sizes = np.random.default_rng(0), (inputs.shape[1], *widths, len(start))
        arrays = {"mean": inputs.mean(axis=0), "spread": np.maximum(inputs.std(axis=0), _LEAST_SPREAD)}
        for layer, shape in enumerate(pairwise(sizes)):
            weights = rng.exponential(1 / shape[0], shape) if rising else rng.normal(0, shape[0] ** -0.5, shape)
            arrays[f"weights{layer}"] = weights.astype(f32)
            arrays[f"bias{layer}"] = rng.normal(0, 0.5 * rising, shape[1]).astype(f32)
        arrays[f"weights{len(widths)}"] *= rising
        arrays[f"bias{len(widths)}"] = start.astype(f32)
        return cls(arrays)

    def __call__(self, inputs: Array) -> Array:
        parts = [self._forward(inputs[start : start + _ROWS])[-1] for start in range(0, max(1, len(inputs)), _ROWS)]
        return np.concatenate(parts)

    def fit(
        self, inputs: Array, slope: Callable[[Array, Array], Array], epochs: float, rising: bool, noise: float = 0
    ) -> None:
        """`slope(outputs, rows)` is the loss's gradient with respect to the outputs for those rows of `inputs`.

        `noise` blurs each input by that share of its spread, so that a few cells cannot be learned by heart.
        """
        rng, arrays = np.random.default_rng(0), self.arrays
        learned = [name for name in arrays if name.startswith(("weights", "bias"))]
        hidden = {f"weights{layer}" for layer in range(self._layers - 1)}
        optimizers: dict[str, Muon | Adam] = {
            name: Muon(arrays[name], 0) if name in hidden and not rising else Adam(arrays[name], 0, 0)
            for name in learned
        }
        full_rates = dict.fromkeys(learned, _OUTER_RATE) | dict.fromkeys(hidden, _RISING_RATE if rising else _MUON_RATE)
        batch = int(np.clip(epochs * len(inputs) / _ENOUGH_STEPS, *_BATCHES))
        steps = int(epochs * len(inputs) / batch) + 1
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(int(epochs) + 2)])
        # Drawing from a stock of noise is as good as making it afresh, and far quicker.
        blur = rng.standard_normal((_ROWS, inputs.shape[1]), f32) * (f32(noise) * arrays["spread"])
        for step in range(1, steps + 1):
            rows = order[(step - 1) * batch : step * batch]
            values = self._forward(inputs[rows] + blur[rng.integers(len(blur), size=len(rows))])
            for name, gradient in self._gradients(values, slope(values[-1], rows).astype(f32) / batch).items():
                optimizer = optimizers[name]
                optimizer.rate = f32(full_rates[name] * (1 - step / (steps + 1)))
                optimizer.step(arrays[name], gradient, step)
                if rising and name.startswith("weights"):
                    np.maximum(arrays[name], 0, out=arrays[name])

    def _forward(self, inputs: Array) -> list[Array]:
        """The input of each layer, then the output."""
        values = [(inputs - self.arrays["mean"]) / self.arrays["spread"]]
        for layer in range(self._layers):
            value = values[-1] @ self.arrays[f"weights{layer}"]
            value += self.arrays[f"bias{layer}"]
            if layer < self._layers - 1:
                upper, lower = value[:, : value.shape[1] // 2], value[:, value.shape[1] // 2 :]
                np.maximum(upper, 0, out=upper)
                np.minimum(lower, 0, out=lower)
            values.append(value)
        return values

    def _gradients(self, values: list[Array], slope: Array) -> State:
        gradients = {}
        for layer in reversed(range(self._layers)):
            gradients[f"weights{layer}"], gradients[f"bias{layer}"] = values[layer].T @ slope, slope.sum(axis=0)
            if layer:
                slope = (slope @ self.arrays[f"weights{layer}"].T) * (values[layer] != 0)
        return gradients
