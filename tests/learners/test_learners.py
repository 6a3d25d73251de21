import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from sgn_tf.learners import fitting, ridge
from sgn_tf.learners.fitting import LEARNERS, fit_learner, fit_learners
from sgn_tf.learners.problem import Problem, deal_folds
from tests.support import clusters


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_held_out_and_new_rows_are_predicted(name, classes, form):
    (x, labels), (new, truth) = clusters(150, classes), clusters(90, classes, seed=1)
    held_out, model = fit_learner(Problem(form(x), labels, classes), name)
    assert np.mean(held_out.argmax(axis=1) == labels) > 0.9
    assert np.mean(model.logits(form(new)).argmax(axis=1) == truth) > 0.9


@pytest.mark.parametrize("width", [30, 1200])
@pytest.mark.parametrize("copies", [1, 3])
def test_random_labels_cannot_be_read_from_a_row_or_its_group(width, copies):
    rng, groups = np.random.default_rng(0), np.arange(120).repeat(copies)
    x, labels = np.float32(rng.normal(size=(120, width))), rng.integers(2, size=120)
    problem = Problem(x[groups], labels[groups], 2, groups if copies > 1 else None)
    for name, (held_out, _) in fit_learners(problem, True).items():
        assert np.mean(held_out.argmax(axis=1) == problem.labels) < 0.63, name


@pytest.mark.parametrize("width", [6, 12])  # a fold has more rows than that, or fewer
@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_ridge_equals_a_fit_without_the_rows(groups, width, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.float32([0.5]))
    x, labels = clusters(40, width=width)
    problem = Problem(x, labels, 3, groups)
    held_out, parts = fit_learner(problem, "linear").held_out, np.arange(40)
    parts = parts if groups is None else problem.folds
    for part in np.unique(parts):
        out = parts == part
        oracle = Ridge(0.5 * x.var(axis=0).sum()).fit(x[~out], np.eye(3)[labels[~out]])
        np.testing.assert_allclose(held_out[out], oracle.predict(x[out]), atol=1e-4)


def test_rows_beyond_the_sample_are_predicted(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_ROWS_FITTED", 300)
    x, labels = clusters(3000)
    for name, (held_out, _) in fit_learners(Problem(x, labels, 3), True).items():
        assert np.mean(held_out.argmax(axis=1) == labels) > 0.95, name


def test_one_group_cannot_be_held_out():
    x, labels = clusters(30)
    assert fit_learners(Problem(x, labels, 3, np.zeros(30, int)), True) == {}


@given(st.lists(st.integers(0, 20), min_size=1, max_size=80), st.integers(0, 9))
def test_folds_keep_groups_whole_and_share_out_each_class(groups, seed):
    groups = np.array(groups)
    labels = groups % 3
    folds = deal_folds(labels, 5, seed, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    for label in set(labels):
        assert np.ptp(np.bincount(deal_folds(labels, 5, seed)[labels == label], minlength=5)) <= 1


def test_mixtures_find_clusters_that_very_noisy_labels_only_hint_at():
    accuracies = []
    for seed in range(5):
        x, truth = clusters(200, 2, 12, seed)
        labels = truth ^ (np.random.default_rng(seed).random(200) < 0.35)
        found = [fit_learner(Problem(x, labels, 2), name) for name in ["linear", "mixture"]]
        accuracies.append([np.mean(one.held_out.argmax(1) == truth) for one in found])
    linear, mixture = np.mean(accuracies, axis=0)
    assert mixture > 0.99 > linear
