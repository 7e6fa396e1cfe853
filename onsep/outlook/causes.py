"""The evidence for a row: recent events of its pairs that its relation tends to follow."""

from collections.abc import Sequence

import numpy as np

from ..data.links import SIDES, SUBJECT_SIDE, link_of
from ..data.mentions import Mention, Namer
from ..probability import sure_share
from ..words import in_how_many
from .following import count_follows
from .grain import Field, Grain
from .log import Array, Log, distinct, places
from .records import Cause
from .window import Span, Window

_CAUSES = 2  # for a row
_LEAST_RISE = 0.05  # a rule that adds less than this to the usual chance explains nothing
_RECENT_WINDOWS = 2


def find_causes(
    namer: Namer, log: Log, grain: Grain, keys: Array, effects: Sequence[str], span: Span, window: Window
) -> list[list[Cause]]:
    """`effects` names each cell's relations."""
    groups = grain.groups_of(keys).relation
    wanted = distinct(groups)
    follows = count_follows(log, Field(places(wanted, grain.relation.group_of), len(wanted)), window.length)
    usual = np.tile(follows.usual, (log.relations, 1))
    rise = sure_share(follows.followed, follows.cases[:, None]) - usual
    rise *= rise >= _LEAST_RISE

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
                event = namer(*recent.event(rows[i]))
                causes[relation] = _cause(event, effect, sides[i] == SUBJECT_SIDE, span, *figures)
        found.append(list(causes.values()))
    return found


def _cause(event: Mention, effect: str, direct: bool, span: Span, followed: int, cases: int, usual: float) -> Cause:
    what = (
        "it came again"
        if direct and effect == event.relation
        else f"{effect}{'' if direct else ' the other way'} followed"
    )
    text = f"{event}; {what} within {span} {in_how_many(followed, cases, usual)}."
    pattern, usual = "direct" if direct else "inverse", round(float(usual), 4)
    return Cause(
        event.subject,
        event.relation,
        event.object,
        event.time,
        event.sources,
        text,
        effect,
        pattern,
        followed,
        cases,
        usual,
    )
