"""What a column's name says about it."""

import re
from collections.abc import Sequence

# Headers as `key` gives them, by what they stand for. The clearest come first.
_TABLE = {
    "subject": "subject subjectname head actor1name actor1 sourcename actorname actor sender hometeam from src "
    "source s",
    "relation": "relation relationname predicate relationtype rel eventtext eventtype eventcode cameocode action verb "
    "tournament interaction event type r p eventbasecode eventrootcode edgetype interactiontype actiontype activity "
    "conceptname",
    "object": "object objectname tail actor2name actor2 targetname recipientname recipient receiver target awayteam to "
    "dst destination o",
    "time": "eventdate date sqldate timestamp datetime eventtime time ts day when month year t datestr monthyear "
    "unixtime unixts createdat orderdate purchasedate invoicedate transactiondate iyear timetimestamp ds week quarter",
    "client": "member customer client shopper visitor reviewer editor student author patient buyer guest donor email "
    "household",
    "staff": "agent resource orgresource assignee employee clerk operator technician driver doctor vehicle device",
    "thing": "item product sku stockcode productcode itemcode lineitem article movie film book song track artist album "
    "video game post page paper course repo repository business venue store shop merchant restaurant hotel place "
    "location poi tag genre ad job question",
    "peer": "caller callee dest follower followee friend parent u i who whom",  # ends of a tie between two of a kind
    "document": "id uuid index row line order invoice transaction receipt ticket case session event basket unnamed0",
    "remark": "subject text message body comment comments note notes remark remarks description title url callsign "
    "typecode subreddit weekday wday dayofweek dayname dow",
    "count": "count quantity qty units pieces items passengers visits cases orders cnt",
    "amount": "amount total revenue sales turnover value spend fare cost fatalities deaths price distance "
    "duration weight",
    "year": "year iyear yr yyyy isoyear",
    "month": "month imonth mo mm",
    "week": "week wk isoweek weekofyear weeknumber kw",
    "quarter": "quarter qtr",
    "day": "day iday dd date",
    "time of day": "time eventtime timeofday uhrzeit hour hr",
    "event code": "eventcode cameocode eventbasecode cameo",
    "root code": "eventrootcode rootcode cameoroot cameorootcode",
}
NAMES = {meaning: names.split() for meaning, names in _TABLE.items()}
# These give a role with a suffix too, as in source_id, Member_number and itemDescription.
_STEMS = {
    "subject": [*NAMES["subject"][:-1], "caller", "user", *NAMES["client"], "u", "origin", *NAMES["staff"], "unique"],
    "relation": ["relation", "rel", "predicate"],
    "object": [*NAMES["object"][:-1], "callee", "dest", *NAMES["thing"], "i", "caseconcept"],
    "time": [],
}
_SUFFIX = re.compile(r"(?<=..)(node|user)?(ids?|idx|number|num|no|key|name|title|description|address|node|login)$")
_ID = re.compile(r"..(ids?|number|no|key)$|^(node|user|who|whom|[ijuv])\d?$")
# What tells two columns of one kind apart, as in user1, user_a_id and from_page_id.
_WHICH_OF_TWO = re.compile(
    r"\d|[ _][ab](?![a-z])|^(from|to|source|target|src|dst|citing|cited|start|end|home|away)[ _](?!id)", re.IGNORECASE
)
_TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?$")  # as RecBole heads its files
_HEADER_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FEW_COLUMNS = 8
START = re.compile(r"start|open|creat|order|pickup|begin|depart|sent|receiv|submit|report")
KIND = re.compile(r"type|kind|class|categ")


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", _TYPE_SUFFIX.sub("", name)).casefold()


def stem(name: str) -> str:
    return _SUFFIX.sub("", key(name))


def in_plain_words(name: str) -> str:
    """Such as "household" for household_id, and "stock code" for StockCode."""
    words = [word if word.isupper() and not name.isupper() else word.lower() for word in _HEADER_WORD.findall(name)]
    if key("".join(words)) != key(name):  # it has digits, or another script
        return name
    return " ".join(words[:-1] if len(words) > 1 and _SUFFIX.fullmatch(f"..{words[-1].lower()}", 2) else words)


def first_of(names: Sequence[str], keys: Sequence[str]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def find_roles(header: Sequence[str]) -> dict[str, int]:
    """The subject, relation, object and time columns, as far as their names give them away."""
    keys, stems = [key(cell) for cell in header], [stem(cell) for cell in header]
    # Of an object's fields, such as actor.id and actor.login, the name says more.
    stems = [
        "" if cell.endswith(".id") and stems.count(own) > 1 else own for cell, own in zip(header, stems, strict=True)
    ]
    if sum(map(bool, keys)) > _FEW_COLUMNS:  # among many, a single letter is more likely a statistic
        keys, stems = (
            [name * (len(own) > 1) for name, own in zip(names, keys, strict=True)] for names in (keys, stems)
        )
    roles = {}
    for role, role_stems in _STEMS.items():
        exact = first_of(NAMES[role], keys)
        if (column := first_of(role_stems, stems) if exact is None else exact) is not None:
            roles[role] = column
    if "object" not in keys and (sender := first_of(("sender", "from"), keys)) is not None and "subject" in keys:
        roles["subject"] = sender  # the subject is an email's
    return roles


def is_id(name: str) -> bool:
    return bool(_ID.search(key(name)))


def measure_rank(name: str, role: str) -> int | None:
    """How clearly a header speaks of a count or an amount: the lower, the clearer. None if it does not."""
    words = [word.lower() for word in _HEADER_WORD.findall(name)]
    words = ["count"] if words[:2] == ["number", "of"] or words[:1] in (["n"], ["num"]) else words
    return next((rank for rank, word in enumerate(NAMES[role]) if word in words), None)


def one_kind(subject: str, object_: str) -> bool | None:
    """Whether columns of these names hold ids of one kind. None if both are ids, and their kinds are not known."""
    first, second = (stem(_WHICH_OF_TWO.sub("", name)) for name in (subject, object_))
    stems, peers = {first, second}, {*NAMES["subject"], *NAMES["object"], *NAMES["peer"]}
    if first in second or second in first or stems <= peers:
        return True
    if stems & {*NAMES["thing"]} or (stems & {*NAMES["staff"]} and stems & {*NAMES["client"]}):
        return False
    return None if is_id(subject) and is_id(object_) and not stems & peers else True
