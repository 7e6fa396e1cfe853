"""`onsep predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .forecasting import forecaster_options, load_forecaster
from .options import FILE, format_option
from .output import note, report_usage, say, say_json, say_rows
from .reading import load_events, reading_options
from .watchlist import Question, question, read_watchlist

if TYPE_CHECKING:
    from ..data.events import Events
    from ..forecast.records import Forecast, RelationForecast

_EXAMPLE = (
    "Using the bundled example: invented events with planted rules. For your own file, run: "
    "onsep predict events.csv --subject NAME --relation NAME"
)
_FEW = 20  # up to this many queries, plus always consults the model


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--subject", help="Ask for the object of this entity's event.")
@click.option("--object", "object_", help="Ask for the subject of an event aimed at this entity.")
@click.option("--relation", help="The kind of event.")
@click.option("--queries", type=FILE, help="A CSV watchlist with columns subject, relation and object.")
@click.option("--at", help="The time to forecast, from earlier events only.  [default: the next snapshot]")
@click.option("--top", type=click.IntRange(min=1), default=10, help="How many candidates to show.")
@click.option("--explain", type=click.IntRange(min=0), default=3, help="How many leaders to give evidence for.")
@click.option("--allow-new", is_flag=True, help="Accept names that are not in the events.")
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
    form: str,
    **options: Any,
) -> None:
    """Forecast the missing part of an event: give two of --subject, --relation and --object."""
    from ..forecast.records import Query
    from ..io.read import example_events

    if not sources and not (subject or object_ or relation or queries):
        subject, relation = "Avaria", "Consult"
    if queries and (subject or object_ or relation):
        raise click.UsageError("Give either --queries or one question, not both.")
    asked = (
        read_watchlist(queries, options["encoding"]) if queries else [question((subject, relation, object_), "Give")]
    )
    if not sources:
        note(_EXAMPLE)
    events = load_events(sources, options, protect=[queries] if queries else []) if sources else example_events()
    asked = _spelled(asked, events, allow_new)  # before the fit, which takes time
    past = events.before(at) if at else events
    forecaster = load_forecaster(options)
    forecaster.observe(past, mine=False if options["no_mining"] else None)
    who = [Query(s or o or "", r, "object" if s else "subject", at) for s, r, o in asked if r]
    explain = 0 if form == "csv" else min(explain, top)  # CSV has no place for evidence
    forecasts = forecaster.predict(who, explain=explain, allow_new=True, thrifty=len(who) > _FEW)
    whats = [forecaster.predict_relation(s, o, at, allow_new=True) for s, _, o in asked if s and o]
    if forecaster.ranker and forecaster.model and len(who) > _FEW:
        note(f"The model saw the {sum(f.consulted_model for f in forecasts)} of {len(who)} queries that were close.")
    report_usage(forecaster, form)
    _show(forecasts, whats, top, form)


def _spelled(asked: list[Question], events: "Events", allow_new: bool) -> list[Question]:
    from ..data.names import Speller

    entity, relation = Speller(events.entities, "entity"), Speller(events.relations, "relation")
    return [
        Question(s and entity(s, allow_new), r and relation(r, allow_new), o and entity(o, allow_new))
        for s, r, o in asked
    ]


def _show(forecasts: list["Forecast"], whats: list["RelationForecast"], top: int, form: str) -> None:
    from ..forecast.records import MEANING

    if form == "json":
        documents = [forecast.to_dict(top) for forecast in forecasts] + [what.to_dict(top) for what in whats]
        say_json({"forecasts": documents, "meaning": MEANING})
    elif form == "csv":
        rows: list[tuple[object, ...]] = []
        for forecast in forecasts:
            q = forecast.query
            for rank, (name, p) in enumerate(forecast.ranking[:top], start=1):
                subject, object_ = (q.entity, name) if q.direction == "object" else (name, q.entity)
                rows.append((q.time, q.direction, rank, subject, q.relation, object_, p))
        for what in whats:
            for rank, (name, p) in enumerate(what.ranking[:top], start=1):
                rows.append((what.time, "relation", rank, what.subject, name, what.object, p))
        say_rows(form, ("time", "direction", "rank", "subject", "relation", "object", "probability"), rows)
    else:
        for forecast in forecasts:
            _show_table(forecast, top)
        for what in whats:
            say(f"{what.time}: {what.subject} | ? | {what.object}")
            say_rows(
                form, ("#", "relation", "probability"), [(i + 1, *row) for i, row in enumerate(what.ranking[:top])]
            )
            say()
        say(MEANING)


def _show_table(forecast: "Forecast", top: int) -> None:
    say(str(forecast.query))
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
        say(f"Why {entity} ({shares}):")
        for line in list(map(str, explanation.evidence)) or ["No one group of events decides it."]:
            say(f"  {line}")
    say()
