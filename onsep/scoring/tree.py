"""The label token tree and prefix ordering, which backends share."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..errors import BackendError
from .scorer import Request, Scored, Scores, TooLong

Encode = Callable[[list[str]], list[list[int]]]
_TAIL = 12  # characters re-tokenized with each label


@frozen(eq=False)
class TokenTree:
    """A prompt's tokens, then every way in which its labels continue.

    Node 0 is the last token of `context`. Node i > 0 feeds `tokens[i - 1]` after node `parents[i - 1]`,
    and parents come before their children. A backend's job is to read, for each j, the log-probability
    of token `targets[j]` at node `sources[j]`.
    """

    request: Request
    context: list[int]
    tokens: list[int]
    parents: list[int]
    depths: list[int]
    sources: list[int]
    targets: list[int]
    owners: list[int]  # the label that each read belongs to

    @classmethod
    def grow(cls, request: Request, context: list[int], endings: list[list[int]]) -> TokenTree:
        tree = cls(request, context, [], [], [], [], [], [])
        nodes: dict[tuple[int, int], int] = {}
        for label, ending in enumerate(endings):
            node = 0
            for depth, token in enumerate(ending, start=1):
                tree.sources.append(node)
                tree.targets.append(token)
                tree.owners.append(label)
                if depth < len(ending):
                    if (node, token) not in nodes:
                        tree.tokens.append(token)
                        tree.parents.append(node)
                        tree.depths.append(depth)
                        nodes[node, token] = len(tree.tokens)
                    node = nodes[node, token]
        return tree

    @property
    def length(self) -> int:
        """The longest sequence that the model sees."""
        return len(self.context) + max(self.depths, default=0)

    def visibility(self) -> NDArray[np.bool_]:
        """[i, j] is true if node j + 1 is node i + 1 or one of its ancestors."""
        visible = np.eye(len(self.tokens), dtype=np.bool_)
        for node, parent in enumerate(self.parents):
            if parent:
                visible[node] |= visible[parent - 1]
        return visible

    def scored(self, reads: NDArray[Any], computed_tokens: int) -> Scored:
        """Multiply the reads along each label."""
        if np.isnan(reads).any():
            raise BackendError("The model returned NaN. Load it in a wider type, such as float32.")
        logprobs = np.bincount(self.owners, weights=reads).tolist()
        return self.request, Scores(logprobs, len(self.context), computed_tokens)


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def unshared_characters(requests: Sequence[Request]) -> int:
    """The length of all prompts, counting each shared start once."""
    prompts = sorted(request.prompt for request in requests)
    return sum(len(prompt) - _shared_characters(before, prompt) for before, prompt in pairwise(["", *prompts]))


def _shared_characters(first: str, second: str) -> int:
    """By bisection, which is far quicker than `shared_length` on long texts."""
    return bisect_left(range(1, len(first) + 1), True, key=lambda length: not second.startswith(first[:length]))


def build_tree(request: Request, encode: Encode) -> TokenTree:
    """Tokenize labels together with the prompt's end, since tokens merge across that boundary."""
    (prompt,) = encode([request.prompt])
    for tail in (request.prompt[-_TAIL:], request.prompt):
        alone, *joined = encode([tail, *(tail + label + request.terminator for label in request.labels)])
        kept = min(min(shared_length(alone, tokens), len(tokens) - 1) for tokens in joined)
        healed = len(alone) - kept
        # The tail stands in for the prompt only if both end in the same tokens.
        if kept and prompt[-healed - 1 :] == alone[kept - 1 :]:
            return TokenTree.grow(request, prompt[: len(prompt) - healed], [t[kept:] for t in joined])
    raise BackendError(f"The prompt {request.prompt!r} is too short to score. Give it a word or more.")


def score_trees(
    requests: Sequence[Request],
    encode: Encode,
    context_limit: int | None,
    read: Callable[[Iterator[TokenTree]], Iterator[Scored]],
) -> Iterator[Scored]:
    """Hand `read` the trees that fit the context, ordered so that neighbours share the most.

    A prompt is tokenized only when `read` takes its tree, which it can do while a device is busy.
    """
    too_long: list[Scored] = []

    def trees() -> Iterator[TokenTree]:
        for request in sorted(dict.fromkeys(requests), key=lambda request: request.prompt):
            tree = build_tree(request, encode)
            if context_limit and tree.length > context_limit:
                too_long.append((request, TooLong(keep=context_limit / tree.length)))
            else:
                yield tree

    yield from read(trees())
    yield from too_long


def prefix_groups(requests: Sequence[Request], workers: int) -> list[list[Request]]:
    """Requests that share most of their prompt, together; the most work first, so that workers end together."""
    largest = max(1, len(requests) // (2 * workers))
    groups: list[list[Request]] = []
    for request in sorted(requests, key=lambda request: request.prompt):
        shared = _shared_characters(groups[-1][-1].prompt, request.prompt) if groups else 0
        if 2 * shared > len(request.prompt) and len(groups[-1]) < largest:
            groups[-1].append(request)
        else:
            groups.append([request])
    return sorted(groups, key=lambda group: -sum(len(request.prompt) for request in group))
