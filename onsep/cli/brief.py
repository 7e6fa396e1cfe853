"""`onsep brief`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import about, percent
from .backend import report_usage
from .forecasting import load_outlook_forecaster, outlook_options
from .options import COUNT, FILE, Options
from .outlook import load_pattern, pattern_options, show_surprises, window_options
from .output import note, say, say_json, say_rows
from .output_files import Output, new_file
from .reading import load_events, load_example, reading_options
from .score import record_option
from .watchlist import read_watchlist

if TYPE_CHECKING:
    from ..briefing.sections import Briefing, Section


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
    """What to expect, what was unusual, what may escalate, and the track record. Any EVENTS do, but for the last."""
    from ..briefing.compose import brief as make_briefing

    rows = read_watchlist(queries, options["encoding"]) if queries else []
    watchlist = [{part: name for part, name in row._asdict().items() if name and part != "line"} for row in rows]
    events = load_events(sources, options) if sources else load_example("brief log.onsep --within 7d")
    forecaster, real = load_outlook_forecaster(options), not options["dry_run"]
    with new_file(report, Output.BRIEFING) if report and real else nullcontext() as page:
        choices: Options = {
            "at": at,
            "holidays": options["holidays"],
            "calendar": options["calendar"],
            "top": top,
            "watchlist": watchlist or [{}],
            "record": record and real,
        }
        briefing = make_briefing(events, within, forecaster=forecaster, **choices, **load_pattern(options))
        if page:
            page.write(briefing.to_html())
    report_usage(forecaster, form or "table")
    for text in briefing.notes:
        note(text)
    for row in briefing.skipped:
        note(f"The watchlist's row with {row.title} was left out. {row.note}")
    if form == "json":
        say_json(briefing.to_dict())
    elif form or not report:
        _show_briefing(briefing)
    else:
        say(f"Wrote {report}.")


def _show_briefing(briefing: "Briefing") -> None:
    first = briefing.sections[0].outlook
    say(f"Briefing for {first.start} to {first.end}, from {briefing.source}.")
    for section in briefing.sections if briefing.is_watchlist else ():
        say(f"  {section.title}: {section.summary}")
    for section in briefing.sections:
        say()
        _show_section(section)


def _show_section(section: "Section") -> None:
    say(f"== {section.title}")
    say(section.summary)
    if section.timeline:
        say(f"Comparable past windows, the oldest first: {', '.join(str(own.events) for own in section.timeline)}")
    say(section.unusual_summary)
    show_surprises(section.unusual.rows if section.unusual else ())
    say(section.escalation_summary)
    for row in section.escalations.events:
        usual = about(row.usual_count)
        say(f"  {row.plain_name}: {percent(row.probability)} to reach {row.threshold:,}. The usual is {usual}.")
    say(section.track_summary)
    if section.outlook.total.fields:
        say()
        say(f"Likeliest. {section.leads_summary}")
    if section.leads:
        rows = [
            (
                lead.row.plain_name,
                percent(lead.row.probability),
                about(lead.row.usual_count),
                about(lead.row.expected),
                lead.also,
            )
            for lead in section.leads
        ]
        say_rows("table", ("event", "chance", "usual", "expected", ""), rows)
    for heading, summary, changes in section.changes if section.outlook.total.fields else ():
        say()
        say(f"{heading}. {summary}".strip())
        for change in changes:
            say(f"  {change.plain_name}. {change.note}")
            for mention in change.behind:
                say(f"    {mention}")
    if section.has_pairs:
        say()
        say(f"First-time pairs. {section.first_meetings_summary}")
    for meeting in section.first_meetings:
        say(f"  {meeting.event}" + (f", and {meeting.events - 1} more" if meeting.events > 1 else ""))
