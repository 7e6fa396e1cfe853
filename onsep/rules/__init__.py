"""Dynamic causal rule mining (DCRM, section 3.1 of the paper)."""
