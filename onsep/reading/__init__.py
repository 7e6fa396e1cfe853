"""From files and data frames to events."""
