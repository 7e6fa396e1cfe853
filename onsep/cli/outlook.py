"""`onsep outlook` and `onsep unusual`, and the options that say which events they are about."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ..base.words import about
from ..data.fields import FIELDS, MEASURES
from .forecasting import load_outlook_forecaster, no_cache_option
from .options import COUNT, FILE, Options, format_option, group
from .output import note, say, say_json, say_rows
from .output_files import new_plot
from .reading import load_events, load_example, reading_options
from .score import keep, record_option, store_of

if TYPE_CHECKING:
    from ..results.outlooks import Outlook
    from ..results.surprises import Unusual

_PATHS_SHOWN = 5  # of a table's rows
_AMOUNTS = ("amount", "amount_low", "amount_high")
_LATER_COLUMNS = ("usual_count", *_AMOUNTS, "threshold", "usual_amount")  # of a CSV file, where they apply
plot_option = click.option(
    "--plot", type=FILE, help="Draw the past, the forecast and what happened in this PNG, SVG or PDF file."
)
calendar_options = group(
    click.option("--holidays", metavar="COUNTRY", help="Learn what this country's holidays do, as in US or DE-BY."),
    click.option(
        "--calendar",
        metavar="FILE",
        help="A CSV file headed from,to,name. Each name's effect is learned, and `ignore` leaves the time out.",
    ),
)
at_least_option = click.option(
    "--at-least",
    metavar="N|Nx",
    multiple=True,
    help="Give the chance of reaching this figure, or so many times the usual. Repeatable.",
)
window_options = group(
    click.option(
        "--within",
        metavar="SPAN",
        required=True,
        help="The window's length: 12h, 7d, 4w, 3mo, or a bare number for a log timed by numbers.",
    ),
    click.option("--at", help="The window's start. Only earlier events are read.  [default: the next snapshot]"),
    calendar_options,
)
PATTERN = (*FIELDS, "involving", "by", "groups")
pattern_options = group(
    click.option(
        "--subject", metavar="P", multiple=True, help="A name, a group or a pattern such as '*Nigeria*'. Repeatable."
    ),
    click.option(
        "--relation", metavar="P", multiple=True, help="The same for the relation, such as 'Material conflict'."
    ),
    click.option("--object", metavar="P", multiple=True, help="The same for the object."),
    click.option("--involving", metavar="P", multiple=True, help="The same for either the subject or the object."),
    click.option(
        "--by",
        default="subject,relation,object",
        help="The fields that tell rows apart. Others are pooled, and none gives the total.",
    ),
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
@click.option(
    "--measure",
    type=click.Choice(MEASURES),
    default="count",
    help="What --sort, --at-least, --each and --plot speak of.",
)
@at_least_option
@click.option(
    "--sort",
    type=click.Choice(["chance", "expected", "rise", "fall"]),
    default="chance",
    help="Rise and fall are from the usual.",
)
@click.option("--each", metavar="SPAN", help="Give the path within the window, in parts of this length.")
@click.option("--level", type=float, default=80, help="The percentage of outcomes that a range should hold.")
@click.option("--top", type=click.IntRange(min=1), default=20, help="How many rows to show.")
@click.option(
    "--explain",
    type=click.IntRange(min=0),
    help="How many rows to give reasons for.  [default: 3 in a table, else 20]",
)
@plot_option
@record_option
@format_option
@reading_options
@no_cache_option
def outlook(sources: tuple[str, ...], top: int, explain: int | None, record: bool, form: str, **options: Any) -> None:
    """Forecast whether, how often and how much events will happen in the coming window."""
    pattern = load_pattern(options)
    events = load_events(sources, options) if sources else load_example("outlook events.csv --within 7d")
    store = store_of(events, record)
    forecaster = load_outlook_forecaster(options)
    forecaster.observe(events, defer=True)
    explain = explain if explain is not None else 3 if form == "table" else 20
    asked = ("within", "at", "holidays", "calendar", "measure", "at_least", "sort", "each", "level")
    with new_plot(options["plot"]) as plot:
        result = forecaster.outlook(top=top, explain=explain, **{name: options[name] for name in asked}, **pattern)
        if plot:
            plot(result.plot())
    keep(store, forecaster, result, top)
    for text in result.notes:
        note(text)
    if form == "json":
        say_json(result.to_dict())
    elif form == "csv":
        _show_csv(result)
    else:
        _show_table(result, explain)


def load_pattern(options: Options) -> Options:
    """The keywords of `Forecaster.outlook`."""
    from ..outlook import read_groups

    built_in, own = read_groups(options["groups"], options["encoding"])
    return {name: options[name] for name in PATTERN} | {"groups": [*built_in, own]}


def _show_csv(result: Outlook) -> None:
    """With a path, each part of each row has its own line. A log of bare times has only its total."""
    total = result.total
    listed = result.events if result.has_rows else [total]
    if total.path:
        figures = ("expected", "low", "high", *(() if total.amount is None else _AMOUNTS))
        parts = [
            (part.start, part.end, *_values(row, total.fields), *_values(part, figures))
            for row in listed
            for part in row.path or ()
        ]
        say_rows("csv", ("from", "to", *total.fields, *figures), parts)
        return
    names = (*total.fields, "probability", "expected", "low", "high", "usual", "last")
    added = [name for name in _LATER_COLUMNS if getattr(total, name) is not None]
    rows = [
        (result.start, result.end, *_values(row, names), " ".join(map(str, row.evidence)), *_values(row, added))
        for row in listed
    ]
    say_rows("csv", ("from", "to", *names, "evidence", *added), rows)


def _values(row: object, names: Sequence[str]) -> list[Any]:
    return [getattr(row, name) for name in names]


def _show_table(result: Outlook, explain: int) -> None:
    total, measure = result.total, result.measure
    say(result.period)
    say_rows("table", *result.table())
    if total.path:
        say()
        shown = result.events[:_PATHS_SHOWN]
        paths = [
            [f"{about(part.figures(measure).expected)} ({part.figures(measure).range})" for part in row.path or ()]
            for row in (total, *shown)
        ]
        header = ("from", "all matching", *(f"#{n}" for n in range(1, len(shown) + 1)))
        say_rows("table", header, zip((part.start for part in total.path), *paths, strict=True))
    for row in result.events[:explain] or [total][:explain]:
        say()
        say(f"Why {row.plain_name}:")
        for line in (row.figures(measure).makeup, result.past_of(row), *row.evidence):
            say(f"  {line}")
    say()
    say(result.meaning)


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--within", metavar="SPAN", required=True, help="The window's length, such as 1d or 7d.")
@click.option("--at", help="The window's start.  [default: that of the last whole window]")
@calendar_options
@pattern_options
@click.option("--top", type=COUNT, default=20, help="The most rows to show.")
@click.option(
    "--false-alarms",
    type=click.FloatRange(min=0, min_open=True),
    help="How many rows a window with nothing strange may list.  [default: 0.04]",
)
@format_option
@reading_options
@no_cache_option
def unusual(sources: tuple[str, ...], form: str, **options: Any) -> None:
    """Say what was strange in a past window, by the forecast from before it: surges, drops, silences and firsts."""
    pattern = load_pattern(options)
    events = load_events(sources, options) if sources else load_example("unusual events.csv --within 7d")
    forecaster = load_outlook_forecaster(options)
    forecaster.observe(events, defer=True)
    asked = {
        name: options[name]
        for name in ("within", "at", "holidays", "calendar", "top", "false_alarms")
        if options[name] is not None
    }
    result = forecaster.unusual(**asked, **pattern)
    for text in result.notes:
        note(text)
    if form == "json":
        say_json(result.to_dict())
    elif form == "csv":
        names = (*result.total.fields, "direction", "kind", "happened", "expected", "low", "high", "tail", "measure")
        rows = [(result.start, result.end, *_values(row, names)) for row in result.rows]
        say_rows(form, ("from", "to", *names), rows)
    else:
        say(result.summary)
        _show_surprises(result)


def _show_surprises(result: Unusual) -> None:
    for number, row in enumerate(result.rows, start=1):
        say(f"{number}. {row.plain_name}. {row.summary}")
        for mention in row.behind if row.names else ():
            say(f"     {mention}")
