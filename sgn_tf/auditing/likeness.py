"""Short descriptions of the audited rows, by which a review finds those that are alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sgn_tf.data.sketch import random_vectors
from sgn_tf.learners.problem import Matrix

# Many rows get fewer numbers each, so that time and memory stay small.
_LEAST_WIDTH, _MOST_WIDTH, _MOST_NUMBERS = 16, 128, 8_000_000
_WIDEST_COMPARED = 512
_MOST_WORDS = 64  # of a text; its weightiest
_ROWS_AT_ONCE = 10_000


def word_vectors(texts: Sequence[str]) -> Matrix:
    """TF-IDF of words and their pairs."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.preprocessing import normalize

    counter = HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None, dtype="f4")
    counts = counter.transform([text[: 50 * _MOST_WORDS] for text in texts])
    shared = np.bincount(counts.indices, minlength=counts.shape[1]) > 1
    if not shared.any():
        return sparse.csr_array((len(texts), 1), dtype=np.float32)
    x = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, shared])
    for row in np.flatnonzero(np.diff(x.indptr) > _MOST_WORDS):
        weights = x.data[x.indptr[row] : x.indptr[row + 1]]
        weights[np.argsort(-weights, kind="stable")[_MOST_WORDS:]] = 0
    x.eliminate_zeros()
    return sparse.csr_array(normalize(x), dtype=np.float32)


def kernel_vectors(x: Matrix) -> np.ndarray:
    """Their dot products approximate a Gaussian kernel on `x` (Nyström's method)."""
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.preprocessing import normalize

    x = x.reshape(x.shape[0], -1)
    if x.shape[1] > _WIDEST_COMPARED:
        x = x @ random_vectors(x.shape[1], _WIDEST_COMPARED)
    width = min(max(_MOST_NUMBERS // x.shape[0], _LEAST_WIDTH), _MOST_WIDTH)
    landmarks = x[np.random.default_rng(0).permutation(x.shape[0])[: 4 * width]]
    distances = euclidean_distances(landmarks, squared=True)
    scale = np.median(distances[distances > 0]) / 2 if distances.any() else 1
    values, axes = (part[..., -width:] for part in np.linalg.eigh(np.exp(-distances / scale)))
    axes = (axes / np.sqrt(values.clip(1e-4))).astype(np.float32)
    batches = (x[start : start + _ROWS_AT_ONCE] for start in range(0, x.shape[0], _ROWS_AT_ONCE))
    parts = [
        np.exp(-euclidean_distances(b, landmarks, squared=True) / scale) @ axes for b in batches
    ]
    return normalize(np.concatenate(parts)).astype(np.float32)
