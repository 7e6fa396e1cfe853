"""From a history to what can be said of a window: fitting the model, keeping it, and checking the window."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import Array
from ..base.cores import one_blas_thread
from ..data.cadence import RECENT_SNAPSHOTS
from ..data.clock import Time
from ..data.events import EventTable
from ..data.frames import FrameStyle
from ..data.log import Log
from ..data.observed import NO_EARLIER_EVENTS
from ..data.spans import Span, Window
from ..errors import InputError
from ..learning.fits import FitName, Fits, Progress, fit_kind
from ..results.naming import Namer
from .config import OutlookConfig
from .fitting import fit
from .groups import BuiltInGroups
from .model import Model
from .partition import Partition
from .predictors import LearnedPredictor, Predictor, SmoothedPredictor
from .ranges import Estimates
from .signals import EVENT_SIGNALS

_KEPT_PREDICTORS = 2  # since each costs a pass over the log
_MODEL_SOURCES = [
    Path(__file__).with_name(f"{name}.py")
    for name in ("candidates", "fitting", "groups", "model", "partition", "past", "ranges", "signals", "transitions")
]


@frozen(eq=False, slots=False)
class Projection:
    """What can be said of one window."""

    log: Log
    make_predictor: Callable[[], Predictor]
    origin: int  # the time from which it looks
    length: int  # of the window, in whole steps of the log
    notes: list[str]
    span: Span
    window: Window
    namer: Namer
    style: FrameStyle

    @cached_property
    def predictor(self) -> Predictor:
        return self.make_predictor()

    @property
    def learned(self) -> bool:
        return isinstance(self.predictor, LearnedPredictor)

    def estimate(self, partition: Partition, keys: Array) -> Estimates:
        """For the sorted and distinct `keys`."""
        return self.predictor.estimate(partition, keys, self.length)


class Projector:
    def __init__(self, config: OutlookConfig, fits: Fits, on_progress: Progress | None) -> None:
        EVENT_SIGNALS.require(config.without)
        self.config, self._fits, self._on_progress = config, fits, on_progress
        self._model: tuple[FitName, Model] | None = None
        self._predictors: dict[tuple[str, int, int], Predictor] = {}

    def project(self, events: EventTable, span: Span, at: Time | None) -> Projection:
        clock, window = span.place(events, at)
        past = events.earlier_than(clock.first_second(window.start)).grouped_by(clock.unit)
        if not past.counts.any():
            raise InputError(NO_EARLIER_EVENTS)
        log, notes = Log.of(past), []
        length = _whole_steps(log, window)
        # After a longer silence than the log has lately had, its events have more likely not been collected.
        last, pause = int(log.reported[-1]), int(np.diff(log.reported[-RECENT_SNAPSHOTS:]).max(initial=1))
        origin = log.cadence.at_or_after(min(window.start, last + pause))
        if origin < window.start:
            notes.append(
                f"The events end at {clock.show(last)}, well before the window. These figures are as if it "
                "came right after them, so they make too much of the latest events."
            )
        if not self._steps_to_fit(log):
            notes.append(
                f"The log is too short to learn from, which takes about {self.config.least_events} events at "
                f"{self.config.least_snapshots} times. These are smoothed rates of past events, with no new ones "
                "foreseen."
            )
        predictor = partial(self._predictor, log, log, origin)
        return Projection(
            log, predictor, origin, length, notes, span, window, Namer(clock, past.citations), past.frame_style
        )

    def previous(self, projection: Projection) -> Projection | None:
        """The window before, as the same model sees it from its start. None if the log does not reach that far."""
        origin = projection.origin - projection.length
        log = projection.log.between(None, origin)
        if not len(log.time) or (self._model and origin <= self._model[1].start):
            return None
        return evolve(
            projection, log=log, make_predictor=partial(self._predictor, projection.log, log, origin), origin=origin
        )

    def _predictor(self, whole: Log, log: Log, origin: int) -> Predictor:
        if (key := (log.clock.unit, whole.observed, origin)) not in self._predictors:
            if len(self._predictors) == _KEPT_PREDICTORS:
                self._predictors.clear()
            if steps := self._steps_to_fit(whole):
                model, countries = self._fitted(whole, steps), BuiltInGroups(log).countries
                self._predictors[key] = LearnedPredictor(model, log, origin, countries.group_of, self.config)
            else:
                self._predictors[key] = SmoothedPredictor(log, origin)
        return self._predictors[key]

    def _steps_to_fit(self, log: Log) -> int:
        """The latest of a fixed ladder of sizes, or 0 for a log that is too short.

        So a model depends on the events alone, and most weeks need no new one.
        """
        config, bulk = self.config, log.starts[1:] * (log.reported - log.reported[0] + 1.0)
        rung = config.refit_growth ** math.floor(math.log(bulk[-1], config.refit_growth))
        steps = min(log.steps, int(bulk.searchsorted(rung)) + 1)
        return steps if steps >= config.least_snapshots and log.starts[steps] >= config.least_events else 0

    def _fitted(self, log: Log, steps: int) -> Model:
        name = FitName.of(fit_kind("outlook", _MODEL_SOURCES, self.config.shaping_the_fit()), log, steps)
        if self._model and self._model[0] == name:
            return self._model[1]
        if state := self._fits.find(name.kind, log, range(steps, steps + 1)):
            model = Model.from_state(state)
        else:
            early = log.first_steps(steps)
            with one_blas_thread():
                model = fit(early, BuiltInGroups(early), self.config, self._on_progress)
            self._fits.keep(name.kind, log, steps, model.to_state())
        self._model = name, model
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
