"""`onsep brief`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import percent
from ..data.fields import MEASURES
from .forecasting import load_outlook_forecaster, no_cache_option
from .options import COUNT, FILE, Options
from .outlook import load_pattern, pattern_options, window_options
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
@click.option("--title", help="The briefing's title.  [default: its pattern in words]")
@click.option(
    "--unit", help="The amount's unit, such as £ or kg. For a count, what events are called, such as tickets."
)
@click.option("--measure", type=click.Choice(MEASURES), help="What it speaks of.  [default: any amount]")
@click.option("--report", type=FILE, help="Write the briefing as a self-contained HTML page, in place of a table.")
@record_option
@click.option("--format", "form", type=click.Choice(["table", "json"]), help="How to write it to standard output.")
@reading_options
@no_cache_option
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
    forecaster = load_outlook_forecaster(options)
    with new_file(report, Output.BRIEFING) if report else nullcontext() as page:
        choices: Options = {
            "at": at,
            **{name: options[name] for name in ("holidays", "calendar", "title", "unit", "measure")},
            "top": top,
            "watchlist": watchlist or [{}],
            "record": record,
        }
        briefing = make_briefing(events, within, forecaster=forecaster, **choices, **load_pattern(options))
        if page:
            page.write(briefing.to_html())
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


def _show_briefing(briefing: Briefing) -> None:
    first = briefing.sections[0].outlook
    if briefing.own_title:
        say(briefing.own_title)
    say(f"Briefing for {first.period}, from {briefing.source}.")
    for section in briefing.sections if briefing.is_watchlist else ():
        say(f"  {section.title}: {section.summary}")
    for section in briefing.sections:
        say()
        _show_section(section)


def _show_section(section: Section) -> None:
    wording = section.wording
    measure, figure = wording.measure, wording.figure
    say(f"== {section.title}")
    say(section.summary)
    if past := section.outlook.total.figures(measure).past:
        say(f"Comparable past windows, the oldest first: {'; '.join(figure(round(value)) for value in past)}")
    say(section.unusual_summary)
    for surprise in section.unusual.rows if section.unusual else ():
        say(f"  {wording.name(surprise)}. {surprise.kind_in_words}: {section.comparison(surprise)}.")
        for mention in surprise.behind if surprise.names else ():
            say(f"    {mention}")
    say(section.escalation_summary)
    for row in section.escalations.events:
        level, usual = figure(row.threshold or 0), figure(row.figures(measure).usual)
        say(f"  {wording.name(row)}: {percent(row.probability)} to reach {level}. The usual is {usual}.")
    say(f"{section.track_summary} {section.track_details}".strip())
    if section.outlook.has_rows:
        say()
        say(f"{section.leads_heading}. {section.leads_summary}".strip())
    if section.leads:
        rows = [
            (
                wording.name(lead.row),
                percent(lead.row.probability),
                figure(said.usual),
                figure(said.expected),
                lead.also,
            )
            for lead in section.leads
            for said in [lead.row.figures(measure)]
        ]
        say_rows("table", ("", "chance", "usual", "expected", ""), rows)
    for heading, summary, changes in section.changes if section.outlook.has_rows else ():
        say()
        say(f"{heading}. {summary}".strip())
        for change in changes:
            said = change.row.figures(measure)
            say(f"  {wording.name(change)}: {figure(said.expected)}, from a usual {figure(said.usual)}. {change.note}")
            for mention in change.behind:
                say(f"    {mention}")
    if section.has_pairs:
        say()
        say(f"First-time pairs. {section.first_meetings_summary}")
    for meeting in section.first_meetings:
        say(f"  {meeting.event}" + (f", and {meeting.events - 1} more" if meeting.events > 1 else ""))
