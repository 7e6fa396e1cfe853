"""Making a stock transformers model quicker on the CPU, without changing what it computes.

The replacements are bound as methods. The compiler would tell partial functions apart, and compile each layer anew.
"""

from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

_ROWS = 256


def use_onednn(model: nn.Module) -> None:
    """Route float32 products past MKL, which runs at under half speed on AMD processors."""
    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = MethodType(_linear, layer)  # type: ignore[method-assign]


def _linear(layer: nn.Linear, input: Tensor) -> Any:
    if torch.compiler.is_compiling():  # the compiler takes this operation only from its own passes
        return nn.functional.linear(input, layer.weight, layer.bias)
    return torch.ops.mkldnn._linear_pointwise(input, layer.weight, layer.bias, "none", [], "")


def work_in_slices(model: nn.Module) -> None:
    """Run the token-wise modules on a few rows at a time. Large temporaries cost more than their arithmetic."""
    for name, module in model.named_modules():
        # A slice would leave each expert of a mixture too few rows.
        if name.endswith((".mlp", "_layernorm")) and not hasattr(module, "experts"):
            module.forward = MethodType(_sliced, module)


def _sliced(module: nn.Module, hidden: Tensor) -> Any:
    forward = type(module).forward
    if torch.compiler.is_compiling():  # which does away with the temporaries
        return forward(module, hidden)
    out = torch.empty_like(hidden)
    for start in range(0, hidden.shape[1], _ROWS):
        out[:, start : start + _ROWS] = forward(module, hidden[:, start : start + _ROWS])
    return out
