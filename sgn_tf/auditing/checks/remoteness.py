"""How far each row lies from every class."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.data.sketch import random_vectors

FEWEST_ROWS = 50

_NEIGHBOURS = 20
# Many rows are compared with a sample of this size, so the time grows as the rows do.
_REFERENCE_ROWS, _REFERENCE_ROWS_PER_CLASS = 2000, 5
_CHEAP_COMPARISONS = 50_000_000
_WIDEST = 512
_SHRINKAGE = 0.3
# Distances that hardly vary, as on a grid, must not make a slightly greater one stand out.
_LEAST_LOG_SPREAD = 0.05
_ROWS_AT_ONCE = 5000


def remoteness(features: Any, labels: np.ndarray) -> np.ndarray:
    """In standard deviations above the usual row, from [N, D] features, dense or sparse.

    A row is remote if its nearest rows are far away, and the more so if no class explains it
    better than the data as a whole does. A wrong label does not make it so.
    """
    if len(labels) < FEWEST_ROWS:
        return np.zeros(len(labels), np.float32)
    x = features.reshape(len(labels), -1)
    if x.shape[1] > _WIDEST:
        x = x @ random_vectors(x.shape[1], _WIDEST)
    x = np.asarray(x.toarray() if sparse.issparse(x) else x, np.float32)
    x = x - np.median(x[:: len(x) // 1000 + 1], axis=0)
    alone = _loneliness(x, labels)
    both = _standardised(alone + _standardised(_misfit(x, labels)).clip(-3, 3))
    return _sparing_small_classes(np.maximum(both, alone - 1), labels)


def oddness(traits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """As `remoteness`, from a few traits that tell junk from examples, but not class from class."""
    low, high = np.percentile(traits, [10, 90], axis=0)
    # Only what is well beyond the usual tail counts, since traits know nothing of meaning.
    alone = _loneliness((traits / (high - low).clip(0.1)).astype(np.float32), labels)
    return _sparing_small_classes(alone, labels) - 1


def _sparing_small_classes(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """All rows of a small class are remote, so each is measured against the others."""
    import pandas as pd

    usual = pd.Series(values).groupby(labels).transform("median").to_numpy().clip(0)
    return (values - usual * (np.bincount(labels)[labels] <= _NEIGHBOURS)).astype(np.float32)


def _loneliness(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From the mean distance to the nearest rows. A row's own copies do not count."""
    from sklearn.neighbors import NearestNeighbors

    sizes = np.bincount(labels)
    wanted = max(_REFERENCE_ROWS, _CHEAP_COMPARISONS // len(x))
    quotas = np.maximum(sizes * wanted // len(x), _REFERENCE_ROWS_PER_CLASS)
    sample = first_of_each_class(np.random.default_rng(0).permutation(len(x)), labels, quotas)
    reference = np.unique(x[sample], axis=0)
    if (count := min(_NEIGHBOURS, len(reference) - 1)) < 1:
        return np.zeros(len(x))
    found = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(reference)
    distances, nearest = found.kneighbors(x)
    batches = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(x), _ROWS_AT_ONCE))
    is_itself = np.concatenate([(reference[nearest[b, 0]] == x[b]).all(axis=1) for b in batches])
    distances = np.where(is_itself[:, None], distances[:, 1:], distances[:, :-1])
    # A small class has fewer neighbours to offer.
    used = (np.minimum(sizes, quotas) - 1).clip(1, count)[labels]
    means = np.cumsum(distances, axis=1)[np.arange(len(x)), used - 1] / used
    # The median keeps a crowd of nearly equal rows from stretching the logarithm's scale.
    return _standardised(np.log(means + np.median(means) / 4 + 1e-12), _LEAST_LOG_SPREAD)


def _misfit(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The squared Mahalanobis distance to the nearest class, less that to the middle of all."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = sparse.csr_array((1 / sizes[labels], (labels, np.arange(len(x)))), dtype=np.float32)
    centres, step = shares @ x, len(x) // (2 * _ROWS_AT_ONCE) + 1
    residuals = (x[::step] - centres[labels[::step]]).astype(np.float64)
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-12)
    middle = x.mean(axis=0)
    centres, misfits = (centres - middle) @ whitening, []
    for start in range(0, len(x), _ROWS_AT_ONCE):
        rows = (x[start : start + _ROWS_AT_ONCE] - middle) @ whitening.astype(np.float32)
        own = np.arange(len(rows)), labels[start : start + _ROWS_AT_ONCE]
        gains = (centres**2).sum(axis=1) - 2 * rows @ centres.T
        # A row must not pull its own class's centre towards itself.
        lengths, size = (rows**2).sum(axis=1), sizes[own[1]]
        gains[own] = (gains[own] + lengths) * (size / np.maximum(size - 1, 1)) ** 2 - lengths
        misfits.append(gains.min(axis=1))
    return np.concatenate(misfits)


def _standardised(values: np.ndarray, least_spread: float = 1e-6) -> np.ndarray:
    """By the spread of the upper half, since distances have a long tail that is no fault."""
    median, high = np.percentile(values, [50, 84])
    return (values - median) / max(high - median, least_spread)
