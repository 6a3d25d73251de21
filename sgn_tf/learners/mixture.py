"""A Gaussian cloud for each class, fitted as if some labels were wrong.

Where few rows have very noisy labels, the clouds' shapes say more of the boundary than the labels
do. The fit is expectation-maximisation (Lawrence and Schölkopf, 2001).
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import softmax

from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.learners.ridge import Linear

_ROWS_FITTED, _MOST_AXES, _WIDEST = 1_000, 40, 5_000
_STEPS, _FIRST_NOISE_RATE = 18, 0.4
# How far the clouds' common shape is drawn towards a ball.
_ROUNDNESS = 0.15


def fit_mixture(problem: Problem) -> Learned | None:
    """On the principal axes. A sample of the rows is enough to place the clouds."""
    x, labels, classes = problem.x, problem.labels, problem.num_classes
    some = np.random.default_rng([problem.seed, 5]).permutation(len(labels))[:_ROWS_FITTED]
    if x.shape[1] > _WIDEST or not np.ptp(problem.folds[some]):
        return None
    sample = (x[some].toarray() if sparse.issparse(x) else x[some]).astype(float)
    centre = sample.mean(axis=0)
    axes = np.linalg.svd(sample - centre, full_matrices=False)[2][:_MOST_AXES].T
    x = x @ axes.astype(np.float32) - centre @ axes
    held_out, fits = np.empty((len(x), classes), np.float32), []
    for fold in np.unique(problem.folds):
        rows = problem.folds == fold
        seen = some[~rows[some]]
        fits.append(_under_noise(x[seen], np.eye(classes)[labels[seen]]))
        held_out[rows] = fits[-1].logits(x[rows])
    weights = axes @ np.mean([fit.weights for fit in fits], axis=0)
    bias = np.mean([fit.bias for fit in fits], axis=0) - centre @ weights
    return Learned(held_out, Linear(weights.astype(np.float32), bias.astype(np.float32)))


def clouds(x: np.ndarray, members: np.ndarray, products: np.ndarray, roundness: float) -> Linear:
    """Linear discriminants of equally likely classes, from each row's `members` [N, K].

    `products` is x.T @ x.
    """
    sizes, width = members.sum(axis=0) + 1e-3, x.shape[1]
    means = x.T @ members / sizes
    shape = (products - means * sizes @ means.T) / len(x)
    ball = (shape.trace() / width + 1e-6) * np.eye(width)
    weights = np.linalg.solve(shape + roundness * (ball - shape), means)
    return Linear(weights, -(means * weights).sum(axis=0) / 2)


def _under_noise(x: np.ndarray, given: np.ndarray) -> Linear:
    """`given` holds one-hot labels."""
    rows, classes = given.shape
    members, rate, products = given, _FIRST_NOISE_RATE, x.T @ x
    for _ in range(_STEPS):
        even = clouds(x, members, products, _ROUNDNESS)
        model = Linear(even.weights, even.bias + np.log((members.sum(axis=0) + 1) / rows))
        odds = (1 - rate) * (classes - 1) / rate
        members = softmax(model.logits(x) + given * np.log(odds), axis=1)
        rate = np.clip(1 - np.sum(members * given) / rows, 0.01, 0.9 - 1 / classes)
    return model
