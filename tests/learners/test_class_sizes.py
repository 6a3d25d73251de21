import numpy as np
import pytest

from sgn_tf import load_dataset
from sgn_tf.learners.class_sizes import evening_shift
from sgn_tf.learners.transitions import distorting_noise
from sgn_tf.training.blending import Blend, fit_blend

# The first three classes overlap, and the others are seldom in doubt.
CENTRES = np.diag([1.7] * 3 + [5.0] * 5)
DRIFT = np.array([-0.8, 0.8, 0, 0.3, -0.3, 0, 0.5, -0.5])


def gaussians(sizes, seed=0, centres=CENTRES):
    """The rows, their classes, and the logits of Bayes' rule."""
    true = np.arange(len(sizes)).repeat(sizes)
    x = centres[true] + np.random.default_rng(seed).normal(size=(len(true), len(centres)))
    return np.float32(x), true, x @ centres.T - np.square(centres).sum(1) / 2 + np.log(sizes)


def accuracy(logits, true):
    return np.mean(logits.argmax(axis=1) == true)


def test_equal_classes_get_back_what_a_drift_cost():
    _, true, best = gaussians([2000] * 8)
    shift = evening_shift(best + DRIFT, noise=0.3)
    assert accuracy(best + DRIFT, true) < accuracy(best, true) - 0.008
    assert accuracy(best + DRIFT + shift, true) == pytest.approx(accuracy(best, true), abs=0.002)
    assert np.ptp((DRIFT + shift)[:3]) < 0.15


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("spread", [0.25, 1.0])
def test_unequal_classes_are_left_alone(spread, seed):
    sizes = 1000 * np.exp(spread * np.random.default_rng(seed).normal(size=8))
    assert evening_shift(gaussians(sizes.astype(int), seed)[2] + DRIFT, noise=0.3) is None


@pytest.mark.parametrize("sizes", [[700, 300], [600, 400], [500, 500]])
def test_two_overlapping_classes_cannot_prove_that_they_are_equal(sizes):
    assert evening_shift(gaussians(sizes, centres=CENTRES[:2, :2])[2], noise=0.35) is None


def test_a_class_that_is_never_predicted_rules_out_equal_sizes():
    logits = gaussians([500] * 8)[2]
    logits[:, 0] = -70
    assert evening_shift(logits, noise=0.3) is None


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        (np.eye(4), 0),
        (0.6 * np.eye(4) + 0.1, 0),
        (0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1), 0.3),
        (0.95 * np.eye(4) + 0.05 * np.roll(np.eye(4), 1, axis=1), 0),
        (0.6 * np.eye(2) + 0.2, 0.2),
    ],
)
def test_only_heavy_and_uneven_noise_distorts(transitions, expected):
    assert distorting_noise(transitions, np.arange(len(transitions))) == pytest.approx(expected)


def test_a_blend_undoes_the_drift_and_stores_that(tmp_path, monkeypatch):
    monkeypatch.setattr("sgn_tf.learners.self_training.cluster_shares", lambda *_: None)
    (x, true, _), rng = gaussians([500] * 8), np.random.default_rng(1)
    labels = np.where(rng.random(4000) < 0.3, (true + rng.integers(1, 5, 4000)) % 8, true)
    labels = np.where((true == 0) & (rng.random(4000) < 0.7 - 0.2 * x[:, 0]), 1, labels)
    data = load_dataset(x, labels)
    network = gaussians([500] * 8)[2][data.train.rows] + DRIFT

    def rows(inputs):
        return x[(data.train if inputs is data.train.inputs else data.validation).rows]

    fit_blend(data, rows, lambda _: iter([network]), 0, clustered=True).save(tmp_path / "b.npz")
    blend = Blend.load(tmp_path / "b.npz")
    evened = blend.probabilities(data.train, network)
    del blend.mixing["shift"]
    plain, true = blend.probabilities(data.train, network), true[data.train.rows]
    assert accuracy(evened, true) > accuracy(plain, true)
    assert np.ptp(np.bincount(evened.argmax(1))) < np.ptp(np.bincount(plain.argmax(1))) / 2
    np.testing.assert_allclose(evened.sum(axis=1), 1, atol=1e-5)
