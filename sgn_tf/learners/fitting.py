"""The learners by name, and their cost on many rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sgn_tf.learners.kernel import fit_kernel
from sgn_tf.learners.mixture import fit_mixture
from sgn_tf.learners.problem import Learned, Problem, deal_folds
from sgn_tf.learners.ridge import fit_linear
from sgn_tf.learners.trees import Trees, fit_rotated_trees, fit_trees

# Each gives None for a problem that does not suit it.
LEARNERS: dict[str, Callable[[Problem], Learned | None]] = {
    "trees": fit_trees,
    "rotated trees": fit_rotated_trees,
    "linear": fit_linear,
    "mixture": fit_mixture,
    "kernel": fit_kernel,
    "narrow kernel": functools.partial(fit_kernel, sharpness=4.0),
}

MOST_ROWS_FITTED, MOST_LOGITS = 50_000, 60_000_000
_ROWS_AT_ONCE = 10_000


def learner_names(tabular: bool) -> list[str]:
    """Trees split on one column at a time, which suits measurements and not embeddings."""
    return [name for name in LEARNERS if tabular or "trees" not in name]


def fit_learners(problem: Problem, tabular: bool) -> dict[str, Learned]:
    return {n: found for n in learner_names(tabular) if (found := fit_learner(problem, n))}


def fit_learner(problem: Problem, name: str) -> Learned | None:
    """Beyond a number of rows, a sample is fitted and the others are only predicted."""
    rows, classes = len(problem.labels), problem.num_classes
    if rows * classes > MOST_LOGITS or not problem.folds.any():
        return None
    if rows <= MOST_ROWS_FITTED:
        return LEARNERS[name](problem)
    parts = deal_folds(problem.labels, 1000, problem.seed, problem.groups)
    # Evenly spaced parts, since a small class fills only a few neighbouring ones.
    count = max(1000 * MOST_ROWS_FITTED // rows, 2)
    is_fitted = parts * count % 1000 < count
    if (found := LEARNERS[name](problem.take(np.flatnonzero(is_fitted)))) is None:
        return None
    held_out, others = np.empty((rows, classes), np.float32), np.flatnonzero(~is_fitted)
    held_out[is_fitted] = found.held_out
    # One fold's trees are five times as quick, and as good as those that judged the sample.
    model = found.model
    if isinstance(model, Trees):
        model = replace(model, boosters=model.boosters[:1])
    for start in range(0, len(others), _ROWS_AT_ONCE):
        batch = others[start : start + _ROWS_AT_ONCE]
        held_out[batch] = model.logits(problem.x[batch])
    return Learned(held_out, found.model)
