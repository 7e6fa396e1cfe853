"""What a log holds."""

from typing import Any

import numpy as np
from attrs import asdict, filters

from .given import to_events
from .store import Store, StoredEvents


def info(events: Any) -> dict[str, Any]:
    """The counts and span of `Events`, or of anything that `read_events` takes. A store also lists its batches."""
    events = events.read(allow_empty=True) if isinstance(events, Store) else to_events(events, like=None)
    clock, held = events.clock, len(events) > 0
    summary = {
        "events": len(events),
        "entities": int(np.count_nonzero(np.bincount(np.concatenate([events.subject, events.object])))),
        "relations": int(np.count_nonzero(np.bincount(events.relation))),
        "snapshots": len(np.unique(events.time)),
        "first": clock.show(events.time[0]) if held else None,
        "last": clock.show(events.time[-1]) if held else None,
        "unit": clock.unit.value if held else None,
        "zone": clock.zone,
    }
    if isinstance(events, StoredEvents):
        batches = Store(events.store).batches()
        summary["batches"] = [asdict(batch, filter=filters.exclude("pieces", "citations")) for batch in batches]
    return summary
