"""Trees, linear models and kernels beside a table's network."""

import keras
import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from sgn_tf import Classifier, SgnError, load_dataset
from sgn_tf.classifier import trained_model
from sgn_tf.learners.fitting import fit_learner, fit_learners
from sgn_tf.learners.problem import Problem
from sgn_tf.methods import CE, SGN
from sgn_tf.models.blend import arrays_of, blended_logits
from sgn_tf.models.forest import forest_scores, forest_tables
from sgn_tf.runs.exports import KERAS_MODEL
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import ModelOptions, Training
from sgn_tf.serving import load_export
from sgn_tf.serving.client import answers
from sgn_tf.training.blending import network_share
from sgn_tf.training.plan import Plan
from tests.support import blobs


def orders(rows, seed):
    """Late if placed at a weekend, or if the code is odd, but not both."""
    rng = np.random.default_rng(seed)
    placed = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D")
    code = rng.integers(0, 6, rows)
    columns = {
        "placed": placed.strftime("%Y-%m-%d"),
        "code": [f"k{value}" for value in code],
        "stamp": 1.7e12 + rng.integers(0, 30_000, rows) / 2,
    }
    return pd.DataFrame(columns), ((placed.day_of_week >= 5) ^ (code % 2 == 1)).astype(int)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On labels of which 40% of one class, and none of the other, are wrong."""
    (frame, labels), run = orders(1200, 0), tmp_path_factory.mktemp("run")
    labels = np.where(np.random.default_rng(1).random(len(labels)) < 0.4, 1, labels)
    data = load_dataset(frame, labels, test_data=orders(400, 2))
    return Classifier().fit(data, epochs=2, run_dir=run), data, run


@pytest.mark.parametrize(("classes", "leaf_rows"), [(2, 3), (4, 3), (3, 500)])
def test_the_layers_walk_trees_as_lightgbm_does(classes, leaf_rows):
    x, labels = blobs(300, classes, spread=3)
    x[:, 0], x[::2, 1] = x[:, 0].round(), 0
    settings = {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
    settings |= {"min_data_in_leaf": leaf_rows, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, labels), 6)
    tables = forest_tables([booster], classes)
    # Rows on the thresholds, and one step of float32 above them.
    edges = np.tile(np.unique(tables["nodes"][:, 1]).clip(max=1e30)[:, None], x.shape[1])
    edges = edges[np.abs(edges[:, 0]) > 1e-30]  # LightGBM reads smaller values as 0
    rows = np.concatenate([x, edges, np.nextafter(edges, np.float32(np.inf))])
    inputs = keras.Input(x.shape[1:])
    found = keras.Model(inputs, forest_scores(inputs, tables))(rows).numpy()
    found = found if classes > 2 else found[:, 1] - found[:, 0]
    np.testing.assert_allclose(found, booster.predict(rows, raw_score=True), atol=1e-5)


@pytest.mark.parametrize("shifted", [{}, {"shift": np.float32([0.5, -1, 0])}])
def test_the_layers_blend_every_learner_as_numpy_does(shifted):
    x, labels = blobs(260, spread=2)
    models = [
        found.model for found in fit_learners(Problem(x[:200], labels[:200], 3), True).values()
    ]
    weights, bias = np.linspace(0.5, 2, len(models)), np.array([0.3, 0, -1])
    mixing = {"weights": weights, "bias": bias, "network_share": 0.3} | shifted
    inputs = keras.Input(x.shape[1:])
    logits = blended_logits(inputs[:, :3], inputs, [arrays_of(m, 3) for m in models], mixing)
    stacked = sum(w * model.logits(x[200:]) for w, model in zip(weights, models, strict=True))
    expected = 0.3 * softmax(x[200:, :3], axis=1) + 0.7 * softmax(stacked + bias, axis=1)
    expected = softmax(np.log(expected) + shifted.get("shift", 0), axis=1)
    np.testing.assert_allclose(np.exp(keras.Model(inputs, logits)(x[200:])), expected, atol=1e-3)


def test_a_network_without_a_share_is_no_part_of_the_model():
    x, labels = blobs()
    linear = arrays_of(fit_learner(Problem(x, labels, 3), "linear").model, 3)
    mixing = {"weights": np.ones(1), "bias": np.zeros(3), "network_share": 0.0}
    inputs, network = keras.Input(x.shape[1:]), keras.layers.Dense(3)
    model = keras.Model(inputs, blended_logits(network(inputs), inputs, [linear], mixing))
    assert network not in model.layers
    expected = softmax(x @ linear["weights"] + linear["bias"], axis=1)
    np.testing.assert_allclose(np.exp(model(x)), expected, atol=1e-5)


def test_whichever_predicts_the_validation_labels_better_gets_the_share():
    good, poor = np.full(300, 0.9), np.full(300, 0.5)
    assert network_share(poor, good) == 0 and network_share(good, poor) > 0.9
    assert network_share(good, good) == pytest.approx(0.5)


def test_the_blend_sees_through_one_sided_noise_and_reports_honestly(trained):
    model, data, _ = trained
    assert model.metrics["test_accuracy"] == model.evaluate(data)["accuracy"] > 0.95
    assert model.metrics["network"]["test_accuracy"] == model.history[-1]["test_accuracy"]
    # A fifth of the labels are wrong, and no prediction that is held out can match those.
    assert 0.65 < model.metrics["validation_accuracy"] < 0.9
    fitted = trained_model(model)
    assert len(fitted.held_out(data.validation)["trees"]) == len(data.validation)
    assert fitted.held_out(data.test) is None


def test_a_run_and_both_forms_of_its_export_predict_alike(trained, tmp_path):
    model, data, run = trained
    expected = model.predict_proba(orders(400, 2)[0])
    np.testing.assert_array_equal(Classifier.load(run).predict_proba(orders(400, 2)[0]), expected)
    version = Classifier.load(run).export(tmp_path)
    served = [answer.probabilities for answer in answers(load_export(version), data.test.inputs)]
    np.testing.assert_allclose(served, expected, atol=1e-4)
    network = keras.saving.load_model(version / KERAS_MODEL)
    rows = trained_model(model).features(data.test.inputs)
    np.testing.assert_allclose(network(rows), expected, atol=1e-4)


def test_learners_join_only_where_neither_network_nor_method_was_chosen():
    table, arrays = load_dataset(*orders(60, 0)), load_dataset(*blobs())

    def join(data, method=None, backbone=None, **settings):
        request = Request(method or SGN(), ModelOptions(backbone=backbone), Training(**settings))
        return Plan.choose(request, data).training.learners

    texts = load_dataset([f"word {n % 7} of text {n}" for n in range(60)], np.arange(60) % 2)
    assert join(table) and join(arrays) and join(texts)
    assert join(arrays, CE(), learners=True)
    assert join(table, SGN(alpha=0.9, label_correction=False))
    assert not join(table, CE())
    assert not join(table, SGN(input_noise=0, class_balance=0, trust_interval=0, head_gain=1))
    assert not join(table, backbone="mlp")
    assert not join(table, learners=False)
    with pytest.raises(SgnError, match="count every row alike"):
        join(table, learners=True, examples_per_class=5)


def test_a_label_that_follows_a_code_of_a_thousand_values_is_learned():
    codes = np.random.default_rng(0).integers(0, 1200, 9000)
    frame = pd.DataFrame({"sku": [f"S{code}" for code in codes]})
    data = load_dataset(frame[:8000], codes[:8000] % 2)
    is_right = Classifier().fit(data, epochs=1).predict(frame[8000:]) == codes[8000:] % 2
    is_shared = np.bincount(codes[data.train.rows], minlength=1200)[codes[8000:]] >= 3
    assert is_shared.mean() > 0.9 and is_right[is_shared].mean() > 0.99


def test_rotated_trees_see_a_small_difference_between_two_large_inputs():
    size, gap = np.random.default_rng(0).normal(size=(2, 900)).astype("float32")
    problem = Problem(np.column_stack([size, size + gap / 200]), (gap > 0).astype(int), 2)
    plain, rotated = (
        np.mean(found.held_out.argmax(axis=1) == problem.labels)
        for found in (fit_learner(problem, name) for name in ("trees", "rotated trees"))
    )
    assert plain < 0.7 < 0.95 < rotated
