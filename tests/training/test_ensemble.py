from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sgn_tf import Classifier, load_dataset
from sgn_tf.data.dataset import Examples
from sgn_tf.data.votes import Ballots
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.learners import fitting
from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.problem import Problem
from sgn_tf.training import self_training
from sgn_tf.training.ensemble import served_ensemble, training_ensemble
from sgn_tf.training.self_training import fit_beliefs, vote_beliefs
from tests.support import clusters


@pytest.fixture
def pictures(monkeypatch):
    """Arrays then stand for a pretrained model's features."""
    monkeypatch.setattr(Arrays, "show_their_class", True)
    monkeypatch.setattr(VALUES.encoder, "clustered", True)


VALUES = SimpleNamespace(
    features=lambda rows: rows.values, encoder=SimpleNamespace(clustered=False)
)


def served(x, labels, spare=None):
    data = load_dataset(x, labels, validation_fraction=0)
    if spare is not None:
        none = np.full(len(spare), -1)
        data = replace(data, unlabelled=Examples(Arrays(spare), none, none, none))
    return served_ensemble(data, VALUES, 0)


def blurred_clusters(rows, seed):
    x, labels = clusters(rows, 5, 120, seed)
    return x - np.float32(np.eye(5, 120)[labels]), labels


def test_self_training_gains_from_doubted_and_from_unlabelled_rows(pictures):
    (x, truth), (spare, _), (new, answers) = map(blurred_clusters, (300, 2000, 2000), range(3))
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(300) < 0.4, rng.integers(5, size=300), truth)
    fits = fit_learner(Problem(x, labels, 5), "kernel").model, served(x, labels)
    fits += (served(x, labels, spare),)
    plain, alone, helped = (np.mean(f.logits(new).argmax(1) == answers) for f in fits)
    assert plain + 0.02 < alone < helped - 0.02
    assert fits[2].held_out().shape == (300, 5)


def test_self_training_does_not_read_random_labels_back(pictures):
    rng = np.random.default_rng(0)
    x, labels = np.float32(rng.normal(size=(400, 100))), rng.integers(2, size=400)
    assert np.mean(served(x, labels).held_out().argmax(axis=1) == labels) < 0.57


def test_clusters_bring_back_a_border_that_one_sided_mistakes_moved(pictures):
    x, truth = clusters(2000, 2, 8)
    is_hard = (truth == 0) & (x[:, 0] - x[:, 1] < 3.5)
    labels = np.where(is_hard & (np.random.default_rng(0).random(2000) < 0.53), 1, truth)
    labels = labels ^ (np.random.default_rng(1).random(2000) < 0.2)
    plain = fit_learner(Problem(x, labels, 2), "kernel").held_out.argmax(axis=1)
    assert np.mean(plain == truth) < 0.97 < np.mean(served(x, labels).held_out().argmax(1) == truth)


@pytest.mark.parametrize("border", [0.7, 2.3])
def test_classes_that_are_no_clusters_keep_their_labels(border, pictures):
    x = np.float32(np.random.default_rng(0).normal(size=(1000, 12)))
    found = served(x, labels := (x[:, 0] > border).astype(int)).beliefs.argmax(axis=1)
    assert np.mean(found == labels) > 0.98 and found[labels == 1].mean() > 0.8


def test_what_teaches_the_network_never_saw_a_validation_label():
    x, labels = clusters(200)
    data = load_dataset(x, labels)
    other = replace(data, validation=replace(data.validation, labels=0 * data.validation.labels))
    first, second = (training_ensemble(one, VALUES, 0).held_out() for one in (data, other))
    np.testing.assert_array_equal(first, second)


def test_a_learner_that_knows_nothing_is_left_out():
    x = np.float32(np.random.default_rng(0).normal(size=(600, 2)))
    found = served(x, (x[:, 0] * x[:, 1] > 0).astype(int))
    assert {"linear", "mixture"} & set(found.learned) - set(found.weighed)
    assert "kernel" in found.weighed and len(found.stack.weights) == len(found.weighed)


def test_the_network_alone_ranks_a_rare_class_as_a_logistic_regression_does():
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(4000, 12)))
    labels = (x[:, :3].sum(axis=1) + 1.5 * rng.logistic(size=4000) > 5.5).astype(int)
    network = Classifier(backbone="mlp").fit(x[:1500], labels[:1500], epochs=30)
    ours, plain = (
        roc_auc_score(labels[1500:], model.predict_proba(x[1500:])[:, 1])
        for model in (network, LogisticRegression().fit(x[:1500], labels[:1500]))
    )
    assert labels.mean() < 0.06 and ours > plain - 0.03 > 0.7


def test_beliefs_follow_their_rows_into_a_sample(monkeypatch):
    for module in (fitting, self_training):
        monkeypatch.setattr(module, "MOST_ROWS_FITTED", 300)
    x, truth = clusters(900)
    (found,) = fit_beliefs(Problem(x, truth * 0, 3), np.eye(3)[truth], 700).values()
    assert np.mean(found.held_out.argmax(axis=1) == truth) > 0.95


def test_the_features_outvote_a_careless_annotator_but_no_settled_label():
    (x, truth), rng = clusters(300), np.random.default_rng(0)
    annotators, settled = rng.integers(4, size=300), np.full(300, -1)
    votes = np.where(annotators == 0, rng.integers(3, size=300), truth)
    settled[0] = 2  # against its features
    ballots = Ballots(np.arange(300), annotators, votes, list("abcd"))
    classes = vote_beliefs(Problem(x, votes, 3), ballots, settled).argmax(axis=1)
    assert np.mean(votes == truth) < 0.9 and np.mean(classes == truth) > 0.98
    assert classes[0] == 2


def test_a_wide_array_is_taken_as_a_table_of_its_numbers_would_be():
    x, labels = clusters(40, width=256)
    forms = x, pd.DataFrame(x).add_prefix("x"), x.reshape(-1, 16, 16)
    found = [load_dataset(rows, labels).train.inputs.show_their_class for rows in forms]
    assert found == [False, False, True]
