"""Bytes that carry their own checksum, and fits in that form."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..data.history import History
from ..fits import State

_CHECKSUM = hashlib.sha256().digest_size


def seal(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


def unseal(sealed: bytes) -> bytes | None:
    """None if it is damaged."""
    content = sealed[_CHECKSUM:]
    return content if hashlib.sha256(content).digest() == sealed[:_CHECKSUM] else None


class FitName(NamedTuple):
    """Which state a fit is, and what it was learned from: the first `steps` snapshots of some history."""

    kind: str
    steps: int
    facts: int
    digest: str

    @classmethod
    def of(cls, kind: str, history: History, steps: int) -> "FitName":
        return cls(kind, steps, int(history.starts[steps]), history.digest(steps)[:32])

    @classmethod
    def parse(cls, text: str) -> "FitName | None":
        match text.split("."):
            case [kind, steps, facts, digest] if steps.isdecimal() and facts.isdecimal():
                return cls(kind, int(steps), int(facts), digest)
        return None

    def __str__(self) -> str:
        return ".".join(map(str, self))


def usable(texts: Iterable[str], kind: str, history: History, until: int) -> Iterator[FitName]:
    """The fits of one kind that were learned from the start of `history`, the furthest first."""
    names = [name for name in map(FitName.parse, texts) if name and name.kind == kind and name.steps <= until]
    for name in sorted(names, reverse=True):
        # Counting the facts rules out most other logs without hashing this one.
        if name.facts == history.starts[name.steps] and name == FitName.of(kind, history, name.steps):
            yield name


def pack_fit(name: FitName, state: State) -> bytes:
    """A zip of plain arrays, with no pickle. It holds its name, so that it cannot pass for another fit."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, fit_name=np.array(str(name)), **state)
    return seal(buffer.getvalue())


def unpack_fit(name: FitName, sealed: bytes) -> State | None:
    """None if it is damaged."""
    if (content := unseal(sealed)) is None:
        return None
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        state: State = dict(file)
    return state if state.pop("fit_name") == str(name) else None
