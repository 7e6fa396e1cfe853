"""Name tables, and matching what a user types to what the data spells."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError


def in_words(name: str) -> str:
    """`Make_a_visit` and `<playsFor>` as a person would write them, on one line."""
    if re.fullmatch(r"<\w+>", name):
        name = re.sub(r"(?<=[a-z])[A-Z]", lambda capital: " " + capital[0].lower(), name[1:-1])
    return " ".join(name.replace("_", " ").split())


def loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", in_words(name)).casefold()


class Speller:
    """Spells typed names as `names` do. Case and underscores may differ, if only one name then fits."""

    def __init__(self, names: Sequence[str], kind: str) -> None:
        self._names, self._known, self._kind = names, set(names), kind

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self._names:
            spellings.setdefault(loosely(name), []).append(name)
        return spellings

    def __call__(self, name: str, allow_new: bool = False) -> str:
        if name in self._known:
            return name
        wanted, spellings = loosely(name), self._spellings
        if len(spellings.get(wanted, [])) == 1:
            return spellings[wanted][0]
        if allow_new:
            return name
        close = difflib.get_close_matches(wanted, spellings, n=3) + [s for s in spellings if wanted in s][:3]
        hints = [repr(known) for key in dict.fromkeys(close) for known in spellings[key]]
        advice = f"Did you mean {', '.join(hints)}?" if hints else f"Known ones include {list(self._names[:5])}."
        raise InputError(f"The {self._kind} {name!r} is not in the events. {advice}")


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Groups of names that differ only in case, letter width, spacing or a closing full stop."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(loosely(name).rstrip("."), []).append(name)
    return [sorted(group) for group in groups.values() if len(group) > 1]


class Vocabulary:
    """Names numbered from 0 in the order added."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.ids: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: Iterable[str]) -> NDArray[np.int32]:
        ids = []
        for name in names:
            if name not in self.ids:
                self.ids[name] = len(self.names)
                self.names.append(name)
            ids.append(self.ids[name])
        return np.array(ids, dtype=np.int32)

    def get(self, name: str) -> int:
        """The id of `name`, or the next free id if it is new."""
        return self.ids.get(name, len(self.names))
