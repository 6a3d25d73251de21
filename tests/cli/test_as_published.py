"""No default of the project reaches a paper's recipe.

A new setting fails the first test, and a new behaviour the second. Turn it off in
`configs/as_published.gin`, unless its default is what the papers do.
"""

from dataclasses import asdict, replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.linalg import helmert
from scipy.special import softmax

from sgn_tf import load_dataset
from sgn_tf.cli.config import read_gin
from sgn_tf.cli.lookup import CONFIGS
from sgn_tf.training.plan import Plan
from tests import oracles

# What a recipe may leave unsaid, because the papers do the same.
UNSAID = {
    "fit": {
        "seed": 0, "optimizer": "sgd", "momentum": 0.9, "weight_decay": 5e-4, "warmup_epochs": 0,
        "drop_epochs": (), "cosine": False, "decay_normalization": True, "dti": 0,
        "crop_padding": 2, "examples_per_class": None, "backbone_rate": None, "learners": False,
        "mixed_precision": False, "jit_compile": False, "nesterov": True,
        "optimize": None,  # without calibration, that is the likeliest class
    },
    "model": {
        "image_size": None, "crop_margin": 0, "fine_tune": False, "last_blocks": None,
        "second_look": False,
    },
    "sgn": {
        "smoothing": 0.001, "temperature": 1, "mixup": 0, "loss_reweighting": True,
        "label_correction": True, "ema_prediction": True, "first_shift": False,
    },
}  # fmt: skip
SGN_RECIPES = ("cifar10", "cifar100", "cifar10n", "cifar100n", "clothing1m", "webvision")
BASELINES = ("ce", "gce", "ls", "het", "nan", "ln", "elr", "sop", "nal")
CASES = [
    *((name, "sgn") for name in (*SGN_RECIPES, "webvision_mixup")),
    *(("cifar10", method) for method in BASELINES),
    *((name, "bl") for name in ("mnist", "cifar10_refurbishment")),
]
CLASSES = 12


@pytest.fixture(scope="module")
def tempting():
    """Few rows, many columns and classes, uneven sizes and wrong labels: every default's cue."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(CLASSES), [40] * 2 + [6] * (CLASSES - 2))
    inputs = np.float32(rng.normal(size=(CLASSES, 16))[labels] + rng.normal(size=(len(labels), 16)))
    return load_dataset(inputs, labels, noise="symmetric:0.3"), inputs


def recipe_of(name, method, flags):
    flags = {"Classifier.method": method, "Classifier.backbone": "mlp", **flags}
    return read_gin(CONFIGS / f"{name}.gin", [], flags)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_a_recipe_leaves_no_setting_to_our_defaults(name, method, tempting):
    request = recipe_of(name, method, {"Classifier.image_size": None}).request
    used = Plan.choose(request, tempting[0]).settings
    for group, unsaid in (("fit", "fit"), ("model", "model"), ("method", method)):
        asked = getattr(request, group)
        defaults = asdict(type(asked)())
        for setting, value in asdict(getattr(used, group)).items():
            if getattr(asked, setting) == defaults[setting] and unsaid in UNSAID:
                assert (setting, value) in UNSAID[unsaid].items()
            else:
                assert value == getattr(asked, setting), setting


def test_a_recipes_run_is_the_papers_algorithm_and_nothing_more(tempting, tmp_path):
    """From the first weights to the served probabilities, with the whole data in each batch."""
    dataset, inputs = tempting
    epochs, alpha, decay = 30, 0.9, 0.8
    flags = {"fit.epochs": epochs, "fit.batch_size": 256, "fit.augmentation": "none"}
    recipe = recipe_of("cifar10", "sgn", flags | {"SGN.alpha": alpha, "SGN.ema_decay": decay})
    fitted = replace(recipe, data=dataset.options).run(dataset, tmp_path)

    student, teacher = (_new_network(fitted.plan) for _ in range(2))
    x, basis = inputs[dataset.train.rows], helmert(CLASSES)
    smoothed = [oracles.smoothed(label, 0.001) for label in np.eye(CLASSES)[dataset.train.labels]]
    target = np.float32([oracles.ilr(label) for label in smoothed])
    optimizer = keras.optimizers.SGD(0.01, momentum=0.9, nesterov=True)

    @tf.function(autograph=False)
    def step(weight):
        shift = weight * (target - teacher(x, training=True)["mean"])
        with tf.GradientTape() as tape:
            out = student(x, training=True)
            scale = tf.eye(CLASSES - 1) + out["factor"][:, :, None] * out["factor"][:, None, :]
            whitened = tf.linalg.solve(scale, (target - out["mean"] - shift)[:, :, None])
            losses = tf.reduce_sum(whitened**2, [1, 2]) / 2 + tf.linalg.logdet(scale)
            penalty = 2.5e-4 * sum(tf.reduce_sum(w * w) for w in student.trainable_weights)
            loss = tf.reduce_mean(losses) + penalty
        optimizer.apply(tape.gradient(loss, student.trainable_weights), student.trainable_weights)
        for average, own in zip(teacher.trainable_weights, student.trainable_weights, strict=True):
            average.assign(decay * average + (1 - decay) * own)

    for epoch in range(epochs):
        step(tf.constant(1 - alpha**epoch))
    expected = softmax(teacher(x)["mean"].numpy() @ basis, axis=1)
    assert len(fitted.history) == epochs and expected.max(axis=1).mean() > 0.3
    assert fitted.metrics["class_weights"] is None
    np.testing.assert_allclose(fitted.probabilities(dataset.train.inputs), expected, atol=2e-3)


def _new_network(plan):
    """With the weights that the run's seed gives."""
    return next(x for x in plan.build_model(None, 1.0).layers if isinstance(x, keras.Model))
