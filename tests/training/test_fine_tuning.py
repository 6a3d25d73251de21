import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from sgn_tf import Classifier, SgnError, load_dataset
from sgn_tf.classifier import trained_model
from sgn_tf.models.unfreezing import blocks_of
from sgn_tf.runs.settings import Task, Training
from sgn_tf.training.tensorflow.optimizers import make_optimizer
from tests import miniature

RNG = np.random.default_rng(0)
CLEAN = np.arange(240) % 3
IMAGES = np.stack([miniature.picture(label, RNG, (8, 8)) for label in CLEAN])
LABELS = np.where(RNG.random(240) < 0.25, (CLEAN + RNG.integers(1, 3, 240)) % 3, CLEAN)


def pretrained():
    def convolution(seed):
        start, trained = keras.initializers.GlorotUniform(seed), keras.initializers.Constant(0.99)
        return layers.Conv2D(6, 3, kernel_initializer=start, bias_initializer=trained)

    first = [keras.Input((8, 8, 3)), layers.Rescaling(1 / 128, -1), convolution(0)]
    return keras.Sequential([*first, layers.BatchNormalization(), convolution(1)])


def backbone_weights(classifier):
    def inner(model):
        return next(layer for layer in model.layers if isinstance(layer, keras.Model))

    return inner(inner(trained_model(classifier).model)).get_weights()


def test_it_starts_as_the_frozen_run_ended_and_learns_its_corrections(tmp_path):
    class Start(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.logits = self.model(np.float32(IMAGES))

    own, start = pretrained(), Start()
    model = Classifier(backbone=own, fine_tune=True, last_blocks=1)
    model.fit(IMAGES, LABELS, epochs=2, run_dir=tmp_path, callbacks=[start])
    frozen = trained_model(Classifier.load(tmp_path / "frozen"))
    data = load_dataset(IMAGES, LABELS)
    expected = np.concatenate([*frozen.network_logits(data.train.inputs)]) / frozen.logit_scale
    np.testing.assert_allclose(np.asarray(start.logits)[data.train.rows], expected, atol=1e-3)
    # Against the given labels, a quarter of which are wrong, it could not reach this.
    assert model.history[-1]["train_accuracy"] > 0.95
    assert model.metrics["frozen"]["validation_accuracy"] == frozen.metrics["validation_accuracy"]

    moved = [
        not np.array_equal(a, b)
        for a, b in zip(backbone_weights(model), own.get_weights(), strict=True)
    ]
    assert moved == [False] * 6 + [True] * 2
    used = json.loads((tmp_path / "run.json").read_text())["settings"]["fit"]
    assert (used["optimizer"], used["cosine"]) == ("adamw", True)
    spread = np.mean([kernel.std() for kernel in own.get_weights() if kernel.ndim == 4])
    assert used["backbone_rate"] == pytest.approx(1.5 * spread)
    np.testing.assert_array_equal(
        Classifier.load(tmp_path).predict_proba(IMAGES), model.predict_proba(IMAGES)
    )


def test_a_network_that_was_saved_frozen_is_trained_and_its_first_stage_is_kept(tmp_path):
    class Stop(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            raise InterruptedError

    own = pretrained()
    own.trainable = False
    model = Classifier("ce", backbone=own, fine_tune=True)
    with pytest.raises(InterruptedError):
        model.fit(IMAGES[:60], LABELS[:60], epochs=1, run_dir=tmp_path, callbacks=[Stop()])
    written = (tmp_path / "frozen/metrics.json").stat().st_mtime_ns
    model.fit(IMAGES[:60], LABELS[:60], epochs=1, run_dir=tmp_path)
    assert (tmp_path / "frozen/metrics.json").stat().st_mtime_ns == written
    assert not np.array_equal(backbone_weights(model)[0], own.get_weights()[0])


def test_blocks_follow_their_numbers(tmp_path):
    transformer = miniature.preset(tmp_path)
    last = blocks_of(transformer)[-1]
    own = transformer.encoder.layers[-1].trainable_weights + transformer.layernorm.weights
    assert [weight.path for weight in last] == [weight.path for weight in own]


def test_the_frozen_model_is_served_if_fine_tuning_spoils_it(tmp_path):
    class Spoil(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            for weight in self.model.trainable_weights:
                weight.assign(0 * weight)

    model = Classifier("ce", backbone=pretrained(), fine_tune=True)
    model.fit(IMAGES[:90], CLEAN[:90], epochs=1, run_dir=tmp_path, callbacks=[Spoil()])
    metrics, expected = model.metrics, Classifier.load(tmp_path / "frozen").predict_proba(IMAGES)
    assert metrics["validation_accuracy"] > metrics["fine_tuned"]["validation_accuracy"]
    loaded = Classifier.load(tmp_path)
    for served in (model, loaded, loaded.fit(IMAGES[:90], CLEAN[:90], epochs=1, run_dir=tmp_path)):
        np.testing.assert_array_equal(served.predict_proba(IMAGES), expected)


@pytest.mark.parametrize(
    ("name", "stock"),
    [
        ("adamw", lambda rate: keras.optimizers.AdamW(rate, weight_decay=0.3)),
        ("sgd", lambda rate: keras.optimizers.SGD(rate, 0.9, nesterov=True)),
    ],
)
def test_each_weight_moves_as_under_keras_at_its_own_rate_on_a_cosine(name, stock):
    settings = Training(
        optimizer=name,
        learning_rate=0.1,
        weight_decay=0.3,
        cosine=True,
        epochs=2,
        warmup_epochs=0.5,
    )
    ours, theirs = ([keras.Variable([1.0, -2.0]) for _ in range(2)] for _ in range(2))
    optimizer, oracles = make_optimizer(settings, 4), [stock(1.0), stock(1.0)]
    optimizer.build(ours)
    optimizer.slow_down(ours[1:], 0.25)
    for step in range(8):
        gradient = tf.constant([np.sin(step), 1.0], tf.float32)
        optimizer.apply([gradient] * 2, ours)
        rate = 0.1 * min((step + 1) / 2, 1) * np.cos(np.pi * step / 16) ** 2
        for oracle, weight, share in zip(oracles, theirs, (1, 0.25), strict=True):
            oracle.learning_rate = rate * share
            oracle.apply([gradient], [weight])
    np.testing.assert_allclose([w.numpy() for w in ours], [w.numpy() for w in theirs], atol=1e-5)


def test_last_blocks_need_a_pretrained_network_that_is_fine_tuned():
    with pytest.raises(SgnError, match="needs --fine-tune"):
        Classifier(last_blocks=1)
    untrained = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(2, 3)])
    with pytest.raises(SgnError, match="a pretrained network"):
        Classifier(backbone=untrained, fine_tune=True, last_blocks=1).fit(IMAGES, LABELS)


def test_a_rate_without_an_optimiser_still_means_plain_sgd():
    task = Task(rows=99, num_classes=2, input_shape=(8, 8, 3), from_frozen=True, weight_spread=0.1)
    used = Training(learning_rate=0.01).completed(task)
    assert (used.optimizer, used.cosine, used.backbone_rate) == ("sgd", False, None)
