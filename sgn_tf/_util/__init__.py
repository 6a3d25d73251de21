"""Files, errors and progress."""
