"""Rules as users see them, and their JSON form."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from attrs import asdict, evolve, field, frozen, validators

from .data.history import Chain
from .data.links import DIRECTIONS, Direction
from .errors import InputError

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
    # Measured: how often a recent cause pointed at the answer, and how many times, counting older ones for less.
    reliability: float | None = field(default=None, validator=_SHARE)
    support: float | None = field(default=None, validator=validators.optional(validators.ge(0)))

    @property
    def body(self) -> tuple[str, str, str, str]:
        """The rule without its figures."""
        return self.effect, self.direction, self.pattern, self.cause


class Influence(NamedTuple):
    """Past facts with one entity, link and other, that speak for a candidate."""

    facts: Chain
    pattern: Pattern | None = None  # of the rule that they follow
    probability_without: float | None = None


def combined(judged: Iterable[Rule], measured: Iterable[Rule]) -> list[Rule]:
    """One rule for each body, with the model's judgement beside its measured figures, the strongest first."""
    rules = {rule.body: rule for rule in measured}
    for rule in judged:
        rules[rule.body] = evolve(rules.get(rule.body, rule), confidence=rule.confidence)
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
