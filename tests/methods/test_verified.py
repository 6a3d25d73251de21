"""Labels that a person has confirmed are learned in full, whatever the method."""

from dataclasses import replace

import numpy as np
import pytest

from sgn_tf import Classifier, load_dataset
from sgn_tf.methods import CE, GCE, SGN, Coteaching, DivideMix
from tests.support import Stepper, blobs


def moves(method, **marks):
    """How one step changes the first network."""
    stepper = Stepper(method, *blobs(8), marks=marks, weight_decay=0)
    network = stepper.trainer.networks[0]
    before = network.get_weights()
    stepper.step(range(8))
    return np.concatenate(
        [np.ravel(w - b) for w, b in zip(network.get_weights(), before, strict=True)]
    )


@pytest.mark.parametrize("method", [GCE(), Coteaching(), DivideMix(warmup_epochs=0)])
def test_a_verified_row_gets_plain_cross_entropy_and_another_the_methods_loss(method):
    half = np.arange(8) % 2 == 0
    expected = moves(CE(), weights=1.0 * half) + moves(method, weights=1.0 * ~half)
    np.testing.assert_allclose(moves(method, verified=half), expected / 2, atol=1e-6)


def test_sgn_learns_the_verified_exceptions_that_it_would_otherwise_correct():
    inputs, labels = blobs(240, classes=2, features=4)
    inputs[:, 3] = np.random.default_rng(0).normal(size=240)
    exceptions = (labels == 0) & (inputs[:, 3] > 1)
    data = load_dataset(inputs, np.where(exceptions, 1, labels), validation_fraction=0)
    learned = []
    for verified in (None, exceptions[data.train.rows]):
        marked = replace(data, train=replace(data.train, verified=verified))
        model = Classifier(SGN(alpha=0.01, trust_interval=0)).fit(marked, epochs=20, learners=False)
        learned.append(np.mean(model.predict(inputs[exceptions]) == 1))
    assert learned[1] >= max(0.9, learned[0] + 0.3)
