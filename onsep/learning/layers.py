"""Dense layers in numpy, forward and backward, so that onsep needs no deep-learning framework."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

f32 = np.float32
Parameters = dict[str, Array]  # "weights0", "bias0", "weights1", ... The last layer may have no bias.
Activation = Callable[[Array], tuple[Array, Array]]  # its results, and their derivatives
Product = Callable[[Array, Array], Array]
_CORNER = f32(1.25)  # how far to each side of zero `smooth_relu` is curved


class Trace(NamedTuple):
    """What a forward pass computed."""

    inputs: list[Array]  # of each layer
    derivatives: list[Array]  # of each hidden layer's activation
    outputs: Array


class Gradients(NamedTuple):
    parameters: Parameters
    first_sums: Array  # with respect to the first layer's sums, before its activation


def flat(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def at_once(inputs: Array, matrix: Array) -> Array:
    """`inputs @ matrix` as one large product, which is quicker than one for each leading index."""
    product: Array = flat(inputs) @ matrix
    return product.reshape(*inputs.shape[:-1], matrix.shape[1])


def depth(parameters: Parameters) -> int:
    return sum(name.startswith("weights") for name in parameters)


def forward(
    parameters: Parameters,
    inputs: Array,
    activation: Activation,
    context: Array | None = None,
    product: Product = at_once,
) -> Trace:
    """`context` is added to the first layer's sums. It stands for inputs that many rows share."""
    layer_inputs, derivatives = [inputs], []
    sums = product(inputs, parameters["weights0"])
    sums += parameters["bias0"] if context is None else context + parameters["bias0"]
    for layer in range(1, depth(parameters)):
        values, derivative = activation(sums)
        layer_inputs.append(values)
        derivatives.append(derivative)
        sums = product(values, parameters[f"weights{layer}"])
        if f"bias{layer}" in parameters:
            sums += parameters[f"bias{layer}"]
    return Trace(layer_inputs, derivatives, sums)


def backward(parameters: Parameters, trace: Trace, gradient: Array) -> Gradients:
    """From the loss's `gradient` with respect to the outputs."""
    gradients = {}
    for layer in reversed(range(len(trace.inputs))):
        gradients[f"weights{layer}"] = flat(trace.inputs[layer]).T @ flat(gradient)
        if f"bias{layer}" in parameters:
            gradients[f"bias{layer}"] = np.ones(len(flat(gradient)), f32) @ flat(gradient)  # quicker than a sum
        if layer:
            gradient = at_once(gradient, parameters[f"weights{layer}"].T)
            gradient *= trace.derivatives[layer - 1]
    return Gradients(gradients, gradient)


def smooth_relu(sums: Array) -> tuple[Array, Array]:
    """A ReLU with a rounded corner. Networks with sharp corners differ far more from seed to seed."""
    derivatives = sums * (f32(0.5) / _CORNER)
    derivatives += f32(0.5)
    derivatives.clip(0, 1, out=derivatives)
    values = derivatives * derivatives
    values *= _CORNER
    np.maximum(values, sums, out=values)
    values -= _CORNER / 4  # so that 0 gives 0
    return values, derivatives
