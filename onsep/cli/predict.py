"""`onsep predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

from ..data.fields import FIELDS
from .backend import report_usage
from .forecasting import forecaster_options, load_forecaster, note_cost
from .options import FILE, format_option
from .output import note, say, say_heading, say_json, say_rows
from .reading import load_events, load_example, reading_options
from .score import keep, record_option, store_of
from .watchlist import Question, Skipped, load_narrowing, narrowing_options, read_watchlist, spelled

if TYPE_CHECKING:
    from ..data.clock import Clock
    from ..forecaster import Forecaster
    from ..results.forecasts import Forecast, RelationForecast, Run


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--subject", help="Ask for the object of this entity's event.")
@click.option("--object", "object_", help="Ask for the subject of an event aimed at this entity.")
@click.option("--relation", help="The kind of event. A log with only one does not need it.")
@click.option("--queries", type=FILE, help="A CSV watchlist with columns subject, relation and object.")
@click.option("--at", help="The time to forecast, from earlier events only.  [default: the next snapshot]")
@click.option("--top", type=click.IntRange(min=1), default=10, help="How many candidates to show.")
@click.option("--explain", type=click.IntRange(min=0), default=3, help="How many leaders to give evidence for.")
@click.option("--allow-new", is_flag=True, help="Accept names that are not in the events.")
@narrowing_options
@record_option
@format_option
@reading_options
@forecaster_options
def predict(
    sources: tuple[str, ...],
    subject: str | None,
    object_: str | None,
    relation: str | None,
    queries: Path | None,
    at: str | None,
    top: int,
    explain: int,
    allow_new: bool,
    record: bool,
    form: str,
    **options: Any,
) -> None:
    """Forecast the missing part of an event: give two of --subject, --relation and --object."""
    from ..evaluation.cost import REHEARSED, cost_of
    from ..results.forecasts import PairQuery, Query

    if not sources and not (subject or object_ or relation or queries):
        subject, relation = "Avaria", "Consult"
    if queries and (subject or object_ or relation):
        raise click.UsageError("Give either --queries or one question, not both.")
    given = read_watchlist(queries, options["encoding"]) if queries else [Question(subject, relation, object_)]
    events = (
        load_events(sources, options) if sources else load_example("predict events.csv --subject NAME --relation NAME")
    )
    asked, skipped = spelled(given, events, allow_new)  # before the fit, which takes time
    narrowing = load_narrowing(events, options)
    store = store_of(events, record)
    forecaster = load_forecaster(options, events)
    past, mine = events.before(at) if at else events, False if options["no_mining"] else None
    who = [query for question in asked if isinstance(query := question.query(at), Query)]
    what = [query for question in asked if isinstance(query := question.query(at), PairQuery)]

    def rehearse(understudy: Forecaster) -> float:
        understudy.observe(past, mine=mine)
        return len(who) / len(understudy.predict(who[:REHEARSED], exact=True))

    if len(who) + options["mining_budget"] > REHEARSED and who and not options["dry_run"]:
        note_cost(cost_of(forecaster, rehearse))
    forecaster.observe(past, mine=mine)
    explain = min(explain, top)
    forecasts = forecaster.predict(who, explain=explain, exact=True, **narrowing)
    consulted = sum(forecast.consulted_model for forecast in forecasts)
    if "closeness" in forecaster.method.uses and forecaster.settings.closeness and consulted < len(who):
        note(f"The model had a say in {consulted} of the {len(who)} queries. --closeness 0 asks it about every one.")
    report_usage(forecaster, form)
    whats = forecaster.predict_relations(what, explain=explain, exact=True)
    keep(store, forecaster, [*forecasts, *whats], top)
    say_heading(form, str(forecaster.run))
    _show(forecaster.run, forecasts, whats, skipped, top, form, events.clock)


def _show(
    run: Run,
    forecasts: list[Forecast],
    whats: list[RelationForecast],
    skipped: list[Skipped],
    top: int,
    form: str,
    clock: Clock,
) -> None:
    from ..results.forecasts import RANKING_MEANING

    if form == "json":
        documents = [forecast.to_dict(top) for forecast in forecasts] + [what.to_dict(top) for what in whats]
        answers = {"forecasts": documents, "skipped": [row._asdict() for row in skipped], "meaning": RANKING_MEANING}
        say_json(attrs.asdict(run) | answers)
    elif form == "csv":
        rows: list[tuple[object, ...]] = []
        for forecast in forecasts:
            q = forecast.query
            for rank, (name, p) in enumerate(forecast.ranking[:top], start=1):
                subject, object_ = (q.entity, name) if q.direction == "object" else (name, q.entity)
                rows.append((q.time, q.direction, rank, subject, q.relation, object_, p, forecast.why(name)))
        for what in whats:
            for rank, (name, p) in enumerate(what.ranking[:top], start=1):
                why = ". ".join(map(str, what.evidence)) if rank == 1 else ""
                rows.append((what.time, "relation", rank, what.subject, name, what.object, p, why))
        say_rows(form, ("time", "direction", "rank", *FIELDS, "probability", "evidence"), rows)
    else:
        for forecast in forecasts:
            say(clock.label(forecast.query))
            _show_table(forecast, top)
        for what in whats:
            say(clock.label(what.query))
            say_rows(
                form, ("#", "relation", "probability"), [(i + 1, *row) for i, row in enumerate(what.ranking[:top])]
            )
            if what.note:
                say(what.note)
            for line in ("", "Their latest events:", *(f"  {item}" for item in what.evidence)) if what.evidence else ():
                say(line)
            say()
        say(RANKING_MEANING)


def _show_table(forecast: Forecast, top: int) -> None:
    rows: list[tuple[object, ...]] = [(i + 1, *candidate) for i, candidate in enumerate(forecast.ranking[:top])]
    if rows:
        rest = forecast.to_dict(top)["someone_else"]
        say_rows(
            "table", ("#", forecast.query.direction, "probability"), rows + [("", "someone else", rest)] * (rest > 1e-6)
        )
    if forecast.note:
        say(forecast.note)
    for entity, explanation in forecast.explanations.items():
        shares = ", ".join(f"{branch} {share:.0%}" for branch, share in explanation.shares.items() if share)
        say()
        say(f"Why {entity} ({shares}):" if len(explanation.shares) > 1 else f"Why {entity}:")
        for line in list(map(str, explanation.evidence)) or ["No one group of events decides it."]:
            say(f"  {line}")
    say()
