"""XES, the XML form of process logs. Its attributes become columns, named as process miners' CSV files name them."""

import sys
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

from ..errors import InputError
from .delimited import TextFile
from .text_table import RowSheet


def open_xes(file: TextFile) -> RowSheet:
    """An event's line is its number."""
    header: dict[str, None] = {}
    rows = []
    for event in _events(file):
        header |= dict.fromkeys(event)
        rows.append([sys.intern(event.get(key, "")) for key in header])
    return RowSheet.of_rows(file.name, [list(header), *rows], first_line=0)


def _events(file: TextFile) -> Iterator[dict[str, str]]:
    try:
        with file.open() if file.encoding else file.open_bytes() as xml:
            for _, element in iterparse(xml):
                if (tag := element.tag.rpartition("}")[2]) in ("trace", "log"):  # an event may stand outside any trace
                    case = {f"case:{key}": value for key, value in _attributes(element).items() if tag == "trace"}
                    yield from (case | _attributes(child) for child in element.iterfind("{*}event"))
                    element.clear()
    except ParseError as error:
        raise InputError(f"Cannot read {file.name} as XES: {error}. Export it again, or save it as CSV.") from None
    except (ValueError, LookupError) as error:  # the parser knows few encodings
        raise UnicodeError from error


def _attributes(element: Element) -> dict[str, str]:
    return {child.attrib["key"]: child.get("value", "") for child in element if "key" in child.attrib}
