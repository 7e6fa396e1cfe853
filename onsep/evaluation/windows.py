"""The question "whether and how many": backtesting the outlook, window by window, beside baselines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import asdict

from ..base.arrays import NONE, Array, distinct, places
from ..base.cores import one_blas_thread
from ..base.words import counted
from ..data.clock import Time
from ..data.exposure import Calendar
from ..data.log import Log
from ..data.spans import Span, SpanLike, Window
from ..errors import InputError
from ..forecaster import Forecaster
from ..outlook import (
    CalendarLike,
    Partition,
    Projection,
    Projector,
    Threshold,
    cells_to_list,
    chances,
    focus_of,
    rows_of,
)
from ..reading.rows import Events
from ..results.outlooks import Focus
from ..store.sources import to_events
from .backtest import Learning, Period, Split, backtest
from .baselines import COPIES, COUNTERS, EventsByCell, Rate, calibrated, negative_binomial_tail, steps_of
from .questions import Round
from .window_scores import OUTLOOK, OutlookEvaluation, Said, Truth, WindowScores, score_window

NEGATIVE_BINOMIAL = "negative binomial, last 12"


def evaluate_outlook(
    forecaster: Forecaster,
    events: Any,
    within: SpanLike,
    *,
    split: Split = "test",
    start: Time | None = None,
    end: Time | None = None,
    windows: int = 12,
    at_least: Any = None,
    holidays: str | None = None,
    calendar: CalendarLike | None = None,
    rivals: Mapping[str, Rate] | None = None,
    progress: bool = False,
    **pattern: Any,
) -> OutlookEvaluation:
    """Backtest a new forecaster's outlook on the first `windows` whole windows of a split, or of `start` to `end`.

    `at_least`, `holidays`, `calendar` and the `pattern` are as for `Forecaster.outlook`.
    `rivals` are further baselines, by name.
    """
    if windows < 1:
        raise InputError("windows must be 1 or more.")
    events, span = to_events(events), Span.parse(within)
    if len(events):
        events = events.grouped_by(span.place(events, None)[0].unit)
    rates = {**COPIES, **COUNTERS, **(rivals or {})}
    projector = forecaster.projector.with_calendar(holidays, calendar)
    kind = Whether(events, span, focus_of(**pattern), Threshold.parse(at_least), windows, rates, projector)
    with one_blas_thread():
        return backtest(kind, forecaster, events, Period(split, start, end), Learning(), progress)


class Whether:
    asks_the_method = False

    def __init__(
        self,
        events: Events,
        span: Span,
        focus: Focus,
        threshold: Threshold | None,
        most: int,
        rates: Mapping[str, Rate],
        projector: Projector,
    ) -> None:
        self._events, self._span, self._focus, self._threshold = events, span, focus, threshold
        self._most, self._rates, self._projector = most, rates, projector
        self._scores: dict[str, list[WindowScores]] = {}
        self._windows: list[tuple[int | str, int | str]] = []
        self._unreported = 0  # windows

    def draw(self, past: Events, period: Events) -> list[Round]:
        """A window that was not reported is observed, but not asked about."""
        known, clock = self._events[: len(past) + len(period)], period.clock
        log, end = Log.of(known), self._span.place(known, None)[1].start
        now = max(log.steps, int(log.grid.position(clock.first_second(end))))
        calendar = Calendar(log, now, now + 1, self._projector.config.special_days)
        rounds = list[Round]()
        window = self._span.window(clock, int(period.time[0]))
        asked = 0
        while window.stop <= end and asked < self._most:
            begin, stop = log.grid.position(clock.first_second(np.array(window))).tolist()
            is_asked = stop > begin and bool(calendar.is_reported(begin, stop))
            events = period[period.row_of(window.start) : period.row_of(window.stop)]
            rounds.append(Round({window: None} if is_asked else {}, events))
            asked = asked + is_asked
            self._unreported += stop > begin and not is_asked
            window = self._span.window(clock, window.stop)
        if not asked:
            first, last = (clock.show(time) for time in period.time[[0, -1]])
            raise InputError(
                f"The period to forecast, {first} to {last}, is shorter than one window of {self._span}, or was not "
                "reported. Choose a shorter --within, or an earlier --from."
            )
        return rounds

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        if not round_.answers:
            return
        window = Window._make(*round_.answers)
        clock = round_.events.clock
        projection = self._projector.project(forecaster.observed.events, self._span, clock.show(window.start))
        partition = rows_of(self._focus, projection.log).partition
        cells = EventsByCell.of(projection, partition)
        keys = distinct(np.concatenate([cells.keys, cells_to_list(projection, partition, 1)]))
        known = keys.searchsorted(cells.keys)
        forecasts = projection.forecast(partition, keys)
        levels = self._threshold.of(forecasts.usual_counts) if self._threshold else np.ones(len(keys), np.int64)
        truth = self._truth(window, partition, keys, levels)
        chance = chances(forecasts, self._threshold)

        amount = forecasts.amounts and forecasts.amounts.expected * forecasts.signs
        order = chance + 1e-9 * forecasts.counts.expected  # the count breaks ties
        said = Said(order, chance, forecasts.counts.expected, *forecasts.counts.ranges(), amount)
        self._scores.setdefault(OUTLOOK, []).append(score_window(truth, np.arange(len(keys)), known, said))
        for name, own in self._baselines(projection, partition, cells, levels[known], forecasts.earlier[known]).items():
            self._scores.setdefault(name, []).append(score_window(truth, known, np.arange(len(known)), own))
        self._windows.append((clock.show(window.start), clock.show_end(window.stop - 1)))

    def result(self, details: dict[str, Any]) -> OutlookEvaluation:
        protocol = {"split": details["protocol"]["split"], "from": self._windows[0][0], "to": self._windows[-1][1]}
        protocol |= {"question": "whether", "within": str(self._span), "pattern": str(self._focus)}
        protocol["by"] = ",".join(name for name in self._focus.by if name in self._events.fields)
        protocol |= {
            "groups": ",".join(self._focus.built_in_groups),
            "at_least": self._threshold and str(self._threshold),
        }
        if self._unreported:
            details["caveats"].append(
                f"{counted(self._unreported, 'window')} seemed not to be reported, and had no score."
            )
        details |= {"settings": asdict(self._projector.config), "protocol": protocol}
        return OutlookEvaluation(self._windows, self._scores, details, self._events.frame_style)

    def _baselines(
        self, projection: Projection, partition: Partition, cells: EventsByCell, levels: Array, earlier: Array
    ) -> dict[str, Said]:
        origin, length = steps_of(projection)
        start, stop = projection.positions
        said = {}
        amounts = None if projection.log.amount is None else EventsByCell.of(projection, partition, amounts=True)
        share = (stop - start) / length
        for name, rate in self._rates.items():
            scores = rate(cells, origin, length)
            estimates = calibrated(rate, cells, origin, length, scores * share)
            chance = estimates.at_least(levels)
            expected = scores * share if name in COPIES else estimates.expected
            amount = amounts and rate(amounts, origin, length) * share
            said[name] = Said(chance if self._threshold else scores, chance, expected, *estimates.ranges(), amount)
        if self._threshold:
            chance = negative_binomial_tail(earlier, levels)
            said[NEGATIVE_BINOMIAL] = said[list(COPIES)[-1]]._replace(order=chance, chance=chance)
        return said

    def _truth(self, window: Window, partition: Partition, keys: Array, levels: Array) -> Truth:
        """What happened, new names included: they may fall into a known group, and are otherwise missed."""
        start, stop = (self._events.clock.first_second(time) for time in window)
        log = Log.within(self._events.earlier_than(stop), start, stop)
        wider = rows_of(self._focus, log).partition
        true_keys, row = np.unique(wider.keys(log.triples), return_inverse=True)
        counts = np.bincount(row, log.count) * (true_keys != NONE)
        # Groups keep their numbers when names are added.
        place = places(true_keys, wider.key_of(partition.groups_of(keys)))
        own = np.append(counts, 0)[place]
        unlisted = np.delete(counts, place[place != NONE])
        unforeseen = np.count_nonzero(unlisted >= (self._threshold.count if self._threshold else 1))
        amounts = None if log.amount is None else np.append(np.bincount(row, log.amount), 0)[place]
        return Truth(own, amounts, own >= levels, int(unforeseen + np.count_nonzero(own >= levels)))
