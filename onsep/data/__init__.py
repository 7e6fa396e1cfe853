"""Events as integer arrays with name tables, their times, and the history index."""
