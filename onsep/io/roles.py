"""Checks on what the subject, relation and object columns hold, where their names or order could mislead."""

from ..data.columns import Cells, Column
from ..data.names import whole_ids
from ..data.numerals import NUMBER
from ..errors import InputError
from . import headers
from .layout import Layout

IDS = ("shared", "separate")
_ENOUGH_ROWS = 10
_RATING_STEPS = 21  # -10 to 10


def refuse_other_order(cells: Cells, source: str) -> None:
    """Without a header, `source, target, rating, time` has the shape of `subject, relation, object, time`."""
    if len(cells.lines) < _ENOUGH_ROWS:
        return
    first, second, third = map(_names, (cells.subject, cells.relation, cells.object))
    second_is_alike = _likeness(first, second) > max(0.3, 2 * _likeness(first, third))
    third_is_rating = len(third) <= _RATING_STEPS and all(map(NUMBER.fullmatch, third))
    second_has_more = len(second) > 2 * len(third) and all(map(NUMBER.fullmatch, second))
    if (second_is_alike and (third_is_rating or len(second) > len(third))) or (third_is_rating and second_has_more):
        raise InputError(
            f"{source} has no header, and its second column looks more like the objects than its third does. "
            "If the columns are source, target, rating and time, add --columns 1,3,2,4, or --columns 1,,2,4 to "
            "leave out the third. If they are subject, relation, object and time, add --columns 1,2,3,4."
        )


def object_kind(cells: Cells, layout: Layout, ids: str | None, source: str) -> str | None:
    """The word for the objects, if their ids are numbered apart from the subjects', as users and items are."""
    subject, object_ = layout.label(layout.roles.subject), layout.label(layout.roles.object)
    if ids == "shared" or not (ids or layout.header):
        return None
    one_kind = False if ids else headers.one_kind(subject, object_)
    if one_kind or not (object_ids := _ids(cells.object)) or not (subject_ids := _ids(cells.subject)):
        return None
    if one_kind is None:
        if not (common := subject_ids & object_ids):
            return None
        raise InputError(
            f"In {source}, the id {min(common)} stands under both {subject} and {object_}. Add --ids shared if it "
            "means the same in both, or --ids separate if the two columns number different things."
        )
    return (headers.stem(object_) if layout.header else "") or "object"


def _names(column: Column) -> set[str]:
    return set(whole_ids([text.strip() for text in column.texts])) - {""}


def _ids(column: Column) -> set[str]:
    """The column's names, if they are mostly whole numbers."""
    names = _names(column)
    ids = {name for name in names if name.isdecimal()}
    return ids if 2 * len(ids) > len(names) else set()


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
