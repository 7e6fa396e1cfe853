"""GGUF files, through llama-cpp-python."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from itertools import batched
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from onsep.base.cores import cores
from onsep.errors import BackendError, InputError
from onsep.scoring.scorer import LogitScorer, Request, Scored
from onsep.scoring.tree import TokenTree, score_trees, shared_length

_BATCH = 512
_LANES = 127  # label sequences decoded together; llama.cpp allows 256 sequences in all
_Item = tuple[int, int, list[int], bool]  # token, position, its sequences, whether its logits are read


class LlamaCppScorer(LogitScorer):
    """Exact label probabilities from a GGUF model.

    `model` is a file, or `owner/repository/file.gguf` on the Hugging Face hub, where `*` may stand for a
    part of the file name. `gpu_layers` is how many layers to offload, and -1 is all. The context grows
    with the prompts, up to `context` tokens or the length that the model was trained for.
    """

    def __init__(
        self, model: str | Path, *, gpu_layers: int = -1, context: int | None = None, threads: int | None = None
    ) -> None:
        path = _locate(str(model))
        try:
            # Its own context has one sequence, so only its weights and tokenizer are used.
            self._llm = llama_cpp.Llama(str(path), n_gpu_layers=gpu_layers, n_ctx=32, verbose=False)
        except ValueError:
            raise BackendError(f"llama.cpp cannot load {path}. Check that it is a whole GGUF file.") from None
        offloaded = gpu_layers if llama_cpp.llama_supports_gpu_offload() else 0
        stat = path.stat()
        self.identity = f"llamacpp:{path.name}@{stat.st_size}-{stat.st_mtime_ns}:{llama_cpp.__version__}:{offloaded}"
        self.context_limit = context or llama_cpp.llama_model_n_ctx_train(self._llm.model)
        self._threads = threads or cores()
        # Recurrent state belongs to one sequence and cannot be cut back.
        recurrent = llama_cpp.llama_model_is_recurrent(self._llm.model)
        self._lanes = 1 if recurrent or llama_cpp.llama_model_is_hybrid(self._llm.model) else _LANES
        self._batch = llama_cpp.llama_batch_init(_BATCH, 0, self._lanes + 1)
        weakref.finalize(self, llama_cpp.llama_batch_free, self._batch)
        self._context: Any = None
        self._free: Callable[[], object] = lambda: None
        self._room = 0
        self._held: list[int] = []  # the tokens in sequence 0

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        return score_trees(requests, self._encode, self.context_limit, self._read)

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return [self._llm.tokenize(text.encode(), add_bos=True, special=False) for text in texts]

    def _read(self, stream: Iterator[TokenTree]) -> Iterator[Scored]:
        if trees := list(stream):  # the context is sized for the longest
            self._reserve(max(len(tree.context) + len(tree.tokens) for tree in trees))
        for tree in trees:
            yield self._read_tree(tree)

    def _reserve(self, tokens: int) -> None:
        if tokens <= self._room:
            return
        self._free()
        params = llama_cpp.llama_context_default_params()
        params.n_ctx = room = (tokens // 512 + 1) * 512
        params.n_batch = params.n_ubatch = _BATCH
        params.n_seq_max, params.kv_unified, params.swa_full = self._lanes + 1, True, True
        params.n_threads = params.n_threads_batch = self._threads
        self._context, self._room, self._held = llama_cpp.llama_init_from_model(self._llm.model, params), 0, []
        if not self._context:
            raise BackendError(f"No memory for a context of {room} tokens. Lower --history-length or --gpu-layers.")
        self._room = room
        self._free = weakref.finalize(self, _free_context, self._context, self._llm)

    def _read_tree(self, tree: TokenTree) -> Scored:
        memory: Any = llama_cpp.llama_get_memory(self._context)
        size = len(tree.context)
        shared = min(shared_length(self._held, tree.context), size - 1)
        self._held = []  # true again only once the prefill has ended
        if not shared or not llama_cpp.llama_memory_seq_rm(memory, 0, shared, -1):
            llama_cpp.llama_memory_clear(memory, False)
            shared = 0
        reads = np.empty(len(tree.sources))
        sources, targets = np.array(tree.sources), np.array(tree.targets)
        (root,) = self._decode([(tree.context[i], i, [0], i == size - 1) for i in range(shared, size)])
        reads[sources == 0] = root[targets[sources == 0]]
        computed, visible = size - shared, tree.visibility()
        leaves = [node for node in range(len(tree.tokens)) if node + 1 not in tree.parents]
        for start in range(0, len(leaves), self._lanes):
            # Each leaf is a sequence that shares the prompt. A node belongs to every leaf below it.
            below = visible[leaves[start : start + self._lanes]]
            nodes = np.flatnonzero(below.any(axis=0)).tolist()
            for lane in range(1, len(below) + 1):
                llama_cpp.llama_memory_seq_cp(memory, 0, lane, -1, -1)
            items: list[_Item] = [
                (tree.tokens[n], size - 1 + tree.depths[n], (np.flatnonzero(below[:, n]) + 1).tolist(), True)
                for n in nodes
            ]
            for node, logprobs in zip(nodes, self._decode(items), strict=True):
                reads[sources == node + 1] = logprobs[targets[sources == node + 1]]
            for lane in range(1, len(below) + 1):
                llama_cpp.llama_memory_seq_rm(memory, lane, -1, -1)
            computed += len(nodes)
        self._held = tree.context
        return tree.scored(reads, computed)

    def _decode(self, items: list[_Item]) -> Iterator[NDArray[np.float32]]:
        """Run the items, and yield next-token log-probabilities for those that are read."""
        batch: Any = self._batch
        for chunk in batched(items, _BATCH, strict=False):
            batch.n_tokens = len(chunk)
            for i, (token, position, lanes, read) in enumerate(chunk):
                batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.logits[i] = token, position, len(lanes), read
                for j, lane in enumerate(lanes):
                    batch.seq_id[i][j] = lane
            if code := llama_cpp.llama_decode(self._context, batch):
                raise BackendError(f"llama.cpp failed with code {code}. Lower --history-length or --gpu-layers.")
            for i in (i for i, item in enumerate(chunk) if item[3]):
                logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._context, i), (self._llm.n_vocab(),))
                shifted = logits - logits.max()  # also a copy: the next decode reuses the buffer
                yield shifted - np.log(np.exp(shifted).sum())


def _free_context(context: Any, owner: llama_cpp.Llama) -> None:
    """Taking `owner` keeps the weights alive until their context is gone."""
    llama_cpp.llama_free(context)


def _locate(model: str) -> Path:
    if Path(model).is_file():
        return Path(model)
    parts = model.split("/", 2)
    if len(parts) < 3 or not parts[0] or Path(parts[0]).exists():
        raise InputError(
            f"There is no file {model}. Give --model a GGUF file, or owner/repository/file.gguf on the hub."
        )
    from huggingface_hub import hf_hub_download, list_repo_files

    from ._hub import limit_timeout

    limit_timeout()
    repository, name = "/".join(parts[:2]), parts[2]
    try:
        names = [file for file in list_repo_files(repository) if fnmatch(file, name)] if "*" in name else [name]
        if len(names) == 1:
            return Path(hf_hub_download(repository, names[0]))
    except Exception as error:  # the hub client's errors have no common base
        raise BackendError(
            f"Cannot download {name} from {repository}: {str(error).strip().splitlines()[0]} Check both names."
        ) from None
    raise InputError(f"{name} matches {len(names)} files of {repository}: {names[:10]}. Name exactly one.")
