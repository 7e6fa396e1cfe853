"""Turning one chain into a distribution over its entities: by counting, or by asking the model."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..base.probability import Distribution, shares
from ..data.clock import Unit
from ..data.history import LINK, OTHER, STEP, Chain, History, Key
from ..data.links import DIRECTIONS, SUBJECT_SIDE, relation_of, side_of
from ..results.rules import Influence
from ..scoring.choose import Choice
from .templates import Templates, shown

_OTHER_RELATION = 0.1
_NAMELESS_VERB = "links"  # a line of a prompt needs one
_COUNTED = 4000  # facts that say which relations are common


def frequency(chain: Chain) -> Distribution:
    """In proportion to how often each entity occurs."""
    return {other: count / len(chain) for other, count in Counter(chain[:, OTHER].tolist()).items()}


def recency(chain: Chain, history: History, key: Key) -> Distribution:
    """In proportion to the sum of 1 / age over each entity's events, a tenth of that for other relations."""
    weights: Distribution = {}
    for (_, link, other, _), age in zip(chain.tolist(), history.ages(chain, key.time).tolist(), strict=True):
        weights[other] = weights.get(other, 0.0) + (1.0 if link == key.link else _OTHER_RELATION) / age
    return dict(zip(weights, shares(list(weights.values())).tolist(), strict=True))


def forecast_choice(stage: str, chain: Chain, history: History, key: Key, templates: Templates) -> Choice:
    """The prompt of Lee et al. (2023). If it is too long for the model, the oldest events go."""
    origin = 0 if history.clock.unit is Unit.NUMBER or not len(chain) else int(history.times[0])

    def write(size: int) -> tuple[str, list[int]]:
        kept = chain[-size:]
        # Models favour low labels. Where the lines show no time, the labels' order carries it instead.
        weights = frequency(kept[::-1]) if templates.timed else recency(kept[::-1], history, key._replace(link=-1))
        options = sorted(weights, key=weights.__getitem__, reverse=True)  # of equals, the more recent first
        labels: dict[int | None, int] = {other: label for label, other in enumerate(options)}
        numbers = range(len(history.relations) + 1) if templates.timed else _commonest_first(history, key.time)
        times = (history.times[kept[:, STEP]] - origin).tolist()

        def fields(time: int, link: int, other: int | None) -> dict[str, object]:
            named = _in_names(history, key, link, other) if templates.named else {}
            ids = {
                "entity": key.entity,
                "relation": numbers[relation_of(link)],
                "other": "" if other is None else other,
            }
            return {"time": time, "label": labels.get(other), **ids, **named}

        lines = map(fields, times, kept[:, LINK].tolist(), kept[:, OTHER].tolist(), strict=True)
        return templates.forecast(lines, fields(key.time - origin, key.link, None)), options

    return Choice(write, len(chain), templates.terminator, history.entities.names, partial(topic, stage, history, key))


def topic(stage: str, history: History, key: Key) -> dict[str, Any]:
    """What a prompt about a query is asked for, as the trace says it."""
    return {
        "stage": stage,
        "time": history.clock.show(key.time),
        "entity": key.name,
        "relation": effect_of(history, key.link) or None,
        "direction": DIRECTIONS[side_of(key.link)],
    }


def effect_of(history: History, link: int) -> str | None:
    """The relation's name, unless it was never observed."""
    names = history.relations.names
    return names[relation_of(link)] if relation_of(link) < len(names) else None


def _in_names(history: History, key: Key, link: int, other: int | None) -> dict[str, str]:
    relations, relation = history.relations.names, relation_of(link)
    verb = shown(relations[relation] or _NAMELESS_VERB) if relation < len(relations) else "?"
    return {
        "entity": shown(key.name),
        "relation": verb if side_of(link) == SUBJECT_SIDE else f"{verb} (by)",
        "other": "" if other is None else shown(history.entities.names[other]),
    }


def _commonest_first(history: History, time: int) -> list[int]:
    """Numbers for the relations, and for a new one. The common ones get one digit, which saves a token an event."""
    latest = history.facts[: history.known_at(time)][-_COUNTED:]
    counts = np.bincount(relation_of(latest[:, LINK]), minlength=len(history.relations) + 1)
    return list(np.argsort(np.argsort(-counts, kind="stable")).tolist())


def in_chains(chains: Iterable[Chain], candidate: int) -> list[Influence]:
    """The candidate's events in the chains that were read, by relation, the latest first."""
    facts = np.unique(np.concatenate(list(chains)), axis=0)
    facts = facts[facts[:, OTHER] == candidate]
    groups = [facts[facts[:, LINK] == link] for link in np.unique(facts[:, LINK])]
    return [Influence(group, "direct") for group in sorted(groups, key=lambda group: -group[-1, STEP])]
