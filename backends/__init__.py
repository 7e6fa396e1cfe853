"""One `LogitScorer` a module. Modules that start with an underscore are their parts."""

MAX_TIMEOUT = 86_400  # seconds; httpcore2 2.19 overflows when it connects with one over 24 days
