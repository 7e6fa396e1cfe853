"""A model's own layers through `torch.compile`, which fuses the small steps between their matrix products.

Norms, the rotation, the activation and the residual sums are each several passes over memory when run plainly. Like
layers share their compiled code, and it serves any number of rows.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from ._forward import Layer, LayerRunner, run_plainly

_TOLERANCE = 0.05  # of what a layer adds to a row
_CLOSE_ROWS = 0.9  # not all, since rounding can send a token to another expert
_VARIANTS = 256  # each card and each kind of layer gets code of its own, and torch would stop at eight


class CompiledLayers:
    def __init__(self) -> None:
        self.run: LayerRunner = torch.compile(run_plainly, dynamic=True)

    def prove(self, full_pass: Callable[[LayerRunner], object], short_pass: Callable[[LayerRunner], object]) -> None:
        """Compile on a pack of full size, for which the kernels are then tuned. A short one must fit the same code."""
        with torch._dynamo.config.patch(recompile_limit=_VARIANTS):
            full_pass(self._checked)
        with torch.compiler.set_stance("fail_on_recompile"):
            short_pass(self._checked)

    @staticmethod
    def only_proved_code() -> AbstractContextManager[object]:
        """Within this, an input that the proved code does not fit runs plainly, as a pack of one row does."""
        stance: AbstractContextManager[object] = torch.compiler.set_stance("eager_on_recompile")
        return stance

    def _checked(self, layer: Layer, hidden: Tensor, *rest: Any, **options: Any) -> Tensor:
        """`run`, which must agree with the plain layer."""
        plain, compiled = layer(hidden, *rest, **options), self.run(layer, hidden, *rest, **options)
        added = (plain - hidden.to(plain.device)).norm(dim=-1, dtype=torch.float32)
        rounding = torch.finfo(plain.dtype).eps * plain.norm(dim=-1, dtype=torch.float32)
        gaps = (compiled - plain).norm(dim=-1, dtype=torch.float32)
        close = float((gaps <= _TOLERANCE * added + rounding).float().mean())  # NaN is never close
        if close < _CLOSE_ROWS:
            raise ArithmeticError(f"it differs from the plain layer in {1 - close:.0%} of the rows")
        return compiled
