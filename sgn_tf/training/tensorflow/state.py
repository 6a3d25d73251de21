"""The variables that hold one network's method state, identical on every replica."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from sgn_tf.methods.base import State
from sgn_tf.training.tensorflow.replicas import Replicas


class StateTables:
    def __init__(self, state: State) -> None:
        self.rows = {name: _variable(values) for name, values in state.rows.items()}
        self.shared = {name: _variable(values) for name, values in state.shared.items()}

    def read(self, index: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: tf.gather(table, index) for name, table in self.rows.items()}

    def write(self, index: tf.Tensor, rows: Mapping[str, tf.Tensor], replicas: Replicas) -> None:
        """Each replica writes all replicas' rows into its own copy. No index repeats in a batch."""
        if not rows:
            return
        all_indices = replicas.gather(index)
        for name, values in rows.items():
            tf.raw_ops.ResourceScatterUpdate(
                resource=self.rows[name].handle,
                indices=all_indices,
                updates=replicas.gather(values),
            )

    def replace(self, state: State) -> None:
        for variables, values in ((self.rows, state.rows), (self.shared, state.shared)):
            for name, value in values.items():
                variables[name].assign(np.asarray(value, np.float32))


def _variable(values: np.ndarray) -> tf.Variable:
    return tf.Variable(np.asarray(values, np.float32), trainable=False)
