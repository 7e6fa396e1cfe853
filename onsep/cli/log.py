"""`onsep info` and `onsep export`: looking at a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import format_option
from .output import say, say_json, say_rows
from .reading import load_events, reading_options

if TYPE_CHECKING:
    from ..data.events import Events


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@format_option
@reading_options
def info(sources: tuple[str, ...], form: str, **options: Any) -> None:
    """Show the span and counts of some events. For a store, also list its batches."""
    from ..io import summary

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
    from ..io.read import EXAMPLE

    say_rows("csv", ("subject", "relation", "object", "time"), _events(sources or (str(EXAMPLE),), options))


def _events(sources: tuple[str, ...], options: dict[str, Any]) -> "Events":
    """Here, a store that holds nothing is no error."""
    from ..io.store import Store, is_store

    if len(sources) == 1 and is_store(Path(sources[0])) and not Store(sources[0]).clock():
        return Store(sources[0]).read(allow_empty=True)
    return load_events(sources, options)
