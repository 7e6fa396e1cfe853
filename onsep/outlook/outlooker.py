"""From a history to a view of its future: fitting the model, keeping it, and checking the window."""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import optimizers
from ..data.history import History, subject_views
from ..errors import InputError
from ..fits import Fits
from ..paper.mining import latest_cases, mine_rules
from ..paper.rule_base import RuleBase
from ..paper.templates import Templates
from ..scoring.usage import CountingScorer
from ..settings import Settings
from .fitting import Names, fit
from .groups import cameo_quad, cameo_root, country, grouped
from .log import Array, Log
from .model import LearnedView, Model, View
from .smoothed import SmoothedView
from .window import Window

_GROWTH = 1.1  # the model is fitted again each time the log's size or its span has grown by this factor
LEAST_EVENTS, LEAST_SNAPSHOTS = 500, 12  # to learn from
_RECENT_PAUSES = 256


class Sight(NamedTuple):
    """What can be said of one window."""

    log: Log
    view: View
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
        self._view: tuple[tuple[int, int], View] | None = None  # with its steps and origin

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
        steps = _steps_to_fit(history)
        learned = steps >= LEAST_SNAPSHOTS and len(subject_views(history.between(0, steps))) >= LEAST_EVENTS
        if not learned:
            notes.append(
                f"The log is too short to learn from, which takes about {LEAST_EVENTS} events at {LEAST_SNAPSHOTS} "
                "times. These are smoothed rates of past events, with no new ones foreseen."
            )
        if not self._view or self._view[0] != (history.steps, origin):
            view: View = SmoothedView(log, origin)
            if learned:
                countries, _ = grouped(history.entities.names, [country])
                view = LearnedView(self._fitted(history, steps), log, origin, countries.group_of)
            self._view = (history.steps, origin), view
        return Sight(log, self._view[1], length, learned, notes)

    def _fitted(self, history: History, steps: int) -> Model:
        if self._model and self._model[0] == steps:
            return self._model[1]
        judged = self._judged_rules(history, steps)
        kind = f"outlook-{steps}-" + hashlib.sha256(_source() + judged.tobytes()).hexdigest()[:32]
        if state := self._fits.find(kind, history, steps):
            model = Model.from_state(state)
        else:
            log = Log.of(history, steps)
            entities, relations = history.entities.names[: log.entities], history.relations.names[: log.relations]
            countries, _ = grouped(entities, [country])
            names = Names(countries, grouped(relations, [cameo_root])[0], grouped(relations, [cameo_quad])[0])
            model = fit(log, names, judged, self._on_progress)
            self._fits.keep(kind, history, steps, model.to_state())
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


def _steps_to_fit(history: History) -> int:
    """The latest of a fixed ladder of sizes. So a model depends on the events alone, and most weeks need no new one."""

    def rung(size: int) -> int:
        return min(size, math.ceil(_GROWTH ** math.floor(math.log(max(size, 1), _GROWTH))))

    times = history.times
    by_size = history.starts.searchsorted(rung(len(history.facts)))
    by_span = times.searchsorted(times[0] + rung(int(times[-1] - times[0]))) + 1
    return int(max(by_size, by_span))


@cache
def _source() -> bytes:
    """Saved models are keyed by it, so that any edit makes new ones."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(optimizers.__file__)]
    return b"".join(file.read_bytes() for file in files)
