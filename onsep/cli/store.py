"""`onsep observe` and `onsep forget`: changing a store."""

from pathlib import Path
from typing import Any

import click

from .options import FILE
from .output import progress_bar, say
from .reading import load_events, note_lookalikes, reading_options


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@reading_options
def observe(path: Path, sources: tuple[str, ...], **options: Any) -> None:
    """Add a batch of events to a store, which is made if it does not exist. Other commands take it as EVENTS."""
    from ..io.store import Store

    store = Store(path)
    clock = store.clock()
    events = load_events(sources, options, like=clock)
    # The events have been cut at --until already, which may be written in the file's own order of day and month.
    until = events.clock.show(events.time[-1]) if options["until"] and len(events) else None
    added = store.observe(events, progress_bar("Fitting"), until=until)
    if clock and added:
        note_lookalikes(store.read(), involving=events)
    say(f"Added {added:,} events to {path}; it already had {len(events) - added:,} of those given.")


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.option("--batch", type=int, metavar="N", help="Take back this batch. `onsep info` lists them.")
@click.option("--since", metavar="TIME", help="Take back every event at or after this time.")
def forget(path: Path, batch: int | None, since: str | None) -> None:
    """Take events out of a store, leaving the forecasts of a store that never had them."""
    from ..io.store import Store

    gone = Store(path).forget(batch=batch, since=since, on_progress=progress_bar("Fitting"))
    say(f"Removed {gone:,} events from {path}.")
