"""Attention over a whole pack in one call of torch's variable-length FlashAttention kernel.

The kernel knows only causal sequences, with the last query at the last key. A prompt's context is one of those.
Its label nodes form a tree, so they go in groups: a group is a sequence on the keys that all its nodes attend to.
That leaves each node a few keys short: its ancestors, itself, and the last keys, which the causal mask hides from
all but the group's last node. One small product attends to those, and the two parts are merged by log-sum-exp.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from attrs import astuple, frozen
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention.varlen import AuxRequest, varlen_attn

from ._attention import by_prompt
from ._pack import Indices, Pack, Span

_GROUP = 32  # nodes
_PROBE_WINDOW = 24
_TOLERANCE = 0.03  # several times bfloat16's rounding, and a small part of what a wrong mask does


@frozen
class _Group:
    rows: Indices
    common: Indices  # the keys that the kernel gets
    extra: Indices  # the keys that some node is left short of
    needs: NDArray[np.bool_]  # (rows, extra)


@frozen
class Layout[Array]:
    """A pack as the kernel's sequences, and its groups padded to one size."""

    keys: Array  # of all sequences, end to end
    query_starts: Array
    key_starts: Array
    group_rows: Array  # (groups, nodes)
    group_keys: Array  # (groups, extra keys)
    hidden: Array  # (groups, nodes, extra keys)
    real: Array  # the places in the flattened `group_rows` that are no padding


def layout(pack: Pack, window: int | None) -> Layout[NDArray[Any]]:
    return pack.once(("layout", window), lambda: _lay_out(pack, window))


def layout_on(device: torch.device, pack: Pack, window: int | None) -> Layout[Tensor]:
    def move() -> Layout[Tensor]:
        return Layout(*(torch.from_numpy(array).to(device) for array in astuple(layout(pack, window))))

    return pack.once(("layout", window, device), move)


def all_at_once(pack: Pack, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
    plan, moved = layout(pack, window), layout_on(query.device, pack, window)
    out, log_sums = varlen_attn(
        query,
        key.index_select(0, moved.keys),
        value.index_select(0, moved.keys),
        moved.query_starts,
        moved.key_starts,
        max(2, int(np.diff(plan.query_starts).max())),  # at 1 the kernel rearranges the heads, as for decoding
        int(np.diff(plan.key_starts).max()),
        return_aux=AuxRequest(lse=True),
        scale=scale,
        window_size=(window - 1 if window else -1, 0),
        enable_gqa=True,
    )
    if len(plan.real):
        _complete_nodes(moved, query, key, value, scale, out, log_sums.T)  # the kernel gives them as (heads, tokens)
    return out


def _complete_nodes(
    plan: Layout[Tensor], q: Tensor, k: Tensor, v: Tensor, scale: float, out: Tensor, log_sums: Tensor
) -> None:
    """The kernel's result counts as one more value, whose score is its log-sum-exp."""
    by_key_head = (k.shape[1], -1)
    # g: group, n: node, h: key head, r: query head that shares it, k: extra key, d: width
    nodes = q[plan.group_rows].float().unflatten(2, by_key_head)
    scores = torch.einsum("gnhrd,gkhd->gnhrk", nodes, k[plan.group_keys].float()) * scale
    scores = scores.masked_fill(plan.hidden[:, :, None, None], -torch.inf)
    so_far = log_sums[plan.group_rows].unflatten(2, by_key_head)[..., None]
    weights = torch.cat([so_far, scores], -1).softmax(-1)
    merged = weights[..., :1] * out[plan.group_rows].unflatten(2, by_key_head)
    merged += torch.einsum("gnhrk,gkhd->gnhrd", weights[..., 1:], v[plan.group_keys].float())
    out[plan.group_rows.flatten()[plan.real]] = merged.flatten(2, 3).flatten(0, 1)[plan.real].to(out.dtype)


def _lay_out(pack: Pack, window: int | None) -> Layout[NDArray[Any]]:
    queries: list[int] = []
    keys: list[Indices] = []
    groups: list[_Group] = []
    for span in pack.spans:
        own = list(_groups(span, window))
        queries += [span.context - span.shared, *(len(group.rows) for group in own)]
        keys += [span.keys[: span.context], *(group.common for group in own)]
        groups += own
    nodes = max((len(group.rows) for group in groups), default=0)
    extra = max((len(group.extra) for group in groups), default=0)
    group_rows, real = np.zeros((len(groups), nodes), np.int64), np.zeros((len(groups), nodes), np.bool_)
    group_keys, hidden = np.zeros((len(groups), extra), np.int64), np.ones((len(groups), nodes, extra), np.bool_)
    for i, group in enumerate(groups):
        height, width = group.needs.shape
        group_rows[i, :height], real[i, :height] = group.rows, True
        group_keys[i, :width], hidden[i, :height, :width] = group.extra, ~group.needs
    query_starts = np.cumsum([0, *queries], dtype=np.int32)
    key_starts = np.cumsum([0, *map(len, keys)], dtype=np.int32)
    return Layout(np.concatenate(keys), query_starts, key_starts, group_rows, group_keys, hidden, np.flatnonzero(real))


def _groups(span: Span, window: int | None) -> Iterator[_Group]:
    visible = span.visible(span.context, window)
    rows = np.arange(span.rows.stop - len(visible), span.rows.stop)
    start = 0
    while start < len(visible):
        # Each node must get a key from the kernel, so a group has no more nodes than keys in common.
        shared_so_far = np.logical_and.accumulate(visible[start : start + _GROUP])
        size = int((shared_so_far.sum(1) > np.arange(len(shared_so_far))).sum())
        common = np.flatnonzero(shared_so_far[size - 1])
        needs = visible[start : start + size].copy()
        needs[:, common] = ~np.tri(size, len(common), len(common) - size, dtype=np.bool_)
        extra = np.flatnonzero(needs.any(0))
        yield _Group(rows[start : start + size], span.keys[common], span.keys[extra], needs[:, extra])
        start += size


def checked(pack: Pack, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
    """`all_at_once`, which must agree with the plain path in float32. A probe is short, so a window is made up."""
    for tried in (None, _PROBE_WINDOW):
        ours = all_at_once(pack, query, key, value, scale, tried).flatten(1)
        plain = by_prompt(pack, query.float(), key.float(), value.float(), scale, tried).flatten(1)
        gap = float(((ours - plain).norm(dim=1) / plain.norm(dim=1).clamp_min(1e-9)).max())
        if not gap <= _TOLERANCE:  # also true of NaN
            raise ArithmeticError(f"it differs from the plain path by {gap:.0%}")
    return all_at_once(pack, query, key, value, scale, window)
