"""Rules as users see them, and their JSON form."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from attrs import evolve, field, frozen, validators

from ..base.probability import wilson_lower_bound
from ..base.words import counted, in_how_many
from ..data.events import NAMELESS, OLD_NAMELESS
from ..data.frames import FrameStyle, Tabular
from ..data.history import LINK, Chain, History, Key, mirrored
from ..data.links import DIRECTIONS, Direction, inverse_of
from ..errors import InputError
from .plain import as_json

RULES_FORMAT = 1
_MIN_FOLLOWED = 8  # among thousands of rules, a few coincidences are certain
_TEXT = validators.instance_of(str)
_RECORD_FIELDS = ("within", "cases", "followed", "usual", "example")
_MINED_FIELDS = ("from_coverage", "from_model", "mined_cases", "model_cases")
Pattern = Literal["direct", "inverse", "two-hop", "two-hop inverse"]
# Events with the entity, a path through a partner, events with anyone by the same link, or a like name.
Reason = Literal["pair", "path", "popular", "name"]
_IS_A_SHARE = validators.optional([validators.ge(0), validators.le(1)])
_IS_A_COUNT = validators.optional(validators.ge(0))


@frozen
class Rule:
    """(X, effect, Y) follows an earlier `cause`. The rule serves queries that ask for the `direction`.

    The cause is (X, cause, Y) if the pattern is direct, and (Y, cause, X) if it is inverse. In a two-hop
    pattern, a close partner of the query's entity takes that entity's place in the cause. In a log without
    relations, `effect` and `cause` are empty.
    """

    effect: str = field(validator=_TEXT)
    cause: str = field(validator=_TEXT)
    direction: Direction = field(validator=validators.in_(DIRECTIONS))
    confidence: float | None = field(default=None, validator=_IS_A_SHARE)  # eq. 3 and 4
    pattern: Pattern = field(default="direct", validator=validators.in_(get_args(Pattern)))
    # Measured: how often a recent cause pointed at the answer, and how many times, counting older ones for less.
    reliability: float | None = field(default=None, validator=_IS_A_SHARE)
    support: float | None = field(default=None, validator=_IS_A_COUNT)
    # Its record over a window, if one was asked for.
    within: str | None = None
    cases: int | None = None  # cause events whose window has passed
    followed: int | None = None  # those after which the pair had the effect within it
    usual: float | None = None  # the share of all events that the effect followed in that way
    example: str | None = None
    # What makes up the confidence, the cases that it was mined from, and those of them that the model was asked about.
    from_coverage: float | None = field(default=None, validator=_IS_A_SHARE)
    from_model: float | None = field(default=None, validator=_IS_A_SHARE)
    mined_cases: int | None = field(default=None, validator=_IS_A_COUNT)
    model_cases: int | None = field(default=None, validator=_IS_A_COUNT)

    def __str__(self) -> str:
        way = " the other way" if "inverse" in self.pattern else ""
        cause, effect = self.cause or "an event", self.effect or "another"
        if not self.cases or self.followed is None or self.usual is None:
            partner = " by a close partner" if "two-hop" in self.pattern else ""
            return f"After {cause}{partner}, expect {effect}{way}."
        record = in_how_many(self.followed, self.cases, self.usual)
        return f"After {cause}, {effect}{way} followed within {self.within} {record}."

    def confidence_in_words(self) -> str:
        """Empty for a rule that was only measured."""
        if self.confidence is None:
            return ""
        start = f"The rule's confidence is {self.confidence:.2f}"
        if not self.mined_cases:
            return f"{start}, as it was preloaded."
        counting = f"{self.from_coverage:.2f} from coverage in {counted(self.mined_cases, 'case')}"
        if not self.model_cases:
            return f"{start}: {counting}, about which the model was not asked."
        return f"{start}: {counting}, and {self.from_model:.2f} from the model, which judged {self.model_cases:,}."

    def to_dict(self) -> dict[str, Any]:
        absent = (() if self.within else _RECORD_FIELDS) + (() if self.mined_cases else _MINED_FIELDS)
        return {name: value for name, value in as_json(self).items() if name not in absent}

    @property
    def body(self) -> tuple[str, str, str, str]:
        """The rule without its figures."""
        return self.effect, self.direction, self.pattern, self.cause


class Rules(list[Rule], Tabular):
    style = FrameStyle()

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each rule."""
        rows = [rule.to_dict() for rule in self]
        columns = list(dict.fromkeys(name for row in rows or [Rule("", "", "object").to_dict()] for name in row))
        return self.style.frame(rows, columns, effect="relation", cause="relation")


class Influence(NamedTuple):
    """Past facts of one link that speak for a candidate, the oldest first."""

    facts: Chain
    pattern: Pattern | None = None  # of the rule that they follow
    probability_without: float | None = None
    reason: Reason = "pair"
    via: Chain | None = None  # for a path: the latest fact between the query's entity and its partner


def reached(history: History, key: Key, candidate: int) -> Chain:
    """The facts in which anyone reached the candidate by the query's link."""
    facts = history.facts[mirrored(history.rows(Key(candidate, inverse_of(key.link), key.time)))]
    return np.asarray(facts[facts[:, LINK] == key.link])


def combined(mined: Iterable[Rule], measured: Iterable[Rule]) -> list[Rule]:
    """One rule for each body, with its mined confidence beside its measured figures, the strongest first."""
    rules = {rule.body: rule for rule in measured}
    for rule in mined:
        known = rules.get(rule.body, rule)
        rules[rule.body] = evolve(rule, reliability=known.reliability, support=known.support)
    return sorted(rules.values(), key=lambda r: (r.effect, r.direction, -(r.reliability or 0), -(r.confidence or 0)))


def most_telling(rules: Iterable[Rule]) -> list[Rule]:
    """The rules with a record that surely raise a chance, those that raise it most first. Each stands once."""

    def rise(rule: Rule) -> float:
        return float(wilson_lower_bound(rule.followed or 0, rule.cases or 0)) - (rule.usual or 0)

    # A record is the same whichever end of the effect is asked for.
    recorded = {(rule.effect, rule.pattern, rule.cause): rule for rule in reversed(list(rules)) if rule.followed}
    solid = [rule for rule in reversed(recorded.values()) if (rule.followed or 0) >= _MIN_FOLLOWED and rise(rule) > 0]
    return sorted(solid, key=rise, reverse=True)


def export_rules(rules: Iterable[Rule]) -> dict[str, Any]:
    return {"format": RULES_FORMAT, "rules": [rule.to_dict() for rule in rules]}


def read_rules(path: str | Path) -> Rules:
    """Read what `onsep rules --format json` wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] > RULES_FORMAT:
            raise InputError("a newer onsep wrote it, so upgrade onsep")
        rules = document["rules"]
        if {name for rule in rules for name in (rule["effect"], rule["cause"])} in ({None}, {OLD_NAMELESS}):
            rules = [rule | {"effect": NAMELESS, "cause": NAMELESS} for rule in rules]
        return Rules(Rule(**rule) for rule in rules)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = (
            f"it has no {error}" if isinstance(error, KeyError) else error.args[-1 if isinstance(error, OSError) else 0]
        )
        raise InputError(
            f"Cannot read rules from {path}: {cause}. Give a file written by `onsep rules --format json`."
        ) from None
