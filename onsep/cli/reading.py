"""The options for reading events, the account of what was read, and `onsep fetch`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import click

from ..base.words import counted
from ..data.fields import OVERLAPS, ROLES
from .options import FILE, Options, flag, group
from .output import note, say
from .output_files import PENDING, Output, new_file

if TYPE_CHECKING:
    from ..data.intake import Intake, Precedent
    from ..reading.rows import Events

ARGUMENTS = "onsep.arguments"  # the key under which the context keeps them
_LINES_SHOWN = 5
_READING: dict[str, Options] = {
    "columns": {
        "metavar": "ROLE=COLUMN,...",
        "help": f"Columns by name or by number from 1, for {', '.join(ROLES)}. Also SUBJECT,RELATION,OBJECT,TIME.",
    },
    "wide": {"is_flag": True, "help": "The table has a column of figures for each series, or for each date."},
    "overlap": {
        "type": click.Choice(OVERLAPS),
        "help": "Whether later rows add to earlier ones, or replace those of their times.  [default: a fuller export]",
    },
    "once": {"is_flag": True, "help": "Count an event once in a snapshot, however many rows report it."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark in counts and amounts."},
    "time_format": {"metavar": "FORMAT", "help": "strptime's codes, for times that nothing else reads."},
    "ids": {"type": click.Choice(["shared", "separate"]), "help": "Whether subject 1 and object 1 are the same."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read dates such as 01/02/2024."},
    "snapshot": {
        "type": click.Choice(["second", "minute", "hour", "day", "week", "month", "number"]),
        "help": "How times are grouped. With number, numbers stay as they are.  [default: day, or the store's]",
    },
    "timezone": {
        "metavar": "ZONE",
        "help": "Convert times to this zone, such as UTC or Asia/Tokyo.  [default: as written, or the store's]",
    },
    "until": {"metavar": "TIME", "help": "Leave out the events after this time."},
    "keep": {"metavar": "COLUMNS", "help": "Columns by which evidence cites an event, such as an id or an address."},
    "encoding": {"help": "A text file's encoding.  [default: utf-8]"},
}
reading_options = group(
    *(click.option(flag(name), **spec) for name, spec in _READING.items()),
    click.option("--dropped", type=FILE, help="Write the line and reason of every dropped row to this new CSV file."),
)


def load_events(sources: Sequence[str], options: Options, like: Precedent | None = None) -> Events:
    """Read the events, and say what became of their rows. `like` is from the store that they will join."""
    from ..reading.layout import ColumnChoice
    from ..store.old_rows import COUNTED_AS_OF_OLD
    from ..store.sources import read_events
    from .output import write_csv

    try:
        events = read_events(*sources, like=like, **{name: options[name] for name in _READING})
    except ColumnChoice as choice:
        command = f"\nTo read it so, run:\n  {_with_options(choice.options)}" if choice.options else ""
        raise click.ClickException(choice.for_commands + command) from None
    for intake in events.intake:
        _note_intake(intake)
    if (twice := sum(intake.events for intake in events.intake) - len(events)) > 0:
        note(f"Rows that stand in more than one file count once, which leaves out {twice:,}.")
    note_span(events)
    if getattr(events, "has_old_rows", False):
        note(COUNTED_AS_OF_OLD)
    if events.intake and like is None:  # a batch's names are compared once they are in the store
        note_lookalikes(events, involving=events)
    if options["dropped"]:
        file = click.get_current_context().meta[PENDING].enter_context(new_file(options["dropped"], Output.DROPPED))
        rows = [(intake.source, *row) for intake in events.intake for row in intake.dropped]
        write_csv(file, ("file", "line", "reason"), rows)
    return events


def _with_options(options: Sequence[str]) -> str:
    """This run's command, with these options in place of its columns."""
    given = click.get_current_context().meta[ARGUMENTS]
    pairs = zip(["", *given], given, strict=False)
    others = [word for before, word in pairs if "--columns" not in (before, word.partition("=")[0])]
    return shlex.join(["onsep", *others, *options])


def load_example(own_command: str) -> Events:
    from ..store.sources import example_events

    note(f"Using the bundled example: invented events with planted rules. For your own file, run: onsep {own_command}")
    events = example_events()
    note_span(events)
    return events


def note_span(events: Events) -> None:
    if not len(events):
        note("Read no events.")
        return
    first, last = events.clock.show(events.time[0]), events.clock.show(events.time[-1])
    zone = f" ({events.clock.zone})" if events.clock.zone and isinstance(first, str) else ""
    rows = "" if events.count is None else f" in {counted(len(events), 'row')}"
    note(f"Read {counted(int(events.counts.sum()), 'event')}{rows}, from {first} to {last}{zone}.")


def note_lookalikes(events: Events, involving: Events) -> None:
    from ..data.names import lookalikes

    given = {*involving.entities, *involving.relations}
    if alike := [names for names in lookalikes(events.entities) + lookalikes(events.relations) if given & set(names)]:
        note(
            f"{len(alike):,} names are spelled in more than one way, such as {min(alike)}. Each spelling counts as "
            "its own name. If they mean the same, spell them alike in the files."
        )


def _note_intake(intake: Intake) -> None:
    duplicates = f"{intake.duplicates:,} duplicate, " if intake.duplicates else ""
    columns = ", ".join(intake.columns)
    note(
        f"{intake.source} ({columns}): {counted(intake.kept, 'row')} kept, {duplicates}{len(intake.dropped):,} dropped."
    )
    for reason, count in Counter(row.reason for row in intake.dropped).most_common():
        lines = list(islice((str(row.line) for row in intake.dropped if row.reason == reason), _LINES_SHOWN))
        more = ", ... (--dropped FILE lists all)" if count > len(lines) else ""
        note(f"  {count:,} with {reason}: line {', '.join(lines)}{more}")
    for text in intake.notes:
        note(f"  {text}")


@click.command()
@click.argument("name")
@click.option("--mirror", metavar="URL", help="Download from URL/NAME/FILE instead. The checksums still apply.")
def fetch(name: str, mirror: str | None) -> None:
    """Download a benchmark: ICEWS14, ICEWS18, ICEWS05-15 or YAGO. Its name then works as EVENTS."""
    from ..reading import download

    name = download.benchmark_name(name)
    note(download.terms(name))
    say(str(download.fetch(name, mirror or download.SOURCE)))
