"""Each fast path gives what the stock one gives."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from sgn_tf import Classifier, methods
from sgn_tf.runs.settings import Training
from sgn_tf.training.tensorflow.normalization import adapt_normalization
from sgn_tf.training.tensorflow.optimizers import FusedSGD, LearningRate
from tests.support import blobs
from tests.training.processes import Command


@pytest.mark.parametrize("shape", [(7, 3), (5, 4, 4, 3)])
def test_fused_batch_normalization(shape):
    inputs, mixing = np.random.default_rng(0).normal(2, 3, (2, *shape)).astype("float32")

    def results(fused):
        model = keras.Sequential([keras.Input(shape[1:]), keras.layers.BatchNormalization()])
        if fused:
            adapt_normalization(model, replicas=1)
        tensor = tf.constant(inputs)
        with tf.GradientTape() as tape:
            tape.watch(tensor)
            outputs = model(tensor, training=True)
            loss = tf.reduce_sum(outputs * mixing)
        gradients = tape.gradient(loss, [tensor, *model.trainable_variables])
        return [outputs, *gradients, *model.get_weights(), model(tensor)]

    for fast, stock in zip(results(True), results(False), strict=True):
        np.testing.assert_allclose(fast, stock, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("momentum", "nesterov"), [(0.0, False), (0.9, False), (0.9, True)])
def test_fused_momentum(momentum, nesterov):
    def trained(kind):
        rate = LearningRate(Training(learning_rate=0.1), steps_per_epoch=1)
        weight, optimizer = keras.Variable(np.ones(3, "float32")), kind(rate, momentum, nesterov)
        for gradient in np.random.default_rng(0).normal(size=(4, 3)).astype("float32"):
            optimizer.apply([tf.constant(gradient)], [weight])
        return weight.numpy()

    np.testing.assert_allclose(trained(FusedSGD), trained(keras.optimizers.SGD), rtol=1e-5)


def test_many_steps_in_one_call_equal_one_at_a_time():
    inputs, labels = blobs(200)
    steps = []
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, _: steps.append(step))
    together, singly = (
        Classifier(backbone="mlp").fit(inputs, labels, epochs=3, batch_size=30, callbacks=callbacks)
        for callbacks in ([], [watcher])
    )
    assert steps == [*range(6)] * 3
    np.testing.assert_array_equal(together.predict_proba(inputs), singly.predict_proba(inputs))


@pytest.mark.parametrize("branching", [[], ["--gin", "SGN.likelihood='tfp'"]])
def test_one_thread_is_enough_as_on_a_machine_with_one_core(pictures, tmp_path, branching):
    flags = "--data", pictures, "--run-dir", tmp_path / "run", "--epochs", 1, *branching
    status, screen = Command("train", *flags, environment={"TF_NUM_INTEROP_THREADS": "1"}).wait()
    assert status == 0, screen


def test_xla_changes_nothing_but_random_draws():
    (inputs, labels), model = blobs(60), Classifier(methods.SGN(input_noise=0), backbone="mlp")
    plain, compiled = (
        model.fit(inputs, labels, epochs=1, jit_compile=choice).predict_proba(inputs)
        for choice in (False, True)
    )
    np.testing.assert_allclose(compiled, plain, atol=1e-3)
