"""Measured rules from another log, as a head start: counts that stand beside this log's own."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..data.links import DIRECTIONS, link_of
from ..data.names import loosely
from ..rules import Rule
from .ages import DECAYS
from .records import CHANNELS, HITS, TRIES, TWO_HOP
from .statistics import RULE_TRIES, Causes

# A carried rule counts for at most this many times what the first guess does, so that the log can overrule it.
_MOST_WEIGHT = 3


class CarriedRules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = [rule for rule in rules if rule.reliability]
        self.causes: dict[int, Causes] = {}  # by effect
        self._relations = 0

    def catch_up(self, relations: Sequence[str]) -> None:
        """Match the rules to a log's relations by name, whatever their case and underscores."""
        if not self.rules or len(relations) == self._relations:
            return
        ids = {loosely(name): number for number, name in reversed(list(enumerate(relations)))}
        id_of = {name: ids.get(loosely(name)) for name in {n for rule in self.rules for n in (rule.effect, rule.cause)}}
        tables: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for rule in self.rules:
            effect, cause, side = id_of[rule.effect], id_of[rule.cause], DIRECTIONS.index(rule.direction)
            if effect is not None and cause is not None:
                cause_link = link_of(cause, 1 - side if "inverse" in rule.pattern else side)
                counts = tables[link_of(effect, side)].setdefault(cause_link, np.zeros((CHANNELS, 2), np.float32))
                _fill_in(counts, rule)
        self.causes = {
            effect: Causes(np.array(sorted(table)), np.array([table[link] for link in sorted(table)]))
            for effect, table in tables.items()
        }
        self._relations = len(relations)


def _fill_in(counts: np.ndarray, rule: Rule) -> None:
    assert rule.reliability
    # An export has one figure for a direct rule, which serves for all of its decays.
    channels = [TWO_HOP] if "two-hop" in rule.pattern else list(range(DECAYS))
    tries = np.minimum((rule.support or 1) / rule.reliability, _MOST_WEIGHT * RULE_TRIES[channels])
    counts[channels, HITS], counts[channels, TRIES] = rule.reliability * tries, tries
