"""One SQLite file of batches, records and fits. It imports no model."""
