"""CAMEO event codes, as GDELT, ICEWS and Phoenix write them, in words."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from types import MappingProxyType

ROOT_DIGITS = 2


class Codes(Enum):
    """What a table's layout says of its relation column."""

    UNKNOWN = auto()
    EVENTS = auto()
    ROOTS = auto()


@cache
def cameo_words() -> Mapping[str, str]:
    """The words for each code. A code's first two digits are its root, which is listed too."""
    lines = (files("onsep.data") / "cameo.txt").read_text(encoding="utf-8").splitlines()
    return MappingProxyType({code: words for code, _, words in (line.partition(" ") for line in lines) if code != "#"})


def codes_in_words(names: list[str], codes: Codes) -> list[str]:
    """A relation column's names in words if they are CAMEO codes, and otherwise as they are."""
    words = cameo_words()
    given = {name for name in names if name}
    if codes is Codes.UNKNOWN:
        # Many lists of ids have 112 in them, but a leading zero as well is no accident.
        certain = all(len(name) > ROOT_DIGITS and name in words for name in given)
        full = {name: name for name in given} if certain and any(name[0] == "0" for name in given) else {}
    else:
        roots = codes is Codes.ROOTS or any(len(name) == ROOT_DIGITS and name[0] == "0" for name in given)
        full = {name: code for name in given if (code := _with_its_zero(name, roots))}
        if 2 * len(full) <= len(given):
            full = {name: name for name in full if name[0] == "0"}
    return [words[full[name]] if name in full else name for name in names]


def _with_its_zero(name: str, roots: bool) -> str | None:
    """Spreadsheets drop the leading zero. 14 is then the root 14 among roots, and the event 014 elsewhere."""
    known = (code for code in (name, "0" + name) if code in cameo_words())
    return next((code for code in known if roots or len(code) > ROOT_DIGITS), None)
