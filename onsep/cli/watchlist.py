"""Questions from the command line or from a watchlist file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from ..data.fields import FIELDS
from ..errors import InputError
from .options import FILE, Options, group
from .output import note

if TYPE_CHECKING:
    from ..reading.rows import Events
    from ..results.forecasts import PairQuery, Query

narrowing_options = group(
    click.option("--candidates", type=FILE, help="Only these may be the answer: a file with a name on each line."),
    click.option(
        "--only-new", is_flag=True, help="Only those that the entity has had no event with may be the answer."
    ),
)


class Question(NamedTuple):
    """An event with one part left out."""

    subject: str | None
    relation: str | None
    object: str | None
    line: int | None = None  # of the watchlist

    def query(self, time: str | None = None) -> Query | PairQuery:
        from ..results.forecasts import PairQuery, Query

        if self.subject and self.object:
            return PairQuery(self.subject, self.object, time)
        return Query(self.subject or self.object, self.relation, "object" if self.subject else "subject", time)


class Skipped(NamedTuple):
    line: int
    note: str


def spelled(given: Sequence[Question], events: Events, allow_new: bool) -> tuple[list[Question], list[Skipped]]:
    """The questions as the events spell them. A watchlist's row with an unknown name is skipped, if others remain."""
    from ..data.names import Speller, as_object
    from ..results.naming import require_pairs

    require_pairs(events)
    entities, relations = Speller(events.entities, "entity"), Speller(events.relations, "relation")
    asked, skipped, known = [], [], set(events.entities)
    for question in given:
        subject, relation, object_, line = _completed(question, events.relations)
        object_ = object_ and as_object(object_, events.reading.object_kind, known)
        try:
            subject, object_ = (name and entities(name, allow_new) for name in (subject, object_))
            asked.append(Question(subject, relation and relations(relation, allow_new), object_, line))
        except InputError as error:
            if line is None:
                raise
            skipped.append(Skipped(line, error.for_commands))
    for row in skipped if asked else ():
        note(f"Line {row.line} of the watchlist was skipped. {row.note}")
    if not asked:
        raise InputError(f"No row of the watchlist can be forecast. Line {skipped[0].line}: {skipped[0].note}")
    return asked, skipped


def _completed(question: Question, relations: Sequence[str]) -> Question:
    subject, relation, object_, line = question
    if len(relations) <= 1 and not relation and bool(subject) != bool(object_):
        return question._replace(relation=relations[0] if relations else None)
    if relation and not relations:
        raise InputError(f"These events have no relations, so leave out {relation!r}.")
    if sum(map(bool, (subject, relation, object_))) != 2:
        start = "Give" if line is None else f"Line {line} of the watchlist needs"
        raise InputError(f"{start} two of a subject, a relation and an object. The third is forecast.")
    return question


def read_watchlist(path: Path, encoding: str | None) -> list[Question]:
    """A CSV file with columns subject, relation and object. The part to forecast is empty or "?"."""
    from ..reading.lists import read_list

    header, rows = read_list(path, FIELDS, encoding)
    if not rows or {"time", "date"} & set(header):
        raise InputError(f"{path} needs the header subject,relation,object and a row a query. --at sets their time.")
    questions = []
    for line, cells in rows:
        subject, relation, object_ = (None if cells.get(part, "") in ("", "?") else cells[part] for part in FIELDS)
        questions.append(Question(subject, relation, object_, line))
    return questions


def load_narrowing(events: Events, options: Options) -> Options:
    """The keywords of `Forecaster.predict` that narrow a question."""
    from ..data.names import Speller
    from ..reading.lists import read_names

    known = None
    if path := options["candidates"]:
        speller, entities = Speller(events.entities, "entity"), set(events.entities)
        names = [speller(name, allow_new=True) for name in read_names(path, entities, options["encoding"])]
        known, unknown = [name for name in names if name in entities], [name for name in names if name not in entities]
        if not known:
            raise InputError(f"None of the names in {path} is in the events. Write one name on each line.")
        if unknown:
            note(
                f"{len(unknown):,} names in {path} are not in the events and cannot be ranked, such as {unknown[0]!r}."
            )
    return {"candidates": known, "only_new": options["only_new"]}
