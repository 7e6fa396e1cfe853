"""What was strange in a past window, by the outlook from before it."""

from .surprises import FALSE_ALARMS, find_unusual, last_whole_window

__all__ = ["FALSE_ALARMS", "find_unusual", "last_whole_window"]
