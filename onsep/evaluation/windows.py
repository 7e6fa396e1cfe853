"""The question "whether": backtesting the outlook, window by window, beside counters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import asdict

from ..base.arrays import NONE, Array, distinct, places
from ..base.cores import one_blas_thread
from ..data.cadence import Cadence
from ..data.clock import Time
from ..data.frames import FrameStyle
from ..data.log import Log
from ..data.merging import joined
from ..data.spans import Span, SpanLike, Window
from ..errors import InputError
from ..forecaster import Forecaster
from ..outlook import COUNTERS, EventsByCell, Partition, Rate, calibrated, cells_to_list, focus_of, rows_of
from ..reading.rows import Events
from ..results.outlooks import Focus
from ..store.sources import to_events
from .backtest import Learning, Period, Split, backtest
from .questions import Round
from .window_scores import CLUSTERS, LISTED, OUTLOOK, OutlookEvaluation, Truth, WindowScores, score_window


def evaluate_outlook(
    forecaster: Forecaster,
    events: Any,
    within: SpanLike,
    *,
    split: Split = "test",
    start: Time | None = None,
    end: Time | None = None,
    windows: int = 12,
    rivals: Mapping[str, Rate] | None = None,
    progress: bool = False,
    **pattern: Any,
) -> OutlookEvaluation:
    """Backtest a new forecaster's outlook on the first `windows` whole windows of a split, or of `start` to `end`.

    `pattern` takes the `subject`, `relation`, `object`, `involving`, `by` and `groups` of `Forecaster.outlook`.
    `rivals` are further baselines, by name.
    """
    events = to_events(events)
    events = events.grouped_by(Span.parse(within).place(events, None)[0].unit) if len(events) else events
    kind = Whether(Span.parse(within), focus_of(**pattern), windows, rivals or {})
    with one_blas_thread():
        return backtest(kind, forecaster, events, Period(split, start, end), Learning(), progress)


class Whether:
    asks_the_method = False

    def __init__(self, span: Span, focus: Focus, windows: int, rivals: Mapping[str, Rate]) -> None:
        if windows < 1:
            raise InputError("windows must be 1 or more.")
        self._span, self._focus, self._most, self._rates = span, focus, windows, {**COUNTERS, **rivals}
        self._scores: dict[str, list[WindowScores]] = {name: [] for name in (OUTLOOK, *self._rates)}
        self._settings: dict[str, Any] = {}  # the outlook's, in place of a method's
        self._style = FrameStyle()
        self._windows: list[tuple[int | str, int | str]] = []

    def draw(self, past: Events, period: Events) -> list[Round]:
        self._style = past.frame_style
        end = Cadence.of_events(np.concatenate([past.time, period.time])).after(period.time[-1])
        rounds, window = list[Round](), self._span.window(period.clock, int(period.time[0]))
        while window.stop <= end and len(rounds) < self._most:
            rounds.append(Round({window: None}, period[period.row_of(window.start) : period.row_of(window.stop)]))
            window = self._span.window(period.clock, window.stop)
        if not rounds:
            first, last = (period.clock.show(time) for time in period.time[[0, -1]])
            raise InputError(
                f"The period to forecast, {first} to {last}, is shorter than one window of {self._span}. Choose a "
                "shorter --within, or an earlier --from."
            )
        return rounds

    def ask(self, forecaster: Forecaster, round_: Round) -> None:
        self._settings = asdict(forecaster.projector.config)
        window, clock = Window._make(*round_.answers), round_.events.clock
        projection = forecaster.projector.project(forecaster.observed.events, self._span, clock.show(window.start))
        partition = rows_of(self._focus, projection.log).partition
        cells = EventsByCell.of(projection.log, partition)
        keys = distinct(np.concatenate([cells.keys, cells_to_list(projection, partition, LISTED)]))
        known = keys.searchsorted(cells.keys)
        truth = self._truth(joined([forecaster.observed.events, round_.events]), window, partition, keys)

        estimates = projection.estimate(partition, keys)
        self._scores[OUTLOOK].append(score_window(truth, np.arange(len(keys)), known, estimates.chance, estimates))
        for name, rate in self._rates.items():
            scores = rate(cells, projection.origin, projection.length)
            estimates = calibrated(rate, cells, projection.origin, projection.length, scores)
            self._scores[name].append(score_window(truth, known, np.arange(len(known)), scores, estimates))
        self._windows.append((clock.show(window.start), clock.show_end(window.stop - 1)))

    def result(self, details: dict[str, Any]) -> OutlookEvaluation:
        protocol = {"question": "whether", "within": str(self._span), "pattern": str(self._focus)}
        protocol |= {"by": ",".join(self._focus.by), "groups": ",".join(self._focus.built_in_groups)}
        details["settings"] = self._settings
        details["protocol"] = {
            "split": details["protocol"]["split"],
            "from": self._windows[0][0],
            "to": self._windows[-1][1],
        } | protocol
        return OutlookEvaluation(self._windows, self._scores, details, self._style)

    def _truth(self, events: Events, window: Window, partition: Partition, keys: Array) -> Truth:
        """What happened, new names included: they may fall into a known group, and are otherwise missed."""
        log = Log.of(events).between(window.start, None)
        wider = rows_of(self._focus, log).partition
        true_keys, row = np.unique(wider.keys(log.triples), return_inverse=True)
        counts = np.bincount(row, log.count)
        true_keys, counts = true_keys[true_keys != NONE], counts[true_keys != NONE]
        own_keys = wider.key_of(partition.groups_of(keys))  # groups keep their numbers when names are added
        row = places(true_keys, own_keys)
        by_cluster = np.bincount(_clusters(wider, true_keys), minlength=CLUSTERS)
        return Truth(np.append(counts, 0)[row], _clusters(wider, own_keys), by_cluster)


def _clusters(partition: Partition, keys: Array) -> Array:
    """A subject's events go together, so they are resampled together."""
    clusters: Array = (partition.groups_of(keys).subject if partition.subject.groups > 1 else keys) % CLUSTERS
    return clusters
