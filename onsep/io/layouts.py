"""Finding the subject, relation, object and time among a table's columns, and the row on which the data start."""

from collections.abc import Sequence

from attrs import evolve

from ..errors import InputError
from .headed import by_common_names, by_given_names
from .headless import by_numbers, by_order, gdelt
from .layout import Layout, first_full, listed
from .sheets import Row
from .time_columns import named_time

_REMEDY = "Give their names or numbers with --columns SUBJECT,RELATION,OBJECT,TIME, or SUBJECT,,OBJECT,TIME."


def find_layout(head: Sequence[Row], columns: Sequence[str] | None, source: str, within_a_day: bool) -> Layout:
    """`head` is the table's first rows. `columns` are the user's names or 1-based numbers for the roles."""
    if columns is None:
        found = by_common_names(head, source) or gdelt(head) or by_order(head)
    elif all(column.isdecimal() for column in columns if column):
        found = by_numbers(head, columns)
    else:
        found = by_given_names(head, columns, source)
    if found is None:
        raise _not_found(head, columns, source)
    if found.header and len(found.time.columns) == 1:
        body = head[found.first_row :]
        found = evolve(found, time=named_time(found.header, body, found.roles.time, bool(columns), within_a_day))
    return found


def _not_found(head: Sequence[Row], columns: Sequence[str] | None, source: str) -> InputError:
    wanted = ", ".join(filter(None, columns)) if columns else "subject, relation, object and time"
    return InputError(
        f"Cannot find {wanted} among the columns of {source}: {listed(head[first_full(head)])}. {_REMEDY}"
    )
