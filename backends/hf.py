"""Local Hugging Face models, through transformers."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, PreTrainedModel

from onsep.errors import BackendError, InputError
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import score_trees

from ._branched import BranchedReader
from ._cpu import use_onednn, work_in_slices
from ._packed import PackedReader, can_pack

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class HFScorer(LogitScorer):
    """Exact label probabilities from a causal language model.

    `model` is a hub name, a folder, or a loaded model that the scorer then owns. `tokenizer` names
    another source for the tokenizer. `batch_tokens` bounds the new tokens in one forward pass.
    """

    def __init__(
        self,
        model: str | Path | PreTrainedModel = DEFAULT_MODEL,
        *,
        device: str | None = None,
        dtype: str | None = None,
        load_in_4bit: bool = False,
        trust_remote_code: bool = False,
        tokenizer: str | None = None,
        batch_tokens: int | None = None,
    ) -> None:
        if isinstance(model, PreTrainedModel):
            self.model: Any = model.eval()
            source, version = str(model.name_or_path), uuid.uuid4().hex  # its weights could be anything
        else:
            source = str(model)
            self.model = load_model(source, device, dtype, load_in_4bit, trust_remote_code)
            version = _version(source)
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(
                tokenizer or source, trust_remote_code=trust_remote_code
            )
        except (OSError, ValueError) as error:
            raise _cannot_load(tokenizer or source, error) from None
        config, on_cpu = self.model.config, self.model.device.type == "cpu"
        precision = str(self.model.dtype).removeprefix("torch.") + ("+nf4" if load_in_4bit else "")
        self.identity = f"hf:{source}@{version}:{precision}:{self.model.device.type}"
        if tokenizer:
            self.identity += f":{tokenizer}"
        self.context_limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._reader = (
            PackedReader(self.model, batch_tokens or (2048 if on_cpu else 16384))
            if can_pack(config)
            else BranchedReader(self.model)
        )
        if on_cpu:
            use_onednn(self.model)
            if can_pack(config):
                work_in_slices(self.model)

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        return score_trees(requests, self._encode, self.context_limit, self._reader)

    def _encode(self, texts: list[str]) -> list[list[int]]:
        # A name that spells a control token must stay text.
        options = {"split_special_tokens": True, "return_attention_mask": False, "verbose": False}
        ids: list[list[int]] = self.tokenizer(texts, **options)["input_ids"]
        end = self.tokenizer.eos_token_id
        return [tokens[:-1] if tokens[-1:] == [end] else tokens for tokens in ids]


def load_model(
    name: str,
    device: str | None = None,
    dtype: str | None = None,
    load_in_4bit: bool = False,
    trust_remote_code: bool = False,
) -> Any:
    """The stock transformers model, on the best device and in the best type unless they are given."""
    if dtype is not None and dtype not in _DTYPES:
        raise InputError(f"Unknown dtype {dtype!r}. Choose one of {', '.join(_DTYPES)}.")
    try:
        place = torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.empty(1, device=place)
    except (RuntimeError, AssertionError):
        raise InputError(f"The device {device!r} is not available. Use cpu, cuda, cuda:N or mps.") from None
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)
        kind = _DTYPES[dtype] if dtype else best_dtype(place, config.dtype)
        options: dict[str, Any] = {"dtype": kind, "device_map": place, "trust_remote_code": trust_remote_code}
        if load_in_4bit:
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=kind
            )
        return AutoModelForCausalLM.from_pretrained(name, **options).eval()
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise _cannot_load(name, error) from None


def best_dtype(device: torch.device, saved: object) -> torch.dtype:
    """The checkpoint's own type where the device is fast in it. Other 16-bit types can ruin a model."""
    if device.type == "cpu":
        native = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if native and saved == torch.bfloat16 else torch.float32
    if saved == torch.bfloat16:
        native = device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.float16 if saved == torch.float16 else torch.float32


def _cannot_load(name: str, error: Exception) -> BackendError:
    if "trust_remote_code" in str(error):
        return BackendError(f"{name} runs its own code when loaded. If you trust it, add --trust-remote-code.")
    return BackendError(
        f"Cannot load the model {name!r}: {str(error).strip().splitlines()[0]} Give --model a folder or the "
        f"hub name of a causal language model, such as {DEFAULT_MODEL}; gated models need `hf auth login`."
    )


def _version(source: str) -> str:
    """The hub commit, or a digest of a folder's file sizes and times."""
    folder = Path(source)
    if not folder.is_dir():
        return Path(str(transformers.utils.hub.cached_file(source, "config.json", local_files_only=True))).parent.name[
            :12
        ]
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir())]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:12]
