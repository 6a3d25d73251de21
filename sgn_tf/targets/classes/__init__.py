"""One class for each row: the decision rule, the metrics, and their report."""
