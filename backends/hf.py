"""Local Hugging Face models, through transformers.

torch and transformers take seconds to import, so that waits until a model is loaded.
"""

import hashlib
import os
import platform
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub.constants import HF_HUB_CACHE

from onsep.errors import InputError
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import TokenTree, score_trees, unshared_characters

from ._hub import limit_timeout

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from ._packed import PackedReader

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
_CPU_BATCH, _DEVICE_BATCH = 2048, 16384
# In tokens x layers x hidden size, to which the saving is proportional. docs/backends.md gives the reasoning.
_REPAYS_COMPILING = 2**39


class HFScorer(LogitScorer):
    """Exact label probabilities from a causal language model.

    `model` is a hub name, a folder, or a loaded model that the scorer then owns. `device="auto"` spans all cards.
    `tokenizer` names another source for the tokenizer. `batch_tokens` bounds the new tokens in one forward pass.
    `varlen` says whether to try the variable-length attention kernel, as is done on CUDA; the attribute of that
    name says whether it passed. `compile` says whether to compile the layers. By default, that is done on CUDA once
    a job is long enough to repay it, and `compiled` says whether it has been.
    """

    def __init__(
        self,
        model: "str | Path | PreTrainedModel" = DEFAULT_MODEL,  # noqa: UP037 (or inspect.signature fails)
        *,
        device: str | None = None,
        dtype: str | None = None,
        load_in_4bit: bool = False,
        trust_remote_code: bool = False,
        tokenizer: str | None = None,
        batch_tokens: int | None = None,
        varlen: bool | None = None,
        compile: bool | None = None,
    ) -> None:
        import torch

        from ._loading import load_model, load_tokenizer

        limit_timeout()
        if isinstance(model, torch.nn.Module):
            self.model: Any = model.eval()
            source = str(model.name_or_path)
            weights: str | None = uuid.uuid4().hex  # they could be anything
        else:
            source = str(model)
            self.model = load_model(source, device, dtype, load_in_4bit, trust_remote_code)
            weights = _version(source)
        self.tokenizer: Any = load_tokenizer(tokenizer or source, trust_remote_code)
        precision = str(self.model.dtype).removeprefix("torch.") + ("+nf4" if load_in_4bit else "")
        self.identity = f"hf:{source}@{weights}:{precision}:{self.model.device.type}"
        if tokenizer:
            self.identity += f":{tokenizer}"
        self.context_limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        self.varlen = False
        self._packed: PackedReader | None = None
        self._reader = self._make_reader(batch_tokens, varlen)
        self._may_compile = compile is None and self.model.device.type == "cuda"
        if compile and not self._packed:
            raise InputError(f"Only models on the fast path can be compiled, and {source} is not. Leave out --compile.")
        if compile and self._packed:
            self._packed.compile()

    @property
    def compiled(self) -> bool:
        return bool(self._packed and self._packed.compiled)

    @staticmethod
    def fingerprint(options: Mapping[str, Any]) -> str:
        """What decides the identity besides the constructor's `options`, as far as it shows without torch."""
        weights = _version(str(options.get("model", DEFAULT_MODEL)))
        machine = platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES")
        return repr([weights, machine, version("torch"), version("transformers"), version("onsep")])

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        if self._may_compile and requests:
            sample = requests[-1].prompt
            self.expect(unshared_characters(requests) * len(self._encode([sample])[0]) // max(1, len(sample)))
        return score_trees(requests, self._encode, self.context_limit, self._reader)

    def expect(self, tokens: int) -> None:
        if self._may_compile and self._packed and tokens * self._packed.activations_per_token >= _REPAYS_COMPILING:
            self._may_compile = False  # one try is enough
            self._packed.compile()

    def _make_reader(
        self, batch_tokens: int | None, varlen: bool | None
    ) -> Callable[[Iterator[TokenTree]], Iterator[Scored]]:
        from ._branched import BranchedReader
        from ._cpu import use_onednn, work_in_slices
        from ._packed import PackedReader, can_pack

        device = self.model.device.type
        if device == "cpu":
            use_onednn(self.model)
        if not can_pack(self.model.config):
            return BranchedReader(self.model)
        tried = device == "cuda" if varlen is None else varlen
        batch_tokens = batch_tokens or (_CPU_BATCH if device == "cpu" else _DEVICE_BATCH)
        self._packed = reader = PackedReader(self.model, self._encode, batch_tokens, tried)
        self.varlen = reader.varlen
        if reader.on_cpu_kernels:
            work_in_slices(self.model)
        return reader

    def _encode(self, texts: list[str]) -> list[list[int]]:
        # A name that spells a control token must stay text.
        options = {"split_special_tokens": True, "return_attention_mask": False, "verbose": False}
        ids: list[list[int]] = self.tokenizer(texts, **options)["input_ids"]
        end = self.tokenizer.eos_token_id
        return [tokens[:-1] if tokens[-1:] == [end] else tokens for tokens in ids]


def _version(source: str) -> str | None:
    """A digest of a folder's file sizes and times, or the commit that was last downloaded from the hub."""
    folder = Path(source)
    if folder.is_dir():
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir())]
        return hashlib.sha256(repr(files).encode()).hexdigest()[:12]
    branch = Path(HF_HUB_CACHE, "models--" + source.replace("/", "--"), "refs", "main")
    return branch.read_text(encoding="ascii")[:12] if branch.is_file() else None
