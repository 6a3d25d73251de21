"""The learners by name, and their cost on many rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import log_softmax

from sgn_tf.learners.kernel import fit_kernel
from sgn_tf.learners.mixture import fit_mixture
from sgn_tf.learners.problem import Learned, Problem, deal_folds
from sgn_tf.learners.ridge import fit_linear
from sgn_tf.learners.stack import fit_stack
from sgn_tf.learners.trees import Trees, fit_rotated_trees, fit_trees

# Each gives None for a problem that does not suit it.
LEARNERS: dict[str, Callable[[Problem], Learned | None]] = {
    "trees": fit_trees,
    "rotated trees": fit_rotated_trees,
    "linear": fit_linear,
    "mixture": fit_mixture,
    "round mixture": functools.partial(fit_mixture, round_steps=4),
    "kernel": fit_kernel,
    "narrow kernel": functools.partial(fit_kernel, sharpness=4.0),
}

_MIXTURES = ("mixture", "round mixture")
MOST_ROWS_FITTED = 50_000
_MOST_LOGITS = 60_000_000
_ROWS_AT_ONCE = 10_000


def fit_learners(problem: Problem, names: Iterable[str] = LEARNERS) -> dict[str, Learned]:
    """Where there are mixtures, the others stay only if each adds a nat (Akaike's criterion).

    A few noisy labels would otherwise pick among the flexible learners by chance.
    """
    learned = {name: found for name in names if (found := fit_learner(problem, name))}
    mixtures = {name: found for name, found in learned.items() if name in _MIXTURES}
    if not (mixtures and (others := len(learned) - len(mixtures))):
        return learned
    gain = _likelihood(learned, problem.labels) - _likelihood(mixtures, problem.labels)
    return learned if gain > others else mixtures


def _likelihood(learned: dict[str, Learned], labels: np.ndarray) -> float:
    parts = [found.held_out for found in learned.values()]
    logs = log_softmax(fit_stack(parts, labels, np.ones(len(labels), bool)).logits(parts), axis=1)
    return float(logs[np.arange(len(labels)), labels].sum())


def fit_learner(problem: Problem, name: str) -> Learned | None:
    """Beyond a number of rows, a sample is fitted and the others are only predicted."""
    rows, classes = len(problem.labels), problem.num_classes
    if rows * classes > _MOST_LOGITS or not problem.folds.any():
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
        model = Trees(model.boosters[:1], model.rotation)
    for start in range(0, len(others), _ROWS_AT_ONCE):
        batch = others[start : start + _ROWS_AT_ONCE]
        held_out[batch] = model.logits(problem.x[batch])
    return Learned(held_out, found.model)
