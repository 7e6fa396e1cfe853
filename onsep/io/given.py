"""Events from whatever a caller hands over."""

from typing import Any

from ..data.clock import Clock
from ..data.events import Events


def to_events(given: Any, like: Clock | None) -> Events:
    """`Events` as they are, and anything else through `read_events`, to join a log with the clock `like`."""
    if isinstance(given, Events):
        return given
    from .read import read_events  # which reads stores, and so imports them

    return read_events(given, like=like)
