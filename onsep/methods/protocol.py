"""What the forecaster asks of a method."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from attrs import frozen

from ..base.probability import Floats, Parts, added
from ..data.history import Among, History, Key, PairKey
from ..learning.fits import Fits, Progress
from ..paper.templates import TemplateFiles
from ..results.rules import Influence, Rule
from ..scoring.usage import CountingScorer
from ..settings import Settings
from .relations import rank_relations


@runtime_checkable
class Method(Protocol):
    """A way to say who. It sees one growing history, in numbers, and must leave it unchanged."""

    uses: frozenset[str]
    """The settings that it reads."""

    def learn(self, history: History, until: int) -> None:
        """Learn from the steps before `until`. It keeps its own cursor, so that it can resume after a fault."""

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        """For each key, its branches' probabilities by entity. They add up to the forecast, and to at most 1."""


@frozen
class Setup:
    """What a method is made from, if its constructor has a parameter called `setup`."""

    settings: Settings
    model: CountingScorer | None
    rules: Sequence[Rule]  # preloaded
    templates: TemplateFiles
    fits: Fits
    on_progress: Progress | None


class Extras:
    """What a method may offer besides. It does so by subclassing this, and overriding any of it."""

    has_rules = False
    model_branches: frozenset[str] = frozenset()
    """The names of the parts that come from the language model."""
    template_names: tuple[str, ...] = ()
    """The files of `prompts/` that it reads."""

    def plan_mining(self, mine: bool | None) -> None:
        """How the model should learn in the next `learn`. `Forecaster.observe` says what the values mean."""

    def model_record(self) -> dict[str, Any] | None:
        """What the language model has earned on this log, if that is measured."""
        return None

    def freeze(self, history: History) -> None:
        """Make no gradient update for anything that is observed after this."""

    def rank_among(self, method: Method, history: History, keys: Sequence[Key], among: Among) -> list[Parts]:
        """`rank`, given that the answer is among some entities. By default, the others are left out afterwards."""
        narrowed = []
        for key, parts in zip(keys, method.rank(history, keys), strict=True):
            allowed, whole = among.allowed(history, key), added(parts)
            # Nothing says who "someone else" is, so only an open-ended question keeps that share.
            rest = max(0.0, 1 - sum(whole.values())) * (among.listed is None)
            left = rest + sum(p for entity, p in whole.items() if allowed[entity]) or 1
            narrowed.append(
                {name: {e: p / left for e, p in part.items() if allowed[e]} for name, part in parts.items()}
            )
        return narrowed

    def rules(self, history: History, link: int | None = None) -> list[Rule]:
        """Those that forecast one link, or all: by effect and direction, the strongest first."""
        return []

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        """The evidence for a candidate, the strongest first. `among` is how the question was narrowed."""
        return []

    def rank_relations(self, history: History, keys: Sequence[PairKey]) -> list[Floats]:
        """For each pair, the probability of each of the history's relations."""
        return rank_relations(history, keys)
