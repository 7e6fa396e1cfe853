"""`onsep rules`."""

from typing import TYPE_CHECKING, Any

import click

from .forecasting import forecaster_options, load_forecaster
from .options import format_option
from .output import note, report_usage, say, say_json, say_rows
from .reading import load_events, reading_options

if TYPE_CHECKING:
    from ..rules import Rule

_SENTENCES = 20


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option("--relation", help="Only the rules that forecast this relation.")
@click.option(
    "--within",
    metavar="SPAN",
    help="Count how often each effect followed within this time.  [default in a table: one that suits the log]",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    help=f"The most rules in a table [default: {_SENTENCES}], or else for each effect and direction.",
)
@format_option
@reading_options
@forecaster_options
def rules(
    sources: tuple[str, ...], relation: str | None, within: str | None, top: int | None, form: str, **options: Any
) -> None:
    """List the rules learned from the events. The JSON form has them all, and can be preloaded with --rules."""
    from itertools import groupby, islice

    from ..data.names import Speller
    from ..outlook.window import Span
    from ..rules import export_rules

    span = Span.parse(within) if within else None
    events = load_events(sources, options)
    effect = relation and Speller(events.relations, "relation")(relation)
    forecaster = load_forecaster(options, events)
    if not forecaster.extras.has_rules:
        raise click.UsageError(f"The method {options['method']} has no rules. Use --method plus or onsep.")
    forecaster.observe(events, mine=False if options["no_mining"] else None)
    span = span or (Span.suiting(forecaster.history) if form == "table" else None)
    found = [rule for rule in forecaster.rules(span) if effect in (None, rule.effect)]
    report_usage(forecaster, form)
    note(
        "Rules are associations, not proof of cause."
        if found
        else "No rules were found. They need pairs that meet again."
    )
    if form == "table":
        _show_sentences(found, top or _SENTENCES)
        return
    groups = groupby(found, key=lambda rule: (rule.effect, rule.direction))
    found = [rule for _, group in groups for rule in islice(group, top)]
    if form == "json":
        say_json(export_rules(found))
    else:
        rows = [rule.to_dict() for rule in found]
        header = list(max(rows, key=len, default=()))
        say_rows(form, header, ([row.get(name) for name in header] for row in rows))


def _show_sentences(found: list["Rule"], top: int) -> None:
    from ..rules import most_telling

    telling = most_telling(found)
    for number, rule in enumerate(telling[:top], start=1):
        say(f"{number}. {rule}")
        if rule.confidence is not None:
            say(f"   The model's confidence in it is {rule.confidence:.2f}.")
        say(f"   Latest: {rule.example}.")
    if found:
        say(
            f"{len(telling):,} rules clearly raise a chance, and those that raise it most come first. "
            f"--format csv lists all {len(found):,}."
        )
