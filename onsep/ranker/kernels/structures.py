"""The records that the scans read and fill in, the limits that size them, and the weights of ages."""

from typing import Any, NamedTuple

import numpy as np

from ...base.arrays import Array

OLDEST = 2**20 - 1
_DECAY_HALF_LIVES = (1, 7, 60)
_HALF_LIVES_TO_ZERO = 20

# Ages fall into buckets, which widen after 16, so that a weight is one look-up.
AGES = np.concatenate([np.arange(1, 17), 16 * 2 ** (np.arange(1, 65) / 4)])
# BUCKET_OF has a place for each young age, and then one for every COARSE ages, so that it stays in the cache.
YOUNG, COARSE = 2**10, 2**7
_PLACES = np.arange(YOUNG + OLDEST // COARSE + 1)
BUCKET_OF = np.searchsorted(AGES, np.maximum(_PLACES, (_PLACES - YOUNG) * COARSE)).astype(np.uint8)
HIDDEN = len(AGES)  # a bucket without weight, for events that are left out to see what they did
BUCKETS = HIDDEN + 1
FRESH = 2  # how many of the first buckets count as just now

# The columns of WEIGHTS: halving by each of the half-lives, 1 / age, 1, 1 / sqrt(age), and age / 100.
FAST, MID, SLOW, INVERSE, ONE, SOFT, AGE = range(7)
DECAYS = 3  # the columns up to SLOW
SCALES = 6  # the columns up to SOFT
_WEIGHT_COLUMNS = [
    *(0.5 ** ((AGES - 1) / half_life) * (_HALF_LIVES_TO_ZERO * half_life > AGES) for half_life in _DECAY_HALF_LIVES),
    1 / AGES,
    np.ones_like(AGES),
    AGES**-0.5,
    AGES / 100,
]
WEIGHTS = np.zeros((BUCKETS, len(_WEIGHT_COLUMNS)), dtype=np.float32)
WEIGHTS[:HIDDEN] = np.stack(_WEIGHT_COLUMNS, axis=1)

# How far back each scan reads. These bound a query's cost, however long the history is.
OWN_EVENTS = 1000  # of the entity, on each side
BRIDGES, BRIDGE_EVENTS = 12, 24  # its closest partners, and their events on each side
PEERS, PEER_EVENTS = 8, 16  # those that share most partners with it, and their events on its side
HOME_WORDS, WORD_EVENTS = 2, 150
LINK_EVENTS, RECENT_EVENTS = 500, 50
CANDIDATE_EVENTS = 12  # on each side
LONG_AGO = 100  # the age of this event from the end tells the pace of a busy candidate
ROWS = 192  # of a forecast: "someone else", then the candidates
WIDE_ROWS = 256  # the same, where that holds every possible answer
SOMEONE_ELSE_PLACE = 0
# The most entities that one query can meet. Slot 0 stays empty, and stands for all that it did not meet.
SLOTS = (
    2 * (OWN_EVENTS + BRIDGES * BRIDGE_EVENTS + HOME_WORDS * WORD_EVENTS)
    + (PEERS * PEER_EVENTS + LINK_EVENTS + RECENT_EVENTS + WIDE_ROWS)
    + 1
)
WORDS = 4  # kept of each name
NOBODY = -1
ANYONE_ELSE = -2  # than the question's entity

# Beside its signals, a candidate has a bag of tokens with learned vectors: the words of its name, its latest
# events with the entity (two a side), and its latest event with anyone (one a side). A query's bag is its
# entity's words and its link. A token is TOKEN_KINDS * id + kind, and 0 is none.
PAIR_TOKENS = 4
BAG = WORDS + PAIR_TOKENS + 2
QUERY_BAG = WORDS + 1
CANDIDATE_WORD, QUERY_WORD, QUERY_LINK, FRESH_PAIR, OLD_PAIR, OWN_LINK = range(1, 7)
TOKEN_KINDS = 7

# Each (effect, cause) pair of links is measured as five rules, or channels: direct at each of the three decays,
# from a partner of the entity to the candidate, and from the candidate to anyone.
TWO_HOP, ANY_PARTNER = DECAYS, DECAYS + 1
CHANNELS = DECAYS + 2
HITS, TRIES = 0, 1
INDIRECT_GAIN = 30  # brings signals to a like size, since indirect rules come true far less often than direct ones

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
        ("draw", "f8"),  # from 0 to 1: which sample of the candidates it learns from
        # Who can be a candidate.
        ("room", "i8"),  # for this many
        ("role_needed", "?"),  # only those that were on the answer's side before
        ("invited_start", "i8"),  # its slice of those that are candidates even if no scan meets them
        ("invited_stop", "i8"),
        ("invited_first", "?"),  # they are every possible answer, so none may be left out
        # Events of one kind to leave out, unless the entity is NOBODY. It may be ANYONE_ELSE.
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
        ("home", "f4"),  # in its own name and its partners', times the word's affinity once that is summed
        ("own", "f4"),  # in names that it reached by the link
        ("linked", "f4"),  # in names that anyone reached by the link
        ("touched", "?"),
    ],
    align=True,
)
USED = np.dtype([("slots", "i8"), ("partners", "i8"), ("words", "i8")], align=True)


class Fact(NamedTuple):
    entity: int
    link: int
    other: int
    step: int
    age: int  # a bucket of AGES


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
    is_new_pair: Array  # for each fact, whether its event is the first between the two


class Lists(NamedTuple):
    """Entities that the questions name."""

    answers: Array
    invited: Array
    allowed: Array  # (entities,) of bool, or empty for everyone


class Scratch(NamedTuple):
    """Working memory for one query at a time. Each entity that the query meets gets a slot."""

    slot_of: Array  # (entities,)
    entity_of: Array  # (SLOTS,)
    sums: Array  # (SLOTS,) of `signals.GATHERED_RECORD`
    sum_columns: Array  # the same memory, as (SLOTS, columns)
    pairs: Array  # (SLOTS,) of `signals.PAIR_RECORD`. The entity's partners have the first slots.
    pair_columns: Array  # the same memory, as (SLOTS, columns)
    pair_events: Array  # (SLOTS, PAIR_TOKENS) of PAIR_EVENT
    correct: Array  # (entities,): 1 for an answer
    profile: Array  # (words,) of WORD_PROFILE
    touched_words: Array  # those to wipe afterwards
    used: Array  # (1,) of USED
    entries: Array  # those in whichever choice is being made: see `steps.entry_of`
    chances: Array  # (WIDE_ROWS,): of each candidate to be in a sample


class Measures(NamedTuple):
    """Statistics to read, and counts to add to, for the few effects that are being asked about."""

    reliability: Array  # (effects, links, CHANNELS)
    counts: Array  # (effects, links, CHANNELS, 2), for HITS and TRIES
    by_age: Array  # (LINK_KINDS, BUCKETS): how much a direct event of that age says
    age_counts: Array  # (LINK_KINDS, BUCKETS, 2)
    affinity: Array  # (words,): how often a name with it meets another name with it


class Scanned(NamedTuple):
    """What the scans found, by query and then by candidate."""

    candidates: Array  # (queries, rows) of entities, with NOBODY for someone else and as padding
    signals: Array  # (queries, rows) of `signals.RECORD`
    columns: Array  # the same memory, as (queries, rows, SIGNAL_COLUMNS)
    summary: Array  # (queries, 2, SUMMED_COLUMNS): the sum and the maximum over all candidates, sampled or not
    bags: Array  # (queries, rows, BAG) of tokens
    weights: Array  # of those tokens
    query_bags: Array  # (queries, 1, QUERY_BAG)
    query_weights: Array
    hits: Array  # (queries, rows): how many answers the row stands for
    chances: Array  # (queries, rows): that it would be in the sample if it were not an answer
