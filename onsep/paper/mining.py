"""Semantic-driven rule learning (algorithm 1): candidate filter, causal selection, confidence."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from attrs import frozen

from ..base.probability import Distribution
from ..data.history import LINK, OTHER, Chain, History, Key, subject_views
from ..data.links import DIRECTIONS, relation_of
from ..scoring.choose import Choice, choose
from ..scoring.usage import CountingScorer
from .confidence import confidence, coverage
from .rule_base import RuleBase
from .templates import Templates

_EVENTS_PER_PROMPT = 50  # cases with one cause are free, but finding them is not


@frozen
class Case:
    """An event's relation, and H_c: the relations that its subject had with its object before."""

    effect: str
    causes: tuple[str, ...]  # sorted, so that the prompt depends on the set alone and repeats often
    support: tuple[int, ...]


def mine_rules(rules: RuleBase, snapshots: list[list[Case]], model: CountingScorer, templates: Templates) -> RuleBase:
    """DCRM: the model selects among each case's causes, and a copy of the rule base takes a snapshot at a time."""
    rules = rules.copy()
    judgements = iter(choose(model, [causal_choice(case, templates) for cases in snapshots for case in cases]))
    for cases in snapshots:
        judged = zip(cases, judgements, strict=False)
        update_rules(rules, [(case, selection) for case, selection in judged if selection is not None])
    return rules


def candidate_filter(history: History, facts: Chain) -> list[Case]:
    """One case for each fact whose two entities have a past."""
    names, cases = history.relations.names, []
    for entity, link, other, step in facts.tolist():
        rows = history.rows(Key(entity, link, history.times[step]))
        links = history.facts[rows[history.facts[rows, OTHER] == other], LINK]
        relations, counts = np.unique(relation_of(links), return_counts=True)
        if len(relations):
            causes, support = zip(
                *sorted(zip([names[r] for r in relations], counts.tolist(), strict=True)), strict=True
            )
            cases.append(Case(names[relation_of(link)], causes, support))
    return cases


def causal_choice(case: Case, templates: Templates) -> Choice:
    """Table 1. If the list is too long for the model, the least supported causes go."""

    def write(size: int) -> tuple[str, list[int]]:
        kept = sorted(sorted(range(len(case.causes)), key=lambda i: -case.support[i])[:size])
        return templates.causal(case.effect, [case.causes[i] for i in kept]), kept

    return Choice(write, len(case.causes), templates.causal_terminator)


def update_rules(rules: RuleBase, judged: Iterable[tuple[Case, Distribution]]) -> None:
    """Apply one snapshot's causal selections, as one update a rule so that row order cannot matter."""
    settings = rules.settings
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, p in judged:
        cove = coverage(case.support)
        for i in sorted(p, key=lambda i: (-p[i], i))[: settings.k]:
            found[case.effect][case.causes[i]].append(confidence(p[i], float(cove[i]), settings.alpha))
    for effect, causes in found.items():
        means = {cause: min(math.fsum(confs) / len(confs), 1.0) for cause, confs in causes.items()}
        # The object's incoming events from the subject are the same H_c, so one judgement serves both.
        for direction in DIRECTIONS:
            rules.update(effect, direction, means)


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
