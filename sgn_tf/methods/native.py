"""Methods without state, as Keras layers and losses, for a model's own `compile` and `fit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Method, Outputs, method_from_json, method_json
from sgn_tf.methods.sgn import SGN
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Schedule, Task

MethodLike = Method | str | Mapping[str, Any]


@keras.saving.register_keras_serializable("sgn_tf")
class MethodHead(keras.layers.Layer):
    """A method's output layers, joined into the one tensor that `MethodLoss` reads.

    Only a method whose outputs are more than logits needs it: SGN, LN and HET.
    """

    def __init__(self, method: MethodLike, *, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.method, self.num_classes = _stateless(method, num_classes), num_classes
        self._packing = _Packing(self.method, num_classes)

    def build(self, input_shape: Sequence[int | None]) -> None:
        features = keras.Input(input_shape[1:])
        outputs = self.method.head(features, self.num_classes)
        self.heads = keras.Model(features, self._packing.pack(outputs))

    def call(self, features: Tensor) -> Tensor:
        return self.heads(features)

    def logits(self, outputs: Tensor) -> Tensor:
        """Logits [B, K] from this layer's or `WithTeacher`'s outputs, real or symbolic."""
        return self.method.logits(self._packing.unpack(outputs)[0])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | _config(self.method, self.num_classes)


@keras.saving.register_keras_serializable("sgn_tf")
class MethodLoss(keras.losses.Loss):
    """A method's loss on logits or `MethodHead` outputs. Labels are 0 to K − 1, or one-hot."""

    def __init__(self, method: MethodLike, *, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.method, self.num_classes = _stateless(method, num_classes), num_classes
        self._packing = _Packing(self.method, num_classes)
        self._seeds = keras.random.SeedGenerator()

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        is_sparse = len(y_true.shape) == 1 or y_true.shape[-1] == 1
        targets = self._one_hot(ops.reshape(y_true, [-1])) if is_sparse else y_true
        outputs, teacher, epoch = self._packing.unpack(y_pred)
        if teacher is not None:
            _require_complete(self.method)
        elif isinstance(self.method, SGN) and not self.method.label_correction:
            teacher = outputs  # nothing is shifted, so any mean will do
        ctx: Any = _LossContext(teacher, epoch, ops.shape(y_pred)[0], self._seeds)
        batch = self.method.prepare(Batch(inputs=None, targets=targets), ctx)
        return self.method.loss(outputs, batch, ctx).losses

    def _one_hot(self, labels: Tensor) -> Tensor:
        matches = labels[:, None] == np.arange(self.num_classes)
        is_class = ops.any(matches, axis=-1, keepdims=True)
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            message = f"Labels must be whole numbers from 0 to {self.num_classes - 1}, or one-hot."
            tf.debugging.Assert(ops.all(is_class), [message])
        # XLA and the other back ends have no assertions; there, the loss turns NaN.
        return ops.where(is_class, ops.cast(matches, labels.dtype), np.nan)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | _config(self.method, self.num_classes)


@keras.saving.register_keras_serializable("sgn_tf")
class WithTeacher(keras.Model):
    """Adds the EMA teacher that SGN's label correction needs, for training on one device.

    Args:
        student: A Sequential or functional model whose last layer is a `MethodHead`.
        steps_per_epoch: Turns steps into the epochs by which the correction grows.
    """

    def __init__(self, student: keras.Model, *, steps_per_epoch: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_number("steps_per_epoch", steps_per_epoch, 1, whole=True)
        head = student.layers[-1]
        require(
            student.built and isinstance(head, MethodHead) and head.method.has_teacher,
            "WithTeacher needs a model from keras.Input to SGN's MethodHead.",
        )
        self.method = head.method
        _require_complete(self.method)
        self.student, self.steps_per_epoch = student, steps_per_epoch
        self.teacher = keras.models.clone_model(student)
        self.teacher.set_weights(student.get_weights())
        # Freezing the layers instead would take their batch normalisation out of training mode.
        for weight in self.teacher.weights:
            weight.trainable = False
        self.steps = self.add_weight(shape=(), initializer="zeros", dtype="int32", trainable=False)
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        steps = ops.cast(self.steps, "float32")
        if training:
            self._move_teacher(steps)  # for the step before this one
            self.steps.assign_add(1)
        teacher = ops.stop_gradient(self.teacher(inputs, training=training))
        uses_student = training or not self.method.predicts_with_teacher
        outputs = self.student(inputs, training=training) if uses_student else teacher
        epoch = ops.ones_like(teacher[:, :1]) * steps / self.steps_per_epoch
        return ops.concatenate([outputs, teacher, epoch], axis=-1)

    def _move_teacher(self, steps: Tensor) -> None:
        rate = 1 - self.method.teacher_decay(steps)
        for average, weight in zip(self.teacher.weights, self.student.weights, strict=True):
            if weight.trainable:
                average.assign_sub(rate * (average - weight))

    def get_config(self) -> dict[str, Any]:
        student = keras.saving.serialize_keras_object(self.student)
        return {"student": student, "steps_per_epoch": self.steps_per_epoch, "name": self.name}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> WithTeacher:
        student = keras.saving.deserialize_keras_object(config["student"])
        return cls(student, steps_per_epoch=config["steps_per_epoch"], name=config["name"])


class _Packing:
    """Keras gives a loss one tensor, so a head's outputs travel side by side."""

    def __init__(self, method: Method, num_classes: int) -> None:
        outputs = method.head(keras.Input([1]), num_classes)
        self._sizes = {name: output.shape[-1] for name, output in outputs.items()}
        self._has_teacher = method.has_teacher

    def pack(self, outputs: Outputs) -> Tensor:
        return ops.concatenate([outputs[name] for name in self._sizes], axis=-1)

    def unpack(self, packed: Tensor) -> tuple[Outputs, Outputs | None, Tensor]:
        """The outputs, then the teacher's outputs and the epoch if `WithTeacher` added them."""
        width = sum(self._sizes.values())
        if self._has_teacher and packed.shape[-1] == 2 * width + 1:
            return self._split(packed, 0), self._split(packed, width), packed[0, -1]
        require(
            packed.shape[-1] == width,
            f"The model gives {packed.shape[-1]} outputs, but the method needs {width} "
            f"({', '.join(self._sizes)}). Check num_classes, and end the model with MethodHead.",
        )
        return self._split(packed, 0), None, 0.0

    def _split(self, packed: Tensor, start: int) -> Outputs:
        outputs = {}
        for name, size in self._sizes.items():
            outputs[name], start = packed[:, start : start + size], start + size
        return outputs


class _LossContext:
    """The part of `Context` that a Keras loss can offer."""

    network = 0

    def __init__(self, teacher: Outputs | None, epoch: Tensor, size: Tensor, seeds: Any) -> None:
        self._teacher, self.batch_size, self._seeds = teacher, size, seeds
        if teacher is not None:
            self.epoch = epoch

    def __getattr__(self, name: str) -> NoReturn:
        raise SgnError(
            f"With these settings the method uses ctx.{name}, which a Keras loss cannot offer. "
            "Train it with Classifier."
        )

    def predict(self, inputs: Tensor, **options: Any) -> Outputs:
        if self._teacher is None:
            raise SgnError(
                "Label correction needs a teacher. Wrap the model in WithTeacher, or use "
                "SGN(label_correction=False)."
            )
        return {name: ops.stop_gradient(value) for name, value in self._teacher.items()}

    def normal(self, shape: Sequence[Tensor]) -> Tensor:
        return keras.random.normal(shape, seed=self._seeds)

    def local(self, values: Tensor) -> Tensor:
        return values


def _stateless(method: MethodLike, num_classes: int) -> Method:
    check_number("num_classes", num_classes, 2, whole=True)
    if not isinstance(method, Method):
        method = method_from_json(method if isinstance(method, Mapping) else {"name": method})
    if isinstance(method, SGN):  # its safeguards need the whole dataset
        safeguards: dict[str, Any] = {"input_noise": 0, "class_balance": 0, "trust_interval": 0}
        safeguards["first_shift"] = False
        require(
            not any(getattr(method, name) for name in safeguards),
            f"A Keras loss cannot use {', '.join(safeguards)}. Train with Classifier.",
        )
        method = replace(method, **safeguards, head_gain=method.head_gain or 1.0)
    # Only a scheduled method can make its state; no length of run changes whether it has any.
    task = Task(rows=num_classes, num_classes=num_classes, input_shape=(1,))
    scheduled = method.scheduled(Schedule(epochs=1, steps_per_epoch=1, batch_size=2, task=task))
    state = scheduled.init_state(np.arange(num_classes), num_classes, np.random.default_rng(0))
    require(
        not (state.rows or state.shared) and method.num_networks == method.num_views == 1,
        f"The method {method.name} keeps state between steps, which a Keras loss cannot. Train "
        "it with Classifier.",
    )
    return method


def _require_complete(method: Method) -> None:
    unset = [name for name, value in asdict(method).items() if value is None]
    require(
        not unset,
        f"Keras does not tell {method.name} the run's length, so set its {' and '.join(unset)}.",
    )


def _config(method: Method, num_classes: int) -> dict[str, Any]:
    return {"method": method_json(method), "num_classes": num_classes}
