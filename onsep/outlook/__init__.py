"""Whether, how often and how much in a window. Other packages import from this file alone.

`Projector.project` turns events and a window into a `Projection`, and `make_outlook` lists its rows. The rest is for
setting a projection beside what happened.
"""

from .baselines import COPIES, COUNTERS, INVERSE_AGE, EventsByCell, Rate, calibrated, negative_binomial_tail, steps_of
from .causes import with_records
from .config import OutlookConfig
from .listing import Listing, Threshold, cells_to_list, chances, make_outlook
from .partition import Partition, levels_within
from .patterns import Rows, focus_of, read_groups, rows_of
from .projection import Projection, Projector
from .ranges import HIGH, LOW, Estimates
from .surprises import FALSE_ALARMS, find_unusual, last_whole_window

__all__ = [
    "COPIES",
    "COUNTERS",
    "FALSE_ALARMS",
    "HIGH",
    "INVERSE_AGE",
    "LOW",
    "Estimates",
    "EventsByCell",
    "Listing",
    "OutlookConfig",
    "Partition",
    "Projection",
    "Projector",
    "Rate",
    "Rows",
    "Threshold",
    "calibrated",
    "cells_to_list",
    "chances",
    "find_unusual",
    "focus_of",
    "last_whole_window",
    "levels_within",
    "make_outlook",
    "negative_binomial_tail",
    "read_groups",
    "rows_of",
    "steps_of",
    "with_records",
]
