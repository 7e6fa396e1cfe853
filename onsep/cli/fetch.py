"""`onsep fetch`."""

import click

from .output import note, say


@click.command()
@click.argument("name")
@click.option("--mirror", metavar="URL", help="Download from URL/NAME/FILE instead. The checksums still apply.")
def fetch(name: str, mirror: str | None) -> None:
    """Download a benchmark: ICEWS14, ICEWS18, ICEWS05-15 or YAGO. Its name then works as EVENTS."""
    from ..io import download

    name = download.benchmark_name(name)
    note(download.terms(name))
    say(str(download.fetch(name, mirror or download.SOURCE)))
