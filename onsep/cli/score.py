"""`onsep score`, and the option that makes the records which it scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import about, percent
from ..errors import InputError
from .options import FILE, format_option
from .output import note, say, say_json, say_rows

if TYPE_CHECKING:
    from ..briefing.records import Record
    from ..forecaster import Forecaster
    from ..reading.rows import Events

record_option = click.option("--record", is_flag=True, help="Keep what is said in the store, for `onsep score`.")


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.option("--rows", "number", type=int, metavar="N", help="Show the rows of this record.")
@format_option
def score(path: Path, number: int | None, form: str) -> None:
    """Say how the recorded forecasts fared, beside the counter that was recorded with each."""
    from attrs import evolve

    from ..briefing import track_record as recording

    scorecard = recording.score(path)
    scorecard = evolve(scorecard, records=[record for record in scorecard.records if number in (None, record.number)])
    if number is not None and not scorecard.records:
        raise InputError(f"{path} has no record {number}. `onsep score` lists those that it has.")
    if not scorecard.records:
        note("Nothing is recorded yet. Add --record to `onsep outlook`, `brief` or `predict`.")
    for record in scorecard.records:
        if record.waiting:
            note(f"Record {record.number} is open. {record.waiting}")
    if form == "json":
        say_json(scorecard.to_dict())
    elif number is not None:
        _show_rows(scorecard.records[0], form)
    else:
        _show_records(scorecard.records, form)
        if form == "table" and any(record.settled for record in scorecard.records):
            say(f"{scorecard.summary} Said is the sum of the chances, and --rows N shows a record's rows.")


def _show_records(records: Sequence[Record], form: str) -> None:
    header = ("record", "from", "to", "about", "state", "rows", "said", "happened", "brier", "counter_brier")
    totals = {"total_low": "low", "total_high": "high", "total": "happened"}
    if any(record.total and record.total.amount is not None for record in records):
        totals |= {name: name for name in ("amount_low", "amount_high", "amount_happened")}
    rows = []
    for record in records:
        state = ("settled" if record.settled else "open") + (", replayed" if record.replayed else "")
        figures = (record.said, record.happened, record.brier, record.baseline_brier) if record.scored else [None] * 4
        total = [getattr(record.total, name, None) for name in totals.values()]
        total = [about(figure) if form == "table" and figure is not None else figure for figure in total]
        rows.append((record.number, record.start, record.end, record.about, state, len(record.rows), *figures, *total))
    say_rows(form, (*header, *totals), rows)


def _show_rows(record: Record, form: str) -> None:
    shown = percent if form == "table" else float
    outcomes = {True: "yes", False: "no", None: "the event did not happen" if record.settled else "open"}
    rows = [
        (
            *(getattr(row, name) for name in record.fields),
            shown(row.probability),
            shown(row.baseline),
            outcomes[row.happened],
        )
        for row in record.rows
    ]
    say_rows(form, (*record.fields, "said", "counter", "happened"), rows)


def store_of(events: Events, record: bool) -> Path | None:
    """The store to record in, if asked to. It is checked before the work."""
    from ..store.contents import StoredEvents

    if not record:
        return None
    if not isinstance(events, StoredEvents):
        raise InputError("--record needs one store as the events. Make one with `onsep observe`.")
    return events.store


def keep(store: Path | None, forecaster: Forecaster, said: Any, top: int) -> None:
    if store:
        from ..briefing.track_record import record

        numbers = record(store, forecaster, said, top)
        note(f"Kept as record {', '.join(map(str, numbers))}. `onsep score` settles it once its time has passed.")
