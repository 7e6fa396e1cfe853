"""`onsep outlook` and `onsep unusual`, and the options that say which events they are about."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ..base.words import about, percent
from ..data.fields import FIELDS
from .backend import report_usage
from .forecasting import load_outlook_forecaster, outlook_options
from .options import COUNT, Options, format_option, group
from .output import note, say, say_json, say_rows
from .reading import load_events, load_example, reading_options
from .score import keep, record_option, store_of

if TYPE_CHECKING:
    from ..results.outlooks import Outlook, Prospect, Surprise

_PATHS_SHOWN = 5  # of a table's rows
_OTHERS_SHOWN = 0.001  # of the total; less is only rounding
_LATER_COLUMNS = ("usual_count", "amount", "amount_low", "amount_high", "threshold")  # of a CSV file, where they apply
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
    help="Give the chance of so many events, or so many times the usual. Repeatable.",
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
@at_least_option
@click.option(
    "--sort",
    type=click.Choice(["chance", "expected", "rise", "fall"]),
    default="chance",
    help="Rise and fall are from the usual count.",
)
@click.option("--each", metavar="SPAN", help="Give the path within the window, in parts of this length.")
@click.option("--level", type=float, default=80, help="The percentage of outcomes that a range should hold.")
@click.option("--top", type=click.IntRange(min=1), default=20, help="How many rows to show.")
@click.option(
    "--explain",
    type=click.IntRange(min=0),
    help="How many rows to give reasons for.  [default: 3 in a table, else 20]",
)
@record_option
@format_option
@reading_options
@outlook_options
def outlook(sources: tuple[str, ...], top: int, explain: int | None, record: bool, form: str, **options: Any) -> None:
    """Forecast whether, how often and how much events will happen in the coming window."""
    pattern = load_pattern(options)
    events = load_events(sources, options) if sources else load_example("outlook events.csv --within 7d")
    store = store_of(events, record)
    forecaster = load_outlook_forecaster(options)
    forecaster.observe(events, defer=True)
    explain = explain if explain is not None else 3 if form == "table" else 20
    asked = {
        name: options[name] for name in ("within", "at", "holidays", "calendar", "at_least", "sort", "each", "level")
    }
    result = forecaster.outlook(top=top, explain=explain, **asked, **pattern)
    report_usage(forecaster, form)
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


def _show_csv(result: "Outlook") -> None:
    """With a path, each part of each row has its own line. A log of bare times has only its total."""
    total = result.total
    listed = result.events if set(total.fields) & set(result.focus.by) else [total]
    if total.path:
        parts = [
            (part.start, part.end, *_values(row, total.fields), part.expected, part.low, part.high)
            for row in listed
            for part in row.path or ()
        ]
        say_rows("csv", ("from", "to", *total.fields, "expected", "low", "high"), parts)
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


def _figures(row: "Prospect") -> dict[str, str]:
    figures = {"chance": percent(row.probability)}
    if row.threshold is not None:
        figures["to reach"] = f"{row.threshold:,}"
    figures |= {"usual": about(row.usual_count), "expected": about(row.expected), "range": row.range}
    if row.amount is not None:
        figures |= {"amount": about(row.amount), "its range": row.amount_range}
    return figures


def _show_table(result: "Outlook", explain: int) -> None:
    named = [name for name in FIELDS if any(getattr(row, name) for row in result.events)]
    total = result.total
    rows = [(n, *_values(row, named), *_figures(row).values()) for n, row in enumerate(result.events, start=1)]
    if rows and result.others.expected >= _OTHERS_SHOWN * total.expected > 0:
        others = {"expected": result.others.expected, "amount": result.others.amount}
        figures = ["" if (figure := others.get(name)) is None else about(figure) for name in _figures(total)]
        rows.append(("", "others", *[""] * (len(named) - 1), *figures))
    rows.append(("", "all matching", *[""] * (len(named) - 1), *_figures(total).values()))
    say(f"{result.start} to {result.end}")
    say_rows("table", ("#", *(named or [""]), *_figures(total)), rows)
    if total.path:
        say()
        shown = result.events[:_PATHS_SHOWN]
        paths = [
            [f"{about(part.expected)} ({part.low:,} to {part.high:,})" for part in row.path or ()]
            for row in (total, *shown)
        ]
        header = ("from", "all matching", *(f"#{n}" for n in range(1, len(shown) + 1)))
        say_rows("table", header, zip((part.start for part in total.path), *paths, strict=True))
    for row in result.events[:explain] or [total][:explain]:
        say()
        say(f"Why {row.plain_name}:")
        for line in (row.makeup, result.past_of(row), *row.evidence):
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
@outlook_options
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
        names = (*result.total.fields, "direction", "kind", "happened", "expected", "low", "high", "tail")
        rows = [(result.start, result.end, *_values(row, names)) for row in result.rows]
        say_rows(form, ("from", "to", *names), rows)
    else:
        say(result.summary)
        show_surprises(result.rows)


def show_surprises(rows: Sequence["Surprise"]) -> None:
    for number, row in enumerate(rows, start=1):
        say(f"{number}. {row.plain_name}. {row.summary}")
        for mention in row.behind if row.names else ():
            say(f"     {mention}")
