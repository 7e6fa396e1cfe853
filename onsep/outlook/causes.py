"""How often one event of a pair was followed by another: the evidence for a row, and the records of rules."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ..base.arrays import Array, distinct, places, starts_of_runs
from ..base.probability import wilson_lower_bound
from ..base.words import percent
from ..data.events import EventTable
from ..data.grid import Grid
from ..data.links import SIDES, SUBJECT_SIDE, link_count, link_of
from ..data.log import MISSING, Log
from ..data.spans import Span
from ..results.forecasts import Mention
from ..results.naming import Namer
from ..results.outlooks import Cause
from ..results.rules import Rule
from .partition import Grouping, Partition
from .projection import Projection
from .transitions import first_effects

_CAUSES = 2  # for a row
_MIN_RISE = 0.05  # a rule that adds less than this to the usual chance explains nothing
_RECENT_WINDOWS = 2
_COUNTED_EVENTS = 150_000  # the latest, for the evidence of a row
_SIDE_OF = {"direct": 0, "inverse": 1}


class Follows(NamedTuple):
    """A cause is a link: side 0 has the effect's subject and object, and side 1 has them swapped."""

    cases: Array  # (links,): cause events whose window has passed
    followed: Array  # (links, effects): those after which the pair had the effect within it
    latest: Array  # (links, effects): the last such cause and its effect, as cause row * events + effect row
    usual: Array  # (sides, effects): the share to set it against


def count_follows(log: Log, effects: Grouping, length: int) -> Follows:
    """The window after a cause at time t is the `length` of time after t."""
    last_cause = log.time[-1] - length
    followed = np.zeros(link_count(log.relations) * effects.groups, np.int64)
    latest = np.zeros_like(followed)
    for found in first_effects(log, effects, length):
        passed = log.time[found[0]] <= last_cause
        cause, effect, link = (column[passed] for column in found)
        cells = link * effects.groups + effects.group_of[log.triples.relation[effect]]
        np.add.at(followed, cells, 1)
        np.maximum.at(latest, cells, cause * len(log.time) + effect)
    cases = np.bincount(log.triples.relation[log.time <= last_cause], minlength=log.relations)
    # The usual share is that of all events, whatever their relation. With only one, that would be the rule itself.
    usual = followed.reshape(-1, len(SIDES), effects.groups).sum(axis=0) / max(1, int(cases.sum()))
    if np.count_nonzero(cases) <= 1:
        usual[:] = _share_of_windows(log, length)
    return Follows(
        cases.repeat(len(SIDES)), followed.reshape(-1, effects.groups), latest.reshape(-1, effects.groups), usual
    )


def _share_of_windows(log: Log, length: int) -> float:
    """How often a pair has an event in any window after the one in which it first did."""
    pair, window = log.triples.subject * log.entities + log.triples.object, (log.time - log.time[0]) // length
    order = np.argsort(pair, kind="stable")
    firsts, busy = starts_of_runs(pair[order]), starts_of_runs(pair[order], window[order])
    return float((busy.sum() - firsts.sum()) / max(1, (window[-1] - window[order][firsts]).sum()))


def find_causes(
    projection: Projection, partition: Partition, keys: Array, effects: Sequence[str | None]
) -> list[list[Cause]]:
    """Other events of each cell's pairs, that its like has tended to follow. `effects` names each cell's relations."""
    panels, (start, stop), span = projection.predictor.panels, projection.positions, projection.span
    if not panels.has_rules(panels.finest):
        return [[] for _ in keys]
    log, length = panels.log, math.ceil(stop - start)
    log = log.take(
        np.flatnonzero((log.triples.subject != MISSING) & (log.triples.object != MISSING))[-_COUNTED_EVENTS:]
    )
    groups = partition.groups_of(keys).relation
    wanted = distinct(groups)
    follows = count_follows(log, Grouping(places(wanted, partition.relation.group_of), len(wanted)), length)
    usual = np.tile(follows.usual, (log.relations, 1))
    rise = wilson_lower_bound(follows.followed, follows.cases[:, None]) - usual
    rise *= rise >= _MIN_RISE

    recent = log.between(int(log.time[-1]) - _RECENT_WINDOWS * length, None)
    freshness = length / (length + start - recent.time)
    pair_keys = [partition.pair_keys(triples) for triples in (recent.triples, recent.triples.reversed())]
    found = []
    for key, column, effect in zip(keys, wanted.searchsorted(groups), effects, strict=True):
        of_pair = [np.flatnonzero(pair_keys[side] == partition.pair_of(key)) for side in SIDES]
        rows = np.concatenate(of_pair)
        sides = np.repeat(SIDES, [len(part) for part in of_pair])
        links = link_of(recent.triples.relation[rows], sides)
        strength = rise[links, column] * freshness[rows] * (partition.keys(recent.triples.take(rows)) != key)
        causes: dict[int, Cause] = {}  # the best of each relation
        for i in np.argsort(-strength, kind="stable").tolist():
            if strength[i] <= 0 or len(causes) == _CAUSES:
                break
            if (relation := recent.triples.relation[rows[i]]) not in causes:
                figures = int(follows.followed[links[i], column]), int(follows.cases[links[i]]), usual[links[i], column]
                event = projection.mention(recent, rows[i])
                causes[relation] = _cause(event, effect, sides[i] == SUBJECT_SIDE, span, *figures)
        found.append(list(causes.values()))
    return found


def _cause(
    event: Mention, effect: str | None, direct: bool, span: Span, followed: int, cases: int, usual: float
) -> Cause:
    what = f"{effect or 'another event'}{'' if direct else ' the other way'}"
    text = (
        f"{event}. Across the log, {what} followed such an event within {span} in {followed:,} of {cases:,} cases "
        f"({percent(followed / cases, exact=True)})."
    )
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


def with_records(rules: Sequence[Rule], events: EventTable, span: Span) -> list[Rule]:
    """Each direct or inverse rule gets its cases, how many of them the effect followed, and the latest that it did."""
    log = Log.of(events.facts(), Grid.of_snapshots(events))
    namer = Namer(events.clock, events.citations)
    ids = {name: number for number, name in enumerate(log.relation_names)}
    length = span.window(events.clock, int(events.time[-1])).length
    follows = count_follows(log, Grouping.each(log.relations), length)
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
    first, then = (namer.clock.from_seconds(int(log.exact[row])) for row in (cause, effect))
    return f"{namer(log.names_of(cause), first)}, followed {namer.clock.phrase(then)}"
