"""The trainers that the speed benchmark times. Each takes data and Keras callbacks."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import scipy.linalg
import tensorflow as tf

from sgn_tf import Classifier, load_dataset
from sgn_tf.models.backbones import BACKBONES
from sgn_tf.training.tensorflow.pipeline import untuned

CLASSES, BATCH_SIZE = 10, 128
BFLOAT16 = "Our SGN, bfloat16"
WITH_STOCK_SETTINGS = ("Stock Keras CE", "Plain SGN")
_ENDLESS = 1000  # epochs


def ours(
    method: str, backbone: str, x: np.ndarray, y: np.ndarray, callbacks: list, **settings: Any
) -> None:
    data = load_dataset(x, y, validation_fraction=0)
    settings |= {"epochs": _ENDLESS, "batch_size": BATCH_SIZE, "augmentation": "none"}
    Classifier(method, backbone=backbone).fit(data, callbacks=callbacks, **settings)


def stock_ce(backbone: str, x: np.ndarray, y: np.ndarray, callbacks: list) -> None:
    model = network(backbone, x.shape[1:], CLASSES)
    model.compile(_sgd(), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    _fit(model, x, y, callbacks)


def plain_sgn(backbone: str, x: np.ndarray, y: np.ndarray, callbacks: list) -> None:
    model = PlainSGN(*(network(backbone, x.shape[1:], 2 * (CLASSES - 1)) for _ in range(2)))
    model.compile(_sgd())
    _fit(model, x, y, [PlainEMA(), *callbacks])


CONTENDERS: dict[str, Callable[..., None]] = {
    "Our SGN": functools.partial(ours, "sgn"),
    "Our CE": functools.partial(ours, "ce"),
    "Stock Keras CE": stock_ce,
    "Stock Keras CE, oneDNN on": stock_ce,
    "Plain SGN": plain_sgn,
    BFLOAT16: functools.partial(ours, "sgn", mixed_precision=True),
}


def network(backbone: str, shape: tuple[int, ...], outputs: int) -> keras.Model:
    inputs = keras.Input(shape)
    return keras.Model(inputs, keras.layers.Dense(outputs)(BACKBONES[backbone].build(inputs)))


def _fit(model: keras.Model, x: np.ndarray, y: np.ndarray, callbacks: list) -> None:
    # Given arrays, Keras restarts its iterator each epoch, which such short ones would magnify.
    batches = untuned(tf.data.Dataset.from_tensor_slices((x, y)).batch(BATCH_SIZE).cache().repeat())
    steps = len(x) // BATCH_SIZE
    options = {"steps_per_epoch": steps, "shuffle": False, "verbose": 0}
    model.fit(batches, epochs=_ENDLESS, callbacks=callbacks, **options)


def _sgd() -> keras.optimizers.Optimizer:
    return keras.optimizers.SGD(0.01, 0.9, nesterov=True, weight_decay=5e-4)


class PlainSGN(keras.Model):
    """SGN written the obvious way."""

    def __init__(self, student: keras.Model, teacher: keras.Model) -> None:
        import tensorflow_probability as tfp

        super().__init__()
        self.student, self.teacher, self.built = student, teacher, True
        self.teacher.set_weights(student.get_weights())
        self.gaussian = tfp.distributions.MultivariateNormalDiagPlusLowRank

    def train_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        x, y = data
        logs = tf.math.log(0.999 * tf.one_hot(y, CLASSES) + 0.001 / CLASSES)
        target = logs @ scipy.linalg.helmert(CLASSES).T.astype(np.float32)
        teacher_mean = self.teacher(x, training=True)[:, : CLASSES - 1]
        epoch = tf.cast(self.optimizer.iterations, tf.float32) / 351
        shift = (1 - 0.995**epoch) * (target - teacher_mean)
        with tf.GradientTape() as tape:
            mean, factor = tf.split(self.student(x, training=True), 2, axis=1)
            gaussian = self.gaussian(mean + shift, tf.ones_like(mean), factor[..., None])
            loss = -tf.reduce_mean(gaussian.log_prob(target))
        weights = self.student.trainable_variables
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss}


class PlainEMA(keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        teacher, student = self.model.teacher, self.model.student
        for average, weight in zip(
            teacher.trainable_variables, student.trainable_variables, strict=True
        ):
            average.assign(0.9999 * average + 0.0001 * weight)
