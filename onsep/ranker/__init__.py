"""The learned ranker of `plus`: scans gather candidates and signals, and a network corrects a fixed prior."""
