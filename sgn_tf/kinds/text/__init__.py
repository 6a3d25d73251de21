"""Free text, alone or beside the other columns of a table."""
