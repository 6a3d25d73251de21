"""Gives back the memory of finished runs, where one process trains many."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from tensorflow.python.eager import context
from tensorflow.python.framework import ops as graph_ops


@contextmanager
def graphs_released() -> Iterator[None]:
    """Frees the graphs that were traced inside, with the variables and data that they capture.

    Tracing a `tf.custom_gradient`, as every collective operation does, leaves an entry that
    refers to its graph in a global registry. TensorFlow has no public way to remove it.
    """
    registry = graph_ops._gradient_registry._registry
    before = set(registry)
    try:
        yield
    finally:
        for name in registry.keys() - before:
            if name.startswith("CustomGradient-"):
                del registry[name]
        gc.collect()
        context.context().clear_kernel_cache()  # or the kernels of every trial would stay
