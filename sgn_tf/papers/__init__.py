"""The papers' datasets and experiments."""
