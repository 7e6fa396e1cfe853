"""`onsep outlook` and `onsep brief`, and the options that say which events they are about."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import percent
from ..data.fields import FIELDS
from .backend import report_usage
from .forecasting import load_outlook_forecaster, outlook_options
from .options import COUNT, FILE, Options, format_option, group
from .output import note, say, say_json, say_rows
from .output_files import Output, new_file
from .reading import load_events, load_example, reading_options
from .score import keep, record_option, show_records, store_of
from .watchlist import read_watchlist

if TYPE_CHECKING:
    from ..briefing.sections import Change, Section
    from ..results.outlooks import Outlook, Prospect

window_options = group(
    click.option(
        "--within",
        metavar="SPAN",
        required=True,
        help="The window's length: 12h, 7d, 4w, 3mo, or a bare number for a log timed by numbers.",
    ),
    click.option("--at", help="The window's start. Only earlier events are read.  [default: the next snapshot]"),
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
@outlook_options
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
    forecaster = load_outlook_forecaster(options)
    forecaster.observe(events, defer=True)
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
    from ..outlook import read_groups

    built_in, own = read_groups(options["groups"], options["encoding"])
    return {name: options[name] for name in PATTERN} | {"groups": [*built_in, own]}


def _show_csv(result: "Outlook") -> None:
    fields = (*result.total.fields, "probability", "expected", "low", "high", "usual", "last")
    rows = [
        (result.start, result.end, *(getattr(row, name) for name in fields), " ".join(map(str, row.evidence)))
        for row in result.events
    ]
    say_rows("csv", ("from", "to", *fields, "evidence"), rows)


def show_table(result: "Outlook", explain: int) -> None:
    from ..results.outlooks import OUTLOOK_MEANING

    def figures(row: "Prospect") -> tuple[object, ...]:
        expected = f"{row.expected:,.{0 if row.expected >= 100 else 1 if row.expected >= 1 else 2}f}"
        return percent(row.probability), percent(row.usual, exact=True), expected, f"{row.low:,} to {row.high:,}"

    named = [name for name in FIELDS if any(getattr(row, name) for row in result.events)]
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
    say(OUTLOOK_MEANING)


@click.command()
@click.argument("sources", metavar="[STORE]", nargs=-1)
@window_options
@pattern_options
@click.option("--queries", type=FILE, help="A CSV watchlist of patterns, each of which gets a section.")
@click.option("--top", type=COUNT, default=10, help="How many of the likeliest rows to show.")
@click.option("--report", type=FILE, help="Write the briefing as a self-contained HTML page, in place of a table.")
@record_option
@click.option("--format", "form", type=click.Choice(["table", "json"]), help="How to write it to standard output.")
@reading_options
@outlook_options
def brief(
    sources: tuple[str, ...],
    within: str,
    at: str | None,
    queries: Path | None,
    top: int,
    report: Path | None,
    record: bool,
    form: str | None,
    **options: Any,
) -> None:
    """What is likely, what changed and why, and how earlier outlooks fared. Any EVENTS do, but for the last."""
    from ..briefing.compose import brief as make_briefing

    rows = read_watchlist(queries, options["encoding"]) if queries else []
    watchlist = [{part: name for part, name in row._asdict().items() if name and part != "line"} for row in rows]
    events = load_events(sources, options) if sources else load_example("brief log.onsep --within 7d")
    forecaster, real = load_outlook_forecaster(options), not options["dry_run"]
    with new_file(report, Output.BRIEFING) if report and real else nullcontext() as page:
        choices: Options = {"at": at, "top": top, "watchlist": watchlist or [{}], "record": record and real}
        briefing = make_briefing(events, within, forecaster=forecaster, **choices, **load_pattern(options))
        if page:
            page.write(briefing.to_html())
    report_usage(forecaster, form or "table")
    for text in briefing.sections[0].outlook.notes:
        note(text)
    if form == "json":
        say_json(briefing.to_dict())
    elif form or not report:
        for section in briefing.sections:
            _show_section(section)
    else:
        say(f"Wrote {report}.")


def _show_section(section: "Section") -> None:
    say(f"== {section.title}")
    say(section.summary)
    say(f"Past windows, the oldest first: {', '.join(str(window.events) for window in section.timeline)}")
    say()
    show_table(section.outlook, explain=3)
    _show_changes("Rising", section.rose)
    _show_changes("Falling", section.fell)
    say()
    say(f"First-time pairs. {section.first_meetings_summary}")
    for meeting in section.first_meetings:
        say(f"  {meeting.event}" + (f", and {meeting.events - 1} more" if meeting.events > 1 else ""))
    say()
    say(f"Track record. {section.track_summary}")
    if section.track_record:
        show_records(section.track_record, "table")
    say()


def _show_changes(heading: str, changes: Sequence["Change"]) -> None:
    say()
    say(f"{heading}:" if changes else f"{heading}: nothing by more than noise.")
    for change in changes:
        say(f"  {change}: {percent(change.before)} to {percent(change.now)}. {change.note}")
        for mention in change.behind:
            say(f"    {mention}")
