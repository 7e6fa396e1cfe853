"""Whether, how often and how much in a window. Other packages import from this file alone.

`Projector.project` turns events and a window into a `Projection`, and `make_outlook` lists its rows. To follow the
model, start at `LevelForecast.unreconciled` and `Levels.of` in levels.py.
"""

from .causes import with_records
from .config import CalendarLike, OutlookConfig
from .listing import Listing, cells_to_list, make_outlook, require_measure
from .partition import Level, Partition, levels_within
from .patterns import Rows, focus_of, notes_on, read_groups, rows_of
from .projection import Projection, Projector
from .ranges import LEVEL, SUREST, Amounts, Distribution, log_loss
from .thresholds import Threshold, chances
from .usual import COMPARED_WINDOWS, earlier_starts

__all__ = [
    "COMPARED_WINDOWS",
    "LEVEL",
    "SUREST",
    "Amounts",
    "CalendarLike",
    "Distribution",
    "Level",
    "Listing",
    "OutlookConfig",
    "Partition",
    "Projection",
    "Projector",
    "Rows",
    "Threshold",
    "cells_to_list",
    "chances",
    "earlier_starts",
    "focus_of",
    "levels_within",
    "log_loss",
    "make_outlook",
    "notes_on",
    "read_groups",
    "require_measure",
    "rows_of",
    "with_records",
]
