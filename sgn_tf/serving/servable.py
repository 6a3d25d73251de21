"""The serving signature, and what a client must know to call it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from sgn_tf._util.lazy import resolved
from sgn_tf._util.validation import check_choice
from sgn_tf.data.dataset import Label
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.options import ReadOptions
from sgn_tf.kinds import KINDS
from sgn_tf.training.fitted import Fitted


@dataclass(frozen=True)
class Servable:
    """A model that answers requests, whether it came from a run or from an export."""

    signature: Callable[..., dict[str, tf.Tensor]]
    class_names: tuple[Label, ...]
    # The `kind` of input, with an array's `shape` or a table's `columns`.
    inputs: dict[str, Any]
    options: ReadOptions = field(default_factory=ReadOptions)  # for new data
    owner: object = None  # keeps the signature's variables alive
    dtypes: Mapping[str, tf.DType] = field(default_factory=dict)  # of the signature's inputs
    metrics: Mapping[str, Any] = field(default_factory=dict)  # of its run

    @classmethod
    def of(cls, fitted: Fitted) -> Servable:
        encoder, class_names = fitted.plan.architecture.encoder, fitted.plan.class_names

        def classify(request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            encoded = encoder.serve(request)
            probabilities = tf.nn.softmax(fitted.served(encoded, training=False))
            best = tf.argmax(probabilities * (fitted.class_weights or 1), axis=1)
            label = tf.gather([str(name) for name in class_names], best)
            is_unread = tf.reduce_any(tf.math.is_nan(encoded), list(range(1, encoded.shape.rank)))
            return {
                "label": tf.where(is_unread, "", label),
                "probabilities": tf.where(is_unread[:, None], math.nan, probabilities),
            }

        function = tf.function(classify, autograph=False).get_concrete_function(encoder.signature())
        dtypes = {name: spec.dtype for name, spec in encoder.signature().items()}
        served = encoder.served()
        return cls(function, class_names, served, fitted.options, fitted, dtypes, fitted.metrics)

    @property
    def class_weights(self) -> list[float] | None:
        return self.metrics.get("class_weights")

    @property
    def kind(self) -> type[Inputs]:
        check_choice(
            "kind of input (is the export from a later release?)", self.inputs["kind"], KINDS
        )
        return resolved(KINDS[self.inputs["kind"]])
