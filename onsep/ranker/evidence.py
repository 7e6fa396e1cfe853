"""The past events that moved a candidate's score. Each group of them is hidden in turn, to find out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.among import Among
from ..data.history import ENTITY, LINK, OTHER, Chain, History, Key, mirrored
from ..data.links import SIDES
from ..rules import Influence, reached
from .ranker import Hidden, Ranker
from .records import ANYONE_ELSE, BRIDGES, OWN_EVENTS
from .rules import pattern_of

_DIRECT, _PATHS = 4, 2  # groups of events that are tried for a candidate
_NOTICEABLE = 0.98  # hiding a group must leave less than this share of the probability


class _Suspect(NamedTuple):
    influence: Influence
    hidden: Hidden  # what to leave out, to test it


def influences(ranker: Ranker, key: Key, candidate: int, among: Among | None) -> list[Influence]:
    """Groups of like events that raise a candidate's probability, the strongest first."""
    suspects = list(_suspects(ranker, key, candidate))
    hidden = [Hidden(), *(suspect.hidden for suspect in suspects)]
    whole, *without = (ranked.get(candidate, 0.0) for ranked in ranker.rank([key] * len(hidden), hidden, among))
    tried = sorted(zip(without, suspects, strict=True), key=lambda pair: pair[0])
    return [suspect.influence._replace(probability_without=p) for p, suspect in tried if p < _NOTICEABLE * whole]


def _suspects(ranker: Ranker, key: Key, candidate: int) -> Iterator[_Suspect]:
    """The candidate's latest kinds of event with the entity and with its partners, its popularity, and its name."""
    history = ranker.history
    own, theirs = (np.sort(_both_sides(history, entity, key.time)) for entity in (key.entity, candidate))
    own_facts = history.facts[own]
    toward = history.facts[np.union1d(own[own_facts[:, OTHER] == candidate], mirrored(theirs))]
    direct, same = toward[:, ENTITY] == key.entity, toward[:, LINK] == key.link
    by_partner = np.isin(toward[:, ENTITY], _closest(history, own_facts, key, candidate))
    for kind, most in ((direct & same, 1), (direct & ~same, _DIRECT), (by_partner, _PATHS)):
        latest_first = dict.fromkeys(map(tuple, toward[kind][::-1, [ENTITY, LINK]].tolist()))
        for entity, link in list(latest_first)[:most]:
            facts = reached(history, key._replace(link=link), candidate)
            influence = Influence(facts[facts[:, ENTITY] == entity], pattern_of(key.link, link, entity != key.entity))
            if entity != key.entity:
                influence = influence._replace(reason="path", via=own_facts[own_facts[:, OTHER] == entity][-1])
            yield _Suspect(influence, Hidden(entity, link, candidate))

    by_anyone = reached(history, key, candidate)
    if len(by_others := by_anyone[by_anyone[:, ENTITY] != key.entity]):
        yield _Suspect(Influence(by_others, reason="popular"), Hidden(ANYONE_ELSE, key.link, candidate))
    words = set(ranker.candidates.known_words(key.name)).intersection(ranker.candidates.words[candidate].tolist())
    if any(words) and len(toward) and candidate != key.entity:
        yield _Suspect(Influence(toward[-1:], reason="name"), Hidden(name=True))


def _closest(history: History, facts: Chain, key: Key, candidate: int) -> list[int]:
    closeness: defaultdict[int, float] = defaultdict(float)
    for other, age in zip(facts[:, OTHER].tolist(), history.ages(facts, key.time).tolist(), strict=True):
        closeness[other] += 1 / age
    others = closeness.keys() - {key.entity, candidate}
    return sorted(others, key=lambda other: (-closeness[other], other))[:BRIDGES]


def _both_sides(history: History, entity: int, time: int) -> Chain:
    return np.concatenate([history.rows(Key(entity, side, time))[-OWN_EVENTS:] for side in SIDES])
