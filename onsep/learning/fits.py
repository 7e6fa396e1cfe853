"""Saved fits: what was learned from the start of a history, kept for a later run."""

import hashlib
import io
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ..base.arrays import Array

State = dict[str, Array]
Progress = Callable[[int, int], None]  # done, total
_CHECKSUM = hashlib.sha256().digest_size
_COMMENT_OR_STRING = re.compile(r'#.*|"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"')
_HERE = Path(__file__).parent
_UNDER_EVERY_MODEL = [
    *(_HERE / f"{name}.py" for name in ("layers", "optimizers")),
    *(_HERE.parent / "data" / f"{name}.py" for name in ("cadence", "index", "links")),
    _HERE.parent / "base" / "arrays.py",
]


class Timeline(Protocol):
    """What a model learns from: a `History` or a `Log`."""

    @property
    def steps(self) -> int: ...

    @property
    def starts(self) -> Array:
        """Each step's first row, then their total."""

    @property
    def observed(self) -> int:
        """How many rows of events it was made from."""

    def digest(self, steps: int) -> str:
        """A hash of the first `steps`, which later ones do not change."""


class Fits(Protocol):
    """A `kind` names everything but the events that a state depends on, in letters, digits and hyphens."""

    def find(self, kind: str, history: Timeline, steps: range) -> State | None:
        """The state that was learned from the most of this history's first snapshots, if their number is in `steps`."""

    def checkpoints(self, history: Timeline, until: int) -> list[int]:
        """After how many snapshots a model that learns in time order should offer its state. The last is `until`."""

    def keep(self, kind: str, history: Timeline, steps: int, state: State) -> None:
        """Offer a state that was learned from the first `steps` snapshots."""


def fit_kind(family: str, sources: Sequence[Path], settings: object) -> str:
    """States of one kind that were learned from the same events are the same. `sources` hold the model's code."""
    return f"{family}-" + hashlib.sha256(ascii([code_digest(*sources), settings]).encode()).hexdigest()[:32]


@cache
def code_digest(*sources: Path) -> str:
    """It changes with what the code computes, and not with its comments or docstrings."""
    digest = hashlib.sha256()
    for source in (*sources, *_UNDER_EVERY_MODEL):
        # Parsing would be exact, but would slow every warm start by a tenth.
        code = _COMMENT_OR_STRING.sub(_unless_prose, source.read_text("utf-8"))
        digest.update("\n".join(filter(None, map(str.rstrip, code.splitlines()))).encode())
    return digest.hexdigest()


def _unless_prose(found: re.Match[str]) -> str:
    """Any other string may be a key, and stays."""
    return "" if found[0].startswith(("#", '"""')) else found[0]


def under(name: str, state: State) -> State:
    """`state` as a part of a larger one."""
    return {f"{name}.{key}": array for key, array in state.items()}


def part_of(state: State, name: str) -> State:
    return {key.removeprefix(f"{name}."): array for key, array in state.items() if key.startswith(f"{name}.")}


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
    def of(cls, kind: str, history: Timeline, steps: int) -> FitName:
        return cls(kind, steps, int(history.starts[steps]), history.digest(steps)[:32])

    @classmethod
    def parse(cls, text: str) -> FitName | None:
        match text.split("."):
            case [kind, steps, facts, digest] if steps.isdecimal() and facts.isdecimal():
                return cls(kind, int(steps), int(facts), digest)
        return None

    @property
    def family(self) -> str:
        return self.kind.partition("-")[0]

    def fits(self, history: Timeline) -> bool:
        """Whether it was learned from the start of `history`. Counting facts rules out most others without hashing."""
        same_size = self.steps <= history.steps and self.facts == history.starts[self.steps]
        return bool(same_size) and self == FitName.of(self.kind, history, self.steps)

    def __str__(self) -> str:
        return ".".join(map(str, self))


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
