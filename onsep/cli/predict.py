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
    asked = [evolve(query, time=at) for query in asked]
    forecasts = forecaster.predict(asked, explain=min(explain, top), allow_new=True, thrifty=len(asked) > _FEW)
    if forecaster.ranker and forecaster.scorer and len(asked) > _FEW:
        note(f"The model saw the {sum(f.consulted_model for f in forecasts)} of {len(asked)} queries that were close.")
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
    from ..forecast.records import MEANING

    if form == "json":
        say_json({"forecasts": [forecast.to_dict(top) for forecast in forecasts], "meaning": MEANING})
    elif form == "csv":
        rows = [
            (f.query.time, f.query.entity, f.query.relation, f.query.direction, rank, *candidate)
            for f in forecasts
            for rank, candidate in enumerate(f.ranking[:top], start=1)
        ]
        say_rows(form, ("time", "entity", "relation", "direction", "rank", "candidate", "probability"), rows)
    else:
        for forecast in forecasts:
            _show_table(forecast, top)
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
