import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers

from sgn_tf import Classifier, SgnError, audit_labels
from sgn_tf.classifier import trained_model
from sgn_tf.cli.main import main

LABELS = np.arange(40) % 2
IMAGES = np.random.default_rng(0).integers(0, 99, (40, 8, 8, 3)) + 150 * LABELS[:, None, None, None]
IMAGES = IMAGES.astype(np.uint8)


def network(shape=(8, 8, 3), *more):
    start = keras.initializers.GlorotUniform(0)
    first = layers.Dense(6, kernel_initializer=start)
    return keras.Sequential([keras.Input(shape), layers.Rescaling(1 / 128, -1), first, *more])


@pytest.mark.parametrize(("shape", "fine_tune"), [((8, 8, 3), True), ((6, 10), False)])
def test_a_model_trains_reopens_audits_and_exports(shape, fine_tune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = network(shape)
    before = own.get_weights()
    settings = {"epochs": 6, "learning_rate": 0.02, "run_dir": "run"}
    model = Classifier("ce", backbone=own, fine_tune=fine_tune).fit(IMAGES, LABELS, **settings)
    assert model.predict(IMAGES).tolist() == LABELS.tolist()
    np.testing.assert_equal(own.get_weights(), before)
    assert trained_model(model).learns_features  # random ones are of no use

    again = Classifier("ce", backbone=network(shape), fine_tune=fine_tune)
    assert again.fit(IMAGES, LABELS, **settings).history == model.history
    assert len(audit_labels(IMAGES, Classifier.load("run"), labels=LABELS)) == 40

    model.export("served")
    next(tmp_path.glob("run/backbone-*.keras")).unlink()
    np.savez("new.npz", x=IMAGES)
    assert main(["predict", "served", "new.npz", "--output", "found.csv"]) == 0
    expected = model.predict_proba(IMAGES).max(axis=1)
    np.testing.assert_allclose(pd.read_csv("found.csv")["confidence"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "inputs", "message"),
    [
        (lambda: network((8, 8, 3), layers.Lambda(lambda x: x)), IMAGES, "never run"),
        (lambda: network((12,)), IMAGES, r"reads \(12,\), but"),
        (lambda: network((8, 8, 5)), IMAGES, r"reads \(8, 8, 5\), but"),
        (lambda: network((None, None, 3), layers.Conv2D(2, 300)), IMAGES, "224×224"),
        (network, np.float32(IMAGES[:, 0, 0]), "needs images"),
    ],
)
def test_a_network_that_does_not_fit_or_holds_code_is_refused(make, inputs, message, tmp_path):
    make().save(tmp_path / "own.keras")
    with pytest.raises(SgnError, match=message):
        Classifier(backbone=tmp_path / "own.keras").fit(inputs, LABELS, run_dir=tmp_path / "run")
    assert not (tmp_path / "run/run.json").exists()
