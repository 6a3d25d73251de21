"""Several tags a row."""
