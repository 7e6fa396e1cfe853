"""XES, the XML form of process logs. Its attributes become columns, named as process miners' CSV files name them."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from xml.etree.ElementTree import Element, ParseError, iterparse

from ..errors import InputError
from .delimited import TextFile
from .text_table import HEAD, Batch, RowSheet

_EVENTS_AT_ONCE = 4096


def open_xes(file: TextFile) -> RowSheet:
    """The columns are the attributes of its first events. An event's line is its number."""
    header = list(dict.fromkeys(key for event in islice(_events(file), HEAD) for key in event))
    return RowSheet.of(file.name, partial(_batches, file, header))


def _batches(file: TextFile, header: list[str]) -> Iterator[Batch]:
    yield Batch([0], [header])
    events, number = _events(file), 1
    while rows := [[event.get(key, "") for key in header] for event in islice(events, _EVENTS_AT_ONCE)]:
        yield Batch(range(number, number + len(rows)), rows)
        number += len(rows)


def _events(file: TextFile) -> Iterator[dict[str, str]]:
    try:
        with file.open_bytes() as xml:
            for _, element in iterparse(xml):
                if _is_a(element, "trace"):
                    case = {f"case:{key}": value for key, value in _attributes(element).items()}
                    yield from (case | _attributes(child) for child in element if _is_a(child, "event"))
                    element.clear()
    except ParseError as error:
        raise InputError(f"Cannot read {file.name} as XES: {error}. Export it again, or save it as CSV.") from None


def _is_a(element: Element, tag: str) -> bool:
    return element.tag.rpartition("}")[2] == tag


def _attributes(element: Element) -> dict[str, str]:
    return {child.attrib["key"]: child.get("value", "") for child in element if "key" in child.attrib}
