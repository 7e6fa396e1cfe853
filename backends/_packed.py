"""Many prompts in one forward pass of a transformers model.

The new tokens of all prompts lie end to end in one row, so every layer but attention works as usual.
Attention is replaced: each prompt gathers its own keys, wherever in the row they were computed.
"""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from attrs import define, field, frozen
from torch import Tensor
from transformers import AttentionInterface, PreTrainedConfig

from onsep.errors import BackendError
from onsep.scoring.scorer import Scored
from onsep.scoring.threads import in_threads
from onsep.scoring.tree import TokenTree, shared_length

from . import _varlen
from ._attention import BLOCK, Kernel, by_prompt
from ._memory import is_out_of_memory
from ._pack import Indices, Limits, Pack, Packer

ATTENTION = "onsep_packed"
# Where attention is the only path between tokens, and positions enter through position ids alone.
ARCHITECTURES = {"gemma3", "gemma3_text", "gpt2", "gpt_neox", "llama", "ministral", "mistral", "mixtral", "olmo2"}
ARCHITECTURES |= {"phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"}
_LANES = 4
_LANE_TOKENS = 512
_CPU_LOGIT_ROWS = 128  # 128 rows of a 150k vocabulary take 77 MB
_DEVICE_LOGITS = 2**28  # 1 GiB in float32
_KEYS_PER_TOKEN = 8


def can_pack(config: PreTrainedConfig) -> bool:
    text = config.get_text_config()
    rope = str(getattr(text, "rope_parameters", ""))
    # These two rescale by the longest position in the batch, so prompts would affect each other.
    rescales = "dynamic" in rope or "longrope" in rope
    return (
        config.model_type in ARCHITECTURES and not rescales and not getattr(text, "use_bidirectional_attention", False)
    )


@define
class _Attending:
    """What attention needs besides its tensors."""

    kernel: Kernel
    carried: dict[torch.nn.Module, tuple[Tensor, Tensor]] = field(factory=dict)  # of the last prompt, by layer


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    pack: Pack,
    attending: _Attending,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = query[0] * scaling, key[0], value[0]
    if module in attending.carried:
        old_key, old_value = attending.carried[module]
        key, value = torch.cat([old_key, key], 1), torch.cat([old_value, value], 1)
    last = pack.spans[-1]
    kept = pack.once(("kept", key.device), lambda: torch.from_numpy(last.keys[: last.context]).to(key.device))
    attending.carried[module] = key.index_select(1, kept), value.index_select(1, kept)
    return attending.kernel(pack, query, key, value, pack.window(sliding_window))[None], None


AttentionInterface.register(ATTENTION, _attend)


@frozen
class _Inputs:
    """A pack's tokens, and the log-probabilities that are read from it."""

    pack: Pack
    tokens: Indices
    positions: Indices
    rows: Indices  # where logits are needed
    sources: Indices  # for each read, its place in `rows`
    targets: Indices

    @classmethod
    def of(cls, pack: Pack) -> "_Inputs":
        tokens: list[int] = []
        sources: list[int] = []
        targets: list[int] = []
        for span in pack.spans:
            tree = span.tree
            tokens += tree.context[span.shared :] + tree.tokens
            sources += [span.rows.stop - len(tree.tokens) - 1 + node for node in tree.sources]
            targets += tree.targets
        positions = np.concatenate([span.positions()[span.shared :] for span in pack.spans])
        rows, places = np.unique(sources, return_inverse=True)
        return cls(pack, np.array(tokens), positions, rows, places, np.array(targets))


class PackedReader:
    """Reads sorted trees in packs of about `batch_tokens` new tokens, fewer once memory has run out.

    Given `probe` trees, it tries the variable-length kernel on them, and uses it if it is right.
    """

    def __init__(self, model: Any, batch_tokens: int, probe: list[TokenTree] | None) -> None:
        self.model = model
        self._decoder = getattr(model.base_model, "language_model", model.base_model)  # past a vision tower
        self._decoder.set_attn_implementation(ATTENTION)
        self._limits, self._logit_rows = Limits(batch_tokens), _CPU_LOGIT_ROWS
        self.varlen = probe is not None and self._proves_varlen(probe)
        self.on_cpu_kernels = model.device.type == "cpu" and not self.varlen
        if not self.on_cpu_kernels:
            self._logit_rows = _DEVICE_LOGITS // self._decoder.config.vocab_size
            self._limits = Limits(batch_tokens, self._logit_rows, _KEYS_PER_TOKEN)

    def __call__(self, trees: Iterator[TokenTree]) -> Iterator[Scored]:
        threads = torch.get_num_threads()
        lanes = min(threads, _LANES)
        if lanes == 1 or not self.on_cpu_kernels:
            yield from self._packs(trees)
            return
        everything = list(trees)  # on the CPU, tokenizing has no idle time to hide in
        jobs = _jobs(everything, min(self._limits.tokens, _LANE_TOKENS))
        if len(jobs) < 2 * lanes:
            yield from self._packs(iter(everything))
            return

        def lane(job: list[TokenTree], _: int) -> Iterator[Scored]:
            torch.set_num_threads(threads // lanes)  # this thread's own count
            return self._packs(iter(job))

        try:  # cores that each run their own prompts neither wait for each other nor trade cache lines
            yield from in_threads(lane, jobs, lanes)
        finally:
            torch.set_num_threads(threads)

    def _proves_varlen(self, probe: list[TokenTree]) -> bool:
        pack = Packer(iter(probe), Limits(sum(tree.length + len(tree.tokens) for tree in probe))).take()
        assert pack
        try:
            self._launch(_Inputs.of(pack), _Attending(_varlen.checked))
        except Exception as error:  # a missing kernel fails in a different way on each device and release
            reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            logging.getLogger(__name__).warning(
                f"The fast attention kernel cannot be used here ({reason}). The exact path runs instead, more slowly."
            )
            return False
        return True

    def _packs(self, trees: Iterator[TokenTree]) -> Iterator[Scored]:
        packer = Packer(trees, self._limits)
        attending = _Attending(_varlen.all_at_once if self.varlen else by_prompt)
        inputs = self._prepare(packer.take())
        while inputs:
            pack = inputs.pack
            try:
                pending = self._launch(inputs, attending)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(pack.spans) == 1:
                    raise BackendError(
                        "One prompt does not fit in memory. Lower --history-length, or use "
                        "--load-in-4bit or a smaller --model."
                    ) from None
                self._limits.tokens = pack.rows // 2
                packer.put_back(pack)
                attending.carried.clear()
                inputs = self._prepare(packer.take())
                continue
            inputs = self._prepare(packer.take())  # a GPU is still at work, so the next prompts are tokenized now
            parts = np.split(pending.cpu().numpy(), np.cumsum([len(span.tree.sources) for span in pack.spans])[:-1])
            for span, reads in zip(pack.spans, parts, strict=True):
                yield span.tree.scored(reads, span.size - span.shared)

    def _prepare(self, pack: Pack | None) -> _Inputs | None:
        """All that needs no device."""
        if pack and self.varlen:
            for window in (None, getattr(self._decoder.config, "sliding_window", None)):
                _varlen.layout(pack, pack.window(window))
        return _Inputs.of(pack) if pack else None

    @torch.inference_mode()
    def _launch(self, inputs: _Inputs, attending: _Attending) -> Tensor:
        """Log-probabilities of the reads. Indices go to the device first, since a later copy would wait for it."""
        head = self.model.get_output_embeddings()
        ids, positions = torch.from_numpy(np.stack([inputs.tokens, inputs.positions])[:, None]).to(self.model.device)
        rows, sources, targets = (
            torch.from_numpy(indices).to(head.weight.device)
            for indices in (inputs.rows, inputs.sources, inputs.targets)
        )
        state = {"pack": inputs.pack, "attending": attending}
        output = self._decoder(input_ids=ids, position_ids=positions, use_cache=False, **state)
        hidden = output.last_hidden_state[0].to(head.weight.device)[rows]
        # A 16-bit logit is rounded to about 0.1, which ties labels. The few that we read are redone.
        exact = (hidden[sources].float() * head.weight[targets].float()).sum(-1)
        if head.bias is not None:
            exact += head.bias[targets]
        if len(rows) <= self._logit_rows:
            return self._normalised(hidden, sources, targets, exact)
        reads = torch.empty_like(exact)
        for start in range(0, len(rows), self._logit_rows):
            here = (sources >= start) & (sources < start + self._logit_rows)
            some = hidden[start : start + self._logit_rows]
            reads[here] = self._normalised(some, sources[here] - start, targets[here], exact[here])
        return reads

    def _normalised(self, hidden: Tensor, sources: Tensor, targets: Tensor, exact: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(hidden).float()
        logits[sources, targets] = exact
        if cap := getattr(self.model.config, "final_logit_softcapping", None):
            logits = (logits / cap).tanh() * cap
        return logits.log_softmax(-1)[sources, targets]


def _jobs(trees: list[TokenTree], tokens: int) -> list[list[TokenTree]]:
    """Runs of at least `tokens` new tokens, cut only where neighbours share little. The largest come first."""
    jobs: list[list[TokenTree]] = []
    sizes: list[int] = []
    for tree in trees:
        shared = shared_length(jobs[-1][-1].context, tree.context) if jobs else 0
        if not jobs or (sizes[-1] >= tokens and shared < BLOCK):
            jobs.append([])
            sizes.append(shared)
        jobs[-1].append(tree)
        sizes[-1] += len(tree.context) - shared + len(tree.tokens)
    return [jobs[i] for i in np.argsort(sizes)[::-1]]
