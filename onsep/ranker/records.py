"""The records that the scans read and fill in, and the limits that give them their sizes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .ages import DECAYS

Array = NDArray[Any]

# How far back each scan reads. These bound a query's cost, however long the history is.
OWN_EVENTS = 1500  # of the entity, on each side
BRIDGES, BRIDGE_EVENTS = 16, 48  # its closest partners, and their events on each side
HOME_WORDS, WORD_EVENTS = 2, 300
LINK_EVENTS, RECENT_EVENTS = 1000, 100
CANDIDATE_EVENTS = 16  # on each side
# The most entities that one query can meet. Slot 0 stays empty, and stands for all that it did not meet.
SLOTS = 2 * (OWN_EVENTS + BRIDGES * BRIDGE_EVENTS + HOME_WORDS * WORD_EVENTS) + LINK_EVENTS + RECENT_EVENTS + 1
ROWS = 128  # candidates, of which the last is "someone else"
WORDS = 4  # kept of each name
NOBODY = -1

# Beside its signals, a candidate has a bag of tokens with learned vectors: the words of its name, its latest
# events with the entity (two a side), and its latest event with anyone (one a side). A query's bag is its
# link and its entity's words. A token is TOKEN_KINDS * id + kind, and 0 is none.
PAIR_TOKENS = 4
BAG = WORDS + PAIR_TOKENS + 2
CANDIDATE_WORD, QUERY_WORD, QUERY_LINK, FRESH_PAIR, OLD_PAIR, OWN_LINK = range(1, 7)
TOKEN_KINDS = 7

# Each (effect, cause) pair of links is measured as five rules, or channels: direct at each of the three decays,
# from a partner of the entity to the candidate, and from the candidate to anyone.
TWO_HOP, ANY_PARTNER = DECAYS, DECAYS + 1
CHANNELS = DECAYS + 2
HITS, TRIES = 0, 1

QUESTION = np.dtype(
    [
        ("entity", "i8"),
        ("link", "i8"),
        ("time", "i8"),
        ("words", "i4", (WORDS,)),  # of the entity's name
        ("known_facts", "i8"),  # later rows are the future
        ("pace", "f8"),  # 1 / the usual gap between snapshots
        ("effect", "i8"),  # the link's row in `Measures`
        # Its slice of the answers. A question that has some also counts each rule's hits and tries.
        ("answers_start", "i8"),
        ("answers_stop", "i8"),
        # Events of one kind to leave out, unless the entity is NOBODY.
        ("hidden_entity", "i8"),
        ("hidden_link", "i8"),
        ("hidden_other", "i8"),
    ],
    align=True,
)
Question = Any  # one element of an array of QUESTION
Signals = Any  # one element of an array of `signals.RECORD`

PAIR_EVENT = np.dtype([("token", "i4"), ("age", "i4")], align=True)
# How much each word stands out around the query's entity.
WORD_PROFILE = np.dtype(
    [
        ("home", "f4"),  # in its own name and its partners'
        ("own", "f4"),  # in names that it reached by the link
        ("linked", "f4"),  # in names that anyone reached by the link
        ("kin", "f4"),  # in names reached by those that share its first word
        ("touched", "?"),
    ],
    align=True,
)
USED = np.dtype([("slots", "i8"), ("words", "i8")], align=True)


class Fact(NamedTuple):
    entity: int
    link: int
    other: int
    age: int  # a bucket of `ages`


class Index(NamedTuple):
    """The arrays of a `Groups`, whose values are rows of facts."""

    rows: Array
    spans: Array


class Graph(NamedTuple):
    facts: Array
    times: Array
    by_role: Index
    by_link: Index
    by_word: Index  # of the entity's name
    words: Array  # (entities, WORDS), where 0 is no word


class Scratch(NamedTuple):
    """Working memory for one query at a time. Each entity that the query meets gets a slot."""

    slot_of: Array  # (entities,)
    entity_of: Array  # (SLOTS,)
    sums: Array  # (SLOTS,) of `signals.GATHERED_RECORD`
    sum_columns: Array  # the same memory, as (SLOTS, columns)
    pair_events: Array  # (SLOTS, PAIR_TOKENS) of PAIR_EVENT
    correct: Array  # (entities,): 1 for an answer
    profile: Array  # (words,) of WORD_PROFILE
    touched_words: Array  # those to wipe afterwards
    used: Array  # (1,) of USED
    best: Array  # (ROWS,): the leaders of whichever choice is being made
    best_score: Array


class Measures(NamedTuple):
    """Statistics to read, and counts to add to, for the few effects that are being asked about."""

    reliability: Array  # (effects, links, CHANNELS)
    counts: Array  # (effects, links, CHANNELS, 2), for HITS and TRIES
    by_age: Array  # (KINDS, BUCKETS): how much a direct event of that age says
    age_counts: Array  # (KINDS, BUCKETS, 2)
    affinity: Array  # (words,): how often a name with it meets another name with it


class Batch(NamedTuple):
    """What the scans found, by query and then by candidate."""

    candidates: Array  # (queries, ROWS) of entities, padded with NOBODY
    signals: Array  # (queries, ROWS) of `signals.RECORD`
    columns: Array  # the same memory, as (queries, ROWS, COLUMNS)
    bags: Array  # (queries, ROWS, BAG) of tokens
    weights: Array  # of those tokens
    hits: Array  # (queries, ROWS): 1 for an answer; for someone else, the number of answers missed
    query_bags: Array  # (queries, 1, 1 + WORDS)
