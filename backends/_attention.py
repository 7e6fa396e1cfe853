"""Attention over a pack, one prompt at a time. It is exact on every device and in every type.

A kernel takes queries, keys and values as (tokens, heads, width), with the scale of their scores and any sliding
window. Its result has the shape of the queries.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from ._pack import Pack, Span

Kernel = Callable[[Pack, Tensor, Tensor, Tensor, float, int | None], Tensor]
BLOCK = 64
_Mask = Callable[[int], Tensor]  # the additive mask for a span's tokens from this one on


def by_prompt(pack: Pack, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
    if not query.is_cpu:
        return by_prompt_in_few_shapes(pack, query, key, value, scale, window)
    attend = _blocked if query.dtype == torch.bfloat16 else partial(_fused, step=1)
    return _each_prompt(attend, pack, query * scale, key, value, window)


def by_prompt_in_few_shapes(
    pack: Pack, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
) -> Tensor:
    """MPS keeps a graph for each shape, so lengths are rounded up. cuDNN plans each one too, and is left out."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return _each_prompt(partial(_fused, step=BLOCK), pack, query * scale, key, value, window)


def _each_prompt(
    attend: Callable[..., None], pack: Pack, query: Tensor, key: Tensor, value: Tensor, window: int | None
) -> Tensor:
    """`attend` gets one prompt's tensors head by head, and fills in its part of the result."""
    out = query.new_empty(query.shape)
    query, key, value = query.transpose(0, 1), key.transpose(0, 1), value.transpose(0, 1)
    for span in pack.spans:
        own_window = window if window and span.tree.length > window else None
        keys = pack.once((span, query.device), partial(_padded_keys, span, query.device))
        mask = partial(_mask, pack, span, own_window, query)
        k, v = key.index_select(1, keys), value.index_select(1, keys)
        attend(span, query[:, span.rows], k, v, out[span.rows].transpose(0, 1), mask, bool(own_window))
    return out


def _padded_keys(span: Span, device: torch.device) -> Tensor:
    return torch.from_numpy(np.pad(span.keys, (0, -span.size % BLOCK))).to(device)


def _mask(pack: Pack, span: Span, window: int | None, like: Tensor, first: int) -> Tensor:
    def make() -> Tensor:
        visible = np.pad(span.visible(first, window), ((0, 0), (0, -span.size % BLOCK)))
        return like.new_zeros(visible.shape).masked_fill_(torch.from_numpy(~visible).to(like.device), -torch.inf)

    return pack.once((span, first, window, like.device, like.dtype), make)


def _fused(span: Span, q: Tensor, k: Tensor, v: Tensor, out: Tensor, mask: _Mask, windowed: bool, step: int) -> None:
    """A mask-free causal kernel for a mostly new context, and a mask for the few remaining rows."""
    first, context = span.shared, span.context
    groups = len(q) // len(k)
    k, v = k.repeat_interleave(groups, 0)[None], v.repeat_interleave(groups, 0)[None]
    if not windowed and 2 * first < context:
        length = context + -context % step
        trunk = pad(q[None, :, : context - first], (0, 0, first, length - context))
        trunk = scaled_dot_product_attention(trunk, k[:, :, :length], v[:, :, :length], is_causal=True, scale=1.0)
        out[:, : context - first] = trunk[0, :, first:context]
        first = context
    if rows := span.size - first:
        rest, bias = q[None, :, -rows:], mask(first)
        if spare := -rows % step:
            rest, bias = pad(rest, (0, 0, 0, spare)), pad(bias, (0, 0, 0, spare))
        out[:, -rows:] = scaled_dot_product_attention(rest, k, v, bias, scale=1.0)[0, :, :rows]


def _blocked(span: Span, q: Tensor, k: Tensor, v: Tensor, out: Tensor, mask: _Mask, windowed: bool) -> None:
    """Plain matrix products in cache-sized blocks, since the CPU's fused kernel is slow in bfloat16.

    Blocks end at fixed positions, so a token's arithmetic is the same whatever its prompt shares.
    """
    heads, _, width = q.shape
    bias = mask(span.shared)
    for end in range((span.shared // BLOCK + 1) * BLOCK, span.size + BLOCK, BLOCK):
        rows = slice(max(end - BLOCK - span.shared, 0), end - span.shared)
        masked = 0 if windowed else min(end - BLOCK, span.context)
        scores = torch.bmm(q[:, rows].reshape(len(k), -1, width), k[:, :end].mT)
        scores.view(heads, -1, end)[:, :, masked:] += bias[rows, masked:end]
        out[:, rows] = torch.bmm(scores.softmax(-1), v[:, :end]).view(heads, -1, width)
