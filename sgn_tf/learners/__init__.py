"""Quick models whose predictions for each row come without that row, and their combination.

Nothing here imports TensorFlow. A table's classifier serves these models, and an audit judges
labels by them.
"""
