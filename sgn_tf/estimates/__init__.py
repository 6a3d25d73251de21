"""What can be told of a model and its labels from noisy labels alone."""
