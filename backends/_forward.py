"""One forward pass over a pack, through the model's own layers.

Attention is replaced: each prompt gathers its own keys, wherever in the row they were computed. A layer finds the pass
that it belongs to in a context variable, so that its arguments are tensors alone and it can be compiled.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from accelerate.hooks import add_hook_to_module, remove_hook_from_module
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.modeling_layers import GradientCheckpointingLayer

from ._attention import Kernel
from ._pack import Indices, Pack

Layer = Callable[..., Tensor]  # a decoder layer's own `forward`
LayerRunner = Callable[..., Tensor]  # takes a layer, then its arguments
Carried = dict[int, tuple[Tensor, Tensor]]  # keys and values, by layer
_ATTENTION = "onsep_packed"
_current: ContextVar[ForwardPass] = ContextVar("forward pass")


def run_plainly(layer: Layer, *arguments: Any, **options: Any) -> Tensor:
    return layer(*arguments, **options)


class _KeysAreKnown(Exception):
    """Ends the last layer's run over all rows."""


class ForwardPass:
    """It takes the keys that were `carried` from the pack before, and leaves those of its last prompt in `kept`."""

    def __init__(self, pack: Pack, kernel: Kernel, carried: Carried, runner: LayerRunner = run_plainly) -> None:
        self.pack, self.kept = pack, Carried()
        self._kernel, self._carried, self._runner = kernel, carried, runner
        self._layer, self._is_last = 0, False
        self._last_keys: tuple[Tensor, Tensor] | None = None

    def run(self, decoder: Any, tokens: Indices, positions: Indices) -> Tensor:
        """The final hidden states. Only the rows that are read hold them."""
        ids, position_ids = torch.from_numpy(np.stack([tokens, positions])[:, None]).to(decoder.device)
        self._read_rows(decoder.device)  # a copy that came later would wait for the device
        token = _current.set(self)
        try:
            hidden: Tensor = decoder(input_ids=ids, position_ids=position_ids, use_cache=False).last_hidden_state
        finally:
            _current.reset(token)
        return hidden[0]

    def run_layer(self, number: int, is_last: bool, layer: Layer, hidden: Tensor, *rest: Any, **options: Any) -> Tensor:
        self._layer, self._is_last = number, is_last
        if not is_last:
            return self._runner(layer, hidden, *rest, **options)
        # No later layer attends to this one's output. So all rows give their keys, and only the read ones go on.
        with suppress(_KeysAreKnown):
            layer(hidden, *rest, **options)
        rows = self._read_rows(hidden.device)
        read = layer(hidden[:, rows], *rest, **{name: _at(rows, value) for name, value in options.items()})
        return hidden.index_copy_(1, rows, read.to(hidden))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        window = self.pack.window(window)
        if self._last_keys:
            return self._kernel(self.pack.read_part(), query, *self._last_keys, scale, window)
        if carried := self._carried.pop(self._layer, None):
            key, value = torch.cat([carried[0], key]), torch.cat([carried[1], value])
        last = self.pack.spans[-1]
        kept = self.pack.once(("kept", key.device), lambda: torch.from_numpy(last.keys[: last.context]).to(key.device))
        self.kept[self._layer] = key.index_select(0, kept), value.index_select(0, kept)
        if self._is_last:
            self._last_keys = key, value
            raise _KeysAreKnown
        return self._kernel(self.pack, query, key, value, scale, window)

    def _read_rows(self, device: torch.device) -> Tensor:
        return self.pack.once(("read rows", device), lambda: torch.from_numpy(self.pack.read_rows()).to(device))


def _at(rows: Tensor, argument: Any) -> Any:
    """A layer's argument for some rows alone. Positions and their rotations have one entry for each row."""
    if isinstance(argument, tuple):
        return tuple(_at(rows, part) for part in argument)
    return argument[:, rows.to(argument.device)] if isinstance(argument, Tensor) else argument


def take_over(decoder: Any) -> None:
    """From now on, `decoder` runs only within a `ForwardPass`."""
    decoder.set_attn_implementation(_ATTENTION)
    layers = layers_of(decoder)
    for number, layer in enumerate(layers):
        # The hooks that span cards would have each layer compiled anew. A layer on one card needs only its outermost.
        hook = getattr(layer, "_hf_hook", None)
        if lifted := hook and _is_on_one_device(layer):
            remove_hook_from_module(layer, recurse=True)
        own = layer.forward
        if isinstance(own, partial) and own.func is _in_current_pass:  # another scorer has had this model
            own = own.args[-1]
        layer.forward = partial(_in_current_pass, number, layer is layers[-1], own)
        if lifted:
            add_hook_to_module(layer, hook)


def _is_on_one_device(layer: nn.Module) -> bool:
    """Weights that are offloaded are on the device `meta` until their hooks fetch them."""
    devices = {weight.device for weight in layer.parameters()}
    return len(devices) == 1 and devices.pop().type != "meta"


def layers_of(decoder: nn.Module) -> Sequence[nn.Module]:
    return [module for module in decoder.modules() if isinstance(module, GradientCheckpointingLayer)]


def _in_current_pass(*arguments: Any, **options: Any) -> Tensor:
    return _current.get().run_layer(*arguments, **options)


def _attend(query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
    return _current.get().attend(query, key, value, scale, window)


# To the compiler, attention is one opaque step, whose result has the shape of its queries.
_attend_opaquely = torch.library.custom_op("onsep::attend", _attend, mutates_args=())
_attend_opaquely.register_fake(lambda query, *_: torch.empty_like(query))


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """What transformers calls. The projections lay the tensors out token by token, so this seldom copies."""
    by_token = [tensor[0].transpose(0, 1).contiguous() for tensor in (query, key, value)]
    attend: Callable[..., Tensor] = _attend_opaquely if torch.compiler.is_compiling() else _attend
    return attend(*by_token, scaling, sliding_window)[None], None


AttentionInterface.register(_ATTENTION, _attention)
