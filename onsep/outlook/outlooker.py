"""From a history to a view of its future: fitting the model, keeping it, and checking the window."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..data.history import History
from ..errors import InputError
from ..fits import Fits
from ..paper.mining import latest_cases, mine_rules
from ..paper.rule_base import RuleBase
from ..paper.templates import Templates
from ..scoring.usage import CountingScorer
from ..settings import Settings
from .groups import country, grouped
from .log import Array, Log
from .model import LearnedView, Model, View
from .saved import LEAST_EVENTS, LEAST_SNAPSHOTS, fit_model, model_kind, steps_to_fit
from .smoothed import SmoothedView
from .window import Window

_RECENT_PAUSES = 256
_VIEWS = 2  # kept, since each costs a pass over the log


class Sight(NamedTuple):
    """What can be said of one window."""

    log: Log
    view: View
    origin: int  # the time from which the view looks
    length: int  # of the window, in whole ticks
    learned: bool
    notes: list[str]


class Outlooker:
    def __init__(
        self,
        settings: Settings,
        scorer: CountingScorer | None,
        templates: str | Path | None,
        fits: Fits,
        on_progress: Callable[[int, int], None] | None,
    ) -> None:
        self._settings, self._scorer, self._templates = settings, scorer, templates
        self._fits, self._on_progress = fits, on_progress
        self._model: tuple[int, Model] | None = None  # with the steps that it was fitted on
        self._views: dict[int, View] = {}  # by origin
        self._views_of = 0  # the steps that they have seen

    def look(self, history: History, window: Window) -> Sight:
        log, notes = Log.of(history, history.steps), []
        length = _whole_ticks(history, log, window)
        # After a longer silence than the log has ever had, its events have more likely not been collected.
        pause = int(np.diff(history.times[-_RECENT_PAUSES:]).max(initial=log.tick))
        last = int(log.time[-1])
        origin = min(last + math.ceil((window.start - last) / log.tick) * log.tick, last + pause)
        if origin < window.start:
            notes.append(
                f"The events end at {history.clock.show(last)}, well before the window. These figures are as if it "
                "came right after them, so they make too much of the latest events."
            )
        if not (steps := steps_to_fit(history)):
            notes.append(
                f"The log is too short to learn from, which takes about {LEAST_EVENTS} events at {LEAST_SNAPSHOTS} "
                "times. These are smoothed rates of past events, with no new ones foreseen."
            )
        if self._views_of != history.steps:
            self._views, self._views_of = {}, history.steps
        return Sight(log, self._view(history, log, origin), origin, length, bool(steps), notes)

    def look_back(self, history: History, sight: Sight) -> Sight | None:
        """The window before, as the same model sees it from its start. None if the log does not reach that far."""
        origin = sight.origin - sight.length
        if not len((log := sight.log.between(None, origin)).time) or (self._model and origin <= self._model[1].start):
            return None
        return sight._replace(log=log, view=self._view(history, log, origin), origin=origin)

    def _view(self, history: History, log: Log, origin: int) -> View:
        if origin not in self._views:
            if len(self._views) == _VIEWS:
                self._views.clear()
            if steps := steps_to_fit(history):
                countries, _ = grouped(history.entities.names, [country])
                self._views[origin] = LearnedView(self._fitted(history, steps), log, origin, countries.group_of)
            else:
                self._views[origin] = SmoothedView(log, origin)
        return self._views[origin]

    def _fitted(self, history: History, steps: int) -> Model:
        if self._model and self._model[0] == steps:
            return self._model[1]
        judged = self._judged_rules(history, steps)
        if state := self._fits.find(model_kind(steps, judged), history, steps):
            model = Model.from_state(state)
        else:
            model = fit_model(history, steps, self._on_progress, judged)
            self._fits.keep(model_kind(steps, judged), history, steps, model.to_state())
        self._model = steps, model
        return model

    def _judged_rules(self, history: History, steps: int) -> Array:
        """Rows of (cause, effect, confidence), by the paper's causal selection on the latest events."""
        rows = []
        if self._scorer:
            cases = latest_cases(history, range(steps), self._settings.mining_budget)
            templates, ids = Templates(self._settings.prompt, self._templates), history.relations.ids
            rules = mine_rules(RuleBase(self._settings), cases, self._scorer, templates)
            rows = [
                (ids[rule.cause], ids[rule.effect], rule.confidence) for rule in rules if rule.direction == "object"
            ]
        return np.array(rows, np.float64).reshape(-1, 3)


def _whole_ticks(history: History, log: Log, window: Window) -> int:
    """The window's length, counting only the times at which this log can have events."""
    tick, last, show = log.tick, int(log.time[-1]), history.clock.show
    span = last - int(log.time[0]) + tick
    ticks = math.ceil((window.stop - last) / tick) - math.ceil((window.start - last) / tick)
    if not ticks:
        raise InputError(
            f"The window from {show(window.start)} to {show(window.stop - 1)} falls between this log's times, which "
            f"step like {show(last)}, {show(last + tick)}. Choose a longer --within."
        )
    if ticks * tick > span or window.start - last > span:
        raise InputError(
            f"The log runs only from {show(log.time[0])} to {show(last)}, which says too little about a window from "
            f"{show(window.start)} to {show(window.stop - 1)}. A window may be no longer than the log, and no further "
            "from it than that. Choose a shorter --within or an earlier --at, or add history."
        )
    return ticks * tick
