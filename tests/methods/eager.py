"""Runs a method's mathematics eagerly, on given outputs and without a trainer."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import keras
import numpy as np
import tensorflow as tf

from sgn_tf.methods import Batch
from sgn_tf.methods.base import METHODS
from sgn_tf.runs.settings import Schedule, Task
from tests import oracles

# Read at collection, before any test registers a plug-in.
BUILT_IN = sorted(name for name, kind in METHODS.items() if kind.__module__.startswith("sgn_tf."))


def schedule(epochs=50, classes=10, batch_size=128):
    task = Task(rows=70 * batch_size, num_classes=classes, input_shape=(6,))
    return Schedule(epochs=epochs, steps_per_epoch=70, batch_size=batch_size, task=task)


def tensors(values):
    return tf.nest.map_structure(lambda value: tf.constant(value, tf.float32), values)


def one_hot_labels(rng, rows, classes):
    return np.eye(classes)[rng.integers(classes, size=rows)]


def random_outputs(method, rng, rows, classes):
    heads = method.head(keras.Input([1]), classes)
    return {name: rng.normal(size=(rows, head.shape[-1])) for name, head in heads.items()}


@dataclass
class FakeContext:
    """One replica. It notes its random draws and the predictions that it is asked for."""

    batch_size: int
    epoch: float = 0.0
    network: int = 0
    rows: dict = field(default_factory=dict)
    shared: dict = field(default_factory=dict)
    answer: object = None  # (inputs, network, teacher) to outputs
    draws: list = field(default_factory=list)
    asked: list = field(default_factory=list)

    def __post_init__(self):
        self.epoch, self.rows, self.shared = tensors((self.epoch, self.rows, self.shared))
        self._rng = np.random.default_rng(1)

    def predict(self, inputs, *, network, teacher=False, training=True):
        inputs = np.array(inputs)
        question = {"network": network, "teacher": teacher, "training": training}
        self.asked.append(SimpleNamespace(inputs=inputs, **question))
        return tensors(self.answer(inputs, network, teacher))

    def normal(self, shape):
        self.draws.append(self._rng.normal(size=shape))
        return tensors(self.draws[-1])

    def beta(self, shape, concentration):
        self.draws.append(self._rng.beta(concentration, concentration, size=shape))
        return tensors(self.draws[-1])

    def gather(self, values):
        return values

    def local(self, values):
        return values

    def total(self, values):
        return tf.reduce_sum(values, axis=0)

    def partners(self, values):
        return values[::-1]


def evaluate(method, outputs, labels, ctx=None, views=None):
    """The prepared batch, the step, and the summed loss's gradient by each output and row."""
    ctx = ctx or FakeContext(len(labels))
    views = tensors(views or [np.zeros((len(labels), 1))] * method.num_views)
    batch = method.prepare(Batch(inputs=views[0], targets=tensors(labels), views=views), ctx)
    outputs = tensors(outputs)
    sources = {**outputs, **ctx.rows}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        step = method.loss(outputs, batch, ctx)
        total = tf.reduce_sum(step.losses)
    gradients = tape.gradient(total, sources, unconnected_gradients="zero")
    return SimpleNamespace(batch=batch, step=step, losses=step.losses.numpy(), gradients=gradients)


def assert_close(actual, expected, tolerance=1e-4):
    """To float32's precision, relative to the largest value."""
    scale = max(np.abs(expected).max(), 1e-2)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def assert_agrees(result, oracle, **variables):
    """Compares each row's loss with `oracle(row, **that row of variables)`, and all gradients."""
    for row in range(len(result.losses)):
        point = {name: values[row] for name, values in variables.items()}
        assert_close(result.losses[row], oracle(row, **point))
        for name in point:

            def moved(value, row=row, point=point, name=name):
                return oracle(row, **{**point, name: value})

            assert_close(result.gradients[name][row], oracles.gradient(moved, point[name]), 1e-3)
