"""What every method promises about a whole run. A new method is covered without being named."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest

from sgn_tf import Classifier, load_dataset
from sgn_tf.methods import Method
from sgn_tf.methods.base import METHODS
from sgn_tf.runs.exports import KERAS_MODEL
from tests.methods.eager import BUILT_IN
from tests.support import blobs

PROBES, PROBE_LABELS = blobs(60, seed=1)


@pytest.fixture(scope="module", params=BUILT_IN)
def run(request, tmp_path_factory):
    """Three separable classes, and a fourth with one example."""
    inputs, labels = blobs(240)
    inputs[0], labels[0] = 5, 3
    folder = tmp_path_factory.mktemp("run")
    model = Classifier(request.param, backbone="mlp").fit(
        load_dataset(inputs, labels, validation_fraction=0),
        run_dir=folder,
        epochs=6,
        batch_size=16,
        learning_rate=0.01,  # the default for this batch size suits a far longer run
    )
    return SimpleNamespace(model=model, folder=folder, probabilities=model.predict_proba(PROBES))


def test_it_learns_beside_a_class_with_one_example(run):
    assert run.probabilities.shape == (len(PROBES), 4)
    np.testing.assert_allclose(run.probabilities.sum(axis=1), 1, rtol=1e-5)
    assert np.mean(run.probabilities.argmax(axis=1) == PROBE_LABELS) >= 0.95


def test_it_reloads_and_predicts_identically(run, tmp_path):
    loaded = Classifier.load(run.folder)
    assert type(loaded.method) is type(run.model.method)
    np.testing.assert_array_equal(loaded.predict_proba(PROBES), run.probabilities)
    # Only a method's own `logits` puts anything of the method into an export.
    if METHODS[loaded.method.name].logits is not Method.logits:
        exported = keras.saving.load_model(loaded.export(tmp_path) / KERAS_MODEL)
        np.testing.assert_allclose(exported(PROBES), run.probabilities, atol=1e-5)
