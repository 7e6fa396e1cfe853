"""`onsep outlook`, and the options that say which events it is about."""

from typing import TYPE_CHECKING, Any

import click

from ..words import percent
from .forecasting import load_forecaster, model_options
from .options import Options, format_option, group
from .output import note, report_usage, say, say_json, say_rows
from .reading import load_events, load_example, reading_options
from .score import keep, record_option, store_of

if TYPE_CHECKING:
    from ..outlook.records import Outlook, Prospect

window_options = group(
    click.option(
        "--within",
        metavar="SPAN",
        required=True,
        help="The window's length: 12h, 7d, 4w, 3mo, or a bare number for a log timed by numbers.",
    ),
    click.option("--at", help="The window's start. Only earlier events are read.  [default: the next snapshot]"),
)
PATTERN = ("subject", "relation", "object", "involving", "by", "groups")
pattern_options = group(
    click.option(
        "--subject", metavar="P", multiple=True, help="A name, a group or a pattern such as '*Nigeria*'. Repeatable."
    ),
    click.option(
        "--relation", metavar="P", multiple=True, help="The same for the relation, such as 'Material conflict'."
    ),
    click.option("--object", metavar="P", multiple=True, help="The same for the object."),
    click.option("--involving", metavar="P", multiple=True, help="The same for either the subject or the object."),
    click.option("--by", default="subject,relation,object", help="The fields that tell rows apart. Others are pooled."),
    click.option(
        "--groups",
        metavar="FILE",
        multiple=True,
        help="Give rows by group: a CSV file headed name,group, or country, root or quad. Repeatable.",
    ),
)


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@window_options
@pattern_options
@click.option("--top", type=click.IntRange(min=1), default=20, help="How many rows to show.")
@click.option(
    "--explain",
    type=click.IntRange(min=0),
    help="How many rows to give evidence for.  [default: 3 in a table, else 20]",
)
@record_option
@format_option
@reading_options
@model_options
def outlook(
    sources: tuple[str, ...],
    within: str,
    at: str | None,
    top: int,
    explain: int | None,
    record: bool,
    form: str,
    **options: Any,
) -> None:
    """Forecast whether and how often events will happen in the coming window."""
    pattern = load_pattern(options)
    events = load_events(sources, options) if sources else load_example("outlook events.csv --within 7d")
    store = store_of(events, record)
    forecaster = load_forecaster(options | {"method": "frequency"})
    forecaster.observe(events.before(at) if at else events, defer=True)
    explain = explain if explain is not None else 3 if form == "table" else 20
    result = forecaster.outlook(within, at=at, top=top, explain=explain, **pattern)
    report_usage(forecaster, form)
    keep(store, forecaster, result, top)
    for text in result.notes:
        note(text)
    if form == "json":
        say_json(result.to_dict())
    elif form == "csv":
        _show_csv(result)
    else:
        show_table(result, explain)


def load_pattern(options: Options) -> Options:
    """The keywords of `Forecaster.outlook`."""
    from ..io.lists import read_groups

    built_in, own = read_groups(options["groups"], options["encoding"])
    return {name: options[name] for name in PATTERN} | {"groups": [*built_in, own]}


def _show_csv(result: "Outlook") -> None:
    fields = ("subject", "relation", "object", "probability", "expected", "low", "high", "usual", "last")
    rows = [
        (result.start, result.end, *(getattr(row, name) for name in fields), " ".join(map(str, row.evidence)))
        for row in result.events
    ]
    say_rows("csv", ("from", "to", *fields, "evidence"), rows)


def show_table(result: "Outlook", explain: int) -> None:
    from ..outlook.records import MEANING

    def figures(row: "Prospect") -> tuple[object, ...]:
        expected = f"{row.expected:,.{0 if row.expected >= 100 else 1 if row.expected >= 1 else 2}f}"
        return percent(row.probability), percent(row.usual, exact=True), expected, f"{row.low:,} to {row.high:,}"

    named = [name for name in ("subject", "relation", "object") if any(getattr(row, name) for row in result.events)]
    rows = [(n, *(getattr(row, name) for name in named), *figures(row)) for n, row in enumerate(result.events, start=1)]
    total = ("", "any matching event", *[""] * (len(named) - 1), *figures(result.total))
    say(f"{result.start} to {result.end}")
    say_rows("table", ("#", *(named or [""]), "chance", "usual", "expected", "range"), [*rows, total])
    for row in result.events[:explain]:
        say()
        say(f"Why {row}:")
        for line in (result.past_of(row), *row.evidence):
            say(f"  {line}")
    say()
    say(MEANING)
