"""The briefing: an outlook, what changed since the last window, and how earlier outlooks fared."""
