"""Known formats: tables whose headers say who wrote them, and so how their cells are to be read."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from attrs import frozen

from ..data.cameo import Codes
from ..data.fields import COLUMNS, ROLES
from . import headers
from .text_table import Row

VALUE = "value"  # the role of a column that holds counts, or amounts if any is fractional
STAGE = "stage"  # the role of a column that says how far an activity has come
_EXPORT_EXTRAS = ("snapshot", "timezone", "object_kind", "sources")  # the further columns of onsep's own CSV
_GDELT_COLUMNS = {1: "SQLDATE", 6: "Actor1Name", 16: "Actor2Name", 26: "EventCode"}
_GDELT_ADDED = {57: 56, 58: 56, 61: 59}  # the place of DATEADDED in an export of each width


@frozen
class Dialect:
    """How a source writes its cells."""

    missing: tuple[str, ...] = ()  # its spellings of an empty cell
    lists: bool = False  # a cell may list several entities, with `;` between them
    verbatim: bool = False  # names come from a published table, and stay exactly as it has them
    guarded: bool = False  # onsep's own CSV, where an apostrophe keeps a name from being run as a formula
    reports: bool = False  # its rows are news reports, of which several may tell of one event
    codes: Codes = Codes.UNKNOWN


class Format(NamedTuple):
    signs: str  # the headers that it always has
    dialect: Dialect = Dialect()
    columns: Mapping[str, str] = {}  # by role, where the headers' names do not tell. An empty one is lacking.


_FORMATS = {
    "ICEWS": Format("sourcename targetname eventtext", Dialect(missing=("NA", "NULL"), reports=True)),
    "POLECAT": Format("actorname recipientname eventtype", Dialect(missing=("None",), lists=True, reports=True)),
    "GDELT": Format("actor1name actor2name eventcode dateadded", Dialect(reports=True)),
    "XES": Format("lifecycletransition", columns={STAGE: "lifecycle:transition"}),
    "Nixtla": Format("uniqueid ds y", columns={"subject": "unique_id", "relation": "", "object": "", VALUE: "y"}),
    "Prophet": Format("ds y", columns={VALUE: "y"}),
}


def find_format(header: Row) -> Format:
    names, keys = [name for name in header if name], [headers.key(cell) for cell in header]
    if "time" in names and names == [name for name in (*ROLES, *_EXPORT_EXTRAS) if name in names]:
        columns = {role: role if role in names else "" for role in ROLES}
        if "snapshot" not in names:  # another program's ids may be mere row numbers
            columns["id"] = ""
        return Format("", Dialect(guarded=True), columns)
    plain = Format("", Dialect(guarded=tuple(keys) == COLUMNS))
    return next((known for known in _FORMATS.values() if set(known.signs.split()) <= set(keys)), plain)


def gdelt_header(row: Row) -> Row | None:
    """GDELT's exports have none, and are known by their width."""
    if len(row) not in _GDELT_ADDED or not re.fullmatch(r"\d{8}", row[1]):
        return None
    names = _GDELT_COLUMNS | {_GDELT_ADDED[len(row)]: "DATEADDED"}
    return [names.get(column, "") for column in range(len(row))]
