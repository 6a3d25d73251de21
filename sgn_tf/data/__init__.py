"""Datasets, labels and splits, whatever their format or kind."""
