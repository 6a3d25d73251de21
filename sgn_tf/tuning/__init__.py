"""The search for a method's settings, on noisy validation data."""

from sgn_tf.tuning.running import SearchResult, run_search, search

__all__ = ["SearchResult", "run_search", "search"]
