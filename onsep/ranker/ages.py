"""How much an event weighs by its age. Ages are counted in the data's usual gap between snapshots."""

import numpy as np

OLDEST = 2**20 - 1
_HALF_LIVES = (1, 7, 60)
_NEGLIGIBLE = 20  # half-lives, after which a weight is zero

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
_COLUMNS = [
    *(0.5 ** ((AGES - 1) / half_life) * (_NEGLIGIBLE * half_life > AGES) for half_life in _HALF_LIVES),
    1 / AGES,
    np.ones_like(AGES),
    AGES**-0.5,
    AGES / 100,
]
WEIGHTS = np.zeros((BUCKETS, len(_COLUMNS)), dtype=np.float32)
WEIGHTS[:HIDDEN] = np.stack(_COLUMNS, axis=1)
