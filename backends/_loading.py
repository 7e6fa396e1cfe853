"""Loading a transformers model on the right device and in the right type."""

import json
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from transformers.utils.hub import cached_file

from onsep.errors import BackendError, InputError

from ._memory import is_out_of_memory

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_STORED = {"BF16": torch.bfloat16, "F16": torch.float16}
_OVERFLOW_IN_FLOAT16 = ("gemma2", "gemma3")  # the starts of model types whose activations pass 65,504
_SMALLER = "--load-in-4bit or a smaller --model"
_SPILLED = "dispatched on the CPU or the disk"  # how transformers refuses a 4-bit model that the cards cannot hold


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
    place = _device(None if device == "auto" else device)
    spanning = device == "auto" and place.type == "cuda"
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)
        kind = _DTYPES[dtype] if dtype else best_dtype(place, config.dtype or _stored_dtype(name), config.model_type)
        options: dict[str, Any] = {"dtype": kind, "trust_remote_code": trust_remote_code}
        if load_in_4bit:
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=kind
            )
        model = AutoModelForCausalLM.from_pretrained(name, device_map="auto" if spanning else place, **options)
    except (OSError, ValueError, ImportError, RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            spread = "--device auto to span several cards, " if place.type == "cuda" and not spanning else ""
            raise BackendError(f"{name} does not fit in the memory of {place}. Use {spread}{_SMALLER}.") from None
        if spanning and _SPILLED in str(error):
            raise BackendError(
                f"{name} does not fit in the memory of all cards, even in 4 bits. Use a smaller --model."
            ) from None
        raise _cannot_load(name, error) from None
    # What the cards cannot hold is left off them, and would be copied in again for every batch.
    if spanning and {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()):
        raise BackendError(f"{name} does not fit in the memory of all cards together. Use {_SMALLER}.")
    return model.eval()


def load_tokenizer(name: str, trust_remote_code: bool) -> Any:
    try:
        return AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from None


def best_dtype(device: torch.device, saved: object, model_type: str = "") -> torch.dtype:
    """The checkpoint's own type where the device is fast in it. Other 16-bit types can ruin a model."""
    if device.type == "cpu":
        native = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if native and saved == torch.bfloat16 else torch.float32
    if saved == torch.bfloat16 and (device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)):
        return torch.bfloat16
    if saved in _STORED.values() and not model_type.startswith(_OVERFLOW_IN_FLOAT16):
        return torch.float16
    return torch.float32


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.empty(1, device=device)
    except RuntimeError, AssertionError:
        raise InputError(f"The device {name!r} is not available. Use cpu, cuda, cuda:N, mps or auto.") from None
    return device


def _stored_dtype(name: str) -> torch.dtype | None:
    """The 16-bit type of the weights, from their file's header, for a configuration that does not name it."""
    try:
        file = cached_file(name, "model.safetensors")
    except OSError:
        try:
            index = json.loads(Path(str(cached_file(name, "model.safetensors.index.json"))).read_bytes())
        except OSError:
            return None  # the weights are in another format
        file = cached_file(name, min(index["weight_map"].values()))
    with safe_open(str(file), "pt") as weights:
        names = weights.keys()
        stored = {weights.get_slice(tensor).get_dtype() for tensor in names}
    return next((kind for label, kind in _STORED.items() if label in stored), None)


def _cannot_load(name: str, error: Exception) -> BackendError:
    if "trust_remote_code" in str(error):
        return BackendError(f"{name} runs its own code when loaded. If you trust it, add --trust-remote-code.")
    reason = str(error).strip().partition("\n")[0]
    remedy = "Give --model a folder or the hub name of a causal language model."
    if re.search("gated|private repo|401", str(error)):
        remedy += " A gated or private one needs `hf auth login`."
    return BackendError(f"Cannot load the model {name!r}: {reason} {remedy}")
