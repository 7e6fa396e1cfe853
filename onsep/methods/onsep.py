"""The paper's method, as in its figure 2.

learn:  candidate filter -> causal selection -> rule base   (DCRM)
rank:   LSBBR -> the model reads both chains -> HMI         (DHAG)

An effect's rules depend on its own cases alone. So a case waits for its causal selection until those rules are
recalled, which gives the same rules, and spares the model every case that no forecast uses.
"""

from collections.abc import Collection, Sequence

from ..base.probability import Distribution, Parts
from ..data.history import Among, Chain, History, Key
from ..data.links import DIRECTIONS, side_of
from ..errors import InputError
from ..paper.chains import effect_of, forecast_choice, in_chains, recency
from ..paper.dhag import hmi, long_term, short_term
from ..paper.mining import Case, latest_cases, mine_rules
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
        self.template_names = self.templates.names if self.has_rules else self.templates.names[:1]
        self.mined = RuleBase(setup.settings, setup.rules)
        self.waiting: list[list[Case]] = []  # by snapshot
        self._mine: bool | None = None
        self._steps = 0

    @property
    def rule_base(self) -> RuleBase:
        """With every case mined."""
        return self._mined_for({case.effect for cases in self.waiting for case in cases})

    def plan_mining(self, mine: bool | None) -> None:
        self._mine = mine

    def learn(self, history: History, until: int) -> None:
        self.mined.respell(history.relations.names)
        budget = None if self._mine else self.settings.mining_budget
        cases = [] if self._mine is False else latest_cases(history, range(self._steps, until), budget)
        self.waiting, self._steps = self.waiting + cases, until

    def rank(self, history: History, keys: Sequence[Key]) -> list[Parts]:
        return [
            hmi(*read, self.settings.lambda_) if read else self._without_model(history, key)
            for key, read in zip(keys, self.read_chains(history, keys), strict=True)
        ]

    def read_chains(self, history: History, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution] | None]:
        """D1 and D2 for each query, or None if the model declined either prompt."""
        if self.settings.lambda_:
            self._mined_for({effect_of(history, key.link) for key in keys if len(history.rows(key))})
        choices = [
            forecast_choice(stage, chain, history, key, self.templates)
            for key in keys
            for stage, chain in zip(("short", "long"), self.chains(history, key), strict=True)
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
        if (effect := effect_of(history, link)) is None or not self.settings.lambda_:
            return []
        return list(self.mined.recall(effect, DIRECTIONS[side_of(link)]))

    def rules(self, history: History, link: int | None = None) -> list[Rule]:
        if link is None:
            return list(self.rule_base)
        if (effect := effect_of(history, link)) is None:
            return []
        return list(self._mined_for({effect}).rules_for(effect, DIRECTIONS[side_of(link)]))

    def influences(self, history: History, key: Key, candidate: int, among: Among | None) -> list[Influence]:
        self._mined_for({effect_of(history, key.link)})
        return in_chains(self.chains(history, key), candidate)

    def _mined_for(self, effects: Collection[str | None]) -> RuleBase:
        """The rule base, once the waiting cases of these effects are in it. A fault leaves them waiting."""
        due = [own for cases in self.waiting if (own := [case for case in cases if case.effect in effects])]
        if due:
            rest = [own for cases in self.waiting if (own := [case for case in cases if case.effect not in effects])]
            self.mined, self.waiting = mine_rules(self.mined, due, self.model, self.templates), rest
        return self.mined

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
