"""The encoder for numeric arrays other than images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf

from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.arrays.inputs import Arrays, shaped
from sgn_tf.kinds.encoder import Encoder, Reader, array_reader, statistics


@dataclass(frozen=True, kw_only=True)
class ArrayEncoder(Encoder):
    kind = "array"
    example_shape: Sequence[int]

    @classmethod
    def fit(cls, inputs: Arrays) -> Self:
        values = inputs.values
        # The last axis of a matrix is a direction, like its first; elsewhere it lists features.
        return cls(example_shape=values.shape[1:], **statistics(values, values.ndim != 3))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.example_shape)

    def reader(self, inputs: Inputs) -> Reader:
        return array_reader(shaped(inputs, self.shape).astype(np.float32, copy=False))

    def served(self) -> dict[str, Any]:
        return {"kind": "array", "shape": list(self.shape)}

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {"inputs": tf.TensorSpec([None, *self.shape], tf.float32, "inputs")}

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return request["inputs"]
