"""Turns inputs into requests to a `Servable`, a batch at a time."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf.data.inputs import Answer, Inputs
from sgn_tf.serving.servable import Servable

_FLOAT32_MAX = np.finfo(np.float32).max


def answers(model: Servable, inputs: Inputs) -> Iterator[Answer]:
    """One answer for each input, in order. Inputs of the wrong kind are refused at once."""

    def ask(request: Mapping[str, np.ndarray]) -> list[Answer]:
        try:
            reply = model.signature(
                {name: _tensor(v, model.dtypes.get(name)) for name, v in request.items()}
            )
        except tf.errors.InvalidArgumentError as error:
            raise SgnError(f"The model cannot read these inputs: {error.message}") from error
        failure = Answer(None, "the model's output is not finite")
        rows = reply["probabilities"].numpy()
        return [Answer(row) if math.isfinite(row[0]) else failure for row in rows]

    return model.kind.answers(model.inputs, inputs, ask)


def _tensor(values: np.ndarray, dtype: tf.DType | None) -> tf.Tensor:
    if values.dtype == object:
        return tf.constant(values, tf.string)
    return tf.constant(
        values.astype(np.float64).clip(-_FLOAT32_MAX, _FLOAT32_MAX), dtype or tf.float32
    )
