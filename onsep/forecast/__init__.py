"""Dual history augmented generation (DHAG, section 3.2 of the paper)."""
