"""Ridge regression on a row's likeness to some of the other rows (the Nyström method)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from sgn_tf.learners.problem import Learned, Matrix, Problem
from sgn_tf.learners.ridge import solve_ridge, squared_lengths

_MOST_CENTRES = 700
# The centres are stored densely.
_WIDEST = 5_000


@dataclass(frozen=True, eq=False)
class Kernel:
    """exp(-gamma |x - centre|²) @ coefficients + bias."""

    centres: np.ndarray  # [M, D]
    gamma: float
    coefficients: np.ndarray  # [M, K]
    bias: np.ndarray  # [K]

    def logits(self, x: Matrix) -> np.ndarray:
        return _likeness(x, self.centres, self.gamma) @ self.coefficients + self.bias


def fit_kernel(problem: Problem, sharpness: float = 1.0) -> Learned | None:
    """Two typical rows have a likeness of exp(-sharpness)."""
    x = problem.x
    if x.shape[1] > _WIDEST:
        return None
    centres = x[np.random.default_rng([problem.seed, 4]).permutation(x.shape[0])[:_MOST_CENTRES]]
    centres = centres.toarray() if sparse.issparse(x) else centres
    gamma = sharpness / max(2 * float(centres.var(axis=0).sum()), 1e-6)
    among = _likeness(centres.astype(float), centres.astype(float), gamma)
    identity = np.eye(len(centres))
    factor = np.linalg.cholesky(among + 1e-4 * identity)
    whitening = scipy.linalg.solve_triangular(factor, identity, lower=True).T.astype(np.float32)
    held_out, linear = solve_ridge(_likeness(x, centres, gamma) @ whitening, problem)
    return Learned(held_out, Kernel(centres, gamma, whitening @ linear.weights, linear.bias))


def _likeness(x: Matrix, centres: np.ndarray, gamma: float) -> np.ndarray:
    distances = squared_lengths(x)[:, None] + squared_lengths(centres) - 2 * (x @ centres.T)
    return np.exp(-gamma * distances.clip(0))
