"""The one backtest loop: divide a log, then ask about each part of the period and observe it."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import asdict, evolve
from tqdm import tqdm

from ..data.clock import Time, Unit
from ..data.dates import SECONDS_A_DAY
from ..data.events import Row
from ..errors import InputError
from ..forecaster import Forecaster
from ..reading.rows import Events
from ..results.forecasts import Run
from ..results.naming import require_pairs
from ..scoring.uniform import UniformScorer
from ..store.sources import to_events
from .cost import REHEARSED, Cost, cost_of
from .questions import Asking, Kind, What, Who
from .ranks import Evaluation

Split = Literal["test", "valid"]
REMEMBERING = "The model saw real names, so it may remember old events. These figures may flatter it."
WITHOUT_MODEL = (
    "These figures include queries that were answered without the model, as the server refused their prompts."
)
_TGB_QUANTILES, _TGB_YAGO_QUANTILES = (0.7, 0.85), (0.8, 0.9)
_RANKINGS = {"who": Who, "what": What}


class Period(NamedTuple):
    """What to forecast: a split, unless `start` or `end` (which is inside the period) moves its ends."""

    split: Split = "test"
    start: Time | None = None
    end: Time | None = None
    max_events: int | None = None  # end with the snapshot that reaches so many


def split_events(events: Events, period: Period) -> tuple[Events, Events]:
    """The history and the events to forecast."""
    if period.max_events is not None and period.max_events < 1:
        raise InputError("max_events must be 1 or more.")
    start, stop = ends_of(events, period.split)
    if period.start is not None:
        start = events.clock.parse(period.start)
    if period.end is not None:
        stop = events.clock.parse_end(period.end) + 1
    past, coming = events[: events.row_of(start)], events[events.row_of(start) : events.row_of(stop)]
    if not len(past) or not len(coming):
        first, last, *asked = map(events.clock.show, (*events.time[[0, -1]], start, stop - 1))
        raise InputError(
            f"A backtest from {asked[0]} to {asked[1]} needs events before that period and in it, and these run from "
            f"{first} to {last}. Choose another --from or --to."
        )
    return past, coming[: coming.row_of(coming.time[: period.max_events][-1] + 1)]


def with_tgb_splits(events: Events) -> Events:
    """The Temporal Graph Benchmark asks at exact times, and cuts all rows at two quantiles of those."""
    if events.clock.unit is not Unit.NUMBER and (events.exact % SECONDS_A_DAY).any():
        events = events.grouped_by(Unit.SECOND)
    if len(np.unique(events.time)) < 3:
        return events
    is_yago = any("tkgl-yago" in intake.source.lower().replace("_", "-") for intake in events.intake)
    quantiles = np.quantile(events.time, _TGB_YAGO_QUANTILES if is_yago else _TGB_QUANTILES)
    valid, test = (math.floor(time) + 1 for time in quantiles)
    return evolve(events, splits=(valid, test))


def _copies(events: Events) -> dict[Row, int]:
    """The rows after the training split that stand more than once, and how often."""
    scored = events[events.row_of(events.splits[0]) :] if events.splits else events
    return {row: count for row, count in Counter(scored).items() if count > 1}


def ends_of(events: Events, split: Split) -> tuple[int, int]:
    """A plain log is cut between snapshots at 80% and 90% of its events."""
    if split not in ("test", "valid"):
        raise InputError(f"split must be 'test' or 'valid', not {split!r}.")
    times = np.unique(events.time)
    if len(times) < 3:
        raise InputError(f"A backtest needs events at 3 or more times, and these have {len(times)}. Add more history.")
    if events.splits:
        valid, test = events.splits
    else:
        eighth, ninth = times.searchsorted(events.time[[len(events) * 8 // 10, len(events) * 9 // 10]])
        valid, test = times[max(1, min(eighth, ninth - 1))], times[max(2, ninth)]
    return (test, times[-1] + 1) if split == "test" else (valid, test)


def rival(forecaster: Forecaster, name: str) -> Forecaster:
    """Another method by its name, or for "uniform" the same method with a scorer that reads nothing."""
    if name != UniformScorer.identity:
        return forecaster.variant(method=name)
    if not forecaster.run.model:
        raise InputError("uniform stands in for a model, and this run consults none. Add a --backend.")
    return forecaster.variant(scorer=UniformScorer())


class Learning(NamedTuple):
    """What the forecaster may learn from the period."""

    mine: bool = True
    multi_step: bool = False
    frozen: bool = False


def evaluate(
    forecaster: Forecaster,
    events: Any,
    *,
    question: Literal["who", "what"] = "who",
    split: Split = "test",
    start: Time | None = None,
    end: Time | None = None,
    max_events: int | None = None,
    mine: bool = True,
    multi_step: bool = False,
    frozen: bool = False,
    tgb: bool = False,
    progress: bool = False,
    on_cost: Callable[[Cost], None] | None = None,
    **asking: Any,
) -> Evaluation:
    """Backtest a new forecaster on a split, or from `start` to `end`, with the time-aware filter.

    The `question` "who" ranks each event's object and its subject, and "what" ranks its relation. `max_events` ends
    the period with the snapshot that reaches so many. With `mine` off, the model mines no rules. With `multi_step`,
    nothing from the period is observed. With `frozen`, no weights are learned after the training split. `tgb` is
    the protocol of the Temporal Graph Benchmark.

    Every event is observed, but these choose what is asked. `sample` scores a subset of the queries, by `seed`.
    `direction` is "object", "subject" or "both". `queries` is a watchlist. `candidates` and `only_new` are as for
    `Forecaster.predict`. `on_forecast` receives each forecast with its true answers, and `on_prediction` the same as
    a line of the predictions file. Before a long run of the paper's method, `on_cost` is told what it will cost.
    """
    if question not in _RANKINGS:
        raise InputError(f"question must be 'who' or 'what', not {question!r}.")
    events = to_events(events)
    require_pairs(events)
    if tgb:
        events = with_tgb_splits(events)
        direction = "object" if len(events.relations) <= 1 else "both"
        asking = {"direction": direction, "rank_the_rest": True, "copies": _copies(events)} | asking
    chosen, events = Asking(multi_step=multi_step, **asking), events.facts()
    period, learning = Period(split, start, end, max_events), Learning(mine, multi_step, frozen or tgb)

    def rehearse(understudy: Forecaster) -> float:
        sample = min(chosen.sample or REHEARSED, REHEARSED)  # a smaller sample is a part of a larger one
        few = Who(evolve(chosen, sample=sample, on_forecast=None, on_prediction=None))
        asked = backtest(few, understudy, events, period, learning, progress=False).queries
        return min(chosen.sample or few.available, few.available) / len(asked)

    if on_cost and question == "who" and (cost := cost_of(forecaster, rehearse)):
        on_cost(cost)
    return backtest(_RANKINGS[question](chosen), forecaster, events, period, learning, progress)


def backtest[Result](
    kind: Kind[Result], forecaster: Forecaster, events: Events, period: Period, learning: Learning, progress: bool
) -> Result:
    if not isinstance(forecaster, Forecaster):
        raise InputError("A backtest takes a Forecaster, then the events.")
    (mine, multi_step, frozen), defer = learning, not kind.asks_the_method
    past, coming = split_events(events, period)
    rounds = kind.draw(past, coming)
    training = len(split_events(events, Period("valid"))[0]) if frozen else len(past)
    # Benchmarks start with no rules, as in the paper. In multi-step mode that would be for good.
    mine_the_past = None if multi_step and mine else False
    forecaster.observe(past[:training], mine=mine_the_past, defer=defer)
    if frozen:
        forecaster.freeze()
        forecaster.observe(past[training:], mine=mine_the_past)
    with tqdm(total=len(coming), desc="Backtest", unit=" events", disable=None if progress else True) as bar:
        done, tokens_before = 0, forecaster.usage.computed_tokens
        for round_ in rounds:
            if forecaster.scorer and done:
                tokens = forecaster.usage.computed_tokens - tokens_before
                forecaster.scorer.expect(tokens * max(0, len(coming) - done) // done)
            kind.ask(forecaster, round_)
            if not multi_step:
                forecaster.observe(round_.events, mine=mine, defer=defer)
            done += len(round_.events)
            bar.update(len(round_.events))
    protocol = {
        "split": period.split if period.start is None and period.end is None else "chosen",
        "from": events.clock.show(coming.time[0]),
        "to": events.clock.show(coming.time[-1]),
        "steps": "multi" if multi_step else "single",
        "mining": mine,
        "frozen": frozen,
    }
    run = forecaster.run if kind.asks_the_method else Run(forecaster.method_name)
    caveats = [REMEMBERING] if run.prompt == "names" else []
    if forecaster.usage.declined_prompts:
        caveats.append(WITHOUT_MODEL)
    return kind.result(
        {
            "usage": asdict(forecaster.usage),
            "protocol": protocol,
            "settings": asdict(forecaster.settings) | {"method": run.method, "templates": run.templates},
            "data_sha256": events.digest(),
            "caveats": caveats,
            "model_record": forecaster.extras.model_record(),
            "model": run.model,
        }
    )
