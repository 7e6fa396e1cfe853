"""The forecaster: figure 2 of the paper, as two verbs.

observe:  candidate filter -> causal selection -> rule base   (DCRM)
predict:  LSBBR -> the model reads both chains -> HMI         (DHAG)
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from .data.clock import Time
from .data.events import Events
from .data.history import DIRECTIONS, STEP, Chain, History, Key
from .errors import InputError
from .forecast.branches import forecast_choice, frequency, recency
from .forecast.explain import Influence, describe, in_chains
from .forecast.hmi import Parts, added, hmi
from .forecast.lsbbr import long_term, short_term
from .forecast.naming import resolve
from .forecast.records import Explanation, Forecast, Query, RelationForecast
from .forecast.relations import rank_relations
from .io.store import StoredEvents
from .plus.fusion import Fusion, is_unsure, sample_facts
from .probability import Distribution
from .rules.base import Rule, RuleBase, combined
from .rules.mining import candidate_filter, latest_cases, mine_rules
from .scoring.choose import choose
from .scoring.scorer import LogitScorer
from .scoring.usage import CountingScorer, Usage
from .settings import Settings
from .templates import Templates

if TYPE_CHECKING:
    from .plus.ranker import Ranker


class Forecaster:
    """Observes snapshots in time order, and predicts later ones.

    `rules` preloads the rule base. `templates` is a folder of replacements for the prompt templates.
    `fits` is a folder in which to keep the fit of the first events observed, for the next run on them.
    """

    def __init__(
        self,
        scorer: LogitScorer | None = None,
        settings: Settings | None = None,
        *,
        rules: Iterable[Rule] = (),
        templates: str | Path | None = None,
        fits: str | Path | None = None,
    ) -> None:
        self.settings = settings = settings or Settings()
        if scorer is None and settings.method in ("onsep", "icl"):
            raise InputError(
                f"The method {settings.method} needs a language model. Add --backend hf (in Python, "
                "pass a scorer), or choose another --method."
            )
        self._preloaded, self._folder, self._fits = list(rules), templates, fits
        self.scorer = CountingScorer(scorer) if scorer else None
        self.model = None if settings.method in ("frequency", "recency") else self.scorer  # if the method uses it
        self.history = History()
        self.rule_base = RuleBase(settings, self._preloaded)
        self.templates = Templates(settings.prompt, templates)
        self.fusion = Fusion()
        self.ranker: Ranker | None = None
        if settings.method == "plus":
            from .plus import ranker  # numba takes a third of a second to import

            self.ranker = ranker.Ranker(self.history, settings.ranker_seed)

    def observe(self, events: Events, *, mine: bool | None = None) -> None:
        """Add whole snapshots, and learn from them.

        The model learns from every one of them if `mine` is true, and from none if it is false. By default
        it learns from the latest events, as far back as `settings.mining_budget` prompts reach.
        """
        history, known = self.history, len(self.history.relations)
        steps = history.append(events)
        if len(history.relations) > known:
            self.rule_base.respell(history.relations.names)
        if self.ranker:
            self._learn(self.ranker, events, steps, mine)
        elif self.model and self.settings.method == "onsep" and mine is not False:
            cases = latest_cases(history, steps, None if mine else self.settings.mining_budget)
            mine_rules(self.rule_base, cases, self.model, self.templates)

    def predict(
        self, queries: Iterable[Query], *, explain: int = 0, allow_new: bool = False, thrifty: bool = False
    ) -> list[Forecast]:
        """Forecast each query by itself, with evidence for its `explain` leaders. Nothing is changed.

        A name that was never observed is taken for a typing error, unless `allow_new` is true. With
        `thrifty`, `plus` consults the model only where its ranker is unsure.
        """
        resolved = [resolve(self.history, query, allow_new) for query in queries]
        keys = [key for _, key in resolved]
        if self.ranker:
            parts = self._fused(self.ranker.rank(keys, [query.entity for query, _ in resolved]), keys, thrifty)
        else:
            parts = [hmi(short, long, self.settings.lambda_) for short, long in self._read_chains(keys)]
        return [self._forecast(*pair, branches, explain) for pair, branches in zip(resolved, parts, strict=True)]

    def predict_relation(
        self, subject: str, object: str, time: Time | None = None, *, allow_new: bool = False
    ) -> RelationForecast:
        """Rank what `subject` will do to `object`. No language model is consulted."""
        history = self.history
        any_relation = "".join(history.relations.names[:1])
        (x, own), (y, other) = (
            resolve(history, Query(e, any_relation, time=time), allow_new) for e in (subject, object)
        )
        ranking = rank_relations(history, self.ranker, own, x.entity, other.entity)
        return RelationForecast(x.entity, y.entity, x.time, ranking)

    def rules(self) -> list[Rule]:
        """By effect and direction, the strongest first."""
        links = range(2 * len(self.history.relations))
        return combined(self.rule_base, (rule for link in links for rule in self._measured(link)))

    @property
    def usage(self) -> Usage:
        return self.scorer.usage if self.scorer else Usage()

    def variant(self, *, rules: Iterable[Rule] | None = None, **changes: Any) -> "Forecaster":
        """One that has observed nothing, with other preloaded rules or settings. Its usage counts here too."""
        settings, rules = evolve(self.settings, **changes), self._preloaded if rules is None else rules
        return Forecaster(self.scorer, settings, rules=rules, templates=self._folder, fits=self._fits)

    def _chains(self, key: Key) -> tuple[Chain, Chain]:
        """LSBBR: H_s and H_l."""
        history, settings = self.history, self.settings
        relation, side = divmod(key.link, 2)
        short, causes = short_term(history, key, settings.history_length), []
        if relation < len(history.relations) and (self.ranker or (settings.method == "onsep" and settings.lambda_)):
            causes = list(self.rule_base.recall(history.relations.names[relation], DIRECTIONS[side]))
            causes += self.ranker.reliable_causes(key.link) if self.ranker else []
        return short, long_term(history, key, causes, settings.history_length) if causes else short[:0]

    def _read_chains(self, keys: Sequence[Key]) -> list[tuple[Distribution, Distribution]]:
        """D1 and D2 for each query."""
        history, chains = self.history, zip(keys, map(self._chains, keys), strict=True)
        if not self.model:
            by_age = self.settings.method == "recency"
            return [(recency(short, history, key) if by_age else frequency(short), {}) for key, (short, _) in chains]
        choices = [forecast_choice(chain, history, key, self.templates) for key, both in chains for chain in both]
        read = choose(self.model, choices)
        return list(zip(read[::2], read[1::2], strict=True))

    def _learn(self, ranker: "Ranker", events: Events, steps: range, mine: bool | None) -> None:
        """What plus does in place of DCRM alone: fit the ranker, and try the model on a sample of the facts."""
        if self.model and mine:
            for step in steps:
                ranker.learn(until=step)
                self._try_model(sample_facts(self.history, range(step, step + 1), None))
        elif not steps.start:
            ranker.start(events.fits if isinstance(events, StoredEvents) else (), self._fits)
        ranker.learn()
        if self.model and mine is None and self.settings.mining_budget:
            self._try_model(sample_facts(self.history, steps, self.settings.mining_budget // 3))

    def _try_model(self, facts: Chain) -> None:
        """Forecast some known facts, so that fusion learns what each branch is worth. Then mine them."""
        assert self.ranker and self.model
        history, rows = self.history, facts.tolist()
        keys = [Key(entity, link, int(history.times[step])) for entity, link, _, step in rows]
        trials = zip(self.ranker.rank(keys, [""] * len(keys)), self._read_chains(keys), rows, strict=True)
        self.fusion.learn([([ranked, *read], answer) for ranked, read, (_, _, answer, _) in trials])
        cases = [candidate_filter(history, facts[facts[:, STEP] == step]) for step in sorted(set(facts[:, STEP]))]
        mine_rules(self.rule_base, cases, self.model, self.templates)

    def _fused(self, ranked: list[Distribution], keys: Sequence[Key], thrifty: bool) -> list[Parts]:
        """What plus does in place of HMI: the model's branches join the ranker's, where the model is asked."""
        closeness = self.settings.closeness if thrifty else 0
        asked = [i for i, distribution in enumerate(ranked) if self.model and is_unsure(distribution, closeness)]
        parts = [{"ranker": distribution} for distribution in ranked]
        for i, read in zip(asked, self._read_chains([keys[i] for i in asked]), strict=True):
            parts[i] = self.fusion.parts([ranked[i], *read])
        return parts

    def _measured(self, link: int) -> Iterable[Rule]:
        return self.ranker.rules(link) if self.ranker else ()

    def _forecast(self, query: Query, key: Key, parts: Parts, explain: int) -> Forecast:
        history, total = self.history, added(parts)
        order = sorted(sorted(total), key=total.__getitem__, reverse=True)
        explanations = {}
        if explain:
            own = combined(self.rule_base.rules_for(query.relation, query.direction), self._measured(key.link))
            rules: dict[tuple[str, str | None], Rule] = {(rule.cause, rule.pattern): rule for rule in own}
            for entity in order[:explain]:
                influences: Sequence[Influence] = (
                    self.ranker.influences(key, query.entity, entity)
                    if self.ranker
                    else in_chains(self._chains(key), entity)
                )
                shares = {name: part.get(entity, 0.0) / (total[entity] or 1) for name, part in parts.items()}
                explanations[history.entities.names[entity]] = Explanation(shares, describe(history, influences, rules))
        note = None
        if not len(history.rows(key)):
            note = f"{query.entity} has no earlier events in this role"
            note += ", so the forecast rests on other signs." if order else ", so there is nothing to rank."
        return Forecast(
            query,
            [history.entities.names[entity] for entity in order],
            [total[entity] for entity in order],
            self.model is not None and "short" in parts,
            explanations,
            note,
        )
