"""From files to events: integer arrays, name tables and the history index."""
