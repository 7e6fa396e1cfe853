"""The `LogitScorer` contract, its wrappers, and the logic that backends share."""
