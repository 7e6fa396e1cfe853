"""The evidence for a row: recent events of its pairs that its relation tends to follow."""

from collections.abc import Sequence

import numpy as np

from ..data.history import History
from ..data.links import SIDES, SUBJECT_SIDE, link_of
from ..probability import sure_share
from ..words import in_how_many
from .following import count_follows
from .grain import Field, Grain
from .log import Array, Log, distinct, places
from .records import Cause
from .window import Span, Window

_CAUSES = 2  # for a row
_RECENT_WINDOWS = 2


def find_causes(
    history: History, log: Log, grain: Grain, keys: Array, effects: Sequence[str], span: Span, window: Window
) -> list[list[Cause]]:
    """`effects` names each cell's relations."""
    groups = grain.groups_of(keys).relation
    wanted = distinct(groups)
    follows = count_follows(log, Field(places(wanted, grain.relation.group_of), len(wanted)), window.length)
    usual = follows.usual
    rise = sure_share(follows.followed, follows.cases[:, None]) - usual

    recent = log.between(int(log.time[-1]) - _RECENT_WINDOWS * window.length, None)
    freshness = window.length / (window.length + window.start - recent.time)
    pair_keys = [grain.pair_keys(triples) for triples in (recent.triples, recent.triples.reversed())]
    found = []
    for pair, column, effect in zip(grain.pair_of(keys), wanted.searchsorted(groups), effects, strict=True):
        of_pair = [np.flatnonzero(pair_keys[side] == pair) for side in SIDES]
        rows = np.concatenate(of_pair)
        sides = np.repeat(SIDES, [len(part) for part in of_pair])
        links = link_of(recent.triples.relation[rows], sides)
        strength = rise[links, column] * freshness[rows]
        causes: dict[int, Cause] = {}  # the best of each relation
        for i in np.argsort(-strength, kind="stable").tolist():
            if strength[i] <= 0 or len(causes) == _CAUSES:
                break
            if (relation := recent.triples.relation[rows[i]]) not in causes:
                figures = int(follows.followed[links[i], column]), int(follows.cases[links[i]]), usual[links[i], column]
                causes[relation] = _cause(history, recent, rows[i], effect, sides[i] == SUBJECT_SIDE, span, *figures)
        found.append(list(causes.values()))
    return found


def _cause(
    history: History, log: Log, row: int, effect: str, direct: bool, span: Span, followed: int, cases: int, usual: float
) -> Cause:
    subject, object_ = (history.entities.names[ends[row]] for ends in (log.triples.subject, log.triples.object))
    relation, time = history.relations.names[log.triples.relation[row]], log.time[row]
    text = (
        f"{subject} | {relation} | {object_} {history.clock.phrase(time)}; "
        f"{effect}{'' if direct else ' the other way'} followed within {span} {in_how_many(followed, cases, usual)}."
    )
    pattern, shown = "direct" if direct else "inverse", history.clock.show(time)
    return Cause(subject, relation, object_, shown, effect, pattern, followed, cases, round(float(usual), 4), text)
