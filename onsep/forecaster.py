"""The forecaster: figure 2 of the paper, as two verbs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from .data.events import Events
from .data.history import DIRECTIONS, History, Key
from .data.names import match
from .errors import InputError
from .forecast.branches import forecast_choice, frequency, recency
from .forecast.hmi import hmi
from .forecast.lsbbr import long_term, short_term
from .forecast.records import Forecast, Query
from .rules.base import Rule, RuleBase
from .rules.mining import Case, candidate_filter, causal_choice, latest_cases, update_rules
from .scoring.choose import Distribution, choose
from .scoring.scorer import LogitScorer
from .scoring.usage import CountingScorer, Usage
from .settings import Settings
from .templates import Templates

NO_HISTORY = "This entity has no earlier events on this side, so there is nothing to rank."


class Forecaster:
    """Observes snapshots in time order, and predicts later ones.

    `rules` preloads the rule base. `templates` is a folder of replacements for the prompt templates.
    """

    def __init__(
        self,
        scorer: LogitScorer | None = None,
        settings: Settings | None = None,
        *,
        rules: Iterable[Rule] = (),
        templates: str | Path | None = None,
    ) -> None:
        self.settings = settings or Settings()
        if scorer is None and self.settings.method in ("onsep", "icl"):
            raise InputError(
                f"The method {self.settings.method} needs a language model. Add --backend hf (in Python, "
                "pass a scorer), or choose another --method."
            )
        self._given = scorer, list(rules), templates
        counts = self.settings.method in ("frequency", "recency")
        self.scorer = None if scorer is None or counts else CountingScorer(scorer)
        self.history = History()
        self.rule_base = RuleBase(self.settings, self._given[1])
        self.templates = Templates(self.settings.prompt, templates)

    def variant(self, **changes: Any) -> "Forecaster":
        """A forecaster that has observed nothing, like this one but for the changed settings."""
        scorer, rules, templates = self._given
        return Forecaster(scorer, evolve(self.settings, **changes), rules=rules, templates=templates)

    @property
    def usage(self) -> Usage:
        return self.scorer.usage if self.scorer else Usage()

    def rules(self) -> list[Rule]:
        return list(self.rule_base)

    def observe(self, events: Events, *, mine: bool | None = None) -> None:
        """Add whole snapshots, and learn from them.

        The model mines rules from all of them if `mine` is true, and from none if it is false. By
        default it mines the latest events, as far back as `settings.mining_budget` prompts reach.
        """
        known = len(self.history.relations)
        steps = self.history.append(events)
        if len(self.history.relations) > known:
            self.rule_base.respell(self.history.relations.names)
        if self.scorer and self.settings.method == "onsep" and mine is not False:
            snapshots = (
                (candidate_filter(self.history, self.history.snapshot(step)[::2]) for step in steps)
                if mine
                else latest_cases(self.history, steps, self.settings.mining_budget)
            )
            self._mine(self.scorer, list(snapshots))

    def predict(self, queries: Iterable[Query], *, allow_new: bool = False) -> list[Forecast]:
        """Forecast each query by itself. Nothing is learned or changed.

        A name that was never observed is taken for a typing error, unless `allow_new` is true.
        """
        named = [self._spell(query, allow_new) for query in queries]
        keys = [self._key(query) for query in named]
        branches = self._branches(keys)
        return [
            self._name(query, key, hmi(short, long, self.settings.lambda_))
            for query, key, (short, long) in zip(named, keys, branches, strict=True)
        ]

    def _mine(self, scorer: CountingScorer, snapshots: list[list[Case]]) -> None:
        choices = [causal_choice(case, self.templates) for cases in snapshots for case in cases]
        judgements = iter(choose(scorer, choices))
        for cases in snapshots:
            update_rules(self.rule_base, zip(cases, judgements, strict=False), self.settings)

    def _causes(self, key: Key) -> Iterable[str]:
        relation, side = divmod(key.link, 2)
        names = self.history.relations.names
        return self.rule_base.recall(names[relation], DIRECTIONS[side]) if relation < len(names) else ()

    def _branches(self, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution]]:
        """D1 and D2 for each query."""
        history, method, length = self.history, self.settings.method, self.settings.history_length
        shorts = [short_term(history, key, length) for key in keys]
        if method == "frequency":
            return [(frequency(chain), {}) for chain in shorts]
        if method == "recency":
            return [(recency(chain, history, key), {}) for chain, key in zip(shorts, keys, strict=True)]
        assert self.scorer
        choices = []
        for key, short in zip(keys, shorts, strict=True):
            long = long_term(
                history, key, self._causes(key) if method != "icl" and self.settings.lambda_ else (), length
            )
            choices += [forecast_choice(chain, history, key, self.templates) for chain in (short, long)]
        read = choose(self.scorer, choices)
        return list(zip(read[::2], read[1::2], strict=True))

    def _spell(self, query: Query, allow_new: bool) -> Query:
        entities, relations = self.history.entities, self.history.relations
        if allow_new or (query.entity in entities.ids and query.relation in relations.ids):
            return query
        entity = match(query.entity, entities.names, "entity")
        return evolve(query, entity=entity, relation=match(query.relation, relations.names, "relation"))

    def _key(self, query: Query) -> Key:
        history = self.history
        if not len(history.times):
            raise InputError("There are no earlier events to forecast from. Observe some, or ask about a later time.")
        last = int(history.times[-1])
        time = last + history.gap() if query.time is None else history.clock.parse(query.time)
        if time <= last:
            raise InputError(
                f"Cannot forecast {query.time}: events up to {history.clock.show(last)} were already observed. "
                "Observe only `events.before(time)`."
            )
        link = 2 * history.relations.get(query.relation) + DIRECTIONS.index(query.direction)
        return Key(history.entities.get(query.entity), link, time)

    def _name(self, query: Query, key: Key, distribution: Distribution) -> Forecast:
        names = self.history.entities.names
        ranked = sorted(distribution, key=lambda entity: (-distribution[entity], entity))
        return Forecast(
            evolve(query, time=self.history.clock.show(key.time)),
            [names[entity] for entity in ranked],
            [distribution[entity] for entity in ranked],
            None if ranked else NO_HISTORY,
        )
