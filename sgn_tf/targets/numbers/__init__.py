"""Numeric targets: their scale, noise model, learners and network."""
