"""From events to what can be said of a window: placing it, fitting the models that it needs, and keeping them."""

import hashlib
import math
from collections import deque
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from attrs import asdict, evolve, frozen

from ..base.arrays import Array, reuse_freed_memory
from ..base.words import counted
from ..data.clock import Clock, Time
from ..data.events import EventTable
from ..data.exposure import Calendar, Gap
from ..data.log import Log, Triples
from ..data.observed import NO_EARLIER_EVENTS
from ..data.spans import Span, Window
from ..errors import InputError
from ..learning.fits import FitName, Fits, Progress, fit_kind
from ..results.forecasts import Mention
from ..results.naming import Namer
from ..results.outlooks import Actuals
from .config import CalendarLike, OutlookConfig
from .levels import Levels
from .model import Model, require_known
from .network import WEIGHTS
from .panel import Panels
from .partition import Level, Partition
from .predictor import Predictor
from .ranges import Amounts, Distribution
from .timeline import horizon_edges
from .tuning import tuned
from .usual import PastWindows

_PACKAGE = Path(__file__).parent
# A saved fit is used only while the code that shapes it is the same.
_MODEL_SOURCES = [
    *(
        _PACKAGE / f"{name}.py"
        for name in ("candidates", "estimates", "features", "groups", "model", "network", "panel")
    ),
    *(
        _PACKAGE / f"{name}.py"
        for name in ("past", "ranges", "seasonality", "signals", "timeline", "transitions", "tuning")
    ),
    *(
        _PACKAGE.parent / "data" / f"{name}.py"
        for name in ("cycles", "exposure", "grid", "log", "special_days", "spikes")
    ),
]
_MIN_STEPS = 12  # with events, to tune on
_NOTED_WINDOWS, _NOTED_DAYS = 12, 28  # a gap that is older than both is left out without a note


class CellForecasts(NamedTuple):
    """Of one measure, by cell."""

    outcome: Distribution | Amounts
    earlier: Array  # (cells, comparable past windows)

    def take(self, cells: Array) -> CellForecasts:
        return CellForecasts(self.outcome.take(cells), self.earlier[cells])

    @property
    def usual(self) -> Array:
        return np.asarray(self.earlier.sum(axis=1) / max(1, self.earlier.shape[1]))


@frozen(eq=False, slots=False)
class Projection:
    """What can be said of one window."""

    events: EventTable  # before it
    log: Log
    span: Span
    window: Window  # in the snapshots of `clock`
    clock: Clock
    config: OutlookConfig
    model_of: Callable[[Level], Model]
    learned: bool

    def mention(self, log: Log, row: int) -> Mention:
        return Namer(self.clock, self.events.citations)(log.names_of(row), self.clock.from_seconds(int(log.exact[row])))

    @cached_property
    def positions(self) -> tuple[float, float]:
        """The window's start and its end, on the log's grid."""
        start, stop = self.log.grid.position(self.clock.first_second(np.array(self.window))).tolist()
        return start, stop

    @cached_property
    def calendar(self) -> Calendar:
        now = max(self.log.steps, int(self.positions[0]))
        until = max(math.ceil(self.positions[1]), now + int(horizon_edges(self.log.grid)[-1])) + 1
        return Calendar(self.log, now, until, self.config.special_days)

    @cached_property
    def predictor(self) -> Predictor:
        panels = Panels(self.log, self.calendar, self.config.max_events)
        return Predictor(Levels(panels, self.model_of, self.config, self.positions[1]))

    @property
    def finest(self) -> Level:
        """The fields that vary."""
        return self.predictor.panels.finest

    @cached_property
    def earlier(self) -> PastWindows:
        return PastWindows.like(self.span, self.window, self.clock, self.log, self.calendar)

    @cached_property
    def notes(self) -> list[str]:
        log, (start, stop) = self.log, self.positions
        lately = start - max(_NOTED_WINDOWS * (stop - start), _NOTED_DAYS * (log.grid.steps_a_day or 1))
        gaps = [gap for gap in self.calendar.gaps if gap.stop > lately]
        inside = [gap for gap in gaps if gap.start < log.steps]
        notes = [self._note_on(inside)] if inside else []
        if len(inside) < len(gaps):
            end = log.grid.clock.show(log.grid.clock.from_seconds(int(self.events.exact[-1])))
            notes.append(
                f"The events end at {end}, and about {gaps[-1].expected:,.0f} more were to be expected before the "
                "window. That time is taken as not reported, and is left out."
            )
        if not self.learned:
            notes.append(
                "The log is too short to tune the model on, so it is used as it was trained on simulated logs."
            )
        return notes

    def _note_on(self, gaps: list[Gap]) -> str:
        largest = max(gaps, key=lambda gap: gap.expected)
        first, last = self.show_step(largest.start), self.show_step(largest.stop - 1)
        others = f", with {counted(len(gaps) - 1, 'smaller gap')}" if len(gaps) > 1 else ""
        return (
            f"The log lacks about {largest.expected:,.0f} events for {first}{'' if first == last else f' to {last}'}. "
            f"That time is taken as not reported, and is left out{others}."
        )

    def forecast(self, partition: Partition, keys: Array) -> dict[str, CellForecasts]:
        """By measure, for the sorted and distinct `keys`."""
        return {
            measure: CellForecasts(self.predictor.forecast(partition, keys, measure, *self.positions), earlier)
            for measure, earlier in self.earlier.sums(self.log, partition, keys).items()
        }

    def leading_up(self, partition: Partition, keys: Array) -> dict[str, Actuals]:
        """By measure: what the cells had in the windows just before this one."""
        windows = PastWindows.up_to(self.span, self.clock.first_second(np.array([self.window])), self.log.grid)
        sums = windows.reported_sums(self.log, self.calendar, partition, keys)
        return {measure: Actuals(windows.starts[:-1], values[:, :-1]) for measure, values in sums.items()}

    def counts(self, partition: Partition, keys: Array) -> Distribution:
        return self.predictor.counts(partition, keys, *self.positions)

    def amounts(self, partition: Partition, keys: Array) -> Amounts:
        return self.predictor.amounts(partition, keys, *self.positions)

    def known_members(self, partition: Partition) -> Triples:
        return self.predictor.known_members(partition)

    def show_step(self, step: int) -> int | str:
        clock = self.log.grid.clock
        return clock.show(clock.from_seconds(int(self.log.grid.start_of(step))))


class Projector:
    def __init__(self, config: OutlookConfig, fits: Fits, on_progress: Progress | None) -> None:
        require_known(config.without)
        self.config, self._fits, self._on_progress = config, fits, on_progress
        self._models: dict[Level, tuple[FitName, Model]] = {}
        self._panels: tuple[str, Panels] | None = None  # that they were tuned on
        self._other: Projector | None = None
        # Each costs a pass over the log, and a briefing asks many questions of a few.
        self._latest: deque[tuple[EventTable, Projection]] = deque(maxlen=3)

    def project(self, events: EventTable, span: Span, at: Time | None) -> Projection:
        clock, window = span.place(events, at)
        for earlier, projection in self._latest:
            if earlier is events and (projection.span, projection.clock, projection.window) == (span, clock, window):
                return projection
        past = events.earlier_than(clock.first_second(window.start))
        if not past.counts.any():
            raise InputError(NO_EARLIER_EVENTS)
        reuse_freed_memory()
        log = Log.of(past)
        steps = self._steps_to_fit(log)
        projection = Projection(
            past, log, span, window, clock, self.config, partial(self._model, log, steps), steps > 0
        )
        _check_window(projection)
        self._latest.append((events, projection))
        return projection

    def with_calendar(self, holidays: str | None, calendar: CalendarLike | None) -> Projector:
        """Either may be None, which leaves the configuration's."""
        if holidays is None and calendar is None:
            return self
        config = evolve(
            self.config, holidays=holidays or self.config.holidays, calendar=calendar or self.config.calendar
        )
        if not self._other or self._other.config != config:
            self._other = Projector(config, self._fits, self._on_progress)
        return self._other

    def _steps_to_fit(self, log: Log) -> int:
        """The latest of a fixed ladder of sizes, or 0 for a log that is too short.

        So a model depends on the events alone, and most weeks need no new one.
        """
        config, bulk = self.config, log.starts[1:] * np.arange(1.0, log.steps + 1)
        rung = config.refit_growth ** math.floor(math.log(bulk[-1], config.refit_growth))
        steps = min(log.steps, int(bulk.searchsorted(rung)) + 1)
        return steps if np.count_nonzero(np.diff(log.starts[: steps + 1])) >= _MIN_STEPS else 0

    def _model(self, log: Log, steps: int, level: Level) -> Model:
        if not steps:
            return Model.untuned()
        family = "outlook" + "".join(name[0] for name in level)
        name = FitName.of(fit_kind(family, _MODEL_SOURCES, [asdict(self.config), _weights_digest()]), log, steps)
        if level in self._models and self._models[level][0] == name:
            return self._models[level][1]
        if state := self._fits.find(name.kind, log, range(steps, steps + 1)):
            model = Model.from_state(state)
        else:
            if not self._panels or self._panels[0] != name.digest:
                early = log.first_steps(steps)
                calendar = Calendar(early, steps, steps + horizon_edges(log.grid)[-1] + 1, self.config.special_days)
                self._panels = name.digest, Panels(early, calendar, self.config.max_events)
            model = tuned(self._panels[1], level, self.config, self._on_progress)
            # A store keeps only what is fitted for all of its events, which a look at the last window also needs.
            longer = [own.log for _, own in self._latest if own.log.observed > log.observed and name.fits(own.log)]
            self._fits.keep(name.kind, longer[0] if longer else log, steps, model.to_state())
        self._models[level] = name, model
        return model


@cache
def _weights_digest() -> str:
    return hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()


def _check_window(projection: Projection) -> None:
    log, (start, stop), window, show = projection.log, projection.positions, projection.window, projection.clock.show
    if stop == start:
        last = projection.show_step(log.steps - 1)
        following = projection.show_step(log.steps)
        raise InputError(
            f"The window from {show(window.start)} to {show(window.stop - 1)} falls between this log's times, which "
            f"step like {last}, {following}. Choose a longer --within."
        )
    if stop - start > log.steps or start - log.steps >= log.steps:
        first, last = (show(projection.clock.from_seconds(int(exact))) for exact in projection.events.exact[[0, -1]])
        raise InputError(
            f"The log runs only from {first} to {last}, which says too little about a window from "
            f"{show(window.start)} to {show(window.stop - 1)}. A window may be no longer than the log, and no further "
            "from it than that. Choose a shorter --within or an earlier --at, or add history."
        )
