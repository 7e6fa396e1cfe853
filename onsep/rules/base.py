"""The causal rule base (CRB) and its JSON form."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from attrs import asdict, evolve, field, frozen, validators

from ..data.history import DIRECTIONS, Direction
from ..data.names import loosely
from ..errors import InputError
from ..settings import Settings
from .confidence import update

FORMAT = 1
_TEXT = validators.instance_of(str)


Pattern = Literal["direct", "inverse", "two-hop", "two-hop inverse"]
_SHARE = validators.optional([validators.ge(0), validators.le(1)])


@frozen
class Rule:
    """(X, effect, Y) follows an earlier `cause`. The rule serves queries that ask for the `direction`.

    The cause is (X, cause, Y) if the pattern is direct, and (Y, cause, X) if it is inverse. In a two-hop
    pattern, a close partner of the query's entity takes that entity's place in the cause.
    """

    effect: str = field(validator=_TEXT)
    cause: str = field(validator=_TEXT)
    direction: Direction = field(validator=validators.in_(DIRECTIONS))
    confidence: float | None = field(default=None, validator=_SHARE)  # the model's judgement, eq. 3 and 4
    pattern: Pattern = field(default="direct", validator=validators.in_(get_args(Pattern)))
    reliability: float | None = None  # measured: how often a recent cause pointed at the answer
    support: float | None = None  # how many times, counting older ones for less


class RuleBase:
    """Rules by effect and direction, strongest first. They hold names, so they move between data sets."""

    def __init__(self, settings: Settings, rules: Iterable[Rule] = ()) -> None:
        self.settings = settings
        self._causes: dict[tuple[str, Direction], dict[str, float]] = {}
        self._load(rules)

    def recall(self, effect: str, direction: Direction) -> Mapping[str, float]:
        """The RECALL of section 3.2.1: an effect's causes, with their confidence."""
        return self._causes.get((effect, direction), {})

    def update(self, effect: str, direction: Direction, found: Mapping[str, float]) -> None:
        """Add new rules as they are and smooth known ones (eq. 4), then filter and sort."""
        causes, theta, beta = dict(self.recall(effect, direction)), self.settings.theta, self.settings.beta
        for cause, conf in found.items():
            causes[cause] = update(causes[cause], conf, theta, beta) if cause in causes else conf
        self._set(effect, direction, causes)

    def respell(self, relations: Sequence[str]) -> None:
        """Spell preloaded rules as this data set does: `Make_a_visit` is `Make a visit`."""
        own = set(relations)
        spelling = {loosely(name): name for name in reversed(relations)}

        def adopt(name: str) -> str:
            return name if name in own else spelling.get(loosely(name), name)

        self._load([Rule(adopt(r.effect), adopt(r.cause), r.direction, r.confidence) for r in self])

    def __iter__(self) -> Iterator[Rule]:
        for effect, direction in sorted(self._causes):
            yield from self.rules_for(effect, direction)

    def rules_for(self, effect: str, direction: Direction) -> list[Rule]:
        return [Rule(effect, cause, direction, conf) for cause, conf in self.recall(effect, direction).items()]

    def _load(self, rules: Iterable[Rule]) -> None:
        groups: dict[tuple[str, Direction], dict[str, float]] = {}
        for rule in rules:
            if rule.confidence is not None:  # measured figures belong to the data that they came from
                groups.setdefault((rule.effect, rule.direction), {})[rule.cause] = rule.confidence
        self._causes.clear()
        for (effect, direction), causes in groups.items():
            self._set(effect, direction, causes)

    def _set(self, effect: str, direction: Direction, causes: dict[str, float]) -> None:
        ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
        self._causes[effect, direction] = {c: conf for c, conf in ranked if conf >= self.settings.conf_min}


def combined(judged: Iterable[Rule], measured: Iterable[Rule]) -> list[Rule]:
    """One rule for each body, with the model's judgement beside its measured figures, the strongest first."""
    rules = {(r.effect, r.direction, r.pattern, r.cause): r for r in measured}
    for rule in judged:
        body = (rule.effect, rule.direction, rule.pattern, rule.cause)
        rules[body] = evolve(rules.get(body, rule), confidence=rule.confidence)
    return sorted(rules.values(), key=lambda r: (r.effect, r.direction, -(r.reliability or 0), -(r.confidence or 0)))


def export_rules(rules: Iterable[Rule]) -> dict[str, Any]:
    return {"format": FORMAT, "rules": [asdict(rule) for rule in rules]}


def read_rules(path: str | Path) -> list[Rule]:
    """Read what `onsep rules --format json` wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] > FORMAT:
            raise InputError("a newer onsep wrote it, so upgrade onsep")
        return [Rule(**rule) for rule in document["rules"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = (
            f"it has no {error}" if isinstance(error, KeyError) else error.args[-1 if isinstance(error, OSError) else 0]
        )
        raise InputError(
            f"Cannot read rules from {path}: {cause}. Give a file written by `onsep rules --format json`."
        ) from None
