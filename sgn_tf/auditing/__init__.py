"""From evidence to verdicts: judges, checks and the report."""
