"""Gradient-boosted trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sgn_tf.learners.problem import Learned, Matrix, Problem

# Each class has trees of its own, so many classes take long and leave each tree few rows.
_MOST_CLASSES = 30
_MOST_ROUNDS, _PATIENCE = 500, 12
_SETTINGS = {
    "num_leaves": 15,
    "max_depth": 8,
    "learning_rate": 0.08,
    "max_bin": 63,
    "force_col_wise": True,
    "deterministic": True,
    # More threads gain little on tables of this size, and stall on a busy machine.
    "num_threads": 1,
    "verbose": -1,
}
# Random thresholds give smoother boundaries, and other mistakes than the plain trees make.
_RANDOMIZED = {"leaf_rows": 10, "extra_trees": True, "feature_fraction": 0.7, "learning_rate": 0.12}
# A number says more of its row than a class does, so it can fill smaller leaves.
_FINER = {"leaf_rows": 5, "num_leaves": 40, "max_depth": 12, "max_bin": 255}
_MOST_CELLS = 5_000_000
_MOST_INPUTS_ROTATED, _ROWS_TO_ROTATE_BY = 128, 3_000


@dataclass(frozen=True, eq=False)
class Trees:
    """The mean of the folds' boosters. With two classes, one score s stands for (-s/2, s/2)."""

    boosters: list[Any]  # LightGBM's, or each a `PortableBooster`
    rotation: np.ndarray | None = None  # [D, R]; the trees then also read x @ rotation
    is_regression: bool = False

    def logits(self, x: Matrix) -> np.ndarray:
        x = _extended(x, self.rotation)
        scores = np.mean([one.predict(_readable(x), raw_score=True) for one in self.boosters], 0)
        direction = [1] if self.is_regression else [-0.5, 0.5]
        return (np.outer(scores, direction) if scores.ndim == 1 else scores).astype(np.float32)


def fit_trees(problem: Problem, leaf_rows: int = 20, **changes: Any) -> Learned | None:
    """Grows trees until the held-out loss, over all folds, stops falling."""
    x, labels, classes, folds = problem.x, problem.labels, problem.num_classes, problem.folds
    if classes > _MOST_CLASSES:
        return None
    settings = {
        **_SETTINGS,
        **changes,
        "objective": {1: "huber", 2: "binary"}.get(classes, "multiclass"),
        "num_class": 1 if classes == 2 else classes,
        "min_data_in_leaf": int(np.clip(len(labels) // 20, 2, leaf_rows)),
        "feature_fraction": min(changes.get("feature_fraction", 1.0), _affordable(x, classes)),
        "seed": problem.seed % 2**31,
    }
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    boosters = _grown(problem, splits, settings)
    held_out = np.empty((len(labels), classes), np.float32)
    trees = Trees(boosters, is_regression=classes == 1)
    for booster, (_, rows) in zip(boosters, splits, strict=True):
        held_out[rows] = replace(trees, boosters=[booster]).logits(x[rows])
    return Learned(held_out, trees)


def fit_rotated_trees(problem: Problem) -> Learned | None:
    """Also splits along principal axes, which hold the differences between correlated inputs."""
    rotation = _principal_axes(problem.x)
    extended = replace(problem, x=_extended(problem.x, rotation))
    changes: dict[str, Any] = _RANDOMIZED | (_FINER if problem.num_classes == 1 else {})
    found = fit_trees(extended, **changes)
    if found is None:
        return None
    assert isinstance(found.model, Trees)
    return Learned(found.held_out, replace(found.model, rotation=rotation))


def _affordable(x: Matrix, classes: int) -> float:
    """The share of the inputs that each tree reads. Of hundreds, such as pixels, many are alike."""
    if sparse.issparse(x) or x.shape[1] <= _MOST_INPUTS_ROTATED:
        return 1.0
    return float(np.clip(_MOST_CELLS / (x.size * (classes if classes > 2 else 1)), 0.05, 1))


def _grown(problem: Problem, splits: list[Any], settings: dict[str, Any]) -> list[Any]:
    try:
        import lightgbm
    except OSError:  # the system has no OpenMP library
        from sgn_tf.learners.portable_trees import grow

        return grow(problem, splits, settings, _MOST_ROUNDS)
    grown: Any = lightgbm.cv(
        settings,
        lightgbm.Dataset(_readable(problem.x), problem.goals, params=settings),
        _MOST_ROUNDS,
        folds=splits,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    # Written out and read back, a booster drops its rounds past the best, and its data.
    return [lightgbm.Booster(model_str=one.model_to_string()) for one in grown.boosters]


def _principal_axes(x: Matrix) -> np.ndarray | None:
    """Of the inputs that take more than two values."""
    some = x[:: x.shape[0] // _ROWS_TO_ROTATE_BY + 1]
    some = some.toarray() if sparse.issparse(some) else some
    graded = np.flatnonzero(((some > some.min(axis=0)) & (some < some.max(axis=0))).any(axis=0))
    if not 2 <= len(graded) <= _MOST_INPUTS_ROTATED:
        return None
    values, rotation = (
        some[:, graded].astype(float),
        np.zeros((x.shape[1], len(graded)), np.float32),
    )
    variances, axes = np.linalg.eigh(np.corrcoef(values.T))
    rotation[graded] = axes / values.std(axis=0)[:, None]
    # Along an axis without variance, a tree would split on errors of rounding.
    return rotation[:, variances > 1e-6]


def _extended(x: Matrix, rotation: np.ndarray | None) -> Matrix:
    if rotation is None:
        return x
    if sparse.issparse(x):
        return sparse.hstack([x, sparse.csr_array(x @ rotation)], format="csr")
    return np.hstack([x, x @ rotation])


def _readable(x: Matrix) -> Matrix:
    return sparse.csr_matrix(x) if sparse.issparse(x) else x
