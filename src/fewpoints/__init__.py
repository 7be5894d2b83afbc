"""Pick the few rows that best stand in for many."""
