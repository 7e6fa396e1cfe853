"""`onsep observe`."""

from pathlib import Path
from typing import Any

import click

from .options import FILE
from .output import progress_bar, say
from .reading import load_events, reading_options


@click.command()
@click.argument("path", metavar="STORE", type=FILE)
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@reading_options
def observe(path: Path, sources: tuple[str, ...], **options: Any) -> None:
    """Add events to a store, which is made if it does not exist. Other commands take the store as EVENTS."""
    from ..io.store import Store

    events = load_events(sources, options, protect=[path])
    added = Store(path).observe(events, progress_bar("Fitting"))
    say(f"Added {added:,} events to {path}; it already had {len(events) - added:,} of those given.")
