"""What runs, searches and exports store."""
