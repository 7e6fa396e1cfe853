"""How new each event of a period is, which decides most of how hard it is to forecast."""

import numpy as np
from numpy.typing import NDArray

from ..data.events import Events

# "New" entity means that its subject or its object is. A pair is known by any relation, in either direction.
KINDS = ("repeated event", "known pair", "new pair", "new entity")


def kinds_of_events(past: Events, period: Events, multi_step: bool) -> NDArray[np.intp]:
    """An index of KINDS for each event of the period, by what had been observed when it was forecast."""
    subject, relation, object_, time = (
        np.concatenate([getattr(past, name), getattr(period, name)]).astype(np.int64)
        for name in ("subject", "relation", "object", "time")
    )
    asked_at = np.minimum(period.time, period.time[0]) if multi_step else period.time
    entities = len(period.entities)

    def seen_before(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        """`keys` has a row for each event."""
        _, first, key_of = np.unique(keys, return_index=True, return_inverse=True)
        first_time = time[first // keys.shape[1]][key_of.reshape(keys.shape)[len(past) :]]
        return np.asarray((first_time < asked_at[:, None]).all(axis=1))

    event = (subject * entities + object_) * len(period.relations) + relation
    pair = np.minimum(subject, object_) * entities + np.maximum(subject, object_)
    known = [seen_before(event[:, None]), seen_before(pair[:, None]), seen_before(np.stack([subject, object_], axis=1))]
    return np.select(known, range(len(known)), len(known))
