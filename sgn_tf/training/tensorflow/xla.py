"""Compiles a step with XLA."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def with_xla(step: Callable[..., Any], replicas: int) -> Callable[..., Any]:
    """Replicas cannot meet inside a compiled function, so there XLA gets the stretches between."""
    if replicas == 1:
        return tf.function(step, jit_compile=True, autograph=False)

    def in_stretches(*arguments: Any) -> Any:
        with tf.xla.experimental.jit_scope():
            return step(*arguments)

    return in_stretches
