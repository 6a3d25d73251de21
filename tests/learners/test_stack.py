import numpy as np
import pytest
from scipy.special import softmax

from sgn_tf.learners.stack import fit_stack

MATRICES = {
    "clean": np.eye(4),
    "even": 0.7 * np.eye(4) + 0.1 * (1 - np.eye(4)),
    "one way": np.array([[0.7, 0.3, 0, 0], [0, 1, 0, 0], [0, 0, 0.7, 0.3], [0, 0, 0, 1]]),
}


def overlapping(transitions, rows=8000):
    """The logits of a model that learned the noisy labels perfectly, the truth, and the labels."""
    rng = np.random.default_rng(0)
    true = rng.integers(4, size=rows)
    logits = 2 * (2 * np.eye(4)[true] + rng.normal(size=(rows, 4)))
    labels = (rng.random((rows, 1)) > transitions[true].cumsum(axis=1)).sum(axis=1)
    return np.log(softmax(logits, axis=1) @ transitions), true, labels


@pytest.mark.parametrize("name", MATRICES)
def test_noise_is_told_from_overlap(name):
    logits, true, labels = overlapping(MATRICES[name])
    stack = fit_stack([logits], labels)
    np.testing.assert_allclose(stack.transitions, MATRICES[name], atol=0.05)
    chances = softmax(stack.logits([logits]), axis=1)
    accuracy = np.mean(chances.argmax(axis=1) == true)
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert accuracy > 0.81  # the best possible is about 0.823


def test_a_model_that_knows_nothing_gets_no_weight():
    logits, _, labels = overlapping(MATRICES["even"])
    useless = np.random.default_rng(1).normal(size=logits.shape)
    weights = fit_stack([useless, logits, -np.eye(4)[labels]], labels).weights
    assert weights[1] > 1
    assert weights[0] < 0.1
    assert weights[2] == 0


def test_verified_rows_do_not_hide_the_noise_of_the_others():
    logits, true, labels = overlapping(MATRICES["even"])
    verified = np.arange(len(true)) % 2 == 0
    stack = fit_stack([logits], np.where(verified, true, labels), verified)
    np.testing.assert_allclose(stack.transitions, MATRICES["even"], atol=0.05)


def test_a_class_between_two_others_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=2000)
    labels = np.digitize(scores + 0.55 * rng.normal(size=2000), [-0.6, 0.6])
    logits = np.outer(scores, [-3.3, 0, 3.3]) + np.array([0, 1.9, 0])
    assert np.mean(labels[np.abs(scores) < 0.15] != 1) > 0.2
    assert fit_stack([logits], labels).transitions.diagonal().min() > 0.93
