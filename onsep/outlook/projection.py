"""From events to what can be said of a window: placing it, fitting the models that it needs, and keeping them."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from ..base.arrays import Array, reuse_freed_memory
from ..base.words import counted
from ..data.clock import Clock, Time
from ..data.events import EventTable
from ..data.exposure import Calendar, Gap
from ..data.log import Log
from ..data.observed import NO_EARLIER_EVENTS
from ..data.spans import Span, Window
from ..errors import InputError
from ..learning.fits import FitName, Fits, Progress, fit_kind, part_of, under
from ..results.forecasts import Mention
from ..results.naming import Namer
from .cell_forecasts import CellForecasts, forecast_cells
from .config import OutlookConfig
from .fitting import fit
from .model import Model
from .partition import Level, Partition
from .past import Ledger, Past
from .predictor import Fitted, Predictor
from .scales import Scales
from .signals import CELL_SIGNALS
from .transitions import Transitions
from .usual import PastWindows

# A saved fit is used only while the code that shapes it is the same. These files take no part in fitting.
_AFTER_THE_FIT = (
    "__init__",
    "baselines",
    "causes",
    "cell_forecasts",
    "comparisons",
    "config",
    "listing",
    "new_cells",
    "patterns",
    "predictor",
    "projection",
    "shifts",
    "surprises",
    "usual",
)
_PACKAGE = Path(__file__).parent
_MODEL_SOURCES = [
    *(path for path in sorted(_PACKAGE.glob("*.py")) if path.stem not in _AFTER_THE_FIT),
    *(_PACKAGE.parent / "data" / f"{name}.py" for name in ("cycles", "exposure", "grid", "log")),
]
_NOTED_WINDOWS, _NOTED_DAYS = 12, 28  # a gap that is older than both is left out without a note


@frozen(eq=False, slots=False)
class Projection:
    """What can be said of one window."""

    events: EventTable  # before it
    log: Log
    span: Span
    window: Window  # in the snapshots of `clock`
    clock: Clock
    scales: Scales
    config: OutlookConfig
    fitted: Callable[[Level], Fitted | None]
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
        until = max(math.ceil(self.positions[1]), now + int(self.scales.edges[-1])) + 1
        return Calendar(self.log, now, until, self.config.holidays)

    @cached_property
    def predictor(self) -> Predictor:
        recent = self.log.take(slice(-self.config.most_events, None))
        past = Past(Ledger(recent, self.calendar, self.scales, self.config), np.array([self.calendar.now]))
        return Predictor(past.move_to(self.calendar.now), self.fitted, *self.positions)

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
                "The log is too short to learn from. These are smoothed rates of past events, with no new ones "
                "foreseen."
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

    def part(self, span: Span, window: Window, clock: Clock) -> "Projection":
        """A part of its window, as seen from the same origin."""
        part = evolve(self, span=span, window=window, clock=clock)
        part.__dict__.update(calendar=self.calendar, predictor=self.predictor.for_window(*part.positions))
        return part

    def forecast(self, partition: Partition, keys: Array) -> CellForecasts:
        """For the sorted and distinct `keys`."""
        return forecast_cells(self.predictor, self.earlier, self.log, partition, keys)

    def show_step(self, step: int) -> int | str:
        clock = self.log.grid.clock
        return clock.show(clock.from_seconds(int(self.log.grid.start_of(step))))


class Projector:
    def __init__(self, config: OutlookConfig, fits: Fits, on_progress: Progress | None) -> None:
        CELL_SIGNALS.require(config.without)
        self.config, self._fits, self._on_progress = config, fits, on_progress
        self._models: dict[Level, tuple[FitName, Fitted]] = {}
        self._ledger: tuple[str, Ledger] | None = None  # that they were fitted on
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
        scales = Scales.of(log.between(None, steps or None), self.config)
        fitted = partial(self._fitted, log, steps, scales)
        projection = Projection(past, log, span, window, clock, scales, self.config, fitted, steps > 0)
        _check_window(projection)
        self._latest.append((events, projection))
        return projection

    def with_holidays(self, place: str | None) -> "Projector":
        if place is None:
            return self
        if not self._other or self._other.config.holidays != place:
            self._other = Projector(evolve(self.config, holidays=place), self._fits, self._on_progress)
        return self._other

    def _steps_to_fit(self, log: Log) -> int:
        """The latest of a fixed ladder of sizes, or 0 for a log that is too short.

        So a model depends on the events alone, and most weeks need no new one.
        """
        config, bulk = self.config, log.starts[1:] * np.arange(1.0, log.steps + 1)
        rung = config.refit_growth ** math.floor(math.log(bulk[-1], config.refit_growth))
        steps = min(log.steps, int(bulk.searchsorted(rung)) + 1)
        busy_steps = int(np.count_nonzero(np.diff(log.starts[: steps + 1])))
        enough = log.starts[steps] >= config.least_events or busy_steps >= 3 * config.least_steps
        return steps if enough and busy_steps >= config.least_steps else 0

    def _fitted(self, log: Log, steps: int, scales: Scales, level: Level) -> Fitted | None:
        if not steps:
            return None
        family = "outlook" + "".join(name[0] for name in level)
        name = FitName.of(fit_kind(family, _MODEL_SOURCES, self.config.shaping_the_fit()), log, steps)
        if level in self._models and self._models[level][0] == name:
            return self._models[level][1]
        if state := self._fits.find(name.kind, log, range(steps, steps + 1)):
            rules = part_of(state, "rules")
            fitted = Model.from_state(state), Transitions(**rules) if rules else None
        else:
            if not self._ledger or self._ledger[0] != name.digest:
                early = log.first_steps(steps)
                calendar = Calendar(early, steps, steps, self.config.holidays)
                recent = early.take(slice(-self.config.most_events, None))
                self._ledger = name.digest, Ledger(recent, calendar, scales, self.config)
            model, transitions = fitted = fit(self._ledger[1], level, self._on_progress)
            # A store keeps only what is fitted for all of its events, which a look at the last window also needs.
            longer = [own.log for _, own in self._latest if own.log.observed > log.observed and name.fits(own.log)]
            state = model.to_state() | under("rules", transitions._asdict() if transitions else {})
            self._fits.keep(name.kind, longer[0] if longer else log, steps, state)
        self._models[level] = name, fitted
        return fitted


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
