"""`onsep rules`, which lists what a method has learned."""

from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

import click

from .backend import report_usage
from .forecasting import forecaster_options, load_forecaster, note_cost
from .options import format_option
from .output import note, say, say_heading, say_json, say_rows
from .reading import load_events, load_example, reading_options

if TYPE_CHECKING:
    from ..forecaster import Forecaster
    from ..results.rules import Rule

_SENTENCES = 20


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--relation", help="Only the rules that forecast this relation.")
@click.option(
    "--within",
    metavar="SPAN",
    help="Count how often each effect followed within this time.  [default in a table of plus: one that suits the log]",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    help=f"The most rules in a table of plus [default: {_SENTENCES}], or else for each effect and direction.",
)
@format_option
@reading_options
@forecaster_options
def rules(
    sources: tuple[str, ...], relation: str | None, within: str | None, top: int | None, form: str, **options: Any
) -> None:
    """List the rules learned from the events. The JSON form has them all, and can be preloaded with --rules."""
    from ..data.names import Speller
    from ..data.spans import Span
    from ..evaluation.cost import cost_of
    from ..results.naming import require_pairs
    from ..results.rules import export_rules

    span = Span.parse(within) if within else None
    events = load_events(sources, options) if sources else load_example("rules events.csv")
    require_pairs(events)
    effect = relation and Speller(events.relations, "relation")(relation)
    forecaster = load_forecaster(options, events)
    if not forecaster.extras.has_rules:
        raise click.UsageError(f"The method {forecaster.method_name} has no rules. Use --method plus or onsep.")

    def learn(learner: Forecaster) -> float:
        learner.observe(events, mine=False if options["no_mining"] else None)
        learner.rules()
        return 1

    note_cost(None if options["dry_run"] else cost_of(forecaster, learn))
    learn(forecaster)
    in_sentences = form == "table" and forecaster.method_name != "onsep"
    span = span or (Span.suiting(forecaster.history) if in_sentences else None)
    found = [rule for rule in forecaster.rules(span) if effect in (None, rule.effect)]
    report_usage(forecaster, form)
    note(
        "Rules are associations, not proof of cause."
        if found
        else "No rules were found. They need pairs that meet again."
    )
    say_heading(form, str(forecaster.run))
    if in_sentences:
        _show_sentences(found, top or _SENTENCES)
        return
    groups = groupby(found, key=lambda rule: (rule.effect, rule.direction))
    found = [rule for _, group in groups for rule in islice(group, top)]
    if form == "json":
        say_json(export_rules(found))
    elif form == "table":
        _show_rule_base(found)
    else:
        rows = [rule.to_dict() for rule in found]
        header = list(dict.fromkeys(name for row in rows for name in row))
        say_rows(form, header, ([row.get(name) for name in header] for row in rows))


def _show_rule_base(found: list[Rule]) -> None:
    """By effect, the most confident first. A rule that is the same in both directions stands once."""
    directions: dict[tuple[object, ...], list[str]] = {}
    columns = ("effect", "cause", "confidence", "from_coverage", "from_model", "mined_cases", "model_cases")
    recorded = ("cases", "followed", "usual") if any(rule.within for rule in found) else ()
    for rule in found:
        directions.setdefault(tuple(getattr(rule, name) for name in columns + recorded), []).append(rule.direction)
    if found:
        rows = [(*row, asked[0] if len(asked) == 1 else "both") for row, asked in directions.items()]
        say_rows("table", (*columns, *recorded, "direction"), rows)
        say(f"{len(found):,} rules in {len(rows):,} rows. A rule's confidence only admits its cause to the long chain.")


def _show_sentences(found: list[Rule], top: int) -> None:
    from ..results.rules import most_telling

    telling = most_telling(found)
    for number, rule in enumerate(telling[:top], start=1):
        say(f"{number}. {rule}")
        if rule.confidence is not None:
            say(f"   {rule.confidence_in_words()}")
        say(f"   Latest: {rule.example}.")
    if found:
        say(
            f"{len(telling):,} rules clearly raise a chance, and those that raise it most come first. "
            f"--format csv lists all {len(found):,}."
        )
