"""Backtests and their metrics."""
