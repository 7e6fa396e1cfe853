"""Whether and how often: the chance and the count of events in a coming window. docs/outlook.md has the method."""
