"""Laying prompts end to end in one row of tokens, with no padding and no prefix twice.

Keys are numbered along that row, after those that are carried over from the last prompt of the pack before.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import define, evolve, field, frozen
from numpy.typing import NDArray

from onsep.scoring.tree import TokenTree, shared_length

Indices = NDArray[np.int64]


@frozen(eq=False)
class Span:
    """One prompt's sequence (context, then label nodes), whose first `shared` tokens are already run."""

    tree: TokenTree
    shared: int
    rows: slice  # where its other tokens lie in the row
    keys: Indices  # the number of each token's key

    @property
    def context(self) -> int:
        return len(self.tree.context)

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def reads(self) -> int:
        """How many of its last rows give logits."""
        return 1 + len(self.tree.tokens)

    def positions(self) -> Indices:
        depths = np.array(self.tree.depths, dtype=np.int64)
        return np.concatenate([np.arange(self.context), self.context - 1 + depths])

    def visible(self, first: int, window: int | None) -> NDArray[np.bool_]:
        """[i, j] is true if token `first` + i attends to token j. `first` is no later than the first node."""
        visible = np.tri(self.size - first, self.size, first, dtype=np.bool_)
        visible[self.context - first :, self.context :] = self.tree.visibility()
        if window:
            positions = self.positions()
            visible &= positions > positions[first:, None] - window
        return visible


@define(eq=False)
class Pack:
    """The prompts of one forward pass."""

    spans: list[Span]
    _kept: dict[Hashable, Any] = field(factory=dict)

    @property
    def rows(self) -> int:
        return int(self.spans[-1].rows.stop)

    def read_rows(self) -> Indices:
        """Where logits are read: at each prompt's last token, and at its label nodes."""
        return np.concatenate([np.arange(span.rows.stop - span.reads, span.rows.stop) for span in self.spans])

    def read_part(self) -> Pack:
        """The pack of the `read_rows` alone, as if all other tokens were already run. The keys keep their numbers."""

        def make() -> Pack:
            stops = accumulate(span.reads for span in self.spans)
            return Pack(
                [
                    evolve(span, shared=span.context - 1, rows=slice(stop - span.reads, stop))
                    for span, stop in zip(self.spans, stops, strict=True)
                ]
            )

        return self.once("read part", make)

    def window(self, size: int | None) -> int | None:
        """A layer's sliding window, or None if it hides nothing from any prompt."""
        longest = self.once("longest", lambda: max(span.tree.length for span in self.spans))
        return size if size and longest > size else None

    def once[T](self, name: Hashable, make: Callable[[], T]) -> T:
        """For indices and masks that all layers share."""
        if name not in self._kept:
            self._kept[name] = make()
        kept: T = self._kept[name]
        return kept


@define
class Limits:
    """What one pack may hold. A prompt that passes them gets a pack to itself."""

    tokens: float
    nodes: float = np.inf  # rows at which logits are read
    keys_per_token: float = np.inf  # prompts that share much add few tokens, but many keys to gather


class Packer:
    """Cuts a stream of sorted trees into packs."""

    def __init__(self, trees: Iterator[TokenTree], limits: Limits) -> None:
        self._trees, self._limits = trees, limits
        self._waiting: deque[TokenTree] = deque()
        self._previous: list[int] = []

    def take(self) -> Pack | None:
        spans: list[Span] = []
        carried = len(self._previous)
        keys = np.arange(carried)
        rows = nodes = gathered = 0
        while tree := (self._waiting.popleft() if self._waiting else next(self._trees, None)):
            shared = min(shared_length(self._previous, tree.context), len(tree.context) - 1)
            end = rows + len(tree.context) - shared + len(tree.tokens)
            nodes += 1 + len(tree.tokens)
            gathered += len(tree.context) + len(tree.tokens)
            most = self._limits
            if spans and (end > most.tokens or nodes > most.nodes or gathered > most.keys_per_token * most.tokens):
                self._waiting.appendleft(tree)
                break
            keys = np.concatenate([keys[:shared], np.arange(rows, end) + carried])
            spans.append(Span(tree, shared, slice(rows, end), keys))
            self._previous, rows = tree.context, end
        return Pack(spans) if spans else None

    def put_back(self, pack: Pack) -> None:
        """Undo the last `take`. The next pack starts with nothing carried over."""
        self._waiting.extendleft(span.tree for span in reversed(pack.spans))
        self._previous = []
