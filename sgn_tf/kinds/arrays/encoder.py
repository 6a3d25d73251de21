"""The encoder for numeric arrays other than images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.progress import log
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.arrays.inputs import Arrays, shaped
from sgn_tf.kinds.arrays.scale import warn_of_other_scale
from sgn_tf.kinds.encoder import Encoder, Reader, array_reader, statistics
from sgn_tf.kinds.tables.numbers import needs_float64
from sgn_tf.models.own import is_own
from sgn_tf.models.own_rows import ArrayForm, array_form
from sgn_tf.runs.settings import ModelOptions

# Beyond these, the network's first layer would overflow in squaring a deviation, or ignore it.
_SMALLEST_DEVIATION, _LARGEST_DEVIATION = 1e-7, 1e15


@dataclass(frozen=True, kw_only=True)
class ArrayEncoder(Encoder):
    """Where float32 cannot standardise the values, the network gets (value - origin) / unit."""

    kind = "array"
    example_shape: Sequence[int]
    origin: Sequence[float] | None = None
    unit: Sequence[float] | None = None
    dtype: str = "float32"  # of a request
    form: ArrayForm = "standardized"  # in which the backbone gets the values

    @classmethod
    def fit(cls, inputs: Arrays, options: ModelOptions | None = None) -> Self:
        values, shape = inputs.values, inputs.example_shape
        # The last axis of a matrix is a direction, like its first; elsewhere it lists features.
        usual = statistics(values, values.ndim != 3)
        if options and is_own(options.backbone):
            form = array_form(str(options.backbone))
            state = "standardised" if form == "standardized" else "as they are"
            log.info(f"Network:  it gets the array's values {state}")
            if form != "standardized":
                return cls(example_shape=shape, form=form, **usual)
        origin, unit = np.array(usual["mean"]), np.array(usual["deviation"])
        features = values.reshape(-1, len(origin))
        if values.itemsize > 4:  # what float32 takes for a constant may yet vary
            unit[unit == 1] = features[:, unit == 1].std(axis=0, dtype=np.float64)
        varies = unit > 1e-13 * np.abs(origin)
        is_fine = (varies & needs_float64(features, unit)).any()
        is_extreme = varies & ((unit < _SMALLEST_DEVIATION) | (unit > _LARGEST_DEVIATION))
        if not is_fine and not is_extreme.any():
            return cls(example_shape=shape, **usual)
        return cls(
            example_shape=shape,
            origin=origin.tolist(),
            unit=np.where(varies, unit.clip(1e-30), 1).tolist(),
            dtype="float64" if is_fine else "float32",
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.example_shape)

    @property
    def is_raw(self) -> bool:
        return self.form != "standardized"

    @property
    def blur(self) -> float:
        """A code with noise on it would be another code, or none."""
        return float(self.form != "codes")

    def reader(self, inputs: Inputs) -> Reader:
        values = shaped(inputs, self.shape).astype(self.dtype, copy=False)
        if self.unit:
            values = (values - np.array(self.origin)) / self.unit
        return array_reader(values.astype(np.float32, copy=False))

    def served(self) -> dict[str, Any]:
        mean, deviation = list(self.origin or self.mean), list(self.unit or self.deviation)
        return {"kind": "array", "shape": list(self.shape), "mean": mean, "deviation": deviation}

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        warn_of_other_scale(shaped(inputs, self.shape), self.served())

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {"inputs": tf.TensorSpec([None, *self.shape], self.dtype, "inputs")}

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        if not self.unit:
            return request["inputs"]
        values = tf.cast(request["inputs"], tf.float64)
        return tf.cast((values - np.array(self.origin)) / np.array(self.unit), tf.float32)

    def keras_inputs(self) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        if not self.unit:
            return super().keras_inputs()
        inputs = keras.Input(self.shape, dtype=self.dtype)
        origin, unit = (np.array(values, self.dtype) for values in (self.origin, self.unit))
        return inputs, keras.ops.cast((inputs - origin) / unit, "float32")
