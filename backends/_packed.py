"""Many prompts in one forward pass of a transformers model.

The new tokens of all prompts lie end to end in one row, so every step but attention works as usual.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from attrs import evolve, frozen
from torch import Tensor
from transformers import PreTrainedConfig

from onsep.errors import BackendError
from onsep.scoring.check import pattern
from onsep.scoring.scorer import Request, Scored
from onsep.scoring.threads import in_threads
from onsep.scoring.tree import Encode, TokenTree, build_tree, shared_length

from . import _varlen
from ._attention import BLOCK, Kernel, by_prompt
from ._compiled import CompiledLayers
from ._forward import Carried, ForwardPass, LayerRunner, layers_of, run_plainly, take_over
from ._memory import is_out_of_memory
from ._pack import Indices, Limits, Pack, Packer

# Where attention is the only path between tokens, and positions enter through position ids alone.
ARCHITECTURES = {"gemma3", "gemma3_text", "gpt2", "gpt_neox", "llama", "ministral", "mistral", "mixtral", "olmo2"}
ARCHITECTURES |= {"phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"}
_LANES = 4
_LANE_TOKENS = 512
_CPU_LOGIT_ROWS = 128  # 128 rows of a 150k vocabulary take 77 MB
_DEVICE_LOGITS = 2**28  # 1 GiB in float32
_KEYS_PER_TOKEN = 8
# A shared prefix, labels on two levels, and more of them than go in one group.
_PROBE = [pattern("1", 2), evolve(pattern("1", 3), labels=map(str, range(40))), pattern("12", 1)]


def can_pack(config: PreTrainedConfig) -> bool:
    text = config.get_text_config()
    rope = str(getattr(text, "rope_parameters", ""))
    # These two rescale by the longest position in the batch, so prompts would affect each other.
    rescales = "dynamic" in rope or "longrope" in rope
    return (
        config.model_type in ARCHITECTURES and not rescales and not getattr(text, "use_bidirectional_attention", False)
    )


@frozen
class _Inputs:
    """A pack's tokens, and the log-probabilities that are read from it."""

    pack: Pack
    tokens: Indices
    positions: Indices
    sources: Indices  # for each read, its place among the pack's `read_rows`
    targets: Indices

    @classmethod
    def of(cls, pack: Pack) -> _Inputs:
        tokens: list[int] = []
        sources: list[int] = []
        targets: list[int] = []
        for span, read in zip(pack.spans, pack.read_part().spans, strict=True):
            tree = span.tree
            tokens += tree.context[span.shared :] + tree.tokens
            sources += [read.rows.start + node for node in tree.sources]
            targets += tree.targets
        positions = np.concatenate([span.positions()[span.shared :] for span in pack.spans])
        return cls(pack, np.array(tokens), positions, np.array(sources), np.array(targets))


class PackedReader:
    """Reads sorted trees in packs of about `batch_tokens` new tokens, fewer once memory has run out.

    With `try_varlen`, it uses the variable-length kernel if that proves right. `compile` does so for compiled layers.
    """

    def __init__(self, model: Any, encode: Encode, batch_tokens: int, try_varlen: bool) -> None:
        self.model, self._encode = model, encode
        self._decoder = getattr(model.base_model, "language_model", model.base_model)  # past a vision tower
        take_over(self._decoder)
        self._limits, self._logit_rows = Limits(batch_tokens), _CPU_LOGIT_ROWS
        self.compiled: CompiledLayers | None = None
        self.varlen = try_varlen and _proves("The fast attention kernel", partial(self._probe, _varlen.checked))
        self._kernel: Kernel = _varlen.all_at_once if self.varlen else by_prompt
        self.on_cpu_kernels = model.device.type == "cpu" and not self.varlen
        if not self.on_cpu_kernels:
            self._logit_rows = _DEVICE_LOGITS // self._decoder.config.vocab_size
            self._limits = Limits(batch_tokens, self._logit_rows, _KEYS_PER_TOKEN)

    @property
    def activations_per_token(self) -> int:
        return int(len(layers_of(self._decoder)) * self._decoder.config.hidden_size)

    def compile(self) -> None:
        layers = CompiledLayers()
        proof = partial(layers.prove, self._full_probe, partial(self._probe, self._kernel))
        self.compiled = layers if _proves("Compiled code", proof) else None

    def __call__(self, trees: Iterator[TokenTree]) -> Iterator[Scored]:
        threads = torch.get_num_threads()
        lanes = min(threads, _LANES)
        if lanes == 1 or self.compiled or not self.on_cpu_kernels:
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

    def _probe(self, kernel: Kernel, runner: LayerRunner = run_plainly) -> None:
        self._try(iter(_PROBE), Limits(np.inf), kernel, runner)

    def _full_probe(self, runner: LayerRunner) -> None:
        chain = pattern("1", 12)
        endless = (evolve(chain, prompt=f"{number}\n{chain.prompt}") for number in count())
        self._try(endless, self._limits, self._kernel, runner)

    def _try(self, requests: Iterator[Request], limits: Limits, kernel: Kernel, runner: LayerRunner) -> None:
        pack = Packer((build_tree(request, self._encode) for request in requests), limits).take()
        assert pack
        self._launch(_Inputs.of(pack), ForwardPass(pack, kernel, {}, runner))

    def _packs(self, trees: Iterator[TokenTree]) -> Iterator[Scored]:
        packer, carried = Packer(trees, self._limits), Carried()
        inputs = self._prepare(packer.take())
        while inputs:
            pack, compiled = inputs.pack, self.compiled
            forward = ForwardPass(pack, self._kernel, carried, compiled.run if compiled else run_plainly)
            try:
                self._send_layouts(pack)
                with compiled.only_proved_code() if compiled else nullcontext():
                    pending = self._launch(inputs, forward)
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
                carried.clear()
                inputs = self._prepare(packer.take())
                continue
            carried = forward.kept
            inputs = self._prepare(packer.take())  # a GPU is still at work, so the next prompts are tokenized now
            parts = np.split(pending.cpu().numpy(), np.cumsum([len(span.tree.sources) for span in pack.spans])[:-1])
            for span, reads in zip(pack.spans, parts, strict=True):
                yield span.tree.scored(reads, span.size - span.shared)

    def _prepare(self, pack: Pack | None) -> _Inputs | None:
        """All that needs no device."""
        if not pack:
            return None
        for part, window in self._layouts(pack):
            _varlen.layout(part, window)
        return _Inputs.of(pack)

    def _send_layouts(self, pack: Pack) -> None:
        """Before the first layer, since a later copy would wait for the device, and leave no time to tokenize."""
        for part, window in self._layouts(pack):
            _varlen.layout_on(self._decoder.device, part, window)

    def _layouts(self, pack: Pack) -> list[tuple[Pack, int | None]]:
        """What the variable-length kernel may be asked about, in the last layer or the others."""
        windows = {None, pack.window(getattr(self._decoder.config, "sliding_window", None))} if self.varlen else ()
        return [(part, window) for part in (pack, pack.read_part()) for window in windows]

    @torch.inference_mode()
    def _launch(self, inputs: _Inputs, forward: ForwardPass) -> Tensor:
        """Log-probabilities of the reads. Indices go to the device first, since a later copy would wait for it."""
        head = self.model.get_output_embeddings()
        rows, sources, targets = (
            torch.from_numpy(indices).to(head.weight.device)
            for indices in (inputs.pack.read_rows(), inputs.sources, inputs.targets)
        )
        hidden = forward.run(self._decoder, inputs.tokens, inputs.positions).to(head.weight.device)[rows]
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


def _proves(what: str, proof: Callable[[], None]) -> bool:
    try:
        proof()
    except Exception as error:  # a missing kernel or compiler fails in a different way on each device and release
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        logging.getLogger(__name__).warning(
            f"{what} cannot be used here ({reason}). The plain path runs instead, more slowly."
        )
        return False
    return True


def _jobs(trees: list[TokenTree], tokens: float) -> list[list[TokenTree]]:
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
