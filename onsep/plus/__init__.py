"""The `plus` method: wide candidates, measured rules and a ranker that learns online."""
