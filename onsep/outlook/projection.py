"""From a history to what can be said of a window: fitting the model, keeping it, and checking the window."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.cores import one_blas_thread
from ..data.cadence import RECENT_SNAPSHOTS
from ..data.history import History, subject_views
from ..data.spans import Window
from ..errors import InputError
from ..learning.fits import Fits, Progress, fit_kind
from .config import OutlookConfig
from .fitting import fit
from .groups import BuiltInGroups
from .model import Model
from .partition import Log, Partition
from .predictors import LearnedPredictor, Predictor, SmoothedPredictor
from .ranges import Estimates
from .signals import EVENT_SIGNALS

_KEPT_PREDICTORS = 2  # since each costs a pass over the log
_MODEL_SOURCES = [
    Path(__file__).with_name(f"{name}.py")
    for name in ("candidates", "fitting", "groups", "model", "partition", "past", "ranges", "signals", "transitions")
]


class Projection(NamedTuple):
    """What can be said of one window."""

    log: Log
    predictor: Predictor
    origin: int  # the time from which it looks
    length: int  # of the window, in whole steps of the log
    notes: list[str]

    @property
    def learned(self) -> bool:
        return isinstance(self.predictor, LearnedPredictor)

    def estimate(self, partition: Partition, keys: Array) -> Estimates:
        """For the sorted and distinct `keys`."""
        return self.predictor.estimate(partition, keys, self.length)


class Projector:
    """It follows one growing history."""

    def __init__(self, config: OutlookConfig, fits: Fits, on_progress: Progress | None) -> None:
        EVENT_SIGNALS.require(config.without)
        self.config, self._fits, self._on_progress = config, fits, on_progress
        self._model: Model | None = None
        self._model_steps = 0  # that it was fitted on
        self._predictors: dict[int, Predictor] = {}  # by origin
        self._predictor_steps = 0  # that they have seen

    def project(self, history: History, window: Window) -> Projection:
        log, notes = Log.of(history, history.steps), []
        length = _whole_steps(log, window)
        # After a longer silence than the log has lately had, its events have more likely not been collected.
        last, pause = int(log.time[-1]), int(np.diff(history.times[-RECENT_SNAPSHOTS:]).max(initial=1))
        origin = log.cadence.at_or_after(min(window.start, last + pause))
        if origin < window.start:
            notes.append(
                f"The events end at {history.clock.show(last)}, well before the window. These figures are as if it "
                "came right after them, so they make too much of the latest events."
            )
        if not self._steps_to_fit(history):
            notes.append(
                f"The log is too short to learn from, which takes about {self.config.least_events} events at "
                f"{self.config.least_snapshots} times. These are smoothed rates of past events, with no new ones "
                "foreseen."
            )
        if self._predictor_steps != history.steps:
            self._predictors, self._predictor_steps = {}, history.steps
        return Projection(log, self._predictor(history, log, origin), origin, length, notes)

    def previous(self, history: History, projection: Projection) -> Projection | None:
        """The window before, as the same model sees it from its start. None if the log does not reach that far."""
        origin = projection.origin - projection.length
        log = projection.log.between(None, origin)
        if not len(log.time) or (self._model and origin <= self._model.start):
            return None
        return projection._replace(log=log, predictor=self._predictor(history, log, origin), origin=origin)

    def _predictor(self, history: History, log: Log, origin: int) -> Predictor:
        if origin not in self._predictors:
            if len(self._predictors) == _KEPT_PREDICTORS:
                self._predictors.clear()
            if steps := self._steps_to_fit(history):
                model, countries = self._fitted(history, steps), BuiltInGroups(history, log).countries
                self._predictors[origin] = LearnedPredictor(model, log, origin, countries.group_of, self.config)
            else:
                self._predictors[origin] = SmoothedPredictor(log, origin)
        return self._predictors[origin]

    def _steps_to_fit(self, history: History) -> int:
        """The latest of a fixed ladder of sizes, or 0 for a log that is too short.

        So a model depends on the events alone, and most weeks need no new one.
        """
        config, bulk = self.config, history.starts[1:] * (history.times - history.times[0] + 1.0)
        rung = config.refit_growth ** math.floor(math.log(bulk[-1], config.refit_growth))
        steps = min(history.steps, int(bulk.searchsorted(rung)) + 1)
        events = len(subject_views(history.between(0, steps)))
        return steps if steps >= config.least_snapshots and events >= config.least_events else 0

    def _fitted(self, history: History, steps: int) -> Model:
        if self._model and self._model_steps == steps:
            return self._model
        kind = fit_kind("outlook", _MODEL_SOURCES, self.config.shaping_the_fit())
        if state := self._fits.find(kind, history, range(steps, steps + 1)):
            model = Model.from_state(state)
        else:
            log = Log.of(history, steps)
            with one_blas_thread():
                model = fit(log, BuiltInGroups(history, log), self.config, self._on_progress)
            self._fits.keep(kind, history, steps, model.to_state())
        self._model, self._model_steps = model, steps
        return model


def _whole_steps(log: Log, window: Window) -> int:
    """The window's length, counting only the times at which this log can have events."""
    cadence, show, last = log.cadence, log.clock.show, int(log.time[-1])
    length = cadence.at_or_after(window.stop) - cadence.at_or_after(window.start)
    if not length:
        raise InputError(
            f"The window from {show(window.start)} to {show(window.stop - 1)} falls between this log's times, which "
            f"step like {show(log.end - cadence.interval)}, {show(log.end)}. Choose a longer --within."
        )
    if length > log.span or window.start - last > log.span:
        raise InputError(
            f"The log runs only from {show(log.time[0])} to {show(last)}, which says too little about a window from "
            f"{show(window.start)} to {show(window.stop - 1)}. A window may be no longer than the log, and no further "
            "from it than that. Choose a shorter --within or an earlier --at, or add history."
        )
    return length
