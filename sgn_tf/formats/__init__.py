"""Reads the forms in which users keep their data."""
