"""Models of real shapes with random weights, and a tokenizer for them. Nothing is downloaded."""

import copy
from collections.abc import Iterable
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CARD_BYTES = 24e9  # the paper's RTX 3090
INTERNLM2_7B = {
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 92544,
    "max_position_embeddings": 32768,
}
TINY = INTERNLM2_7B | {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 4096,
}
SHAPES = {"internlm2-7b": INTERNLM2_7B, "tiny": TINY}


def write_tokenizer(folder: Path, texts: Iterable[str]) -> str:
    """Byte pairs learned from `texts`. Digits stay apart, as in SmolLM2's and Qwen's vocabularies."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=TINY["vocab_size"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return str(folder)


def random_model(architecture: str, sizes: dict, device: str, dtype: torch.dtype) -> torch.nn.Module:
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes), dtype=dtype).eval()


def twin(model: torch.nn.Module) -> torch.nn.Module:
    """A copy for a scorer to own, which shares the weights' memory."""
    return copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})


def keep_to_the_papers_card() -> None:
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(min(1.0, CARD_BYTES / torch.cuda.mem_get_info()[1]))
