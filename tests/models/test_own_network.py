import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers

from sgn_tf import Classifier, SgnError, audit_labels
from sgn_tf.classifier import trained_model
from sgn_tf.cli.main import main
from sgn_tf.models.own import stored
from sgn_tf.models.own_rows import array_form

LABELS = np.arange(40) % 2
IMAGES = np.random.default_rng(0).integers(0, 99, (40, 8, 8, 3)) + 150 * LABELS[:, None, None, None]
IMAGES = IMAGES.astype(np.uint8)
# So far from zero that a network learns nothing of them unless they are scaled, and just once.
ROWS = np.float32(IMAGES[:, 0].reshape(40, -1)) + 10_000


def network(shape=(8, 8, 3), *more):
    start = keras.initializers.GlorotUniform(0)
    first = layers.Dense(6, kernel_initializer=start)
    return keras.Sequential([keras.Input(shape), layers.Rescaling(1 / 128, -1), first, *more])


def two_inputs():
    inputs = [keras.Input([12]), keras.Input([12])]
    return keras.Model(inputs, layers.Add()(inputs))


def of_any_shape(units=16):
    return keras.Sequential([layers.Dense(units, "relu"), layers.Dropout(0.1)])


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
        (network, np.float32(IMAGES[:, 0, 0]), r"with shape \(3,\)\. Give it that Input"),
        (lambda: keras.Sequential([layers.Conv2D(2, 3)]), ROWS, r"cannot read examples of shape"),
        (lambda: keras.Sequential([layers.Dense(2, "softmax")]), ROWS, "ends in a softmax"),
        (two_inputs, ROWS, "one Input of numbers"),
    ],
)
def test_a_network_that_does_not_fit_or_holds_code_is_refused(make, inputs, message, tmp_path):
    make().save(tmp_path / "own.keras")
    with pytest.raises(SgnError, match=message):
        Classifier(backbone=tmp_path / "own.keras").fit(inputs, LABELS, run_dir=tmp_path / "run")
    assert not (tmp_path / "run/run.json").exists()


@pytest.mark.filterwarnings("ignore:You are saving a model")
@pytest.mark.parametrize("kind", ["table", "text"])
def test_the_commands_train_predict_and_export(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels = np.arange(120) % 2
    rng, words = np.random.default_rng(0), [["dull", "poor", "slow"], ["fine", "warm", "witty"]]
    columns = {
        "table": {"size": rng.normal(5 * labels), "shop": rng.choice(["north", "south"], 120)},
        "text": {"text": [f"the film was {' and '.join(rng.choice(words[y], 5))}" for y in labels]},
    }
    pd.DataFrame(columns[kind] | {"label": labels}).to_csv("data.csv", index=False)
    of_any_shape().save("own.keras")
    train = "train --data data.csv --backbone own.keras --fine-tune --epochs 12 --run-dir run"
    for line in (train, "export run --output served", "predict run data.csv --output a.csv"):
        assert main(line.split()) == 0
    of_any_shape(17).save("own.keras")
    assert main(train.split()) == 2
    assert "own.keras has changed since this run began" in capsys.readouterr().err
    assert main(["predict", "served", "data.csv", "--output", "b.csv"]) == 0
    of_run, of_export = pd.read_csv("a.csv"), pd.read_csv("b.csv")
    assert np.mean(of_run["label"] == labels) > 0.9
    np.testing.assert_allclose(of_export["confidence"], of_run["confidence"], atol=1e-4)


def test_an_interrupted_run_on_an_array_resumes_exactly(tmp_path):
    class Interruption(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 4:
                raise KeyboardInterrupt

    def fit(run, *callbacks):
        model = Classifier(backbone=of_any_shape())
        return model.fit(ROWS, LABELS, epochs=15, run_dir=tmp_path / run, callbacks=callbacks)

    with pytest.raises(KeyboardInterrupt):
        fit("broken", Interruption())
    whole = fit("whole")
    assert whole.predict(ROWS).tolist() == LABELS.tolist()
    assert fit("broken").history[-1]["loss"] == whole.history[-1]["loss"]
    found = Classifier.load(tmp_path / "broken").predict_proba(ROWS)
    np.testing.assert_array_equal(found, whole.predict_proba(ROWS))


def test_a_network_reads_codes_as_they_are_and_keeps_its_frozen_layers():
    codes = np.random.default_rng(0).integers(0, 5, (40, 12)) + 5 * LABELS[:, None]
    frozen = layers.Dense(16, kernel_initializer="identity", trainable=False, name="frozen")
    own = keras.Sequential([layers.Embedding(10, 16, "he_normal"), frozen])
    model = Classifier(backbone=own).fit(codes, LABELS, epochs=60, learning_rate=0.02)
    assert model.predict(codes).tolist() == LABELS.tolist()
    (kept,) = (w for w in trained_model(model).model.weights if "frozen/kernel" in w.path)
    np.testing.assert_array_equal(kept.numpy(), np.eye(16))


@pytest.mark.parametrize(
    ("make", "form"),
    [
        (lambda: layers.Dense(2), "standardized"),
        (lambda: layers.LSTM(2), "standardized"),
        (lambda: layers.Dense(2, bias_initializer="random_normal"), "raw"),
        (lambda: layers.Normalization(mean=3, variance=4), "raw"),
    ],
)
def test_only_a_network_that_knows_nothing_of_the_values_gets_them_scaled(make, form, tmp_path):
    own = keras.Sequential([keras.Input((4, 1)), make(), layers.Dense(2)])
    assert array_form(stored(own, tmp_path)) == form


def test_a_networks_file_is_named_for_its_layers_and_weights(tmp_path):
    names = [stored(own, tmp_path) for own in (of_any_shape(), of_any_shape(), of_any_shape(3))]
    names += [stored(own, tmp_path) for own in (network(), network((8, 8, 3), layers.ReLU()))]
    assert names[0] == names[1] and len(set(names)) == 4
