"""What users get back, in names."""
