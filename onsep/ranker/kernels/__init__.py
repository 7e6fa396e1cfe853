"""The ranker's code that numba compiles."""
