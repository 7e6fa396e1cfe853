"""`onsep score`, and the option that makes the records which it scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import percent
from ..data.fields import FIELDS
from ..errors import InputError
from .options import FILE, format_option
from .output import note, say, say_json, say_rows

if TYPE_CHECKING:
    from ..briefing.track_record import Record
    from ..forecaster import Forecaster
    from ..reading.rows import Events

record_option = click.option("--record", is_flag=True, help="Keep what is said in the store, for `onsep score`.")


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.option("--rows", "number", type=int, metavar="N", help="Show the rows of this record.")
@format_option
def score(path: Path, number: int | None, form: str) -> None:
    """Say how the recorded forecasts fared, beside the counter that was recorded with each."""
    from ..briefing import track_record as recording

    records = [record for record in recording.score(path).records if number in (None, record.number)]
    if number is not None and not records:
        raise InputError(f"{path} has no record {number}. `onsep score` lists those that it has.")
    if not records:
        note("Nothing is recorded yet. Add --record to `onsep outlook`, `brief` or `predict`.")
    if form == "json":
        say_json(recording.Scorecard(records).to_dict())
    elif number is not None:
        _show_rows(records[0], form)
    else:
        show_records(records, form)
        if form == "table" and any(record.settled for record in records):
            say("Said is the sum of the chances. A lower Brier score is better. --rows N shows a record's rows.")


def show_records(records: Sequence["Record"], form: str) -> None:
    header = ("record", "from", "to", "about", "state", "rows", "said", "happened", "brier", "counter_brier")
    rows = []
    for record in records:
        state = ("settled" if record.settled else "open") + (", replayed" if record.replayed else "")
        figures = (record.said, record.happened, record.brier, record.baseline_brier) if record.scored else [None] * 4
        rows.append((record.number, record.start, record.end, record.about, state, len(record.rows), *figures))
    say_rows(form, header, rows)


def _show_rows(record: "Record", form: str) -> None:
    shown = percent if form == "table" else float
    outcomes = {True: "yes", False: "no", None: "the event did not happen" if record.settled else "open"}
    rows = [
        (row.subject, row.relation, row.object, shown(row.probability), shown(row.baseline), outcomes[row.happened])
        for row in record.rows
    ]
    say_rows(form, (*FIELDS, "said", "counter", "happened"), rows)


def store_of(events: "Events", record: bool) -> Path | None:
    """The store to record in, if asked to. It is checked before the work."""
    from ..store.contents import StoredEvents

    if not record:
        return None
    if not isinstance(events, StoredEvents):
        raise InputError("--record needs one store as the events. Make one with `onsep observe`.")
    return events.store


def keep(store: Path | None, forecaster: "Forecaster", said: Any, top: int) -> None:
    if store:
        from ..briefing.track_record import record

        numbers = record(store, forecaster, said, top)
        note(f"Kept as record {', '.join(map(str, numbers))}. `onsep score` settles it once its time has passed.")
