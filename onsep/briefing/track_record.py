"""Keeping what was said, beside what a counter would have said, and scoring both once the time has passed."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, field, fields_dict, frozen

from ..base.arrays import NONE, places
from ..data.cadence import Cadence
from ..data.clock import WITHIN_A_DAY, Unit
from ..data.fields import FIELDS
from ..data.frames import FrameStyle
from ..data.log import Log
from ..forecaster import Forecaster
from ..outlook import COUNTERS, INVERSE_AGE, EventsByCell, calibrated, rows_of
from ..reading.rows import Events
from ..results.forecasts import Forecast, RelationForecast
from ..results.outlooks import Focus, Outlook
from ..results.plain import INNER
from ..store.sources import to_events
from ..store.store import Store

Ranking = Forecast | RelationForecast


@frozen
class Claim:
    """One recorded row. Its outcome is None until it is settled, and for a ranking whose event never happened."""

    subject: str | None
    relation: str | None
    object: str | None
    probability: float
    baseline: float  # the counter's probability
    asked: str | None = None  # in a ranking: which of the three fields was forecast
    happened: bool | None = None
    count: int | None = None


@frozen
class Record:
    number: int
    kind: str  # "outlook" or "predict"
    recorded: str  # when, in UTC
    start: int | str
    end: int | str
    known_until: int | str  # the last event that it was made from
    replayed: bool  # whether the store already held later events
    pattern: dict[str, Any] | None  # an outlook's `Focus`
    rows: Sequence[Claim]
    settled: bool = False

    @property
    def scored(self) -> list[Claim]:
        return [row for row in self.rows if row.happened is not None]

    @property
    def said(self) -> float:
        """How many of the scored rows were expected to happen."""
        return sum(row.probability for row in self.scored)

    @property
    def happened(self) -> int:
        return sum(bool(row.happened) for row in self.scored)

    @property
    def brier(self) -> float | None:
        return _brier([(row.probability, row.happened) for row in self.scored])

    @property
    def baseline_brier(self) -> float | None:
        return _brier([(row.baseline, row.happened) for row in self.scored])

    @property
    def about(self) -> str:
        if self.pattern:
            return str(Focus(**self.pattern))
        queries = list(dict.fromkeys(map(_question, self.rows)))
        first = " | ".join(name or "?" for name in queries[0]) if queries else "nothing"
        return first + (f", and {len(queries) - 1} more" if len(queries) > 1 else "")

    def is_about(self, focus: Focus) -> bool:
        return self.pattern is not None and Focus(**self.pattern) == focus

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        document = {"from": fields.pop("start"), "to": fields.pop("end"), "about": self.about, **fields}
        if self.settled:
            document |= {"brier": self.brier, "baseline_brier": self.baseline_brier}
            document |= {"said": self.said, "happened": self.happened}
        return document


@frozen
class Scorecard:
    records: Sequence[Record] = field(factory=list)
    style: FrameStyle = field(factory=FrameStyle, eq=False, repr=False, metadata=INNER)

    def to_dict(self) -> dict[str, Any]:
        return {"records": [record.to_dict() for record in self.records]}

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each recorded row."""
        rows = (
            {"record": record.number, "from": record.start, "to": record.end} | asdict(row)
            for record in self.records
            for row in record.rows
        )
        return self.style.frame(rows, ["record", "from", "to", *fields_dict(Claim)])


def record(
    store: Store | str | Path, forecaster: Forecaster, said: Outlook | Sequence[Ranking], top: int = 10
) -> list[int]:
    """Keep an outlook, or the `top` of some rankings, that `forecaster` has just given. Returns record numbers."""
    store, events = _store(store), forecaster.observed.events
    if isinstance(said, Outlook):
        events = events.earlier_than(said.clock.first_second(said.window.start))
    elif said:
        events = events[: events.row_of(min(events.clock.parse(str(ranking.query.time)) for ranking in said))]
    stamp = {
        "recorded": datetime.now(UTC).isoformat(timespec="seconds"),
        "known_until": events.clock.show(events.time[-1]),
        "replayed": bool(store.read().exact[-1] > events.exact[-1]),
    }
    if isinstance(said, Outlook):
        contents = [_content("outlook", said.start, said.end, asdict(said.focus), _outlook_claims(forecaster, said))]
    else:
        times = list(dict.fromkeys(ranking.query.time for ranking in said))
        counter = forecaster.variant(method="recency")
        counter.observe(events)
        contents = [
            _content(
                "predict", time, time, None, [c for r in said if r.query.time == time for c in _claims(counter, r, top)]
            )
            for time in times
        ]
    return [store.add_record(content, stamp) for content in contents]


def score(store: Store | str | Path, events: Any = None) -> Scorecard:
    """Every record of a store, settled against its events (or those given) where the window has passed."""
    store = _store(store)
    events = store.read(allow_empty=True) if events is None else to_events(events, store.precedent())
    records = []
    for number, fields in store.records():
        unsettled = Record(number, rows=[Claim(**row) for row in fields.pop("rows")], **fields)
        records.append(_settled(unsettled, events) if len(events) else unsettled)
    return Scorecard(records, style=events.frame_style)


def _store(store: Store | str | Path) -> Store:
    return store if isinstance(store, Store) else Store(store)


def _content(kind: str, start: Any, end: Any, pattern: dict[str, Any] | None, rows: Sequence[Claim]) -> dict[str, Any]:
    return {"kind": kind, "start": start, "end": end, "pattern": pattern, "rows": [asdict(row) for row in rows]}


def _outlook_claims(forecaster: Forecaster, outlook: Outlook) -> list[Claim]:
    projection = forecaster.projector.project(forecaster.observed.events, outlook.span, outlook.start)
    rows, rate = rows_of(outlook.focus, projection.log), COUNTERS[INVERSE_AGE]
    cells = EventsByCell.of(projection.log, rows.partition)
    scores = np.append(rate(cells, projection.origin, projection.length), 0)[
        places(cells.keys, rows.keys_of(outlook.events))
    ]
    chances = calibrated(rate, cells, projection.origin, projection.length, scores).chance.tolist()
    return [
        Claim(row.subject, row.relation, row.object, row.probability, round(chance, 6))
        for row, chance in zip(outlook.events, chances, strict=True)
    ]


def _claims(counter: Forecaster, ranking: Ranking, top: int) -> Iterator[Claim]:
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


def _settled(record: Record, events: Events) -> Record:
    if "T" in str(record.start) and events.clock.unit not in WITHIN_A_DAY:
        events = events.grouped_by(Unit.HOUR)
    start, stop = events.clock.parse(record.start), events.clock.parse(record.end) + 1
    if Cadence.of_events(events.time).after(events.time[-1]) < stop:
        return record
    window = events[events.row_of(start) : events.row_of(stop)]
    if record.pattern:
        log = Log.of(events).between(start, stop)
        rows = rows_of(Focus(**record.pattern), log, strict=False)
        keys = rows.partition.keys(log.triples)
        counts = [int(log.count[keys == key].sum()) * (key != NONE) for key in rows.keys_of(record.rows).tolist()]
        claims = [evolve(row, happened=n > 0, count=n) for row, n in zip(record.rows, counts, strict=True)]
    else:
        happened = {event[:3] for event in window.facts()}
        answered = {_question(Claim(*event, 0, 0, asked)) for event in happened for asked in FIELDS}
        claims = [
            evolve(row, happened=(row.subject, row.relation, row.object) in happened)
            if _question(row) in answered
            else row
            for row in record.rows
        ]
    return evolve(record, rows=claims, settled=True)


def _question(claim: Claim) -> tuple[str | None, ...]:
    return tuple(None if name == claim.asked else getattr(claim, name) for name in FIELDS)


def _brier(outcomes: Sequence[tuple[float, bool | None]]) -> float | None:
    return sum((said - bool(happened)) ** 2 for said, happened in outcomes) / len(outcomes) if outcomes else None
