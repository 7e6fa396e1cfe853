"""The paper's method, as in its figure 2.

learn:  candidate filter -> causal selection -> rule base   (DCRM)
rank:   LSBBR -> the model reads both chains -> HMI         (DHAG)
"""

from collections.abc import Sequence

from ..base.probability import Distribution, Parts
from ..data.history import Among, Chain, History, Key
from ..data.links import DIRECTIONS, relation_of, side_of
from ..errors import InputError
from ..paper.chains import forecast_choice, in_chains, recency
from ..paper.dhag import hmi, long_term, short_term
from ..paper.mining import latest_cases, mine_rules
from ..paper.rule_base import RuleBase
from ..paper.templates import Templates
from ..results.rules import Influence, Rule
from ..scoring.choose import choose
from ..settings import MINING
from .protocol import Extras, Setup


class Onsep(Extras):
    uses = frozenset({"prompt", "history_length", "lambda_", "conf_min", *MINING})
    model_branches = frozenset({"short", "long"})
    has_rules = True

    def __init__(self, setup: Setup) -> None:
        if setup.model is None:
            raise InputError(
                f"The method {setup.settings.method} needs a language model. Add --backend hf (in Python, "
                "pass a scorer), or choose another --method."
            )
        self.settings, self.model = setup.settings, setup.model
        self.templates = Templates(setup.settings.prompt, setup.templates)
        self.rule_base = RuleBase(setup.settings, setup.rules)
        self._mine: bool | None = None
        self._steps = 0

    def plan_mining(self, mine: bool | None) -> None:
        self._mine = mine

    def learn(self, history: History, until: int) -> None:
        self.rule_base.respell(history.relations.names)
        budget = None if self._mine else self.settings.mining_budget
        cases = [] if self._mine is False else latest_cases(history, range(self._steps, until), budget)
        self.rule_base, self._steps = mine_rules(self.rule_base, cases, self.model, self.templates), until

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        return [
            hmi(*read, self.settings.lambda_) if read else self._without_model(history, key)
            for key, read in zip(keys, self.read_chains(history, keys), strict=True)
        ]

    def read_chains(self, history: History, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution] | None]:
        """D1 and D2 for each query, or None if the model declined either prompt."""
        choices = [
            forecast_choice(chain, history, key, self.templates) for key in keys for chain in self.chains(history, key)
        ]
        read = choose(self.model, choices)
        pairs = zip(read[::2], read[1::2], strict=True)
        return [None if short is None or long is None else (short, long) for short, long in pairs]

    def chains(self, history: History, key: Key) -> tuple[Chain, Chain]:
        """LSBBR: H_s and H_l."""
        length, causes = self.settings.history_length, self.causes(history, key.link)
        short = short_term(history, key, length)
        return short, long_term(history, key, causes, length) if causes else short[:0]

    def causes(self, history: History, link: int) -> list[str]:
        """RECALL. A long branch without weight is not read."""
        return [rule.cause for rule in self.rules(history, link)] if self.settings.lambda_ else []

    def rules(self, history: History, link: int | None = None) -> list[Rule]:
        if link is None:
            return list(self.rule_base)
        if relation_of(link) == len(history.relations):  # never observed
            return []
        return self.rule_base.rules_for(history.relations.names[relation_of(link)], DIRECTIONS[side_of(link)])

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        return in_chains(self.chains(history, key), candidate)

    def _without_model(self, history: History, key: Key) -> Parts:
        return {"recency": recency(short_term(history, key, self.settings.history_length), history, key)}


class Icl(Onsep):
    """The paper's baseline: the short-term branch alone."""

    uses = frozenset({"prompt", "history_length"})
    has_rules = False

    def learn(self, history: History, until: int) -> None:
        """It mines no rules."""

    def causes(self, history: History, link: int) -> list[str]:
        return []
