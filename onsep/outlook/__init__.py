"""Whether and how often events will happen in a window. Other packages import from this file alone.

`Projector.project` turns a history and a window into a `Projection`, and `make_outlook` lists its rows. The rest is for
setting a projection beside what happened.
"""

from .baselines import COUNTERS, INVERSE_AGE, LAST_WINDOW, EventsByCell, Rate, calibrated
from .causes import with_records
from .config import OutlookConfig
from .listing import cells_to_list, make_outlook
from .partition import Partition
from .patterns import Rows, focus_of, read_groups, rows_of
from .projection import Projection, Projector
from .ranges import HIGH, LOW, Estimates

__all__ = [
    "COUNTERS",
    "HIGH",
    "INVERSE_AGE",
    "LAST_WINDOW",
    "LOW",
    "Estimates",
    "EventsByCell",
    "OutlookConfig",
    "Partition",
    "Projection",
    "Projector",
    "Rate",
    "Rows",
    "calibrated",
    "cells_to_list",
    "focus_of",
    "make_outlook",
    "read_groups",
    "rows_of",
    "with_records",
]
