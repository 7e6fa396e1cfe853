"""Why a candidate stands where it does."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..data.history import LINK, OTHER, STEP, Chain, History
from ..rules.base import Pattern, Rule
from .records import Evidence

Influence = tuple[Chain, Pattern | None, float | None]  # like facts, their rule's pattern, the figure without them
_GROUPS, _TIMES = 3, 3


def in_chains(chains: Iterable[Chain], candidate: int) -> list[Influence]:
    """The candidate's events in the chains that were read, by relation, the latest first."""
    facts = np.unique(np.concatenate(list(chains)), axis=0)
    facts = facts[facts[:, OTHER] == candidate]
    groups = [facts[facts[:, LINK] == link] for link in np.unique(facts[:, LINK])]
    return [(group, "direct", None) for group in sorted(groups, key=lambda group: -group[-1, STEP])]


def describe(
    history: History, influences: Sequence[Influence], rules: Mapping[tuple[str, str | None], Rule]
) -> list[Evidence]:
    """`rules` holds the query's rules by cause and pattern."""
    evidence = []
    for facts, pattern, without in influences[:_GROUPS]:
        entity, link, other, _ = facts[0].tolist()
        subject, object_ = (history.entities.names[end] for end in ((other, entity) if link % 2 else (entity, other)))
        relation = history.relations.names[link // 2]
        times = [history.clock.show(time) for time in history.times[facts[::-1, STEP][:_TIMES]]]
        evidence.append(
            Evidence(subject, relation, object_, times, len(facts), rules.get((relation, pattern)), without)
        )
    return evidence
