import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from sgn_tf.data.votes import Ballots
from sgn_tf.learners import fitting, ridge
from sgn_tf.learners.crowds import from_votes
from sgn_tf.learners.fitting import LEARNERS, fit_learner, fit_learners
from sgn_tf.learners.problem import Problem, deal_folds
from sgn_tf.learners.self_training import fit_beliefs, self_trained

MIXTURES = ["mixture", "round mixture"]


def clusters(rows, classes=3, width=6, seed=0):
    labels = np.arange(rows) % classes
    x = np.random.default_rng(seed).normal(size=(rows, width))
    return np.float32(x + 4 * np.eye(classes, width)[labels]), labels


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
    for name, (held_out, _) in fit_learners(problem).items():
        assert np.mean(held_out.argmax(axis=1) == problem.labels) < 0.63, name


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_ridge_equals_a_fit_without_the_rows(groups, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.float32([0.5]))
    x, labels = clusters(40)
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
    for name, (held_out, _) in fit_learners(Problem(x, labels, 3)).items():
        assert np.mean(held_out.argmax(axis=1) == labels) > 0.95, name


def test_one_group_cannot_be_held_out():
    x, labels = clusters(30)
    assert fit_learners(Problem(x, labels, 3, np.zeros(30, int))) == {}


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
        found = [fit_learner(Problem(x, labels, 2), name) for name in ["linear", *MIXTURES]]
        accuracies.append([np.mean(one.held_out.argmax(1) == truth) for one in found])
    linear, *mixtures = np.mean(accuracies, axis=0)
    assert min(mixtures) > 0.99 > linear


def test_on_few_rows_flexible_learners_must_earn_their_place():
    x, truth = clusters(200, 2)
    noisy = truth ^ (np.random.default_rng(0).random(200) < 0.4)
    assert list(fit_learners(Problem(x, noisy, 2))) == MIXTURES
    crossed = (x[:, 2] > 0) ^ (x[:, 3] > 0)
    assert list(fit_learners(Problem(x, crossed.astype(int), 2))) == list(LEARNERS)


def blurred_clusters(rows, seed):
    x, labels = clusters(rows, 5, 120, seed)
    return x - np.float32(np.eye(5, 120)[labels]), labels


def test_self_training_gains_from_doubted_and_from_unlabelled_rows():
    (x, truth), (spare, _), (new, answers) = map(blurred_clusters, (300, 2000, 2000), range(3))
    rng = np.random.default_rng(0)
    problem = Problem(x, np.where(rng.random(300) < 0.4, rng.integers(5, size=300), truth), 5)
    nobody = np.zeros(300, bool)
    fits = (
        fit_learners(problem, ["linear"]),
        *(self_trained(problem, nobody, u)[0] for u in (None, spare)),
    )
    plain, alone, helped = (
        np.mean(f["linear"].model.logits(new).argmax(1) == answers) for f in fits
    )
    assert plain + 0.02 < alone < helped - 0.02
    assert fits[2]["linear"].held_out.shape == (300, 5)


def test_self_training_does_not_read_random_labels_back():
    rng = np.random.default_rng(0)
    x, labels = np.float32(rng.normal(size=(400, 100))), rng.integers(2, size=400)
    for held_out, _ in self_trained(Problem(x, labels, 2), np.zeros(400, bool))[0].values():
        assert np.mean(held_out.argmax(axis=1) == labels) < 0.57


def test_neighbours_bring_back_a_border_that_one_sided_mistakes_moved():
    x, truth = clusters(2000, 2, 8)
    is_hard = (truth == 0) & (x[:, 0] - x[:, 1] < 3.5)
    labels = np.where(is_hard & (np.random.default_rng(0).random(2000) < 0.53), 1, truth)
    labels = labels ^ (np.random.default_rng(1).random(2000) < 0.2)
    learned, classes = self_trained(Problem(x, labels, 2), np.zeros(2000, bool))
    plain = fit_learner(Problem(x, labels, 2), "kernel").held_out.argmax(axis=1)
    assert np.mean(plain == truth) < 0.97 < np.mean(learned["kernel"].held_out.argmax(1) == truth)
    assert np.mean(classes == truth) > 0.98


@pytest.mark.parametrize("is_even", [True, False])
def test_neighbours_leave_the_borders_to_evenly_spread_noise(is_even):
    (x, truth), rng = clusters(3000, 4), np.random.default_rng(0)
    wrong = (truth + (rng.integers(1, 4, 3000) if is_even else 1)) % 4
    labels = np.where(rng.random(3000) < 0.3, wrong, truth)
    assert (self_trained(Problem(x, labels, 4), np.zeros(3000, bool))[1] is None) == is_even


@pytest.mark.parametrize("rule", [lambda x: x[:, 0] > 0.7, lambda x: x[:, 0] > 2.3])
def test_classes_that_are_no_clusters_keep_their_labels(rule):
    x = np.float32(np.random.default_rng(0).normal(size=(1000, 12)))
    assert self_trained(Problem(x, rule(x).astype(int), 2), np.zeros(1000, bool))[1] is None


def test_beliefs_follow_their_rows_into_a_sample(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_ROWS_FITTED", 300)
    x, truth = clusters(900)
    held_out = fit_beliefs(Problem(x, truth * 0, 3), np.eye(3)[truth])["linear"].held_out
    assert np.mean(held_out.argmax(axis=1) == truth) > 0.95


def test_the_features_outvote_a_careless_annotator_but_no_settled_label():
    (x, truth), rng = clusters(300), np.random.default_rng(0)
    annotators, settled = rng.integers(4, size=300), np.full(300, -1)
    votes = np.where(annotators == 0, rng.integers(3, size=300), truth)
    settled[0] = 2  # against its features
    ballots = Ballots(np.arange(300), annotators, votes, list("abcd"))
    classes = from_votes(Problem(x, votes, 3), ballots, settled)[1]
    assert np.mean(votes == truth) < 0.9 and np.mean(classes == truth) > 0.98
    assert classes[0] == 2
