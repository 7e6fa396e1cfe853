"""Where events came from: cells of their rows, such as an id or an address, kept so that evidence can be cited."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from .names import spaced

_PAGE = 5000  # rows, which are loaded together

Source = dict[str, str]  # by column


class Cited(NamedTuple):
    time: int  # exact
    subject: str  # empty where the row has none, like the next two
    relation: str
    object: str
    source: Source


class Page(Protocol):
    """Rows in time order. A store reads a page only when it is asked for."""

    @property
    def first(self) -> int: ...

    @property
    def last(self) -> int: ...

    @property
    def rows(self) -> Sequence[Cited]: ...


class _HeldPage(NamedTuple):
    first: int
    last: int
    rows: Sequence[Cited]


def paginate(rows: Iterable[Cited]) -> tuple[Page, ...]:
    ordered = sorted(rows, key=lambda row: row[:-1])
    parts = (ordered[start : start + _PAGE] for start in range(0, len(ordered), _PAGE))
    return tuple(_HeldPage(part[0].time, part[-1].time, part) for part in parts)


def sources_of(pages: Iterable[Page], names: Iterable[str], start: int, stop: int) -> list[Source]:
    """One for each row of an event from `start` up to `stop`. A merged log may spell a name another way."""
    wanted, found = list(map(spaced, names)), []
    for page in pages:
        if page.first < stop and start <= page.last:
            first, end = (bisect_left(page.rows, time, key=attrgetter("time")) for time in (start, stop))
            for row in page.rows[first:end]:
                if list(map(spaced, (row.subject, row.relation, row.object))) == wanted and row.source not in found:
                    found.append(row.source)
    return found


def in_brackets(sources: Sequence[Source]) -> str:
    """The first source, to follow an event in a sentence."""
    if not sources:
        return ""
    more = f", and {len(sources) - 1} more" if len(sources) > 1 else ""
    return f" [{', '.join(f'{column}: {cell}' for column, cell in sources[0].items())}{more}]"
