"""The causal rule base (CRB)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from attrs import evolve

from ..data.links import Direction
from ..data.names import loosely
from ..results.rules import Rule
from ..settings import Settings
from .confidence import grow, update


class Confidence(NamedTuple):
    """A rule's confidence, with what it rests on. One that was preloaded without its parts has none."""

    value: float
    from_coverage: float = 0.0
    from_model: float = 0.0
    cases: int = 0
    model_cases: int = 0

    def updated(self, found: Confidence, theta: float, beta: float) -> Confidence:
        """Eq. 4. The parts grow as the whole does."""
        kept = theta * grow(self.value, beta) / self.value if self.value else 0.0
        return Confidence(
            update(self.value, found.value, theta, beta),
            min(kept * self.from_coverage + (1 - theta) * found.from_coverage, 1.0),
            min(kept * self.from_model + (1 - theta) * found.from_model, 1.0),
            self.cases + found.cases,
            self.model_cases + found.model_cases,
        )


class RuleBase:
    """Rules by effect and direction, strongest first. They hold names, so they move between data sets."""

    def __init__(self, settings: Settings, rules: Iterable[Rule] = ()) -> None:
        self.settings = settings
        self._causes: dict[tuple[str, Direction], dict[str, Confidence]] = {}
        self._spelled = 0  # how many of the history's relations it has been matched with
        self._load(rules)

    def copy(self) -> RuleBase:
        other = copy(self)
        other._causes = dict(self._causes)  # an effect's causes are replaced, never changed
        return other

    def recall(self, effect: str, direction: Direction) -> dict[str, float]:
        """The RECALL of section 3.2.1: an effect's causes, with their confidence."""
        return {cause: conf.value for cause, conf in self._causes.get((effect, direction), {}).items()}

    def update(self, effect: str, direction: Direction, found: Mapping[str, Confidence]) -> None:
        """Add new rules as they are and smooth known ones (eq. 4), then filter and sort."""
        causes, theta, beta = dict(self._causes.get((effect, direction), {})), self.settings.theta, self.settings.beta
        for cause, conf in found.items():
            causes[cause] = causes[cause].updated(conf, theta, beta) if cause in causes else conf
        self._causes[effect, direction] = self._filtered(causes)

    def respell(self, relations: Sequence[str]) -> None:
        """Spell preloaded rules as this data set does: `Make_a_visit` is `Make a visit`."""
        if len(relations) == self._spelled:
            return
        own = set(relations)
        spelling = {loosely(name): name for name in reversed(relations)}

        def adopt(name: str) -> str:
            return name if name in own else spelling.get(loosely(name), name)

        self._load([evolve(rule, effect=adopt(rule.effect), cause=adopt(rule.cause)) for rule in self])
        self._spelled = len(relations)

    def __iter__(self) -> Iterator[Rule]:
        for effect, direction in sorted(self._causes):
            yield from self.rules_for(effect, direction)

    def rules_for(self, effect: str, direction: Direction) -> Iterator[Rule]:
        for cause, conf in self._causes.get((effect, direction), {}).items():
            rule = Rule(effect, cause, direction, conf.value)
            if conf.cases:
                rule = evolve(
                    rule,
                    from_coverage=conf.from_coverage,
                    from_model=conf.from_model,
                    mined_cases=conf.cases,
                    model_cases=conf.model_cases,
                )
            yield rule

    def _load(self, rules: Iterable[Rule]) -> None:
        groups: dict[tuple[str, Direction], dict[str, Confidence]] = {}
        for rule in rules:
            if rule.confidence is not None:  # a rule that was only measured is the ranker's
                groups.setdefault((rule.effect, rule.direction), {})[rule.cause] = Confidence(
                    rule.confidence,
                    rule.from_coverage or 0.0,
                    rule.from_model or 0.0,
                    rule.mined_cases or 0,
                    rule.model_cases or 0,
                )
        self._causes = {key: self._filtered(causes) for key, causes in groups.items()}

    def _filtered(self, causes: dict[str, Confidence]) -> dict[str, Confidence]:
        ranked = sorted(causes.items(), key=lambda item: (-item[1].value, item[0]))
        return {cause: conf for cause, conf in ranked if conf.value >= self.settings.conf_min}
