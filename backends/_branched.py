"""The route for any transformers model: one prefill a prompt, and a copy of the cache for each branch."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from onsep.errors import BackendError
from onsep.scoring.scorer import Scored
from onsep.scoring.tree import TokenTree

from ._memory import is_out_of_memory


class BranchedReader:
    """Exact where packing is not: ALiBi, convolutions, linear attention and other recurrent state."""

    def __init__(self, model: Any) -> None:
        self.model = model
        # An unknown keyword is swallowed without an error, so the names come from the signature.
        names = inspect.signature(model.forward).parameters
        self.cache_name = next((n for n in ("cache", "cache_params", "past_key_values") if n in names), None)
        self.options = {"logits_to_keep": 1} if "logits_to_keep" in names else {}

    def __call__(self, trees: Iterator[TokenTree]) -> Iterator[Scored]:
        for tree in trees:
            reads = np.empty(len(tree.sources))
            try:
                computed = self._visit(tree, 0, tree.context, None, reads)
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise BackendError("A prompt does not fit in memory. Lower --history-length.") from None
                raise
            yield tree.scored(reads, computed)

    @torch.inference_mode()
    def _visit(self, tree: TokenTree, node: int, path: list[int], cache: Any, reads: Any) -> int:
        """Fill in the reads at `node` and below it, and return how many tokens that took."""
        tokens = path if cache is None else path[-1:]
        state = {self.cache_name: copy.deepcopy(cache), "use_cache": True} if self.cache_name else {}
        output = self.model(torch.tensor([tokens], device=self.model.device), **state, **self.options)
        here = np.equal(tree.sources, node)
        reads[here] = output.logits[0, -1].float().log_softmax(-1).cpu().numpy()[np.array(tree.targets)[here]]
        cache = getattr(output, self.cache_name, None) if self.cache_name else None
        return len(tokens) + sum(
            self._visit(tree, child + 1, [*path, tree.tokens[child]], cache, reads)
            for child, parent in enumerate(tree.parents)
            if parent == node
        )
