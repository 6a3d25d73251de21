"""The label refurbishment paper: its losses, its identities and its Theorem 1."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from sgn_tf import methods
from sgn_tf.runs.settings import Schedule, Task, Training
from sgn_tf.training.trainer import Trainer
from tests import oracles
from tests.methods.eager import assert_agrees, assert_close, evaluate, one_hot_labels

KINDS = [methods.LS, methods.BC, methods.BL, methods.ERL]
alphas, seeds = st.floats(-2, 0.95), st.integers(0, 1000)


def example(seed, classes=4):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(2, classes)), one_hot_labels(rng, 2, classes)


@pytest.mark.parametrize("classes", [2, 3, 10, 100])
@pytest.mark.parametrize("alpha", [0.6, -0.7])
@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_matrix(kind, alpha, classes):
    method, (logits, labels) = kind(alpha=alpha), example(0, classes)
    assert_agrees(
        evaluate(method, {"logits": logits}, labels),
        lambda row, logits: oracles.refurbished(kind.name, labels[row], logits, alpha),
        logits=logits,
    )
    p = softmax(logits[0])
    assert_close(method.matrix(p), oracles.refurbishment_matrix(kind.name, alpha, p), 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_zero_alpha_is_cross_entropy_even_at_extreme_logits(kind):
    logits, labels = example(0)
    logits[1] *= 50
    result = evaluate(kind(alpha=0), {"logits": logits}, labels)
    assert_agrees(result, lambda row, logits: oracles.ce(labels[row], logits), logits=logits)


@given(alphas, seeds)
def test_bl_and_erl_are_entropy_terms(alpha, seed):
    logits, labels = example(seed)
    for kind, of_ce, of_entropy in [(methods.BL, 1 - alpha, alpha), (methods.ERL, 1, -alpha)]:

        def oracle(row, logits, of_ce=of_ce, of_entropy=of_entropy):
            return of_ce * oracles.ce(labels[row], logits) + of_entropy * oracles.entropy(logits)

        result = evaluate(kind(alpha=alpha), {"logits": logits}, labels)
        assert_agrees(result, oracle, logits=logits)


@given(alphas, st.integers(2, 12))
def test_bl_with_a_uniform_prediction_is_ls_which_bc_undoes(alpha, classes):
    uniform = np.full(classes, 1 / classes)
    smoothing = methods.LS(alpha=alpha).matrix(uniform)
    assert_close(methods.BL(alpha=alpha).matrix(uniform), smoothing, 1e-12)
    assert_close(methods.BC(alpha=alpha).matrix(uniform) @ smoothing, np.eye(classes), 1e-12)


@pytest.mark.parametrize("method", [methods.BC(alpha=0.5), methods.LS(alpha=-1.0)])
def test_losses_with_negative_targets_stop_falling(method):
    logits, labels = np.array([[20.0, 0], [100, 0]]), np.eye(2)[[0, 0]]
    result = evaluate(method, {"logits": logits}, labels)
    assert_close(result.losses, np.full(2, 0.5 * np.log(1e-7)))


@pytest.mark.parametrize(("alpha", "dti"), [(0, 0), (0.9, 0), (0, 0.5)], ids=["l2", "els", "dti"])
def test_gradient_descent_reaches_the_kernel_limit(alpha, dti):
    """A linear network is its own tangent kernel. It starts at output 0 but not at weights 0."""
    rng, rows, width = np.random.default_rng(0), 6, 30
    x, probes = rng.normal(size=(rows, width)), rng.normal(size=(4, width))
    labels, start = np.arange(rows, dtype="int32") % 3, rng.normal(size=(width, 3))

    def network():
        inputs = keras.Input([width])
        layer = keras.layers.Dense(3, use_bias=False)
        logits = layer(inputs) - keras.ops.matmul(inputs, start.astype("float32"))
        layer.set_weights([start])
        return keras.Model(inputs, {"logits": logits})

    gram = x @ x.T
    rate = 1 / (np.linalg.norm(gram, 2) / rows + dti**2)
    settings = Training(learning_rate=rate, momentum=0, weight_decay=0, dti=dti)
    task = Task(rows=rows, num_classes=3, input_shape=(width,))
    schedule = Schedule(epochs=150, steps_per_epoch=1, batch_size=rows, task=task)
    method = methods.L2(alpha=alpha, softmax=False)
    trainer = Trainer(method, network, labels, settings, schedule)
    data = {"index": tf.range(rows), "labels": labels, "views": [tf.constant(x, tf.float32)]}
    step = tf.function(lambda: trainer.train_step(data), autograph=False)
    for _ in range(schedule.epochs):
        step()

    # The paper sums its data term; with the trainer's mean, its λ² is rows·dti².
    ridge, targets = rows * dti**2 * np.eye(rows), (1 - alpha) * np.eye(3)[labels] + alpha / 3
    expected = probes @ x.T @ np.linalg.solve(gram + ridge, targets)
    assert_close(trainer.call(tf.constant(probes, tf.float32)), expected, 1e-3)
