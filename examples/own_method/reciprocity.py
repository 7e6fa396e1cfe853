"""A method of your own: whoever lately did something to an entity is whom it will answer.

pip install examples/own_method && onsep evaluate events.csv --method reciprocity --report report.html
"""

from collections import Counter
from collections.abc import Sequence

from onsep import History, Key, Parts, Setup
from onsep.data.history import OTHER
from onsep.data.links import inverse_of


class Reciprocity:
    uses = frozenset({"history_length"})

    def __init__(self, setup: Setup) -> None:
        self.length = setup.settings.history_length

    def learn(self, history: History, until: int) -> None:
        """It has nothing to fit."""

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        return [{"reciprocity": self._shares(history, key)} for key in keys]

    def _shares(self, history: History, key: Key) -> dict[int, float]:
        other_side = key._replace(link=inverse_of(key.link))
        facts = history.facts[history.rows(other_side)[-self.length :]]
        weights: Counter[int] = Counter()
        for other, age in zip(facts[:, OTHER].tolist(), history.ages(facts, key.time).tolist(), strict=True):
            weights[other] += 1 / age
        total = weights.total()
        return {other: weight / total for other, weight in weights.items()}
