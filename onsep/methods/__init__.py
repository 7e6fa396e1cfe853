"""Ways to forecast. `protocol.py` says what a method is, and `registry.py` finds one by name."""
