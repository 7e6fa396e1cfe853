"""One `LogitScorer` a module. Modules that start with an underscore are their parts."""
