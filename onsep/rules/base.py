"""The causal rule base (CRB) and its JSON form."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, field, frozen, validators

from ..data.history import DIRECTIONS, Direction
from ..data.names import loosely
from ..errors import InputError
from ..settings import Settings
from .confidence import update

FORMAT = 1
_TEXT = validators.instance_of(str)


@frozen
class Rule:
    """(X, effect, Y, later) <- (X, cause, Y, earlier), used when asking for the `direction`."""

    effect: str = field(validator=_TEXT)
    cause: str = field(validator=_TEXT)
    direction: Direction = field(validator=validators.in_(DIRECTIONS))
    confidence: float = field(validator=[validators.ge(0), validators.le(1)])


class RuleBase:
    """Rules by effect and direction, strongest first. They hold names, so they move between data sets."""

    def __init__(self, settings: Settings, rules: Iterable[Rule] = ()) -> None:
        self._settings = settings
        self._causes: dict[tuple[str, Direction], dict[str, float]] = {}
        self._load(rules)

    def recall(self, effect: str, direction: Direction) -> Mapping[str, float]:
        """The RECALL of section 3.2.1: an effect's causes, with their confidence."""
        return self._causes.get((effect, direction), {})

    def update(self, effect: str, direction: Direction, found: Mapping[str, float]) -> None:
        """Add new rules as they are and smooth known ones (eq. 4), then filter and sort."""
        causes, theta, beta = dict(self.recall(effect, direction)), self._settings.theta, self._settings.beta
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
        for (effect, direction), causes in sorted(self._causes.items()):
            yield from (Rule(effect, cause, direction, conf) for cause, conf in causes.items())

    def _load(self, rules: Iterable[Rule]) -> None:
        groups: dict[tuple[str, Direction], dict[str, float]] = {}
        for rule in rules:
            groups.setdefault((rule.effect, rule.direction), {})[rule.cause] = rule.confidence
        self._causes.clear()
        for (effect, direction), causes in groups.items():
            self._set(effect, direction, causes)

    def _set(self, effect: str, direction: Direction, causes: dict[str, float]) -> None:
        ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
        self._causes[effect, direction] = {c: conf for c, conf in ranked if conf >= self._settings.conf_min}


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
