"""From evidence to verdicts, the review page and corrected copies."""
