"""`onsep predict`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from .options import FILE, forecaster_options, format_option, load_events, load_forecaster, reading_options
from .output import note, report_usage, say, say_json, say_rows

if TYPE_CHECKING:
    from ..forecast.records import Forecast, Query

_EXAMPLE = (
    "Using the bundled example: invented events with planted rules. For your own file, run: "
    "onsep predict events.csv --subject NAME --relation NAME"
)
_MEANING = "This ranks who, given that the event happens. Rules are associations, not proof of cause."


@click.command()
@click.argument("sources", metavar="[EVENTS]...", nargs=-1)
@click.option("--subject", help="Ask for the object of this entity's event.")
@click.option("--object", "object_", help="Ask for the subject of an event aimed at this entity.")
@click.option("--relation", help="The kind of event.")
@click.option("--queries", type=FILE, help="A CSV watchlist with columns subject, relation and object.")
@click.option("--at", help="The time to forecast, from earlier events only.  [default: the next snapshot]")
@click.option("--top", type=click.IntRange(min=1), default=10, help="How many candidates to show.")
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
    allow_new: bool,
    form: str,
    **options: Any,
) -> None:
    """Forecast who will be on the other side of an event."""
    from attrs import evolve

    from ..data.names import match
    from ..data.read import example_events

    if not sources and not (subject or object_ or relation or queries):
        subject, relation = "Avaria", "Consult"
    if queries and (subject or object_ or relation):
        raise click.UsageError("Give either --queries or one question, not both.")
    asked = _read_queries(queries) if queries else [_query(subject, relation, object_, "Give")]
    if not sources:
        note(_EXAMPLE)
    events = load_events(sources, options) if sources else example_events()
    if not allow_new:
        entities = {name: match(name, events.entities, "entity") for name in {q.entity for q in asked}}
        relations = {name: match(name, events.relations, "relation") for name in {q.relation for q in asked}}
        asked = [evolve(q, entity=entities[q.entity], relation=relations[q.relation]) for q in asked]
    past = events.before(at) if at else events
    forecaster = load_forecaster(options)
    forecaster.observe(past, mine=False if options["no_mining"] else None)
    forecasts = forecaster.predict([evolve(query, time=at) for query in asked], allow_new=True)
    report_usage(forecaster, form)
    _show(forecasts, top, form)


def _query(subject: str | None, relation: str | None, object_: str | None, where: str) -> "Query":
    from ..forecast.records import Query

    if not relation or bool(subject) == bool(object_):
        raise InputError(f"{where} a relation, and either a subject or an object.")
    return Query(subject or object_ or "", relation, "object" if subject else "subject")


def _read_queries(path: Path) -> list["Query"]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            rows = [
                (reader.line_num, {k.strip().lower(): v.strip(" ?") for k, v in row.items() if k and v})
                for row in reader
            ]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as a UTF-8 CSV file.") from None
    queries = [
        _query(row.get("subject"), row.get("relation"), row.get("object"), f"Line {line} of {path} needs")
        for line, row in rows
        if row
    ]
    if not queries:
        raise InputError(f"{path} has no queries. Give it the header subject,relation,object and a row a query.")
    return queries


def _show(forecasts: list["Forecast"], top: int, form: str) -> None:
    if form == "json":
        say_json({"forecasts": [forecast.to_dict(top) for forecast in forecasts], "meaning": _MEANING})
    elif form == "csv":
        rows = [
            (f.query.time, f.query.entity, f.query.relation, f.query.direction, rank, *candidate)
            for f in forecasts
            for rank, candidate in enumerate(f.ranking[:top], start=1)
        ]
        say_rows(form, ("time", "entity", "relation", "direction", "rank", "candidate", "probability"), rows)
    else:
        for forecast in forecasts:
            query = forecast.query
            ends = (query.entity, "?") if query.direction == "object" else ("?", query.entity)
            say(f"{query.time}: {ends[0]} | {query.relation} | {ends[1]}")
            if forecast.entities:
                say_rows(
                    form,
                    ("#", query.direction, "probability"),
                    [(i + 1, *c) for i, c in enumerate(forecast.ranking[:top])],
                )
            if forecast.note:
                say(forecast.note)
            say()
        say(_MEANING)
