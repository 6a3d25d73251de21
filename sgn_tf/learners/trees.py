"""Gradient-boosted trees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sgn_tf.learners.problem import Learned, Matrix, Problem

if TYPE_CHECKING:
    import lightgbm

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


@dataclass(frozen=True, eq=False)
class Trees:
    """The mean of the folds' boosters. With two classes, one score s stands for (-s/2, s/2)."""

    boosters: list[lightgbm.Booster]

    def logits(self, x: Matrix) -> np.ndarray:
        scores = np.mean([one.predict(_readable(x), raw_score=True) for one in self.boosters], 0)
        return np.float32(np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores)


def fit_trees(problem: Problem) -> Learned | None:
    """Grows trees until the held-out loss, over all folds, stops falling."""
    import lightgbm

    x, labels, classes, folds = problem.x, problem.labels, problem.num_classes, problem.folds
    if classes > _MOST_CLASSES:
        return None
    settings = {
        **_SETTINGS,
        "objective": "binary" if classes == 2 else "multiclass",
        "num_class": 1 if classes == 2 else classes,
        "min_data_in_leaf": int(np.clip(len(labels) // 20, 2, 20)),
        "seed": problem.seed % 2**31,
    }
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    grown = lightgbm.cv(
        settings,
        lightgbm.Dataset(_readable(x), labels, params=settings),
        _MOST_ROUNDS,
        folds=splits,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    # Written out and read back, a booster drops its rounds past the best, and its data.
    boosters = [lightgbm.Booster(model_str=one.model_to_string()) for one in grown.boosters]
    held_out = np.empty((len(labels), classes), np.float32)
    for booster, (_, rows) in zip(boosters, splits, strict=True):
        held_out[rows] = Trees([booster]).logits(x[rows])
    return Learned(held_out, Trees(boosters))


def _readable(x: Matrix) -> Matrix:
    return sparse.csr_matrix(x) if sparse.issparse(x) else x
