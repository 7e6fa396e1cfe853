"""What is known of a candidate: the columns that the scans fill in, and the time scales that they use."""

from itertools import count

import numpy as np

# How far back each scan reads. These bound a query's cost, however long the history is.
OWN_EVENTS, BRIDGES, BRIDGE_EVENTS = 1500, 16, 48
LINK_EVENTS, HOME_WORDS, WORD_EVENTS, RECENT_EVENTS, CANDIDATE_EVENTS = 1000, 2, 300, 100, 16
SLOTS = 2 * (OWN_EVENTS + BRIDGES * BRIDGE_EVENTS + HOME_WORDS * WORD_EVENTS) + LINK_EVENTS + RECENT_EVENTS + 1
ROWS = 128  # candidates, of which the last is "someone else"
WORDS = 4  # kept of each name

# Ages are counted in the data's usual gap between snapshots, in buckets that widen after 16.
_AGES = np.concatenate([np.arange(1, 17), 16 * 2 ** (np.arange(1, 48) / 4)])
BUCKET_OF = np.minimum(np.searchsorted(_AGES, np.arange(2**16)), len(_AGES) - 1).astype(np.uint8)
HIDDEN = len(_AGES)  # a bucket without weight, for events that are left out to see what they did
FAST, MID, SLOW, INVERSE, ONE, SOFT, AGE = range(7)  # columns of WEIGHTS
SCALES = 5  # how many of them are summed for each kind of direct event
WEIGHTS = np.zeros((HIDDEN + 1, 7), dtype=np.float32)
WEIGHTS[:HIDDEN] = np.stack(
    [
        *(0.5 ** ((_AGES - 1) / half_life) * (20 * half_life > _AGES) for half_life in (1, 7, 60)),
        1 / _AGES,
        np.ones_like(_AGES),
        _AGES**-0.5,
        _AGES / 100,
    ],
    axis=1,
)

# Each (effect, cause) pair of links is measured as five rules: direct at FAST, MID and SLOW, from a partner
# to the candidate, and from the candidate to anyone.
TWO_HOP, ANY_PARTNER = 3, 4
CHANNELS = 5
HITS, TRIES = 0, 1
KINDS = 4  # of direct event: the query's link, its inverse, another from the same side, or from the other

_column = count()


def _columns(width: int = 1) -> int:
    first, *_ = (next(_column) for _ in range(width))
    return first


# Events between the entity and the candidate.
DIRECT, LATEST, EARLIEST = _columns(KINDS * SCALES), _columns(KINDS), _columns(2)
NEAR, NEAR_FAST = _columns(), _columns()
RULE, RULE_BEST, BY_AGE = _columns(3), _columns(), _columns()
# Paths through a partner.
HOP, HOP_FAST, HOP_SAME, HOP_RULE, HOP_FIRST = (_columns() for _ in range(5))
# The relation's events, whoever took part, and the latest events of any kind.
POPULAR, POPULAR_FAST, POPULAR_PEERS, POPULAR_HOME, POPULAR_KIN, RECENT = (_columns() for _ in range(6))
# Events of entities whose names hold the entity's home words.
HOME, HOME_SAME, HOME_PARTNER, HOME_PARTNER_SAME = (_columns() for _ in range(4))
PRIOR = _columns()
# The candidate's own past and name, read only for those that are kept.
GATHERED = IS_SELF = _columns()
DEGREE, ACTIVE_FAST, ACTIVE_MID, ACTIVE_LATEST, ACTIVE_SPAN = (_columns(2) for _ in range(5))
ACTIVE_RULE, ACTIVE_RULE_FAST, ACTIVE_SAME, ACTIVE_SAME_LATEST, SENIORITY = (_columns() for _ in range(5))
COMMON, COMMON_FAST, COMMON_HOME = (_columns() for _ in range(3))
SHARED_WORDS, SHARED_AFFINITY, WORD_HOME, WORD_OWN, WORD_LINK, WORD_PEERS, AFFINITY = (_columns() for _ in range(7))
COLUMNS = _columns()

# Beside its numbers, a candidate has a bag of tokens with learned vectors: the words of its name, its latest
# events with the entity (two a side), and its latest event with anyone (one a side). A query's bag is its
# link and its entity's words. A token is TOKEN_KINDS * id + kind, and 0 is none.
PAIR_TOKENS = 4
BAG = WORDS + PAIR_TOKENS + 2
CANDIDATE_WORD, QUERY_WORD, QUERY_LINK, FRESH_PAIR, OLD_PAIR, OWN_LINK = range(1, 7)
TOKEN_KINDS = 7
