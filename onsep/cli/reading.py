"""The options for reading events, and the account of what was read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import FILE, Options, flag, group
from .output import note

if TYPE_CHECKING:
    from ..data.events import Events

_READING: dict[str, Options] = {
    "columns": {"metavar": "SUBJECT,RELATION,OBJECT,TIME", "help": "Column names, or numbers from 1."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read dates such as 01/02/2024."},
    "snapshot": {"type": click.Choice(["day", "week", "month"]), "help": "How dates are grouped.  [default: day]"},
    "encoding": {"help": "A text file's encoding.  [default: utf-8]"},
}
reading_options = group(
    *(click.option(flag(name), **spec) for name, spec in _READING.items()),
    click.option("--dropped", type=FILE, help="Write the line and reason of every dropped row to this new CSV file."),
)


def load_events(sources: Sequence[str], options: Options, protect: Sequence[Path] = ()) -> "Events":
    """Read the events, and say what became of their rows."""
    from ..data.names import lookalikes
    from ..io.read import read_events
    from .files import Output, new_file
    from .output import write_csv

    events = read_events(*sources, **{name: options[name] for name in _READING})
    for intake in events.intake:
        note(
            f"{intake.source} ({', '.join(intake.columns)}): {intake.kept:,} rows kept, "
            f"{intake.duplicates:,} duplicate, {len(intake.dropped):,} dropped."
        )
        for reason, count in Counter(row.reason for row in intake.dropped).most_common():
            lines = [str(row.line) for row in intake.dropped if row.reason == reason][:5]
            more = ", ... (--dropped FILE lists all)" if count > len(lines) else ""
            note(f"  {count:,} with {reason}: line {', '.join(lines)}{more}")
    if (twice := sum(intake.kept for intake in events.intake) - len(events)) > 0:
        note(f"{twice:,} events stand in more than one file, and count once.")
    if events.intake and (alike := lookalikes(events.entities) + lookalikes(events.relations)):
        note(
            f"{len(alike):,} names are spelled in more than one way, such as {min(alike)}. Each spelling counts as "
            "its own name. If they mean the same, spell them alike in the file."
        )
    if options["dropped"]:
        with new_file(options["dropped"], Output.DROPPED) as file:
            rows = [(intake.source, *row) for intake in events.intake for row in intake.dropped]
            write_csv(file, ("file", "line", "reason"), rows)
    return events
