"""Links: relations seen from one end.

The event (Avaria, Consult, Brelia) gives Avaria the link "consults" and Brelia the link "is consulted by". Both
directions of a question are then the same question: whom does this entity reach by this link?

These functions take numbers or arrays, and compiled code calls them too.
"""

from typing import Any, Literal

from numpy.typing import NDArray

Direction = Literal["object", "subject"]

SUBJECT_SIDE, OBJECT_SIDE = SIDES = (0, 1)  # the end of an event from which it is seen
DIRECTIONS: tuple[Direction, Direction] = ("object", "subject")  # what is asked for, by side


def link_of[Number: (int, NDArray[Any])](relation: Number, side: Any) -> Number:
    link: Number = 2 * relation + side
    return link


def link_count(relations: int) -> int:
    return 2 * relations


def relation_of[Number: (int, NDArray[Any])](link: Number) -> Number:
    relation: Number = link >> 1
    return relation


def side_of[Number: (int, NDArray[Any])](link: Number) -> Number:
    side: Number = link & 1
    return side


def inverse_of[Number: (int, NDArray[Any])](link: Number) -> Number:
    """The same relation, seen from the other end."""
    inverse: Number = link ^ 1
    return inverse


def role_of[Number: (int, NDArray[Any])](entity: Number, side: Any) -> Number:
    """One number for an entity as a subject, and another for it as an object."""
    role: Number = 2 * entity + side
    return role
