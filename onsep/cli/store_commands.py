"""`onsep observe`, `forget`, `info` and `export`: changing a store, and looking at a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import counted
from .options import FILE, format_option
from .output import note, say, say_json, say_rows
from .reading import load_events, note_lookalikes, reading_options

if TYPE_CHECKING:
    from ..reading.rows import Events


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@reading_options
def observe(path: Path, sources: tuple[str, ...], **options: Any) -> None:
    """Add a batch of events to a store, which is made if it does not exist. Other commands take it as EVENTS."""
    from ..store.export import read_records_file
    from ..store.store import Store

    store = Store(path)
    documents = {source: read_records_file(Path(source)) for source in sources}
    if files := [source for source in sources if documents[source] is None]:
        precedent = store.precedent()
        events = load_events(files, options, like=precedent)
        # The events have been cut at --until already, which may be written in the file's own order of day and month.
        until = events.clock.show(events.time[-1]) if options["until"] and len(events) else None
        added = store.observe(events, until=until, overlap=options["overlap"])
        for text in added.notes:
            note(text)
        if precedent and added:
            note_lookalikes(store.names(), involving=events)
        say(f"Added {counted(added, 'row')} to {path}; it already had {len(events) - added:,} of those given.")
    for document in filter(None, documents.values()):
        say(f"Added {counted(store.import_records(document), 'record')} to {path}.")


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.option("--batch", type=int, metavar="N", help="Take back this batch. `onsep info` lists them.")
@click.option("--since", metavar="TIME", help="Take back every row at or after this time.")
def forget(path: Path, batch: int | None, since: str | None) -> None:
    """Take events out of a store, leaving the forecasts of a store that never had them."""
    from ..store.store import Store

    gone = Store(path).forget(batch=batch, since=since)
    say(f"Removed {counted(gone, 'row')} from {path}.")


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
    facts |= {"fields": ", ".join(facts["fields"]), "zone": facts["zone"] or "as written"}
    say_rows(form, ("field", "value"), (item for item in facts.items() if item != ("amount", None)))
    if batches and form == "table":
        say()
        rows = [
            (b["number"], b["events"], b["first"], b["last"], b["observed"], ", ".join(b["sources"])) for b in batches
        ]
        say_rows(form, ("batch", "rows", "first", "last", "observed", "from"), rows)


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--records", is_flag=True, help="Write a store's records instead, as JSON that `observe` takes.")
@reading_options
def export(sources: tuple[str, ...], records: bool, **options: Any) -> None:
    """Write the events as CSV on standard output, in time order. With no EVENTS, write the bundled example."""
    from ..reading.files import EXAMPLE
    from ..store.export import table_of
    from ..store.store import Store

    if not records:
        say_rows("csv", *table_of(_events(sources or (str(EXAMPLE),), options)))
    elif len(sources) == 1:
        say_json(Store(sources[0]).export_records())
    else:
        raise click.UsageError("--records takes one store.")


def _events(sources: tuple[str, ...], options: dict[str, Any]) -> Events:
    """Here, a store that holds nothing is no error."""
    from ..store.contents import is_store
    from ..store.store import Store

    if len(sources) == 1 and is_store(Path(sources[0])) and not Store(sources[0]).clock():
        return Store(sources[0]).read(allow_empty=True)
    return load_events(sources, options)
