"""Rules with their record over a window, as an analyst would state them."""

from collections.abc import Sequence

from attrs import evolve

from ..data.links import link_of
from ..data.mentions import Namer
from ..rules import Rule
from .following import count_follows
from .grain import Field
from .log import Log
from .window import Span

_SIDE_OF = {"direct": 0, "inverse": 1}


def with_records(rules: Sequence[Rule], namer: Namer, span: Span) -> list[Rule]:
    """Each direct or inverse rule gets its cases, how many of them the effect followed, and the latest that it did."""
    history = namer.history
    log, ids = Log.of(history, history.steps), history.relations.ids
    length = span.window(history.clock, int(log.time[-1])).length
    follows = count_follows(log, Field.each(log.relations), length)
    recorded = []
    for rule in rules:
        if rule.pattern in _SIDE_OF and rule.cause in ids and rule.effect in ids:
            cell = link_of(ids[rule.cause], _SIDE_OF[rule.pattern]), ids[rule.effect]
            cases, followed = int(follows.cases[cell[0]]), int(follows.followed[cell])
            example = _example(namer, log, *divmod(int(follows.latest[cell]), len(log.time))) if followed else None
            share = round(float(follows.usual[_SIDE_OF[rule.pattern], ids[rule.effect]]), 4)
            rule = evolve(rule, within=str(span), cases=cases, followed=followed, usual=share, example=example)
        recorded.append(rule)
    return recorded


def _example(namer: Namer, log: Log, cause: int, effect: int) -> str:
    return f"{namer(*log.event(cause))}, followed {namer.history.clock.phrase(log.time[effect])}"
