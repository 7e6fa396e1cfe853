"""`onsep observe`, `forget`, `info` and `export`: changing a store, and looking at a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..data.fields import COLUMNS
from .options import FILE, format_option
from .output import say, say_json, say_rows
from .reading import load_events, note_lookalikes, reading_options

if TYPE_CHECKING:
    from ..reading.rows import Events


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@reading_options
def observe(path: Path, sources: tuple[str, ...], **options: Any) -> None:
    """Add a batch of events to a store, which is made if it does not exist. Other commands take it as EVENTS."""
    from ..store.store import Store

    store = Store(path)
    clock = store.clock()
    events = load_events(sources, options, like=clock)
    # The events have been cut at --until already, which may be written in the file's own order of day and month.
    until = events.clock.show(events.time[-1]) if options["until"] and len(events) else None
    added = store.observe(events, until=until)
    if clock and added:
        note_lookalikes(store.read(), involving=events)
    say(f"Added {added:,} events to {path}; it already had {len(events) - added:,} of those given.")


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.option("--batch", type=int, metavar="N", help="Take back this batch. `onsep info` lists them.")
@click.option("--since", metavar="TIME", help="Take back every event at or after this time.")
def forget(path: Path, batch: int | None, since: str | None) -> None:
    """Take events out of a store, leaving the forecasts of a store that never had them."""
    from ..store.store import Store

    gone = Store(path).forget(batch=batch, since=since)
    say(f"Removed {gone:,} events from {path}.")


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@format_option
@reading_options
def info(sources: tuple[str, ...], form: str, **options: Any) -> None:
    """Show the span and counts of some events. For a store, also list its batches."""
    from ..store import store as summary

    facts = summary.info(_events(sources, options))
    if form == "json":
        say_json(facts)
        return
    batches = facts.pop("batches", [])
    say_rows(form, ("field", "value"), (facts | {"zone": facts["zone"] or "as written"}).items())
    if batches and form == "table":
        say()
        rows = [
            (b["number"], b["events"], b["first"], b["last"], b["observed"], ", ".join(b["sources"])) for b in batches
        ]
        say_rows(form, ("batch", "events", "first", "last", "observed", "from"), rows)


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@reading_options
def export(sources: tuple[str, ...], **options: Any) -> None:
    """Write the events as CSV on standard output, in time order. With no EVENTS, write the bundled example."""
    from ..reading.files import EXAMPLE

    say_rows("csv", COLUMNS, _events(sources or (str(EXAMPLE),), options))


def _events(sources: tuple[str, ...], options: dict[str, Any]) -> "Events":
    """Here, a store that holds nothing is no error."""
    from ..store.contents import is_store
    from ..store.store import Store

    if len(sources) == 1 and is_store(Path(sources[0])) and not Store(sources[0]).clock():
        return Store(sources[0]).read(allow_empty=True)
    return load_events(sources, options)
