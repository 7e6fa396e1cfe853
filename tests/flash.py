"""FlashAttention's variable-length kernel in plain torch, so that torch's own `varlen_attn` runs on the CPU.

It follows the kernel's documentation (Dao-AILab/flash-attention, README, "2.1: Change behavior of causal flag" and
"2.3: Local attention") and torch/nn/attention/varlen.py: masks are aligned to the bottom right, key heads may be
shared, and the log-sum-exp is float32 with shape (heads, tokens).
"""

from collections import Counter
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def attend(q, k, v, query_starts, key_starts, max_q, max_k, is_causal, scale, window, bottom_right=True):
    assert query_starts.dtype == key_starts.dtype == torch.int32 and q.stride(-1) == k.stride(-1) == v.stride(-1) == 1
    assert query_starts[-1] == len(q) and key_starts[-1] == len(k)
    left, right = window[0], 0 if is_causal else window[1]
    k, v = (x.float().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    out, log_sums = torch.empty_like(q), torch.empty(q.shape[1], len(q))
    for (a, b), (c, d) in zip(pairwise(query_starts.tolist()), pairwise(key_starts.tolist()), strict=True):
        assert 0 < b - a <= max_q and 0 < d - c <= max_k
        ahead = torch.arange(d - c) - torch.arange(b - a)[:, None] - ((d - c) - (b - a) if bottom_right else 0)
        hidden = ((ahead > right) & (right >= 0)) | ((ahead < -left) & (left >= 0))
        scores = (torch.einsum("qhd,khd->hqk", q[a:b].float(), k[c:d]) * scale).masked_fill(hidden, -torch.inf)
        out[a:b] = torch.einsum("hqk,khd->qhd", scores.softmax(-1).to(q.dtype).float(), v[c:d])
        log_sums[:, a:b] = scores.logsumexp(-1)
    return out, log_sums


@contextmanager
def flash_on_cpu(**faults):
    def kernel(q, k, v, query_starts, key_starts, max_q, max_k, dropout, is_causal, debug, **options):
        window = options["window_size_left"], options["window_size_right"]
        result = attend(q, k, v, query_starts, key_starts, max_q, max_k, is_causal, options["scale"], window, **faults)
        return *result, torch.empty(0), torch.empty(0), torch.empty(0)

    library = torch.library.Library("aten", "IMPL")
    library.impl("_flash_attention_forward", kernel, "CPU")
    try:
        yield
    finally:
        del library  # which takes the kernel away again


class TensorCalls(TorchDispatchMode):
    """Counts the operations that reach torch's dispatcher, by name. A kernel counts once, whatever it does inside."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.counts[operation.overloadpacket.__name__] += 1
        return operation(*args, **(kwargs or {}))
