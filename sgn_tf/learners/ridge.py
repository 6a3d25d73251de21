"""Least squares on one-hot labels, whose held-out predictions cost little more than one fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from sgn_tf.learners.problem import Learned, Matrix, Problem

# Penalties to choose from, in units of a row's mean squared length.
_PENALTIES = np.geomspace(1e-2, 1e3, 11, dtype=np.float32)
_ROWS_TO_CHOOSE_BY = 3_000
_WIDEST_SOLVED_DIRECTLY = 1_100
_MOST_STEPS = 12
_CELLS_AT_ONCE = 10_000_000


@dataclass(frozen=True, eq=False)
class Linear:
    weights: np.ndarray  # [D, K]
    bias: np.ndarray  # [K]

    def logits(self, x: Matrix) -> np.ndarray:
        return x @ self.weights + self.bias


def fit_linear(problem: Problem) -> Learned:
    x = problem.x
    if x.shape[1] > _WIDEST_SOLVED_DIRECTLY:
        return _by_conjugate_gradients(problem)
    return Learned(*solve_ridge(x.toarray() if sparse.issparse(x) else x, problem))


def solve_ridge(features: np.ndarray, problem: Problem) -> tuple[np.ndarray, Linear]:
    """Leaves out one row at a time, or the rows of a fold that have others in their group."""
    (targets, shares), centre = problem.targets(), features.mean(axis=0)
    features = features - centre
    variances, axes = scipy.linalg.eigh(features.T @ features, driver="evd")
    # Without a free constant, the centred rows would sum to zero and give the missing one away.
    features = np.column_stack([features @ axes, np.ones(len(features), np.float32)])
    variances = variances.clip(0)
    moments = features.T @ targets
    block_of = np.where(_has_company(problem), problem.folds, -1)
    blocks = [np.flatnonzero(block_of == block) for block in np.unique(block_of[block_of >= 0])]
    # Leaving a block out takes a system as large as its rows or as the features, whichever is less.
    sums = [
        (features[rows].T @ features[rows], features[rows].T @ targets[rows])
        if len(rows) > features.shape[1]
        else None
        for rows in blocks
    ]

    def held_out(penalty: float, step: int) -> np.ndarray:
        """Of every so many rows."""
        own, shrunk = features[::step], np.append(variances + penalty, np.float32(len(targets)))
        leverage = (np.square(own) @ (1 / shrunk)).clip(max=0.999)[:, None]
        fitted, found = moments / shrunk[:, None], np.empty_like(targets)
        found[::step] = (own @ fitted - leverage * targets[::step]) / (1 - leverage)
        for block, own_sums in zip(blocks, sums, strict=True):
            if own_sums:
                (gram, moment), asked = own_sums, block[block % step == 0]
                found[asked] = features[asked] @ _solved(np.diag(shrunk) - gram, moments - moment)
            else:
                inside = features[block]
                scaled, residuals = inside / np.sqrt(shrunk), targets[block] - inside @ fitted
                rest = np.eye(len(block), dtype=scaled.dtype) - scaled @ scaled.T
                found[block] = targets[block] - _solved(rest, residuals)
        return found[::step]

    step = max(len(targets) // _ROWS_TO_CHOOSE_BY, 1)
    penalty = min(
        _PENALTIES * max(variances.sum() / len(targets), np.float32(1e-6)),
        key=lambda penalty: np.square(held_out(penalty, step) - targets[::step]).sum(),
    )
    weights = axes @ (moments[:-1] / (variances + penalty)[:, None])
    return held_out(penalty, 1) + shares, Linear(weights, shares - centre @ weights)


def _solved(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """NumPy would solve in float64, which takes twice as long."""
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(matrix, check_finite=False), values)


def _has_company(problem: Problem) -> np.ndarray:
    if problem.groups is None:
        return np.zeros(len(problem.labels), bool)
    _, group, sizes = np.unique(problem.groups, return_inverse=True, return_counts=True)
    return sizes[group] > 1


def _by_conjugate_gradients(problem: Problem) -> Learned:
    """For wide features, such as n-grams: a fit for each fold, in time linear in the cells."""
    x, (targets, shares) = problem.x, problem.targets()
    centre = np.asarray(x.mean(axis=0), np.float32).ravel()
    penalty = float(max(squared_lengths(x).mean() - centre @ centre, 1e-6))
    held_out = np.empty_like(targets)
    weights = np.zeros((x.shape[1], problem.num_classes), np.float32)
    folds, width = np.unique(problem.folds), max(_CELLS_AT_ONCE // x.shape[1], 1)
    for fold in folds:
        rows = problem.folds == fold
        seen, unseen = x[~rows], x[rows]
        for start in range(0, problem.num_classes, width):
            classes = slice(start, start + width)
            found = _descend(seen, centre, targets[~rows, classes], penalty)
            held_out[rows, classes] = unseen @ found - centre @ found
            weights[:, classes] += found / len(folds)
    return Learned(held_out + shares, Linear(weights, shares - centre @ weights))


def _descend(x: Matrix, centre: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """The ridge weights of x less `centre`, for each column of `targets`.

    SciPy's solvers take one column at a time, which is several times slower.
    """

    def back(values: np.ndarray) -> np.ndarray:
        return x.T @ values - np.outer(centre, values.sum(axis=0))

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("dk,dk->k", first, second) + np.float32(1e-20)

    residual = back(targets)
    weights, direction, size = np.zeros_like(residual), residual.copy(), dots(residual, residual)
    for _ in range(_MOST_STEPS):
        image = back(x @ direction - centre @ direction) + penalty * direction
        step = size / dots(direction, image)
        weights += step * direction
        residual -= step * image
        previous, size = size, dots(residual, residual)
        direction = residual + size / previous * direction
    return weights


def squared_lengths(x: Matrix) -> np.ndarray:
    if sparse.issparse(x):
        return np.asarray(x.multiply(x).sum(axis=1)).ravel()
    return np.einsum("nd,nd->n", x, x)
