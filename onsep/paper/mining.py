"""Semantic-driven rule learning (algorithm 1): candidate filter, causal selection, confidence."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from attrs import frozen

from ..base.probability import Distribution
from ..data.history import LINK, OTHER, Chain, History, Key, subject_views
from ..data.links import DIRECTIONS, relation_of
from ..scoring.choose import Choice, choose
from ..scoring.usage import CountingScorer
from ..settings import Settings
from .confidence import confidence, coverage
from .rule_base import Confidence, RuleBase
from .templates import Templates

_EVENTS_PER_PROMPT = 50  # cases with one cause are free, but finding them is not


@frozen
class Case:
    """An event, and H_c: the relations that its subject had with its object before."""

    subject: str
    effect: str
    object: str
    time: int | str
    causes: tuple[str, ...]  # the best supported first, since a model that cannot judge picks the first few
    support: tuple[int, ...]

    def topic(self) -> dict[str, Any]:
        event = {"subject": self.subject, "relation": self.effect, "object": self.object}
        return {"stage": "cause", "time": self.time, **event}


def mine_rules(rules: RuleBase, snapshots: list[list[Case]], model: CountingScorer, templates: Templates) -> RuleBase:
    """DCRM: the model selects among each case's causes, and a copy of the rule base takes a snapshot at a time."""
    rules = rules.copy()
    asked = list(dict.fromkeys(case for cases in snapshots for case in cases if _needs_model(case, rules.settings)))
    selections = dict(zip(asked, choose(model, [causal_choice(case, templates) for case in asked]), strict=True))
    for cases in snapshots:
        update_rules(rules, [(case, p) for case in cases if (p := selections.get(case, {})) is not None])
    return rules


def _needs_model(case: Case, settings: Settings) -> bool:
    """Its selection weighs in eq. 3, or decides which causes are among the top k."""
    return len(case.causes) > 1 and (settings.alpha > 0 or 0 < settings.k < len(case.causes))


def candidate_filter(history: History, facts: Chain) -> list[Case]:
    """One case for each fact whose two entities have a past."""
    entities, names, cases = history.entities.names, history.relations.names, []
    for entity, link, other, step in facts.tolist():
        rows = history.rows(Key(entity, link, history.times[step]))
        links = history.facts[rows[history.facts[rows, OTHER] == other], LINK]
        if counts := Counter(names[relation] for relation in relation_of(links).tolist()):
            causes = tuple(sorted(sorted(counts), key=counts.__getitem__, reverse=True))
            event = (entities[entity], names[relation_of(link)], entities[other])
            support = tuple(counts[cause] for cause in causes)
            cases.append(Case(*event, history.clock.show(history.times[step]), causes, support))
    return cases


def causal_choice(case: Case, templates: Templates) -> Choice:
    """Table 1. If the list is too long for the model, the least supported causes go."""

    def write(size: int) -> tuple[str, list[int]]:
        return templates.causal(case.effect, case.causes[:size]), list(range(size))

    return Choice(write, len(case.causes), templates.causal_terminator, case.causes, case.topic)


def update_rules(rules: RuleBase, judged: Iterable[tuple[Case, Distribution]]) -> None:
    """Apply one snapshot's causal selections, as one update a rule so that row order cannot matter."""
    found: dict[str, dict[str, list[Confidence]]] = defaultdict(lambda: defaultdict(list))
    for case, p in judged:
        for cause, conf in _confidences(case, p, rules.settings):
            found[case.effect][cause].append(conf)
    for effect, causes in found.items():
        means = {cause: _mean(confs) for cause, confs in causes.items()}
        # The object's incoming events from the subject are the same H_c, so one judgement serves both.
        for direction in DIRECTIONS:
            rules.update(effect, direction, means)


def _confidences(case: Case, p: Distribution, settings: Settings) -> Iterator[tuple[str, Confidence]]:
    """Eq. 3 for the top k causes. Where the model was not needed, it comes to the coverage."""
    cove, alpha = coverage(case.support).tolist(), settings.alpha
    if not p:
        yield from (
            (cause, Confidence(c, from_coverage=c, cases=1)) for cause, c in zip(case.causes, cove, strict=True)
        )
    for i in sorted(p, key=p.__getitem__, reverse=True)[: settings.k or None]:
        conf, from_model = confidence(p[i], cove[i], alpha), confidence(p[i], 0, alpha)
        yield case.causes[i], Confidence(conf, conf - from_model, from_model, cases=1, model_cases=1)


def _mean(confs: list[Confidence]) -> Confidence:
    *shares, cases, model_cases = zip(*confs, strict=True)
    value, from_coverage, from_model = (min(math.fsum(share) / len(confs), 1.0) for share in shares)
    return Confidence(value, from_coverage, from_model, sum(cases), sum(model_cases))


def latest_cases(history: History, steps: range, budget: int | None) -> list[list[Case]]:
    """The latest cases that `budget` distinct prompts pay for, or all, by snapshot, oldest first."""
    if budget is None:
        return [candidate_filter(history, subject_views(history.between(step, step + 1))) for step in steps]
    prompts: set[tuple[str, tuple[str, ...]]] = set()
    snapshots: list[list[Case]] = []
    events_left = _EVENTS_PER_PROMPT * budget
    for step in reversed(steps):
        if len(prompts) == budget or not events_left:
            break
        facts = subject_views(history.between(step, step + 1))
        # Facts lie in entity order, so a part of a snapshot is taken at random.
        facts = facts[np.random.default_rng(0).permutation(len(facts))[:events_left]]
        events_left -= len(facts)
        snapshots.append([])
        for case in candidate_filter(history, facts):
            if len(prompts) < budget:
                snapshots[-1].append(case)
                if len(case.causes) > 1:
                    prompts.add((case.effect, case.causes))
    return snapshots[::-1]
