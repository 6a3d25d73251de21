"""The serving signature, and what a client must know to call it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from sgn_tf.data.dataset import Label
from sgn_tf.kinds.encoder import Encoder
from sgn_tf.kinds.tables.encoder import TableEncoder
from sgn_tf.training.fitting import Fitted

IMAGES, TABLE, ARRAY = "images", "table", "array"


@dataclass(frozen=True)
class Servable:
    """A model that answers requests, whether it came from a run or from an export."""

    signature: Callable[..., dict[str, tf.Tensor]]
    class_names: tuple[Label, ...]
    # The `kind` of input, with an array's `shape` or a table's `columns`.
    inputs: dict[str, Any]
    id_column: str | None = None
    owner: object = None  # keeps the signature's variables alive

    @classmethod
    def of(cls, fitted: Fitted) -> Servable:
        encoder, class_names = fitted.plan.architecture.encoder, fitted.plan.class_names

        def classify(request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            logits = fitted.model(encoder.serve(request), training=False)
            label = tf.gather([str(name) for name in class_names], tf.argmax(logits, axis=1))
            return {"label": label, "probabilities": tf.nn.softmax(logits)}

        function = tf.function(classify, autograph=False).get_concrete_function(encoder.signature())
        return cls(function, class_names, _describe(encoder), fitted.id_column, fitted)

    @property
    def column_kinds(self) -> dict[str, str] | None:
        if self.inputs["kind"] != TABLE:
            return None
        return TableEncoder(columns=self.inputs["columns"]).column_kinds


def _describe(encoder: Encoder) -> dict[str, Any]:
    if isinstance(encoder, TableEncoder):
        return {"kind": TABLE, "columns": list(encoder.columns)}
    if "image_bytes" in encoder.signature():
        return {"kind": IMAGES}
    return {"kind": ARRAY, "shape": list(encoder.shape)}
