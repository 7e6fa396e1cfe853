"""`onsep rules`."""

from typing import Any

import click

from .forecasting import forecaster_options, load_forecaster
from .options import format_option
from .output import note, report_usage, say_json, say_rows
from .reading import load_events, reading_options


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option("--relation", help="Only the rules that forecast this relation.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    help="The most rules for each effect and direction.  [default: 3 in a table, else all]",
)
@format_option
@reading_options
@forecaster_options
def rules(sources: tuple[str, ...], relation: str | None, top: int | None, form: str, **options: Any) -> None:
    """List the rules learned from the events. The JSON form can be preloaded with --rules."""
    from itertools import groupby

    from attrs import astuple, fields_dict

    from ..data.names import Speller
    from ..rules import Rule, export_rules

    events = load_events(sources, options)
    effect = relation and Speller(events.relations, "relation")(relation)
    forecaster = load_forecaster(options, events)
    if not forecaster.extras.has_rules:
        raise click.UsageError(f"The method {options['method']} has no rules. Use --method plus or onsep.")
    forecaster.observe(events, mine=False if options["no_mining"] else None)
    groups = groupby(forecaster.rules(), key=lambda rule: (rule.effect, rule.direction))
    top = top or (3 if form == "table" else None)
    found = [rule for key, group in groups if effect in (None, key[0]) for rule in list(group)[:top]]
    report_usage(forecaster, form)
    note(
        "Rules are associations, not proof of cause."
        if found
        else "No rules were found. They need pairs that meet again."
    )
    if form == "json":
        say_json(export_rules(found))
    else:
        say_rows(form, list(fields_dict(Rule)), map(astuple, found))
