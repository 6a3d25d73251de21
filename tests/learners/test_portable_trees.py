"""The trees on a machine without a system OpenMP library."""

import builtins

import keras
import numpy as np
import pytest
from scipy import sparse

from sgn_tf.learners.portable_trees import PortableBooster
from sgn_tf.learners.problem import Problem
from sgn_tf.learners.trees import fit_rotated_trees, fit_trees
from sgn_tf.models.blend import arrays_of, learner_logits


@pytest.fixture(autouse=True)
def without_openmp(monkeypatch):
    def load(name, *more, load=builtins.__import__, **options):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return load(name, *more, **options)

    monkeypatch.setattr(builtins, "__import__", load)


@pytest.mark.parametrize(
    ("fit", "form", "classes"),
    [
        (fit_trees, np.asarray, 2),
        (fit_trees, sparse.csr_array, 3),
        (fit_rotated_trees, np.asarray, 3),
    ],
)
def test_they_learn_and_are_served_as_they_predict(fit, form, classes):
    x = np.float32(np.random.default_rng(0).normal(size=(500, 4)))
    x[:, 0] *= x[:, 0] > 1
    labels = ((x[:, 1] > 0.3) ^ (x[:, 2] > -0.3)).astype(int)
    labels[0] = classes - 1  # among three classes, a fold then lacks one
    held_out, model = fit(Problem(form(x[:400]), labels[:400], classes))
    assert isinstance(model.boosters[0], PortableBooster)
    assert np.mean(held_out.argmax(axis=1) == labels[:400]) > 0.9
    inputs = keras.Input((4,))
    served = keras.Model(inputs, learner_logits(inputs, arrays_of(model, classes)))(x[400:])
    np.testing.assert_allclose(served, model.logits(form(x[400:])), atol=1e-4)
    assert np.mean(np.argmax(served, axis=1) == labels[400:]) > 0.9


def test_they_learn_numbers():
    x = np.float32(np.random.default_rng(0).normal(size=(400, 3)))
    numbers = 2 + np.abs(x[:, :1])
    held_out, model = fit_trees(Problem(x, np.zeros(400, int), 1, beliefs=numbers))
    assert np.abs(held_out - numbers).mean() < 0.15
    inputs = keras.Input((3,))
    served = keras.Model(inputs, learner_logits(inputs, arrays_of(model, 1)))(x)
    np.testing.assert_allclose(served, model.logits(x), atol=1e-4)
