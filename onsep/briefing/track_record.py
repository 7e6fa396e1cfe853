"""Keeping what was said, beside what a counter would have said, and scoring both once the time has passed."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, fields_dict

from ..base.arrays import NONE, Array, places
from ..data.clock import Clock, Unit
from ..data.exposure import Calendar
from ..data.fields import AMOUNT, FIELDS
from ..data.log import Log
from ..data.names import spaced
from ..errors import InputError
from ..evaluation.baselines import COUNTERS, INVERSE_AGE, EventsByCell, calibrated, share_that_reached, steps_of
from ..forecaster import Forecaster
from ..outlook import rows_of
from ..reading.rows import Events
from ..results.forecasts import Forecast, RelationForecast
from ..results.outlooks import Focus, Outlook
from ..store.sources import to_events
from ..store.store import Store
from .records import Claim, Record, Scorecard, Total

AnyForecast = Forecast | RelationForecast
_NEXT_TO_NOTHING = 0.01  # of a window's worth
_WEEK_AHEAD = 7  # days after the events, in which the log may be closed


def record(
    store: Store | str | Path, forecaster: Forecaster, said: Outlook | Sequence[AnyForecast], top: int = 10
) -> list[int]:
    """Keep an outlook, or the `top` of some rankings, that `forecaster` has just given. Returns record numbers."""
    store, events = _store(store), forecaster.observed.events
    if isinstance(said, Outlook):
        return [record_outlook(store, forecaster, said, said.focus)]
    numbers = []
    for time in dict.fromkeys(str(ranking.query.time) for ranking in said):
        counter = forecaster.variant(method="recency")
        start = events.clock.parse(time)
        counter.observe(events.before(time))
        claims = [claim for own in said if str(own.query.time) == time for claim in _claims(counter, own, top)]
        content = {"kind": "predict", "pattern": None, "rows": [asdict(claim) for claim in claims]}
        numbers.append(_keep(store, events, content, events.clock, start, start + 1))
    return numbers


def score(store: Store | str | Path, events: Any = None) -> Scorecard:
    """Every record of a store, settled against its events (or those given) where the window has been reported."""
    store = _store(store)
    events = to_events(store.read(allow_empty=True) if events is None else events, store.precedent())
    try:
        records = [Record.from_json(number, fields) for number, fields in store.records()]
    except (TypeError, KeyError) as error:
        raise InputError(
            f"A record in {store.path} cannot be read ({error}). Export the events to a new store."
        ) from None
    return Scorecard(list(map(_Settler(events).settled, records)) if len(events) else records, events.frame_style)


def _store(store: Store | str | Path) -> Store:
    return store if isinstance(store, Store) else Store(store)


def _keep(store: Store, events: Events, content: dict[str, Any], clock: Clock, start: int, stop: int) -> int:
    past = events.earlier_than(clock.first_second(start))
    is_outlook = content["kind"] == "outlook"
    content |= {"start": clock.show(start), "end": clock.show_end(stop - 1) if is_outlook else clock.show(start)}
    stamp = {
        "recorded": datetime.now(UTC).isoformat(timespec="seconds"),
        "known_until": past.clock.show(past.time[-1]),
        "replayed": store.last_time() > int(past.exact[-1]),
    }
    return store.add_record(content | {"unit": clock.unit.value}, stamp)


def record_outlook(store: Store, forecaster: Forecaster, outlook: Outlook, asked: Focus) -> int:
    """Under the pattern that was `asked`, whose rows may be finer than the outlook's."""
    events = forecaster.observed.events
    claims = [
        Claim(row.subject, row.relation, row.object, row.probability, round(chance, 6), threshold=row.threshold)
        for row, chance in zip(outlook.events, _counter_chances(forecaster, outlook).tolist(), strict=True)
    ]
    content = {
        "kind": "outlook",
        "pattern": asdict(asked),
        "by": outlook.focus.by,
        "measure": outlook.measure,
        "rows": list(map(asdict, claims)),
        "total": {name: getattr(outlook.total, name, None) for name in fields_dict(Total)},
    }
    return _keep(store, events, content, outlook.clock, *outlook.window)


def _counter_chances(forecaster: Forecaster, outlook: Outlook) -> Array:
    thresholds = np.array([row.threshold or 1 for row in outlook.events])
    if outlook.measure == AMOUNT and outlook.total.threshold and outlook.events:
        return share_that_reached(np.array([row.past_amounts for row in outlook.events]), thresholds)
    projection = forecaster.projector.project(forecaster.observed.events, outlook.span, outlook.start)
    rows, rate, steps = rows_of(outlook.focus, projection.log), COUNTERS[INVERSE_AGE], steps_of(projection)
    cells = EventsByCell.of(projection, rows.partition)
    scores = np.append(rate(cells, *steps), 0)[places(cells.keys, rows.keys_of(outlook.events, None))]
    return calibrated(rate, cells, *steps, scores).at_least(thresholds)


def _claims(counter: Forecaster, ranking: AnyForecast, top: int) -> Iterator[Claim]:
    if isinstance(ranking, Forecast):
        query, asked = ranking.query, str(ranking.query.direction)
        given = {"subject" if asked == "object" else "object": query.entity, "relation": query.relation}
        baseline: dict[str, float] = dict(counter.predict(query, exact=True)[0].ranking)
    else:
        asked, given = "relation", {"subject": ranking.subject, "object": ranking.object}
        baseline = dict(counter.predict_relations([ranking.query], exact=True)[0].ranking)
    for name, probability in ranking.ranking[:top]:
        names = given | {asked: name}
        yield Claim(names["subject"], names["relation"], names["object"], probability, baseline.get(name, 0.0), asked)


class _Settler:
    def __init__(self, events: Events) -> None:
        self._events = events

    def settled(self, record: Record) -> Record:
        events, clock = self._events, self._clock_of(record)
        start = clock.first_second(clock.parse(record.start))
        stop = clock.first_second(clock.parse(record.end) + 1)
        record = evolve(record, window=(start, stop), fields=events.fields)
        if waiting := self._why_open(start, stop):
            return evolve(record, waiting=waiting)
        if not record.pattern:
            first, last = events.exact.searchsorted([start, stop]).tolist()
            return evolve(record, rows=_ranked(record.rows, events[first:last]), settled=True)
        log = Log.within(events, start, stop)
        rows = rows_of(evolve(Focus(**record.pattern), by=record.by or record.pattern["by"]), log, strict=False)

        def outcome(chosen: Array) -> tuple[int, float | None]:
            amount = None if log.amount is None else round(float(log.amount[chosen].sum(dtype=np.float64)), 2)
            return int(log.count[chosen].sum()), amount

        keys, claims = rows.partition.keys(log.triples), []
        for row, key in zip(record.rows, rows.keys_of(record.rows, log.object_kind).tolist(), strict=True):
            count, amount = outcome((keys == key) & (key != NONE))
            figure = amount or 0 if row.threshold and record.measure == AMOUNT else count
            claims.append(evolve(row, happened=figure >= (row.threshold or 1), count=count, amount=amount))
        count, amount = outcome(rows.partition.pooled().keys(log.triples) != NONE)
        total = record.total and evolve(record.total, happened=count, amount_happened=amount)
        return evolve(record, rows=claims, total=total, settled=True)

    def _clock_of(self, record: Record) -> Clock:
        """An earlier onsep recorded in the store's own unit."""
        clock = self._events.clock
        return clock.by(Unit(record.unit)) if record.unit and clock.unit is not Unit.NUMBER else clock

    def _why_open(self, start: int, stop: int) -> str | None:
        log, calendar, clock = self._log, self._calendar, self._events.clock
        begin, end = log.grid.position(np.array([start, stop])).tolist()
        # A shop that is closed on the window's last day has reported it all by the evening before.
        unseen = calendar.exposure_between(log.steps, end, reported=False)
        whole = calendar.exposure_between(begin, end, reported=False)
        is_closed = end <= len(calendar.factor) and unseen < _NEXT_TO_NOTHING * whole
        if end > calendar.now and not is_closed:
            return f"The events end {clock.phrase(self._events.time[-1])}, before its window does."
        if not calendar.is_reported(max(begin, 0), min(end, len(calendar.factor))):
            return "Much of its window seems not to have been reported. Observe the events that are missing."
        return None

    @cached_property
    def _log(self) -> Log:
        return Log.of(self._events)

    @cached_property
    def _calendar(self) -> Calendar:
        log, clock = self._log, self._events.clock
        now = max(log.steps, int(log.grid.position(clock.first_second(int(self._events.time[-1]) + 1))))
        until = now + _WEEK_AHEAD * round(max(1, log.grid.steps_a_day or 1))
        return Calendar(log, log.steps if clock.unit in (Unit.WEEK, Unit.MONTH) else now, until)


def _ranked(claims: Sequence[Claim], window: Events) -> list[Claim]:
    """A ranking takes for granted that its event happens, so it is scored only if that did."""
    happened = {_plainly(event[:3]) for event in window.facts()}
    answered = {_plainly(Claim(*event, 0, 0, asked).question) for event in happened for asked in FIELDS}
    return [
        evolve(row, happened=_plainly((row.subject, row.relation, row.object)) in happened)
        if _plainly(row.question) in answered
        else row
        for row in claims
    ]


def _plainly(names: Sequence[str | None]) -> tuple[str | None, str | None, str | None]:
    subject, relation, object_ = (name and spaced(name) for name in names)
    return subject, relation, object_
