"""What a column's name says about it."""

import re
from collections.abc import Sequence


def _words(text: str) -> list[str]:
    return text.split()


# All names here are as `key` gives them. Within a role, the most specific come first.
THINGS = _words(
    "item product sku stockcode productcode itemcode lineitem article movie film book song track artist album video "
    "game post page paper course repo repository business venue store shop merchant restaurant hotel place location "
    "poi tag genre ad job question"
)
_PEOPLE = _words("user member customer client shopper visitor reviewer editor student author patient")
_CLIENTS = [*_PEOPLE, "buyer", "guest", "donor", "email"]
_STAFF = _words("agent resource orgresource assignee employee clerk operator technician driver doctor vehicle device")
_SUBJECTS = _words(
    "subject subjectname head actor1name actor1 sourcename actorname actor sender hometeam from src source s"
)
_RELATIONS = _words(
    "relation relationname predicate relationtype rel eventtext eventtype eventcode cameocode action verb "
    "tournament interaction event type r p eventbasecode eventrootcode edgetype interactiontype actiontype activity "
    "conceptname"
)
_OBJECTS = _words(
    "object objectname tail actor2name actor2 targetname recipientname recipient receiver target awayteam to dst "
    "destination o"
)
_TIMES = _words(
    "eventdate date sqldate timestamp datetime eventtime time ts day when month year t datestr monthyear unixtime "
    "unixts createdat orderdate purchasedate invoicedate transactiondate iyear timetimestamp ds"
)
# These stand for their role with a suffix too, as in source_id, Member_number and itemDescription.
_SUBJECT_STEMS = [*_SUBJECTS[:-1], "caller", *_PEOPLE, "u", "origin", *_CLIENTS, *_STAFF, "unique"]
_OBJECT_STEMS = [*_OBJECTS[:-1], "callee", "dest", *THINGS, "i", "caseconcept"]
_SUFFIX = re.compile(r"(?<=..)(node|user)?(ids?|idx|number|num|no|key|name|title|description|address|node|login)$")
_ID_SUFFIX = re.compile(r"..(ids?|number|no|key)$")
# What tells two columns of one kind apart, as in user1, user_a_id and from_page_id.
_WHICH_OF_TWO = re.compile(
    r"\d|[ _][ab](?![a-z])|^(from|to|source|target|src|dst|citing|cited|start|end|home|away)[ _](?!id)", re.IGNORECASE
)
# Names for the ends of a tie between two of one kind.
_OF_ONE_KIND = {*_SUBJECTS, *_OBJECTS, "caller", "callee", "dest", "follower", "followee", "friend", "parent", "u", "i"}
_NO_RELATION = _words(
    "id subject text message body comment comments note notes remark remarks description title url callsign typecode "
    "subreddit weekday wday dayofweek dayname dow"
)
# These number a log's own rows or papers, and are no actors.
_DOCUMENTS = _words("id uuid index row line order invoice transaction receipt ticket case session event unnamed0")
_TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?$")  # as RecBole heads its files
_HEADER_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MEASURE_WORDS = {
    "count": _words("count quantity qty units pieces items passengers visits n num"),
    "amount": _words(
        "amount total revenue sales turnover value spend fare cost fatalities deaths price distance duration weight"
    ),
}
_START_WORD = re.compile(r"start|open|creat|order|pickup|begin|depart|sent|receiv|submit|report")
_KIND = re.compile(r"type|kind|class|categ")

YEAR, MONTH, DAY = ("year", "iyear", "yr", "yyyy"), ("month", "imonth", "mo", "mm"), ("day", "iday", "dd", "date")
TIME_OF_DAY = ("time", "eventtime", "timeofday", "uhrzeit", "hour", "hr")
EVENT_CODES = ("eventcode", "cameocode", "eventbasecode", "cameo")
ROOT_CODES = ("eventrootcode", "rootcode", "cameoroot", "cameorootcode")


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", _TYPE_SUFFIX.sub("", name)).casefold()


def stem(name: str) -> str:
    return _SUFFIX.sub("", key(name))


def first_of(names: Sequence[str], keys: Sequence[str]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def find_roles(header: Sequence[str]) -> list[int | None]:
    """The subject, relation, object and time columns, as far as their names give them away."""
    keys, stems = [key(cell) for cell in header], [stem(cell) for cell in header]
    # Of an object's fields, such as actor.id and actor.login, the name says more.
    stems = [
        "" if cell.endswith(".id") and stems.count(own) > 1 else own for cell, own in zip(header, stems, strict=True)
    ]
    roles = []
    for names, stem_names in (
        (_SUBJECTS, _SUBJECT_STEMS),
        (_RELATIONS, ("relation", "rel", "predicate")),
        (_OBJECTS, _OBJECT_STEMS),
        (_TIMES, ()),
    ):
        exact = first_of(names, keys)
        roles.append(first_of(stem_names, stems) if exact is None else exact)
    if "object" not in keys and (sender := first_of(("sender", "from"), keys)) is not None and "subject" in keys:
        roles[0] = sender  # the subject is an email's
    return roles


def staff_and_client(header: Sequence[str]) -> tuple[int | None, int | None]:
    stems = [stem(cell) for cell in header]
    return first_of(_STAFF, stems), first_of([name for name in _CLIENTS if name != "user"], stems)


def client(header: Sequence[str]) -> int | None:
    return first_of(_CLIENTS, [stem(cell) for cell in header])


def is_document(name: str) -> bool:
    return not key(name) or key(name) in _DOCUMENTS or stem(name) in _DOCUMENTS


def is_id(name: str) -> bool:
    return bool(_ID_SUFFIX.search(key(name)))


def is_start(name: str) -> bool:
    return bool(_START_WORD.search(key(name)))


def measure_rank(name: str, role: str) -> int | None:
    """How clearly a header speaks of a count or an amount: the lower, the clearer. None if it does not."""
    words = [word.lower() for word in _HEADER_WORD.findall(name)]
    words = ["count"] if words[:2] == ["number", "of"] else words
    return next((rank for rank, word in enumerate(_MEASURE_WORDS[role]) if word in words), None)


def is_no_relation(name: str) -> bool:
    """Whether a column of text with this name is surely something else than the kind of event."""
    return key(name) in _NO_RELATION or key(name) in _TIMES or is_id(name)


def may_be_relation(name: str) -> bool:
    """Whether even a column of numbers with this name could be the kind of event."""
    return bool(_KIND.search(key(name)))


def one_kind(subject: str, object_: str) -> bool | None:
    """Whether columns of these names hold ids of one kind. None if both are ids, and their kinds are not known."""
    first, second = (stem(_WHICH_OF_TWO.sub("", name)) for name in (subject, object_))
    if first in second or second in first or {first, second} <= _OF_ONE_KIND:
        return True
    if first in THINGS or second in THINGS or None not in staff_and_client([subject, object_]):
        return False
    if first in _OF_ONE_KIND or second in _OF_ONE_KIND:
        return True
    return None if is_id(subject) and is_id(object_) else True
