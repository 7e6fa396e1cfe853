"""Putting a briefing together."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..data.clock import Time
from ..errors import InputError
from ..evaluation import record as records
from ..forecaster import Forecaster
from ..io.given import to_events
from ..io.store import Store, StoredEvents
from ..outlook.window import Span, SpanLike
from ..threads import one_blas_thread
from .changes import changes, first_meetings, timeline
from .records import Briefing, Section

MOST_SECTIONS = 50


def brief(
    events: Any,
    within: SpanLike,
    *,
    at: Time | None = None,
    top: int = 10,
    watchlist: Sequence[Mapping[str, Any]] = ({},),
    record: bool = False,
    forecaster: Forecaster | None = None,
    **pattern: Any,
) -> Briefing:
    """A briefing on a store, or on anything that `read_events` takes, though only a store has a track record.

    `pattern` is as for `Forecaster.outlook`. Each entry of `watchlist` adds to it, and gets its own section. With
    `record`, the outlooks are kept in the store. `forecaster` is a new one, to give a scorer or a cache folder.
    """
    if not 0 < len(watchlist) <= MOST_SECTIONS:
        raise InputError(
            f"A briefing takes 1 to {MOST_SECTIONS} rows of a watchlist, not {len(watchlist):,}. Split it."
        )
    events = events.read() if isinstance(events, Store) else to_events(events, like=None)
    store = Store(events.store) if isinstance(events, StoredEvents) else None
    if record and not store:
        raise InputError("Only a store can keep a record. Make one with `onsep observe`.")
    past, forecaster = events if at is None else events.before(at), forecaster or Forecaster(method="frequency")
    forecaster.observe(past, defer=True)
    earlier = records.score(store, past).records if store else []

    sections = []
    for entry in watchlist:
        outlook = forecaster.outlook(within, at=at, top=top, explain=top, **pattern | dict(entry))
        history, namer = forecaster.history, forecaster.namer
        rows = outlook.focus.rows(history.entities.names, history.relations.names)
        with one_blas_thread():
            now = forecaster.outlooker.look(history, outlook.window)
            before = forecaster.outlooker.look_back(history, now)
            rose, fell = changes(namer, now, before, rows) if before else ([], [])
        own = [r for r in reversed(earlier) if r.settled and r.is_about(outlook.focus)]
        title = str(outlook.focus)
        sections.append(
            Section(
                title,
                outlook,
                rose,
                fell,
                *first_meetings(namer, now, rows.grain),
                timeline(namer, now, rows.grain),
                own,
            )
        )
    for section in sections if record and store else ():
        assert store
        records.record(store, forecaster, section.outlook)
    title = sections[0].title if len(sections) == 1 else f"a watchlist of {len(sections)}"
    return Briefing(title, str(Span.parse(within)), past.clock.show(past.time[-1]), sections)
