"""Prompt templates. `docs/method.md` says how to replace them."""
