"""Name tables, and matching what a user types to what the data spells."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .cameo import cameo_words

_ABSENT = ("None", "nan", "NaN", "NaT", "<NA>")  # how Python, numpy and pandas print a missing value
_INVISIBLE = dict.fromkeys(map(ord, "\xa0\u2007\u2009\u202f"), " ") | dict.fromkeys(map(ord, "\u200b\ufeff"), "")
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
_DECIMAL = re.compile(r"-?\d+\.\d*[1-9]\d*")


def text_of(value: object) -> str:
    """A Python value as a file would hold it. A missing one, such as None or NaN, is an empty cell."""
    text = str(value)
    return "" if text in _ABSENT and not isinstance(value, str) else text


def tidy(text: str) -> str:
    """Spreadsheets and web pages leave spaces that look like others, and characters that cannot be seen."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


def spaced(name: str) -> str:
    """What all spellings of a name that a merged log takes as one have in common."""
    return tidy(name).replace("_", " ")


def id_stem(name: str) -> str:
    """What the ids of one series share: `Value ` for `Value 12`, and nothing for `12`."""
    return name.rstrip("0123456789")


def whole_ids(names: list[str]) -> list[str]:
    """`102.0` as `102`, since one blank makes pandas write ids as floats. Among real decimals, it stays."""
    dotted = [name for name in names if "." in name]
    whole = {name: found[1] for name in dotted if (found := _WHOLE_FLOAT.fullmatch(name))}
    if not whole or any(map(_DECIMAL.fullmatch, dotted)):
        return names
    return [whole.get(name, name) for name in names]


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

    def __call__(self, typed: object, allow_new: bool = False) -> str:
        """The known name that `typed` means. With `allow_new`, one that means none is tidied as a file's would be."""
        text = text_of(typed)
        if text in self._known:
            return text
        if not (name := tidy(text)):
            raise InputError(f"The {self._kind} {typed!r} is empty. Give a name.")
        (whole,) = whole_ids([name])
        # Reading turns 102.0 into 102 and a CAMEO code into its words, and the user may type what the file has.
        words = cameo_words().get(name) if self._kind == "relation" else None
        for form in (name, whole, words):
            if form is not None and form in self._known:
                return form
        wanted, spellings = loosely(name), self._spellings
        if len(spellings.get(wanted, [])) == 1:
            return spellings[wanted][0]
        if allow_new:
            return whole
        close = difflib.get_close_matches(wanted, spellings, n=3) + [s for s in spellings if wanted in s][:3]
        hints = [repr(known) for key in dict.fromkeys(close) for known in spellings[key]]
        advice = f"Did you mean {', '.join(hints)}?" if hints else f"Known ones include {list(self._names[:5])}."
        raise InputError(f"The {self._kind} {name!r} is not in the events. {advice}")


def as_object(name: str, kind: str | None, known: Container[str]) -> str:
    """The user may call the object `item 7` by its own id, 7."""
    full = f"{kind} {whole_ids([name.strip()])[0]}"
    return full if kind and full in known else name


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


class MergedVocabulary(Vocabulary):
    """The names of several logs. A later log's `Avaria_Front` is an earlier one's `Avaria Front`, and the reverse."""

    def __init__(self) -> None:
        super().__init__()
        self._spellings: dict[str, str] = {}  # by the name with spaces

    def add_log(self, names: Sequence[str]) -> NDArray[np.int32]:
        # Only these can have another spelling.
        keys = {name: spaced(name) for name in names if "_" in name or " " in name or not name.isascii()}
        new = sorted(name for name in keys if name not in self.ids)  # so that the order of a log's ids decides nothing
        uses = Counter(keys.values())  # a log that itself has both spellings means two things by them
        adopted = {name: self._spellings.get(keys[name], name) for name in new if uses[keys[name]] == 1}
        for name in new:
            self._spellings.setdefault(keys[name], name)
        return self.add(map(adopted.get, names, names, strict=True))
