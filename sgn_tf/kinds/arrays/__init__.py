"""Numeric arrays."""
