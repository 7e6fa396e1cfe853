"""The causal rule base (CRB)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy

from ..data.links import Direction
from ..data.names import loosely
from ..results.rules import Rule
from ..settings import Settings
from .confidence import update


class RuleBase:
    """Rules by effect and direction, strongest first. They hold names, so they move between data sets."""

    def __init__(self, settings: Settings, rules: Iterable[Rule] = ()) -> None:
        self.settings = settings
        self._causes: dict[tuple[str, Direction], dict[str, float]] = {}
        self._spelled = 0  # how many of the history's relations it has been matched with
        self._load(rules)

    def copy(self) -> "RuleBase":
        other = copy(self)
        other._causes = dict(self._causes)  # an effect's causes are replaced, never changed
        return other

    def recall(self, effect: str, direction: Direction) -> Mapping[str, float]:
        """The RECALL of section 3.2.1: an effect's causes, with their confidence."""
        return self._causes.get((effect, direction), {})

    def update(self, effect: str, direction: Direction, found: Mapping[str, float]) -> None:
        """Add new rules as they are and smooth known ones (eq. 4), then filter and sort."""
        causes, theta, beta = dict(self.recall(effect, direction)), self.settings.theta, self.settings.beta
        for cause, conf in found.items():
            causes[cause] = update(causes[cause], conf, theta, beta) if cause in causes else conf
        self._causes[effect, direction] = self._filtered(causes)

    def respell(self, relations: Sequence[str]) -> None:
        """Spell preloaded rules as this data set does: `Make_a_visit` is `Make a visit`."""
        if len(relations) == self._spelled:
            return
        own = set(relations)
        spelling = {loosely(name): name for name in reversed(relations)}

        def adopt(name: str) -> str:
            return name if name in own else spelling.get(loosely(name), name)

        self._load([Rule(adopt(r.effect), adopt(r.cause), r.direction, r.confidence) for r in self])
        self._spelled = len(relations)

    def __iter__(self) -> Iterator[Rule]:
        for effect, direction in sorted(self._causes):
            yield from self.rules_for(effect, direction)

    def rules_for(self, effect: str, direction: Direction) -> list[Rule]:
        return [Rule(effect, cause, direction, conf) for cause, conf in self.recall(effect, direction).items()]

    def _load(self, rules: Iterable[Rule]) -> None:
        groups: dict[tuple[str, Direction], dict[str, float]] = {}
        for rule in rules:
            if rule.confidence is not None:  # a rule that was only measured is the ranker's
                groups.setdefault((rule.effect, rule.direction), {})[rule.cause] = rule.confidence
        self._causes = {key: self._filtered(causes) for key, causes in groups.items()}

    def _filtered(self, causes: dict[str, float]) -> dict[str, float]:
        ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
        return {cause: conf for cause, conf in ranked if conf >= self.settings.conf_min}
