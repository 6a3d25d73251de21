"""The serving signature, and what a client must know to call it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import tensorflow as tf

from sgn_tf._util.lazy import resolved
from sgn_tf._util.validation import check_choice
from sgn_tf.data.dataset import Label
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.options import LABEL_OPTIONS, ReadOptions
from sgn_tf.kinds import KINDS
from sgn_tf.kinds.tables.records import RecordReader
from sgn_tf.runs.reading import Reading
from sgn_tf.targets import target_from
from sgn_tf.targets.base import Target
from sgn_tf.training.fitted import Fitted


@dataclass(frozen=True)
class Servable:
    """A model that answers requests, whether it came from a run or from an export."""

    signature: Any  # from a request to `label` and the predictions
    class_names: tuple[Label, ...]
    # The `kind` of input, with an array's `shape` or a table's `columns`.
    inputs: dict[str, Any]
    options: ReadOptions = field(default_factory=ReadOptions)  # for new data
    owner: object = None  # keeps the signature's variables alive
    dtypes: Mapping[str, tf.DType] = field(default_factory=dict)  # of the signature's inputs
    metrics: Mapping[str, Any] = field(default_factory=dict)  # of its run
    label_options: Mapping[str, Any] = field(default_factory=dict)  # by which its run read labels
    source_digest: str | None = None  # of the training data
    fitted: Fitted | None = None  # unless it is an export
    stored_target: dict[str, Any] | None = None

    @classmethod
    def of(cls, fitted: Fitted) -> Servable:
        encoder, target = fitted.plan.architecture.encoder, fitted.plan.target

        def classify(request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            encoded = encoder.serve(request)
            found = fitted.served(encoded, training=False)
            found = tf.nn.softmax(found) if target.gives_logits else found
            is_unread = tf.reduce_any(tf.math.is_nan(encoded), list(range(1, encoded.shape.rank)))
            return blanked(
                target.reply(found, fitted.metrics) | {target.served_as: found}, is_unread
            )

        given = fitted.reading.options or {}
        return cls(
            tf.function(classify, input_signature=[encoder.signature()], autograph=False),
            target.names,
            encoder.served(),
            fitted.options,
            fitted=fitted,
            stored_target=target.to_json(),
            dtypes={name: spec.dtype for name, spec in encoder.signature().items()},
            metrics=fitted.metrics,
            label_options={name: given[name] for name in LABEL_OPTIONS if name in given},
            source_digest=fitted.reading.source_digest,
        )

    @property
    def reading_of_cells(self) -> Reading:
        if self.fitted:
            return self.fitted.reading.of_cells
        return replace(self.options.reading, schema=dict(self.options.schema or {}) or None)

    @cached_property
    def records(self) -> RecordReader | None:
        return RecordReader(self.inputs["columns"]) if "columns" in self.inputs else None

    @cached_property
    def target(self) -> Target:
        return target_from(self.stored_target, self.class_names)

    @property
    def kind(self) -> type[Inputs]:
        check_choice(
            "kind of input (is the export from a later release?)", self.inputs["kind"], KINDS
        )
        return resolved(KINDS[self.inputs["kind"]])


def blanked(reply: Mapping[str, tf.Tensor], is_unread: tf.Tensor) -> dict[str, tf.Tensor]:
    """With an empty text or NaN for each row that `is_unread`."""

    def blank(values: tf.Tensor) -> tf.Tensor:
        nothing = tf.constant("" if values.dtype == tf.string else math.nan, values.dtype)
        return tf.where(is_unread[:, None] if values.shape.rank > 1 else is_unread, nothing, values)

    return {name: blank(values) for name, values in reply.items()}
