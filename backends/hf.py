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

from attrs import evolve
from huggingface_hub.constants import HF_HUB_CACHE

from onsep.scoring.check import pattern
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import TokenTree, build_tree, score_trees

if TYPE_CHECKING:
    from transformers import PreTrainedModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
_CPU_BATCH, _DEVICE_BATCH = 2048, 16384
# A shared prefix, labels on two levels, and more of them than go in one group.
_PROBE = [pattern("1", 2), evolve(pattern("1", 3), labels=map(str, range(40))), pattern("12", 1)]


class HFScorer(LogitScorer):
    """Exact label probabilities from a causal language model.

    `model` is a hub name, a folder, or a loaded model that the scorer then owns. `device="auto"` spans all cards.
    `tokenizer` names another source for the tokenizer. `batch_tokens` bounds the new tokens in one forward pass.
    `varlen` says whether to try the variable-length attention kernel, as is done on CUDA; the attribute of that
    name says whether it passed.
    """

    def __init__(
        self,
        model: "str | Path | PreTrainedModel" = DEFAULT_MODEL,
        *,
        device: str | None = None,
        dtype: str | None = None,
        load_in_4bit: bool = False,
        trust_remote_code: bool = False,
        tokenizer: str | None = None,
        batch_tokens: int | None = None,
        varlen: bool | None = None,
    ) -> None:
        import torch

        from ._loading import load_model, load_tokenizer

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
        self._reader = self._make_reader(batch_tokens, varlen)

    @staticmethod
    def fingerprint(options: Mapping[str, Any]) -> str:
        """What decides the identity besides the constructor's `options`, as far as it shows without torch."""
        weights = _version(str(options.get("model", DEFAULT_MODEL)))
        machine = platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES")
        return repr([weights, machine, version("torch"), version("transformers"), version("onsep")])

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        return score_trees(requests, self._encode, self.context_limit, self._reader)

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
        probe = [build_tree(request, self._encode) for request in _PROBE] if tried else None
        reader = PackedReader(self.model, batch_tokens or (_CPU_BATCH if device == "cpu" else _DEVICE_BATCH), probe)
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
