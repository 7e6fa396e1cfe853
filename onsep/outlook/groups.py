"""Groups of names: the user's own, CAMEO's classes, and the country in names such as `Police (Nigeria)`."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from ..base.arrays import Array
from ..data.cameo import ROOT_DIGITS, cameo_words
from ..data.log import Log
from ..data.names import in_words, loosely
from .partition import Grouping

GroupOf = Callable[[str], str | None]  # from a name to its group, if it has one
_QUAD_CLASSES = {5: "Verbal cooperation", 9: "Material cooperation", 14: "Verbal conflict", 20: "Material conflict"}
# POLECAT's types that CAMEO calls otherwise.
_POLECAT_ROOTS = {
    **{"agree": "03", "support": "05", "cooperate": "06", "aid": "07", "concede": "08", "retreat": "08"},
    **{"request": "10", "accuse": "11", "mobilize": "15", "sanction": "16"},
}
_NAMES_REMEMBERED = 2**16
_LAST_BRACKETS = re.compile(r"\(([^()]+)\)$")


@lru_cache(_NAMES_REMEMBERED)
def country(name: str) -> str | None:
    found = name.endswith(")") and _LAST_BRACKETS.search(name)
    return in_words(found[1]) if found else None


def cameo_root(name: str) -> str | None:
    root = _root_codes().get(_plain(name))
    return root and cameo_words()[root]


def cameo_quad(name: str) -> str | None:
    root = _root_codes().get(_plain(name))
    return root and next(quad for last_root, quad in _QUAD_CLASSES.items() if int(root) <= last_root)


FOR_ENTITIES: Mapping[str, GroupOf] = {"country": country}
FOR_RELATIONS: Mapping[str, GroupOf] = {"root": cameo_root, "quad": cameo_quad}


def grouped(names: Sequence[str], groupings: Sequence[GroupOf]) -> tuple[Grouping, Sequence[str]]:
    """Each name's group by the first grouping that has one, and the groups' names.

    Any other name stays by itself, unless a group is called the same: `Nigeria` joins `Police (Nigeria)`.
    """
    return _grouped(tuple(names), tuple(groupings)) if groupings else (Grouping.each(len(names)), names)


@lru_cache(8)  # a briefing asks for the same groups many times
def _grouped(names: tuple[str, ...], groupings: tuple[GroupOf, ...]) -> tuple[Grouping, Sequence[str]]:
    groups = [next(filter(None, (grouping(name) for grouping in groupings)), None) for name in names]
    called = {group for group in groups if group}
    labels = [
        group or (spaced if (spaced := name.replace("_", " ")) in called else name)
        for name, group in zip(names, groups, strict=True)
    ]
    number_of = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return Grouping(np.array([number_of[label] for label in labels], np.int64), len(number_of)), list(number_of)


def countries_of(log: Log) -> Array:
    """By entity. One without a country is its own."""
    return grouped(log.entity_names, [country])[0].group_of


@cache
def _root_codes() -> dict[str, str]:
    return _POLECAT_ROOTS | {_plain(words): code[:ROOT_DIGITS] for code, words in cameo_words().items()}


def _plain(name: str) -> str:
    """Data sets differ on the hyphens in CAMEO's words, and on the ending of a root's own code."""
    return loosely(name.replace("-", " ")).removesuffix(" below").removesuffix(", not specified")
