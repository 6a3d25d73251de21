"""The metrics and the decision rule."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn import metrics as sk

from sgn_tf.noise.posterior import UNDECIDED
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.targets.classes.decision import choose_rule, decided
from sgn_tf.targets.classes.metrics import class_metrics
from sgn_tf.targets.classes.true_accuracy import true_accuracy


def calibrated(rows=4000, strength=1.5, offset=-3.8, seed=0):
    """Probabilities of a rare class, and labels that are drawn from them."""
    rng = np.random.default_rng(seed)
    p = expit(strength * rng.normal(size=rows) + offset)
    return np.column_stack([1 - p, p]), (rng.random(rows) < p).astype(int)


@pytest.mark.parametrize("classes", [2, 7])
def test_every_metric_agrees_with_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    y = rng.choice(classes, 500, p=softmax(np.linspace(0, 2, classes)))
    p = softmax(rng.normal(size=(500, classes)) + np.eye(classes)[y], axis=1)
    predicted = decided(p, rng.uniform(1, 2, classes).tolist())
    found, scores = class_metrics(p, predicted, y, range(classes)), p[:, 1] if classes == 2 else p
    expected = {
        "accuracy": sk.accuracy_score(y, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted),
        "auroc": sk.roc_auc_score(y, scores, multi_class="ovr"),
        "top5_accuracy": sk.top_k_accuracy_score(y, p, k=5) if classes > 5 else 1,
        "majority_share": sk.accuracy_score(y, np.full(500, np.bincount(y).argmax())),
        "accuracy_interval": list(binomtest(int(sum(y == predicted)), 500).proportion_ci()),
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx(value), name
    assert found["confusion"] == sk.confusion_matrix(y, predicted).tolist()
    report = sk.classification_report(y, predicted, output_dict=True)
    for own in found["per_class"]:
        figures = [own[name] for name in ("precision", "recall", "f1", "rows")]
        assert figures == pytest.approx(list(report[str(own["label"])].values()))


def test_what_one_class_cannot_show_is_undefined():
    p, y = np.array([[0.9, 0.1]] * 3), np.array([0, 0, -1])
    found = class_metrics(p[:2], np.zeros(2, int), y[:2], "ab")
    assert (found["accuracy"], found["auroc"], found["balanced_accuracy"]) == (1, None, None)
    assert [*found["per_class"][1].values()] == ["b", None, None, None, 0, None]
    assert class_metrics(p, np.zeros(3, int), y, "ab")["per_class"][0]["precision"] == 2 / 3


@pytest.mark.parametrize(
    ("optimize", "score"),
    [(None, sk.f1_score), ("f1", sk.f1_score), ("balanced-accuracy", sk.balanced_accuracy_score)],
)
def test_the_rule_comes_near_the_best_threshold_on_other_rows(optimize, score):
    weights = choose_rule(*calibrated(), optimize)["class_weights"]
    p, y = calibrated(10_000, seed=1)
    best = max(score(y, p[:, 1] > threshold) for threshold in np.geomspace(0.02, 0.5, 15))
    assert score(y, p.argmax(axis=1)) + 0.1 < best < score(y, decided(p, weights)) + 0.03


def test_by_default_only_a_neglected_class_that_is_ranked_well_is_raised():
    for p, y in (calibrated(strength=0.2), calibrated(offset=-1), calibrated(strength=9)):
        assert choose_rule(p, y) == {"optimize": "accuracy", "class_weights": None}
    assert choose_rule(*calibrated(), "accuracy")["class_weights"] is None


@pytest.mark.parametrize("fault", ["wrong labels", "flat probabilities"])
def test_neither_fault_makes_a_rare_class_common(fault):
    p, true = calibrated(strength=30, offset=-60)
    labels = true ^ (np.random.default_rng(1).random(len(true)) < 0.2 * (fault == "wrong labels"))
    p = 0.75 * p + 0.125 if fault == "flat probabilities" else p
    for optimize in (None, "f1"):
        weights = choose_rule(p, labels, optimize)["class_weights"]
        assert decided(p, weights).mean() < 1.3 * true.mean()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_interval_holds_the_true_accuracy(noise):
    rng, rows = np.random.default_rng(0), 2000
    true = rng.integers(3, size=rows)
    predicted, labels = ((true + (rng.random(rows) < rate)) % 3 for rate in (0.15, noise))
    known = Known(labels, labels, np.full(rows, UNDECIDED), np.zeros(rows, bool))
    found = []
    for seed in range(100):
        check = SpotCheck.draw(0.8 * (predicted != labels), known, seed)
        count = partial(check.measure, np.isin(np.arange(rows), check.positions))
        found.append(true_accuracy(predicted, labels, true, count))
    (values, lows, highs), accuracy = np.array(found).T, np.mean(predicted == true)
    assert np.mean((lows <= accuracy) & (accuracy <= highs)) >= 0.9 and np.mean(highs - lows) < 0.2
    assert values.mean() == pytest.approx(accuracy, abs=0.01)
