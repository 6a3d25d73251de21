"""Evens out the predicted classes, where the data shows that the true ones are equally large.

People's mistakes make a model predict some classes too often, and the labels cannot reveal that.
But many datasets are collected with equal classes. A class that is seldom in doubt keeps its size
under any small error, so such classes tell whether this dataset is one of them.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax
from scipy.stats import multivariate_normal

# The deviation of the error in each class's logit, over the share of wrong labels.
_DRIFT = 2.0
# The deviation of the logarithms of the true sizes, among equal classes and among unequal ones.
_EQUAL, _UNEQUAL = 0.02, 0.15
# Equal classes must explain the predicted sizes this much better.
_LEAST_ODDS = 3.0
# Sharper probabilities add up to nearly the counts of the predictions, and still have a slope.
_SHARPNESS = 2.0
_STEPS = 4


def evening_shift(logits: np.ndarray, noise: float) -> np.ndarray | None:
    """What to add to the `logits` [N, K], or None unless the classes prove equally large.

    It is the likeliest error undone, by Gauss-Newton steps. `noise` is the share of wrong labels.
    """
    classes, drift = logits.shape[1], (_DRIFT * noise) ** 2
    contrasts, shift = helmert(classes), np.zeros(classes, np.float32)
    for step in range(_STEPS):
        shares = softmax(_SHARPNESS * (logits + shift), axis=1)
        sizes = shares.sum(axis=0, dtype=float) + 1
        growth = _SHARPNESS * (np.diag(sizes - 1) - shares.T @ shares)
        slopes = contrasts @ (growth / sizes[:, None])
        unevenness = contrasts @ np.log(sizes) - slopes @ shift
        from_drift = drift * slopes @ slopes.T
        equal, unequal = (
            from_drift + (contrasts * (spread**2 + 1 / sizes)) @ contrasts.T
            for spread in (_EQUAL, _UNEQUAL)
        )
        # Only before any shift: one that forces unequal classes together puts every class in doubt.
        if step == 0 and _log_odds(unevenness, equal, unequal) < np.log(_LEAST_ODDS):
            return None
        shift = (-drift * slopes.T @ np.linalg.solve(equal, unevenness)).astype(np.float32)
    return shift


def _log_odds(values: np.ndarray, covariance: np.ndarray, rival: np.ndarray) -> float:
    first, second = (multivariate_normal.logpdf(values, cov=c) for c in (covariance, rival))
    return float(first - second)
