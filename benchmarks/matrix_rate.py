"""How many operations a second a device can sustain in matrix products, and how many a scorer's layers perform."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch
from attrs import define
from onsep.backends._forward import ForwardPass, layers_of


def sustained_rate(device: torch.device, dtype: torch.dtype, seconds: float) -> float:
    """Large products, timed after as long again of warming up. A card slows once it reaches its power limit."""
    size, between_waits = (8192, 50) if device.type == "cuda" else (1024, 5)
    left, right, out = torch.randn(3, size, size, device=device, dtype=dtype)

    def rate() -> float:
        start, products = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            for _ in range(between_waits):
                torch.mm(left, right, out=out)
            out[0, 0].item()
            products += between_waits
        return 2 * size**3 * products / (time.perf_counter() - start)

    rate()
    return rate()


@define
class Rows:
    computed: int = 0
    read: int = 0

    def operations(self, model: torch.nn.Module) -> float:
        """In a dense model's products with its weights. Attention, and rows that the last layer skips, earn nothing."""
        *layers, last = (_weights(layer) for layer in layers_of(model))
        return 2 * (sum(layers) * self.computed + (last + _weights(model.get_output_embeddings())) * self.read)


@contextmanager
def counting(rows: Rows) -> Iterator[None]:
    run, packs = ForwardPass.run, []

    def noted(forward: ForwardPass, *arguments):
        packs.append((forward.pack.rows, forward.pack.read_part().rows))
        return run(forward, *arguments)

    with patch.object(ForwardPass, "run", noted):
        yield
    rows.computed += sum(computed for computed, _ in packs)
    rows.read += sum(read for _, read in packs)


def _weights(module: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters() if parameter.dim() > 1)
