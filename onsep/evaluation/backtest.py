"""The one backtest loop: ask about a part of the period, then observe it."""

from typing import Any, Literal, NamedTuple, TypeVar

from attrs import asdict
from tqdm import tqdm

from ..data.clock import Time
from ..data.events import Events
from ..errors import InputError
from ..forecaster import Forecaster
from .kinds import Asking, Kind, What, Who
from .ranks import Evaluation
from .splits import Period, Split, split_events, with_tgb_splits

Result = TypeVar("Result")
REMEMBERING = "The model saw real names, so it may remember old events. These figures may flatter it."
WITHOUT_MODEL = "These figures include queries that were answered without the model, as a filter refused their prompts."
_RANKINGS = {"who": Who, "what": What}


class Learning(NamedTuple):
    """What the forecaster may learn from the period."""

    mine: bool = True
    multi_step: bool = False
    frozen: bool = False


def evaluate(
    forecaster: Forecaster,
    events: Events,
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
    **asking: Any,
) -> Evaluation:
    """Backtest a new forecaster on a split, or from `start` to `end`, with the time-aware filter.

    The `question` "who" ranks each event's object and its subject, and "what" ranks its relation. `max_events` ends
    the period with the snapshot that reaches so many. With `mine` off, the model mines no rules. With `multi_step`,
    nothing from the period is observed. With `frozen`, no weights are learned after the training split. `tgb` is
    the protocol of the Temporal Graph Benchmark.

    Every event is observed, but these choose what is asked. `sample` scores a subset of the queries, by `seed`.
    `direction` is "object", "subject" or "both". `queries` is a watchlist. `candidates` and `only_new` are as for
    `Forecaster.predict`. `on_forecast` receives each forecast with its true answers.
    """
    if question not in _RANKINGS:
        raise InputError(f"question must be 'who' or 'what', not {question!r}.")
    if tgb and isinstance(events, Events):
        events = with_tgb_splits(events)
        asking = {"direction": "object" if len(events.relations) == 1 else "both", "rank_the_rest": True} | asking
    kind = _RANKINGS[question](Asking(multi_step=multi_step, **asking))
    period, learning = Period(split, start, end, max_events), Learning(mine, multi_step, frozen or tgb)
    return backtest(kind, forecaster, events, period, learning, progress)


def backtest(
    kind: Kind[Result], forecaster: Forecaster, events: Events, period: Period, learning: Learning, progress: bool
) -> Result:
    if not isinstance(forecaster, Forecaster) or not isinstance(events, Events):
        raise InputError("A backtest takes a Forecaster, then Events such as `read_events` returns.")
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
    consulted = forecaster.scorer and (forecaster.extras.model_branches or not kind.asks_the_method)
    caveats = [REMEMBERING] if consulted and forecaster.settings.prompt == "names" else []
    if forecaster.usage.declined_prompts:
        caveats.append(WITHOUT_MODEL)
    return kind.result(
        {
            "usage": asdict(forecaster.usage),
            "protocol": protocol,
            "settings": asdict(forecaster.settings) | {"method": forecaster.method_name},
            "data_sha256": events.digest(),
            "caveats": caveats,
            "model_record": forecaster.extras.model_record(),
            "model": forecaster.scorer.identity if forecaster.scorer and consulted else None,
        }
    )
