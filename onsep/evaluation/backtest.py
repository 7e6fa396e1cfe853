"""The one backtest loop: ask about a part of the period, then observe it."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from attrs import asdict
from tqdm import tqdm

from ..data.clock import Time
from ..data.events import Events
from ..errors import InputError
from ..forecaster import Forecaster
from .kinds import Kind, What, Who
from .ranks import Evaluation
from .splits import Period, Split, split_events

Result = TypeVar("Result")
_RANKINGS = {"who": Who, "what": What}


def evaluate(
    forecaster: Forecaster,
    events: Events,
    *,
    question: Literal["who", "what"] = "who",
    split: Split = "test",
    start: Time | None = None,
    end: Time | None = None,
    sample: int | None = None,
    seed: int = 0,
    max_events: int | None = None,
    mine: bool = True,
    multi_step: bool = False,
    on_forecast: Callable[[Any, list[str]], None] | None = None,
    progress: bool = False,
) -> Evaluation:
    """Backtest a new forecaster on a split, or from `start` to `end`, with the time-aware filter.

    The `question` "who" ranks each event's object and its subject, and "what" ranks its relation. `sample`
    scores a seeded subset of the queries, while every event is still observed. `max_events` ends the period
    with the snapshot that reaches so many. With `mine` off, the model mines no rules. With `multi_step`,
    nothing from the period is observed. `on_forecast` receives each forecast with its true answers.
    """
    if question not in _RANKINGS:
        raise InputError(f"question must be 'who' or 'what', not {question!r}.")
    kind = _RANKINGS[question](sample, seed, on_forecast)
    period = Period(split, start, end, max_events)
    return backtest(kind, forecaster, events, period, mine=mine, multi_step=multi_step, progress=progress)


def backtest(
    kind: Kind[Result],
    forecaster: Forecaster,
    events: Events,
    period: Period,
    *,
    mine: bool = True,
    multi_step: bool = False,
    progress: bool = False,
) -> Result:
    if not isinstance(forecaster, Forecaster) or not isinstance(events, Events):
        raise InputError("A backtest takes a Forecaster, then Events such as `read_events` returns.")
    past, coming = split_events(events, period)
    rounds = kind.draw(coming)
    # Benchmarks start with no rules, as in the paper. In multi-step mode that would be for good.
    forecaster.observe(past, mine=None if multi_step and mine else False, defer=not kind.asks_the_method)
    with tqdm(total=len(coming), desc="Backtest", unit=" events", disable=None if progress else True) as bar:
        for round_ in rounds:
            kind.ask(forecaster, round_)
            if not multi_step:
                forecaster.observe(round_.events, mine=mine, defer=not kind.asks_the_method)
            bar.update(len(round_.events))
    protocol = {
        "split": period.split if period.start is None and period.end is None else "chosen",
        "from": events.clock.show(coming.time[0]),
        "to": events.clock.show(coming.time[-1]),
        "steps": "multi" if multi_step else "single",
        "mining": mine,
    }
    return kind.result(
        {
            "usage": asdict(forecaster.usage),
            "protocol": protocol,
            "settings": asdict(forecaster.settings) | {"method": forecaster.method_name},
            "data_sha256": events.digest(),
            "model": forecaster.scorer.identity if forecaster.scorer and forecaster.extras.model_branches else None,
        }
    )
