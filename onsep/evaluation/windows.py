"""The question "whether and how many": backtesting the outlook, window by window, beside baselines."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from attrs import asdict, evolve

from ..base.arrays import NONE, Array, distinct, places
from ..base.cores import one_blas_thread
from ..base.words import counted
from ..data.clock import Time
from ..data.exposure import Calendar
from ..data.fields import AMOUNT, COUNT, FIELDS
from ..data.log import Log
from ..data.spans import Span, SpanLike, Window
from ..errors import InputError
from ..forecaster import Forecaster, Names
from ..outlook import (
    CalendarLike,
    Partition,
    Projection,
    Projector,
    Threshold,
    cells_to_list,
    chances,
    focus_of,
    require_measure,
    rows_of,
)
from ..reading.rows import Events
from ..results.outlooks import Actuals, Focus
from ..store.sources import to_events
from .backtest import Learning, Period, Split, backtest, ends_of
from .baselines import (
    COPIES,
    COUNTERS,
    EventsByCell,
    Rate,
    calibrated,
    negative_binomial_tail,
    share_that_reached,
    steps_of,
)
from .questions import Round
from .window_results import Outcomes, OutlookEvaluation, ScoredWindow
from .window_scores import OUTLOOK, Said, Truth, WindowScores, score_window

WINDOWS = 12
_OF_A_THRESHOLD = {
    COUNT: ("negative binomial, last 12", negative_binomial_tail),
    AMOUNT: ("share of the last 12", share_that_reached),
}
# Of a plain log's time, the most that each period takes to get its windows. The rest is history.
_MAX_SHARES = {"test": 0.4, "valid": 0.3}


def evaluate_outlook(
    forecaster: Forecaster,
    events: Any,
    within: SpanLike,
    *,
    split: Split = "test",
    start: Time | None = None,
    end: Time | None = None,
    windows: int = WINDOWS,
    measure: str | None = None,
    at_least: float | str | Iterable[float | str] | None = None,
    holidays: str | None = None,
    calendar: CalendarLike | None = None,
    rivals: Mapping[str, Rate] | None = None,
    progress: bool = False,
    subject: Names = (),
    relation: Names = (),
    object: Names = (),
    involving: Names = (),
    by: str | Iterable[str] = FIELDS,
    groups: Any = (),
) -> OutlookEvaluation:
    """Backtest a new forecaster's outlook on the first `windows` whole windows of a split, or of `start` to `end`.

    The verdict is on the `measure`, which is the amount if the events have amounts and there is no `at_least`.
    `rivals` are further baselines, by name. The other arguments are as for `Forecaster.outlook`.
    """
    if windows < 1:
        raise InputError("windows must be 1 or more.")
    events, span, threshold = to_events(events), Span.parse(within), Threshold.parse(at_least, measure or COUNT)
    measure = measure or (COUNT if threshold else events.leading_measure)
    require_measure(measure, events)
    if len(events):
        events = events.grouped_by(span.place(events, None)[0].unit)
    first = None
    if not events.splits and start is None and end is None:
        valid, test = _splits(events, span, windows)
        events, first = evolve(events, splits=(valid, test)), valid if split == "valid" else test
    rates = {**COPIES, **COUNTERS, **(rivals or {})}
    projector = forecaster.projector.with_calendar(holidays, calendar)
    focus = focus_of(subject, relation, object, involving, by, groups)
    kind = Whether(events, span, focus, measure, threshold, first, windows, rates, projector)
    with one_blas_thread():
        return backtest(kind, forecaster, events, Period(split, start, end), Learning(), progress)


def _splits(events: Events, span: Span, windows: int) -> tuple[int, int]:
    """A plain log's validation and test periods start earlier than for rankings, if that gives more windows."""
    clock, coming = span.place(events, None)
    first, stop = int(events.time[0]), coming.start
    length, found = stop - first, []
    for split, start in zip(_MAX_SHARES, reversed(ends_of(events, "valid")), strict=True):
        begin, end = (clock.first_second(time) for time in span.window(clock, stop))
        starts = clock.from_seconds(span.before(begin, end, min(windows, length))[0])
        stop = int(starts[starts >= stop - _MAX_SHARES[split] * length].min(initial=min(start, stop - 1)))
        found.append(stop)
    return found[1], found[0]


class Whether:
    asks_the_method = False

    def __init__(
        self,
        events: Events,
        span: Span,
        focus: Focus,
        measure: str,
        threshold: Threshold | None,
        first: int | None,  # the first window's start, unless that is the period's first event
        windows: int,
        rates: Mapping[str, Rate],
        projector: Projector,
    ) -> None:
        self._events, self._span, self._focus, self._threshold = events, span, focus, threshold
        self._measure, self._max_windows, self._rates, self._projector = measure, windows, rates, projector
        self._first = first
        self._scores: dict[str, list[WindowScores]] = {}
        self._windows: list[ScoredWindow] = []
        self._before: dict[str, Actuals] = {}  # the total before the first, by measure
        self._unreported = 0  # windows

    def draw(self, past: Events, period: Events) -> list[Round]:
        """A window that was not reported is observed, but not asked about."""
        known, clock = self._events[: len(past) + len(period)], period.clock
        log, end = Log.of(known), self._span.place(known, None)[1].start
        now = max(log.steps, int(log.grid.position(clock.first_second(end))))
        calendar = Calendar(log, now, now + 1, self._projector.config.special_days)
        rounds = list[Round]()
        window = self._span.window(clock, int(period.time[0]) if self._first is None else self._first)
        asked = 0
        while window.stop <= end and asked < self._max_windows:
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
        rows = rows_of(self._focus, projection.log)
        partition, only = rows.partition, np.zeros(1, np.int64)
        cells = EventsByCell.of(projection, partition)
        keys = distinct(np.concatenate([cells.keys, cells_to_list(projection, partition, 1)]))
        known, forecasts = keys.searchsorted(cells.keys), projection.forecast(partition, keys)
        levels = self._threshold.of(forecasts) if self._threshold else np.ones(len(keys), np.int64)
        truth, totals = self._truth(window, partition, keys, levels)
        outcomes = {name: Outcomes.of(forecasts[name].outcome, actual) for name, actual in truth.actual.items()}
        wholes = projection.forecast(partition.pooled(), only)
        of_total = {name: Outcomes.of(wholes[name].outcome, np.array([total])) for name, total in totals.items()}

        chance, counts, amounts = chances(forecasts, self._threshold), outcomes[COUNT], outcomes.get(AMOUNT)
        order = chance + 1e-9 * counts.expected  # the count breaks ties
        said = Said(order, chance, counts.expected, counts.low, counts.high, amounts and amounts.expected)
        self._scores.setdefault(OUTLOOK, []).append(score_window(truth, np.arange(len(keys)), known, said))
        earlier = forecasts[self._measure].earlier[known]
        for name, said in self._baselines(projection, partition, cells, levels[known], earlier).items():
            self._scores.setdefault(name, []).append(score_window(truth, known, np.arange(len(known)), said))
        start, end = clock.show(window.start), clock.show_end(window.stop - 1)
        if not self._windows:
            self._before = projection.leading_up(partition.pooled(), only)
        self._windows.append(ScoredWindow(start, end, clock.first_second(window.start), rows, keys, outcomes, of_total))

    def result(self, details: dict[str, Any]) -> OutlookEvaluation:
        protocol = {"split": details["protocol"]["split"], "from": self._windows[0].start, "to": self._windows[-1].end}
        protocol |= {"question": "whether", "within": str(self._span), "pattern": str(self._focus)}
        protocol["by"] = ",".join(name for name in self._focus.by if name in self._events.fields)
        protocol |= {
            "groups": ",".join(self._focus.built_in_groups),
            "measure": self._measure,
            "at_least": self._threshold and str(self._threshold),
        }
        if self._unreported:
            details["caveats"].append(
                f"{counted(self._unreported, 'window')} seemed not to be reported, and had no score."
            )
        details |= {"settings": asdict(self._projector.config), "protocol": protocol}
        return OutlookEvaluation(self._windows, self._before, self._scores, details, self._events.frame_style)

    def _baselines(
        self, projection: Projection, partition: Partition, cells: EventsByCell, levels: Array, earlier: Array
    ) -> dict[str, Said]:
        origin, length = steps_of(projection)
        start, stop = projection.positions
        said = {}
        amounts = None if projection.log.amount is None else EventsByCell.of(projection, partition, AMOUNT)
        share = (stop - start) / length
        for name, rate in self._rates.items():
            scores = rate(cells, origin, length)
            estimates = calibrated(rate, cells, origin, length, scores * share)
            amount = amounts and rate(amounts, origin, length) * share
            chance = estimates.at_least(levels)
            if amount is not None and self._threshold and self._measure == AMOUNT:  # in events of its mean amount
                chance = estimates.at_least(np.ceil(levels * estimates.expected / np.maximum(amount, 1e-9)))
            expected = scores * share if name in COPIES else estimates.expected
            said[name] = Said(chance if self._threshold else scores, chance, expected, *estimates.ranges(), amount)
        if self._threshold:
            name, tail = _OF_A_THRESHOLD[self._measure]
            chance = tail(earlier, levels)
            said[name] = said[list(COPIES)[-1]]._replace(order=chance, chance=chance)
        return said

    def _truth(
        self, window: Window, partition: Partition, keys: Array, levels: Array
    ) -> tuple[Truth, dict[str, float]]:
        """What happened, and its totals. New names may fall into a known group, and are otherwise missed."""
        start, stop = (self._events.clock.first_second(time) for time in window)
        log = Log.within(self._events.earlier_than(stop), start, stop)
        wider = rows_of(self._focus, log).partition
        true_keys, row = np.unique(wider.keys(log.triples), return_inverse=True)
        sums = {name: np.bincount(row, values) * (true_keys != NONE) for name, values in log.measures.items()}
        # Groups keep their numbers when names are added.
        place = places(true_keys, wider.key_of(partition.groups_of(keys)))
        actual = {name: np.append(values, 0)[place] for name, values in sums.items()}
        measure, floor = (self._measure, self._threshold.floor) if self._threshold else (COUNT, 1)
        reached, unlisted = actual[measure] >= levels, np.delete(sums[measure], place[place != NONE])
        matches = wider.pooled().keys(log.triples) != NONE
        totals = {name: float(values[matches].sum(dtype=np.float64)) for name, values in log.measures.items()}
        return Truth(actual, reached, int(np.count_nonzero(unlisted >= floor) + np.count_nonzero(reached))), totals
