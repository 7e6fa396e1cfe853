"""`onsep brief`."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..words import percent
from .files import Output, new_file
from .forecasting import load_forecaster, model_options
from .options import COUNT, FILE, Options
from .outlook import load_pattern, pattern_options, show_table, window_options
from .output import note, report_usage, say, say_json
from .reading import load_events, load_example, reading_options
from .score import record_option, show_records
from .watchlist import read_watchlist

if TYPE_CHECKING:
    from ..briefing.records import Change, Section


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
@model_options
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
    from ..briefing.brief import brief as make_briefing

    rows = read_watchlist(queries, options["encoding"]) if queries else []
    watchlist = [{part: name for part, name in row._asdict().items() if name and part != "line"} for row in rows]
    events = load_events(sources, options) if sources else load_example("brief log.onsep --within 7d")
    forecaster, real = load_forecaster(options | {"method": "frequency"}), not options["dry_run"]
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
            _show(section)
    else:
        say(f"Wrote {report}.")


def _show(section: "Section") -> None:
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
