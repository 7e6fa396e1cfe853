"""Why a candidate stands where it does, in names and words."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from ..base.words import percent
from ..data.clock import Unit
from ..data.events import NAMELESS
from ..data.history import ENTITY, LINK, OTHER, STEP, Chain, History, Key, PairKey
from ..data.links import OBJECT_SIDE, SIDES, relation_of, side_of
from .forecasts import Evidence, Mention
from .naming import Namer
from .rules import Influence, Rule

_GROUPS, _SHOWN_TIMES = 3, 3
_FRESH_GAPS = 14  # of the log's usual gap between snapshots
_FRESH_SHARE = 0.01  # of its span, where snapshots come many times a day


def describe(
    history: History, namer: Namer, key: Key, candidate: int, influences: Sequence[Influence], rules: Sequence[Rule]
) -> list[Evidence]:
    """The strongest influences, each with the one of the query's `rules` that it follows."""
    by_body = {(rule.cause, rule.pattern): rule for rule in rules}
    asker, name = key.name, history.entities.names[candidate]
    lately = max(
        _FRESH_GAPS * history.cadence().usual_gap,
        0 if history.clock.unit is Unit.DAY else _FRESH_SHARE * np.ptp(history.times),
    )
    evidence = []
    for influence in influences[:_GROUPS]:
        item = _of_facts(history, namer, influence.facts)
        rule = by_body.get((item.relation or NAMELESS, influence.pattern)) if influence.pattern else None
        via = None if influence.via is None else _mention(history, namer, influence.via)
        text = item.text
        is_fresh = history.ages(influence.facts[-1:], key.time)[0] <= lately
        if via:
            text = f"Through a partner: {via}, and {text}"
        elif influence.reason == "popular":
            latest = _mention(history, namer, influence.facts[-1])
            popular = "is popular lately" if is_fresh else "has been popular"
            text = f"{name} {popular}, also with others than {asker}: {latest}"
            text += f", the latest of {item.count:,} such events" if item.count > 1 else ""
        elif influence.reason == "name":
            latest = _mention(history, namer, influence.facts[-1])
            text = f"{name} has a similar name to {asker}. Its latest event: {latest}"
        without = influence.probability_without
        text += f".{_record(rule, bool(is_fresh))}" + ("" if without is None else f" Without this: {percent(without)}.")
        evidence.append(
            evolve(item, rule=rule, probability_without=without, reason=influence.reason, via=via, text=text)
        )
    return evidence


def pair_evidence(history: History, namer: Namer, key: PairKey, count: int) -> list[Evidence]:
    """The pair's latest kinds of event, in either direction, from which its relations are ranked."""
    facts = facts_between(history, key)
    links = list(dict.fromkeys(facts[::-1, LINK].tolist()))[:count]
    return [_of_facts(history, namer, facts[facts[:, LINK] == link]) for link in links]


def facts_between(history: History, key: PairKey) -> Chain:
    rows = np.sort(np.concatenate([history.rows(Key(key.subject, side, key.time)) for side in SIDES]))
    return np.asarray(history.facts[rows[history.facts[rows, OTHER] == key.object]])


def _of_facts(history: History, namer: Namer, facts: Chain) -> Evidence:
    latest = _mention(history, namer, facts[-1])
    times = [history.clock.show(time) for time in history.times[facts[::-1, STEP][:_SHOWN_TIMES]]]
    text = f"{latest}, and {len(facts) - 1:,} earlier" if len(facts) > 1 else str(latest)
    return Evidence(
        latest.subject, latest.relation, latest.object, times, len(facts), sources=latest.sources, text=text
    )


def _mention(history: History, namer: Namer, fact: Chain) -> Mention:
    entity, link, other, step = fact[[ENTITY, LINK, OTHER, STEP]].tolist()
    subject, object_ = (other, entity) if side_of(link) == OBJECT_SIDE else (entity, other)
    entities = history.entities.names
    return namer(
        (entities[subject], history.relations.names[relation_of(link)], entities[object_]), history.times[step]
    )


def _record(rule: Rule | None, is_fresh: bool) -> str:
    """Reliability holds given that the effect happens, so it must not read as the effect's chance.

    It is measured on fresh clues, and says nothing of an old one.
    """
    words = ""
    if rule and rule.reliability is not None and is_fresh:
        words += f" Such a clue has named the right answer {percent(rule.reliability)} of the time."
    if rule and rule.confidence is not None:
        words += f" {rule.confidence_in_words()}"
    return words
