"""Many prompts in one forward pass of a transformers model, with no padding and no prefix run twice.

The new tokens of all prompts lie end to end in one row, so every layer but attention works as usual.
Attention is replaced: each prompt gathers its own keys, wherever in the row they were computed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from attrs import define, field
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, PreTrainedConfig

from onsep.errors import BackendError
from onsep.scoring.scorer import Scored
from onsep.scoring.threads import in_threads
from onsep.scoring.tree import TokenTree, shared_length

ATTENTION = "onsep_packed"
# Where attention is the only path between tokens, and positions enter through position ids alone.
ARCHITECTURES = {"gemma3_text", "gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3"}
_BLOCK = 64
_LANES = 4
_LOGIT_ROWS = 128  # 128 rows of a 150k vocabulary take 77 MB


def can_pack(config: PreTrainedConfig) -> bool:
    rope = str(getattr(config, "rope_parameters", ""))
    # These two rescale by the longest position in the batch, so prompts would affect each other.
    return config.model_type in ARCHITECTURES and "dynamic" not in rope and "longrope" not in rope


@define
class _Span:
    """One prompt's sequence (context, then label nodes), whose first `shared` tokens are already run."""

    tree: TokenTree
    shared: int
    rows: slice
    keys: Tensor  # where each token of the sequence lies, padded to whole blocks
    masks: dict[int | None, Tensor] = field(factory=dict)

    @property
    def size(self) -> int:
        return len(self.tree.context) + len(self.tree.tokens)

    def positions(self) -> list[int]:
        context = len(self.tree.context)
        return [*range(context), *(context - 1 + depth for depth in self.tree.depths)]

    def mask(self, first: int, window: int | None, like: Tensor) -> Tensor:
        """The additive mask for tokens from `first` on. All layers with one window share it."""
        if window not in self.masks:
            context = len(self.tree.context)
            visible = np.tri(self.size - first, len(self.keys), first, dtype=np.bool_)
            visible[context - first :, context : self.size] = self.tree.visibility()
            if window:
                positions = np.array(self.positions())
                visible[:, : self.size] &= positions[first:, None] - positions < window
            blocked = torch.from_numpy(~visible).to(like.device)
            self.masks[window] = like.new_zeros(blocked.shape).masked_fill_(blocked, -torch.inf)
        return self.masks[window]


def _fused(span: _Span, q: Tensor, k: Tensor, v: Tensor, out: Tensor, window: int | None) -> None:
    """A mask-free causal kernel for a mostly new context, and a mask for the few remaining rows."""
    first, context = span.shared, len(span.tree.context)
    groups = len(q) // len(k)
    k, v = k.repeat_interleave(groups, 0)[None], v.repeat_interleave(groups, 0)[None]
    if not window and 2 * first < context:
        trunk = pad(q[None, :, : context - first], (0, 0, first, 0))
        trunk = scaled_dot_product_attention(trunk, k[:, :, :context], v[:, :, :context], is_causal=True, scale=1.0)
        out[:, : context - first] = trunk[0, :, first:]
        first = context
    if first < span.size:
        rest = slice(first - span.shared, None)
        mask = span.mask(first, window, q)
        out[:, rest] = scaled_dot_product_attention(q[None, :, rest], k, v, mask, scale=1.0)[0]


def _blocked(span: _Span, q: Tensor, k: Tensor, v: Tensor, out: Tensor, window: int | None) -> None:
    """Plain matrix products in cache-sized blocks, since the CPU's fused kernel is slow in bfloat16.

    Blocks end at fixed positions, so a token's arithmetic is the same whatever its prompt shares.
    """
    heads, _, width = q.shape
    mask = span.mask(span.shared, window, q)
    for end in range((span.shared // _BLOCK + 1) * _BLOCK, span.size + _BLOCK, _BLOCK):
        rows = slice(max(end - _BLOCK - span.shared, 0), end - span.shared)
        masked = 0 if window else min(end - _BLOCK, len(span.tree.context))
        scores = torch.bmm(q[:, rows].reshape(len(k), -1, width), k[:, :end].mT)
        scores.view(heads, -1, end)[:, :, masked:] += mask[rows, masked:end]
        out[:, rows] = torch.bmm(scores.softmax(-1), v[:, :end]).view(heads, -1, width)


@define
class _Pack:
    spans: list[_Span]
    carried: dict[torch.nn.Module, tuple[Tensor, Tensor]]  # each layer's keys and values of the last prompt


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    pack: _Pack,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = query[0] * scaling, key[0], value[0]
    if module in pack.carried:
        old_key, old_value = pack.carried[module]
        key, value = torch.cat([old_key, key], 1), torch.cat([old_value, value], 1)
    kernel = _blocked if query.is_cpu and query.dtype == torch.bfloat16 else _fused
    out = query.new_empty(query.shape[1], query.shape[0], query.shape[2])
    for span in pack.spans:
        k, v = key.index_select(1, span.keys), value.index_select(1, span.keys)
        window = sliding_window if sliding_window and span.tree.length > sliding_window else None
        kernel(span, query[:, span.rows], k, v, out[span.rows].transpose(0, 1), window)
    context = len(pack.spans[-1].tree.context)
    pack.carried[module] = k[:, :context], v[:, :context]
    return out[None], None


AttentionInterface.register(ATTENTION, _attend)


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception class for this; the CPU and MPS allocators say it in words.
    return "out of memory" in str(error).lower() or "can't allocate memory" in str(error)


def _jobs(trees: list[TokenTree], tokens: int) -> list[list[TokenTree]]:
    """Runs of at least `tokens` new tokens, cut only where neighbours share little. The largest come first."""
    jobs: list[list[TokenTree]] = []
    sizes: list[int] = []
    for tree in trees:
        shared = shared_length(jobs[-1][-1].context, tree.context) if jobs else 0
        if not jobs or (sizes[-1] >= tokens and shared < _BLOCK):
            jobs.append([])
            sizes.append(shared)
        jobs[-1].append(tree)
        sizes[-1] += len(tree.context) - shared + len(tree.tokens)
    return [jobs[i] for i in np.argsort(sizes)[::-1]]


class PackedReader:
    """Reads sorted trees in packs of about `batch_tokens` new tokens, fewer once memory has run out."""

    def __init__(self, model: Any, batch_tokens: int) -> None:
        model.set_attn_implementation(ATTENTION)
        self.model = model
        self.batch_tokens = batch_tokens

    def __call__(self, trees: list[TokenTree]) -> Iterator[Scored]:
        threads = torch.get_num_threads()
        lanes = min(threads, _LANES) if self.model.device.type == "cpu" else 1
        jobs = _jobs(trees, min(self.batch_tokens, 512))
        if lanes == 1 or len(jobs) < 2 * lanes:
            yield from self._packs(trees)
            return

        def lane(job: list[TokenTree], _: int) -> Iterator[Scored]:
            torch.set_num_threads(threads // lanes)  # this thread's own count
            return self._packs(job)

        try:  # cores that each run their own prompts neither wait for each other nor trade cache lines
            yield from in_threads(lane, jobs, lanes)
        finally:
            torch.set_num_threads(threads)

    def _packs(self, trees: list[TokenTree]) -> Iterator[Scored]:
        done = 0
        previous: list[int] = []
        pack = _Pack([], {})
        while done < len(trees):
            pack.spans = self._spans(trees, done, previous)
            try:
                scored = self._run(pack)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(pack.spans) == 1:
                    raise BackendError(
                        "One prompt does not fit in memory. Lower --history-length, or use "
                        "--load-in-4bit or a smaller --model."
                    ) from None
                self.batch_tokens = pack.spans[-1].rows.stop // 2
                previous, pack = [], _Pack([], {})
                continue
            done += len(scored)
            previous = trees[done - 1].context
            yield from scored

    def _spans(self, trees: list[TokenTree], start: int, previous: list[int]) -> list[_Span]:
        spans: list[_Span] = []
        carried, rows = len(previous), 0
        keys = np.arange(carried)
        for index in range(start, len(trees)):
            tree = trees[index]
            shared = min(shared_length(previous, tree.context), len(tree.context) - 1)
            end = rows + len(tree.context) - shared + len(tree.tokens)
            if spans and end > self.batch_tokens:
                break
            keys = np.concatenate([keys[:shared], np.arange(rows, end) + carried])
            padded = torch.from_numpy(np.pad(keys, (0, -len(keys) % _BLOCK)))
            spans.append(_Span(tree, shared, slice(rows, end), padded.to(self.model.device)))
            previous, rows = tree.context, end
        return spans

    @torch.inference_mode()
    def _run(self, pack: _Pack) -> list[Scored]:
        tokens: list[int] = []
        positions: list[int] = []
        sources: list[int] = []
        targets: list[int] = []
        for span in pack.spans:
            tree = span.tree
            tokens += tree.context[span.shared :] + tree.tokens
            positions += span.positions()[span.shared :]
            sources += [span.rows.stop - len(tree.tokens) - 1 + node for node in tree.sources]
            targets += tree.targets
        ids, position_ids = torch.tensor([[tokens], [positions]], device=self.model.device)
        output = self.model.base_model(input_ids=ids, position_ids=position_ids, use_cache=False, pack=pack)
        reads = self._read(output.last_hidden_state[0], sources, targets).cpu().numpy()
        parts = np.split(reads, np.cumsum([len(span.tree.sources) for span in pack.spans]))
        return [span.tree.scored(part, span.size - span.shared) for span, part in zip(pack.spans, parts, strict=False)]

    def _read(self, hidden: Tensor, sources: list[int], targets: list[int]) -> Tensor:
        """Log-probabilities of `targets` at rows `sources`, with logits at those rows only."""
        head, config = self.model.get_output_embeddings(), self.model.config
        source, target = torch.tensor([sources, targets], device=head.weight.device)
        rows, source = source.unique(return_inverse=True)
        hidden = hidden.to(head.weight.device)[rows]
        # A 16-bit logit is rounded to about 0.1, which ties labels. The few that we read are redone.
        exact = (hidden[source].float() * head.weight[target].float()).sum(-1)
        if head.bias is not None:
            exact += head.bias[target]
        reads = torch.empty_like(exact)
        for start in range(0, len(rows), _LOGIT_ROWS):
            here = (source >= start) & (source < start + _LOGIT_ROWS)
            where = source[here] - start, target[here]
            logits = head(hidden[start : start + _LOGIT_ROWS]).float()
            logits[where] = exact[here]
            if cap := getattr(config, "final_logit_softcapping", None):
                logits = (logits / cap).tanh() * cap
            reads[here] = logits.log_softmax(-1)[where]
        return reads
