"""The forecaster: names in, records out. The forecasting itself is its method's."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

from attrs import evolve

from .base.cores import one_blas_thread
from .base.probability import Parts, added
from .data.clock import Time
from .data.fields import COUNT, FIELDS
from .data.history import LINK, Among, History, Key
from .data.observed import Observed
from .data.spans import Span, SpanLike
from .errors import InputError
from .learning.fits import Progress
from .methods.makers import Maker, find_maker, make_method
from .methods.protocol import Extras, Method, Setup
from .outlook import (
    LEVEL,
    CalendarLike,
    Listing,
    OutlookConfig,
    Projector,
    Threshold,
    focus_of,
    make_outlook,
    with_records,
)
from .paper.templates import TemplateFiles
from .reading.rows import Events
from .results.evidence import describe, facts_between, pair_evidence
from .results.forecasts import (
    Evidence,
    Explanation,
    Forecast,
    Forecasts,
    PairQuery,
    Query,
    RelationForecast,
    Run,
    questions_of,
)
from .results.naming import Namer, Resolver, require_pairs
from .results.outlooks import Outlook
from .results.rules import Rule, Rules
from .results.surprises import Unusual
from .scoring.scorer import LogitScorer
from .scoring.usage import CountingScorer, OnPrompt, Usage
from .settings import Settings
from .store.fit_cache import FitCache
from .store.sources import to_events
from .unusual import FALSE_ALARMS, find_unusual

Names = str | int | Iterable[str | int] | None  # each is a name, a group or a pattern


class Forecaster:
    """Observes snapshots in time order, and predicts later ones.

    With a `scorer` it runs the paper's method, and without one `plus`, which is the more accurate on our benchmarks.
    `method` chooses another, and stands in for `settings.method`: a name, a `Method`, or a class that makes one.

    `rules` are preloaded. `templates` is a folder of replacements for the prompt templates. `on_prompt` is given each
    prompt and its answer, as a line of the trace. `fits` is a folder in which to keep the fit of the first events
    observed, for the next run on them. Events from a store keep their fits there too, unless `fits` is False.
    `on_progress` is told (done, total) while fitting. `outlook_config` varies the outlook, in which the method, its
    settings and the scorer play no part.
    """

    def __init__(
        self,
        scorer: LogitScorer | None = None,
        settings: Settings | None = None,
        *,
        method: str | Method | Maker | None = None,
        rules: Iterable[Rule] = (),
        templates: str | Path | TemplateFiles | None = None,
        on_prompt: OnPrompt | None = None,
        fits: str | Path | Literal[False] | None = None,
        on_progress: Progress | None = None,
        outlook_config: OutlookConfig | None = None,
    ) -> None:
        if not isinstance(scorer, LogitScorer | None) or not isinstance(settings, Settings | None):
            raise InputError("Write Forecaster(scorer=a LogitScorer, settings=Settings(...)). Events go to `observe`.")
        settings = settings or Settings()
        name = method if isinstance(method, str) else settings.method or ("onsep" if scorer else "plus")
        self.settings, method = evolve(settings, method=name), None if isinstance(method, str) else method
        self._on_prompt = on_prompt
        self.scorer = CountingScorer(scorer, self._trace if on_prompt else None) if scorer else None
        files = templates if isinstance(templates, TemplateFiles) else TemplateFiles(templates)
        self.observed = Observed[Events]()
        self._own_method, self._fits_option = method, fits
        self._fits = FitCache(fits or None, writing=fits is not False)
        self._setup = Setup(self.settings, self.scorer, tuple(rules), files, self._fits, on_progress)
        self.method = make_method(find_maker(name) if method is None else method, self._setup)
        self.extras = self.method if isinstance(self.method, Extras) else Extras()
        if files is not templates:  # a variant, such as a baseline, need not read them
            files.require_read(self.extras.template_names)
        self.projector = Projector(outlook_config or OutlookConfig(), self._fits, on_progress)
        self._earlier: Forecaster | None = None  # the latest that was asked about the past
        self._learned = 0  # steps
        self._interrupted: Events | None = None

    @property
    def method_name(self) -> str:
        return str(self.settings.method) if self._own_method is None else type(self.method).__name__

    @property
    def run(self) -> Run:
        """The method, and the model and the prompt if it consults one."""
        if not self.scorer or not self.extras.model_branches:
            return Run(self.method_name)
        templates = self._setup.templates.describe(self.extras.template_names)
        return Run(self.method_name, self.scorer.identity, self.settings.prompt, templates)

    def __repr__(self) -> str:
        return f"<Forecaster: {self.run}>"

    @property
    def history(self) -> History:
        return self.observed.history

    @property
    def namer(self) -> Namer:
        return Namer(self.history.clock, self.observed.citations)

    @property
    def usage(self) -> Usage:
        return self.scorer.usage if self.scorer else Usage()

    def observe(self, events: Any, *, mine: bool | None = None, defer: bool = False) -> None:
        """Add whole snapshots, and learn from them. `events` is `Events`, or anything that `read_events` takes.

        The model learns from every one of them if `mine` is true, and from none if it is false. By default
        it learns from the latest events, as far back as `settings.mining_budget` prompts reach. After a fault
        or Ctrl-C, the same call can be made again. The model judges a relation's causes once its rules are needed.
        With `defer`, the whole method learns only when it is first asked, which `outlook` never does.
        """
        events = to_events(events, like=self.observed.precedent)
        if not self._is_retry(events):
            if not defer:
                self._learn()
            if not self.observed.precedent:
                self._fits.look_in_store_of(events)
            self.observed.append(events)
        self._interrupted = events
        self.extras.plan_mining(mine)
        if not defer:
            self._learn()
        self._interrupted = None

    @overload
    def predict(self, queries: Query | Iterable[Query], **options: Any) -> Forecasts[Forecast]: ...

    @overload
    def predict(self, **options: Any) -> Forecasts[Any]: ...

    def predict(
        self,
        queries: Query | Iterable[Query] | None = None,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        at: Time | None = None,
        top: int | None = None,
        **options: Any,
    ) -> Forecasts[Any]:
        """Forecast the missing part of an event: give two of `subject`, `relation` and `object`, or some `queries`.

        Each of the three takes one or more names. `at` is the time to forecast, from earlier events only, and `top`
        how many candidates to keep. `explain` gives evidence for so many leaders. Nothing is changed.

        Names may differ from the events' in case and underscores. Any other name is taken for a typing error,
        unless `allow_new` is true. With `exact`, every name is taken as it is, new or not.

        `candidates` lists who may be the answer, and `only_new` rules out the entity's past partners. The
        probabilities then hold given that the answer is one of those left.
        """
        asked = questions_of(queries, subject, relation, object, at)
        if top is not None and top < 1:
            raise InputError("top must be 1 or more.")
        forecaster = self._as_of(at)
        answer = forecaster.predict_relations if subject is not None and object is not None else forecaster._rank
        forecasts: Forecasts[Any] = answer(asked, **options)
        return Forecasts(forecast.first(top) for forecast in forecasts) if top else forecasts

    def _rank(
        self,
        queries: Iterable[Query],
        *,
        explain: int = 0,
        allow_new: bool = False,
        exact: bool = False,
        candidates: Iterable[str] | None = None,
        only_new: bool = False,
    ) -> Forecasts[Forecast]:
        resolver = self._resolver(allow_new, exact)
        resolved = [resolver.who(query) for query in queries]
        keys, among = [key for _, key in resolved], None
        if candidates is None and not only_new:
            ranked = self.method.rank(self.history, keys)
        else:
            among = Among(None if candidates is None else resolver.listed(candidates), only_new)
            ranked = self.extras.rank_among(self.method, self.history, keys, among)
        return Forecasts(
            self._forecast(query, key, parts, explain, among)
            for (query, key), parts in zip(resolved, ranked, strict=True)
        )

    def predict_relation(
        self, subject: str, object: str, time: Time | None = None, *, allow_new: bool = False
    ) -> RelationForecast:
        """Rank what `subject` will do to `object`. No language model is consulted."""
        return self.predict_relations([PairQuery(subject, object, time)], allow_new=allow_new)[0]

    def predict_relations(
        self, queries: Iterable[PairQuery], *, explain: int = 0, allow_new: bool = False, exact: bool = False
    ) -> Forecasts[RelationForecast]:
        """`predict_relation` for many pairs, each with its latest `explain` kinds of event."""
        history, resolver = self.history, self._resolver(allow_new, exact)
        resolved = [resolver.what(query) for query in queries]
        ranked = self.extras.rank_relations(history, [key for _, key in resolved])
        forecasts, style = Forecasts[RelationForecast](), self.observed.style
        for (query, key), probabilities in zip(resolved, ranked, strict=True):
            ranking = sorted(zip(history.relations.names, probabilities.tolist(), strict=True), key=lambda r: -r[1])
            note = None
            if not len(facts_between(history, key)):
                note = (
                    f"{query.subject} and {query.object} have had no event, so this rests on their habits with others."
                )
            evidence = pair_evidence(history, self.namer, key, explain) if explain else []
            forecasts.append(
                RelationForecast(query.subject, query.object, query.time, ranking, note, evidence, style=style)
            )
        return forecasts

    def evidence(self, query: Query, entity: str) -> list[Evidence]:
        """The past events that speak for one candidate of a forecast's query."""
        _, key = self._resolver(allow_new=True).who(query)
        return self._evidence(key, [self.history.entities.get(entity)])[0]

    def outlook(
        self,
        within: SpanLike,
        *,
        at: Time | None = None,
        top: int | None = None,
        explain: int = 3,
        measure: str = COUNT,
        at_least: float | str | Iterable[float | str] | None = None,
        sort: str = "chance",
        each: SpanLike | None = None,
        level: float = LEVEL,
        holidays: str | None = None,
        calendar: CalendarLike | None = None,
        subject: Names = (),
        relation: Names = (),
        object: Names = (),
        involving: Names = (),
        by: str | Iterable[str] = FIELDS,
        groups: Any = (),
    ) -> Outlook:
        """The first `top` rows for the window that starts `at`, with the reasons for the first `explain`.

        Without `top` it lists 20, and its frame has all. `within` is a span such as "7d". `subject`, `relation`,
        `object` and `involving` each take one or more names, groups or patterns such as "*Nigeria*". Fields left out
        of `by` are pooled, and "none" gives the total alone. `groups` takes "country", "root", "quad", a CSV file or a
        mapping from names to groups, or a list of those. The method plays no part.

        `at_least` is a figure, a multiple of the usual such as "2x", or a list of both, and makes the probability that
        of reaching it. `sort` is "chance", "expected", "rise" or "fall". Both speak of the `measure`, "count" or
        "amount". `each` is a span by which to give the path within the window. `level` is the percentage that ranges
        should hold. `holidays` is a country's code, and `calendar` a CSV file headed from,to,name, or such rows.
        """
        focus, threshold = (
            focus_of(subject, relation, object, involving, by, groups),
            Threshold.parse(at_least, measure),
        )
        part = None if each is None else Span.parse(each)
        listing = Listing(
            top=top, explain=explain, at_least=threshold, sort=sort, each=part, level=level, measure=measure
        )
        projector, events = self.projector.with_calendar(holidays, calendar), self.observed.events
        with one_blas_thread():
            found = make_outlook(partial(projector.project, events, Span.parse(within), at), events, focus, listing)
        return evolve(found, notes=[*found.notes, *found.clock.notes_on_start(at)])

    def unusual(
        self,
        within: SpanLike,
        *,
        at: Time | None = None,
        top: int = 20,
        false_alarms: float = FALSE_ALARMS,
        holidays: str | None = None,
        calendar: CalendarLike | None = None,
        subject: Names = (),
        relation: Names = (),
        object: Names = (),
        involving: Names = (),
        by: str | Iterable[str] = FIELDS,
        groups: Any = (),
    ) -> Unusual:
        """What was strange in the window that starts `at`, or in the last whole one, by the forecast from before it.

        `false_alarms` is how many rows a window with nothing strange may be expected to list. The other arguments are
        as for `outlook`.
        """
        if top < 1 or not false_alarms > 0:
            raise InputError("top must be 1 or more, and false_alarms above 0.")
        projector = self.projector.with_calendar(holidays, calendar)
        focus = focus_of(subject, relation, object, involving, by, groups)
        with one_blas_thread():
            return find_unusual(projector, self.observed.events, Span.parse(within), at, focus, top, false_alarms)

    def rules(self, within: SpanLike | None = None) -> Rules:
        """By effect and direction, the strongest first. With `within`, they say how often the effect followed."""
        span = None if within is None else Span.parse(within)
        self._require_pairs()
        self._learn()
        found = self.extras.rules(self.history)
        rules = Rules(with_records(found, self.observed.events, span) if span and self.history.steps else found)
        rules.style = self.observed.style
        return rules

    def freeze(self) -> None:
        """From now on, the method still counts new events, but adjusts no weights by them."""
        self._learn()
        self.extras.freeze(self.history)

    def variant(
        self,
        *,
        scorer: LogitScorer | None = None,
        rules: Iterable[Rule] | None = None,
        on_prompt: OnPrompt | None = None,
        outlook_config: OutlookConfig | None = None,
        **changes: Any,
    ) -> Forecaster:
        """One that has observed nothing, with other settings. Without its own `scorer`, its usage counts here too."""
        setup, method = self._setup, None if "method" in changes else self._own_method
        if method is self.method:
            raise InputError("Each run needs a new method, so give Forecaster the method's class, not an instance.")
        return Forecaster(
            scorer or self.scorer,
            evolve(self.settings, **changes),
            method=method,
            rules=setup.rules if rules is None else rules,
            templates=setup.templates,
            on_prompt=on_prompt or self._on_prompt,
            fits=self._fits_option,
            on_progress=setup.on_progress,
            outlook_config=outlook_config or self.projector.config,
        )

    def _trace(self, line: dict[str, Any]) -> None:
        if self._on_prompt and self.scorer:
            self._on_prompt(line | {"method": self.method_name, "model": self.scorer.identity})

    def _as_of(self, time: Time | None) -> Forecaster:
        """One that has observed only the snapshots before `time`."""
        if (
            time is None
            or not self.observed.precedent
            or len(past := self.observed.events.before(time)) == len(self.observed)
        ):
            return self
        if not self._earlier or len(self._earlier.observed) != len(past):
            self._earlier = self.variant()
            self._earlier.observe(past, defer=True)
        return self._earlier

    def _require_pairs(self) -> None:
        if self.observed.latest is not None:
            require_pairs(self.observed.latest)

    def _is_retry(self, events: Events) -> bool:
        return self._interrupted is not None and self._interrupted.digest() == events.digest()

    def _learn(self) -> None:
        """Whatever is still to be learned, so that nothing is ever answered from half a fit."""
        if self._learned < self.history.steps:
            self.method.learn(self.history, self.history.steps)
            self._learned = self.history.steps

    def _resolver(self, allow_new: bool, exact: bool = False) -> Resolver:
        self._require_pairs()
        self._learn()
        return Resolver(self.history, self.observed.style.object_kind, allow_new, exact)

    def _evidence(self, key: Key, entities: list[int], among: Among | None = None) -> list[list[Evidence]]:
        history, namer = self.history, self.namer
        rules = self.extras.rules(history, key.link) if entities else []
        return [
            describe(history, namer, key, entity, self.extras.influences(history, key, entity, among), rules)
            for entity in entities
        ]

    def _forecast(self, query: Query, key: Key, parts: Parts, explain: int, among: Among | None) -> Forecast:
        names, total = self.history.entities.names, added(parts)
        order = sorted(sorted(total), key=total.__getitem__, reverse=True)
        explanations = {}
        leaders = order[:explain]
        for entity, evidence in zip(leaders, self._evidence(key, leaders, among), strict=True):
            shares = {branch: part.get(entity, 0.0) / (total[entity] or 1) for branch, part in parts.items()}
            explanations[names[entity]] = Explanation(shares, evidence)
        note, links = None, self.history.facts[self.history.rows(key), LINK]
        if len(links) and key.link not in links:
            note = (
                f"{query.entity} has never had the relation {query.relation} in this role, so it may well not happen."
            )
        elif not len(links):
            note = f"{query.entity} has no earlier events in this role"
            note += ", so the forecast rests on other signs." if order else ", so there is nothing to rank."
        return Forecast(
            query,
            entities=[names[entity] for entity in order],
            probabilities=[total[entity] for entity in order],
            consulted_model=not self.extras.model_branches.isdisjoint(parts),
            explanations=explanations,
            note=note,
            style=self.observed.style,
        )
